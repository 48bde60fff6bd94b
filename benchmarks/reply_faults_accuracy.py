"""Alarms on conversations with language models as they are, and with faults planted in their replies."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from benchmarks.accuracy import Table, share
from benchmarks.dialogues import SETS, Dialogue, Half, as_case, dialogues, replies
from benchmarks.reply_faults import shifted, with_stale_replies
from forensics.analysis import Analysis
from forensics.config.settings import Settings

HALVES: dict[Half, str] = {"tuning": "the half that thresholds were chosen on", "held_out": "the held-out half"}


def report(data: Path, scratch: Path) -> Iterator[Table]:
    headers = ["Set", "Alarms per 100 replies", "Stale replies found", "Shifted conversations found"]
    for half, title in HALVES.items():
        counts = {name: measure(dialogues(data, name, half), scratch / half / name) for name in SETS}
        counts["All three"] = tuple(map(sum, zip(*counts.values(), strict=True)))
        rows = [
            [name, f"{100 * raised / total:.2f} ({raised:,} in {total:,})", share(*planted[:2]), share(*planted[2:])]
            for name, (raised, total, *planted) in counts.items()
        ]
        yield Table(f"Conversations with language models: {title}", headers, rows)


def measure(conversations: list[Dialogue], scratch: Path) -> tuple[int, ...]:
    """Alarms and replies; stale replies found and planted; conversations found to lag and shifted."""
    stale, planted = with_stale_replies(conversations, seed=1)
    found = alarms(stale, scratch / "stale")
    # A stuck run stands for all of its replies; any other finding, for its last row.
    ids = pl.col("message_ids")
    flagged = found.select(pl.when(kind="stuck_reply").then(ids).otherwise(ids.list.tail(1)).explode()).to_series()
    lagging = alarms([shifted(each) for each in conversations], scratch / "shifted").filter(kind="lagging_reply")
    return (
        *(alarms(conversations, scratch / "untouched").height, sum(len(replies(each)) for each in conversations)),
        *(len(planted.intersection(flagged)), len(planted)),
        *(lagging["user_id"].n_unique(), len(conversations)),
    )


def alarms(conversations: list[Dialogue], folder: Path) -> pl.DataFrame:
    """The findings of every check that are above low."""
    return Analysis(as_case(conversations, folder), Settings()).scan().frame().filter(pl.col("severity") != "low")
