"""Sessions, counted and listed."""

from collections.abc import Iterator
from functools import partial

import polars as pl

from forensics.case.case import Case
from forensics.case.executor import map_shards
from forensics.case.shards import Shard
from forensics.case.steps import case_step
from forensics.config.durations import MINUTE
from forensics.config.selection import Selection
from forensics.timeline.sessions import starts_session, timeline

# Every page counts sessions, and most pauses are shorter than any gap worth trying.
_SHORT_S = MINUTE


def session_count(case: Case, gap_s: float) -> int:
    case.require_times()
    pauses = "messages" if gap_s < _SHORT_S else _long_pauses.table(case, None)
    return int(case.db.value(f"SELECT count(*) FROM {pauses} WHERE {starts_session(gap_s)}"))


@case_step(version=1, columns={"pause_us": pl.Int64})
def _long_pauses(case: Case, _: None) -> pl.DataFrame:
    return case.db.frame(f"SELECT pause_us FROM messages WHERE {starts_session(_SHORT_S)}")


def session_spans(shard: Shard, gap_s: float) -> pl.DataFrame:
    """stream, session (its first key), last_key, start, end, messages and turns."""
    is_last = pl.col("starts_session").shift(-1, fill_value=True)
    return (
        timeline(shard, gap_s)
        .filter(is_last)
        .select(
            "stream",
            "session",
            last_key="key",
            start="session_start",
            end="created_at",
            messages=pl.col("key") - pl.col("session") + 1,
            turns="session_turn",
        )
    )


def session_batches(case: Case, gap_s: float, selection: Selection) -> Iterator[pl.DataFrame]:
    """The sessions that overlap the selection, by user and time. There is always a batch, if need be empty."""
    case.require_times()
    return map_shards(case, "Listing sessions", partial(_listed, gap_s=gap_s, selection=selection), selection)


def _listed(shard: Shard, gap_s: float, selection: Selection) -> pl.DataFrame:
    owner, inputs = selection.condition()
    streams = shard.case.db.frame(f"FROM streams WHERE {shard.covers('stream')} AND {owner}", **inputs)
    spans = session_spans(shard, gap_s).filter(selection.overlaps(pl.col("start"), pl.col("end")))
    spans = spans.join(streams, on="stream", maintain_order="left")
    ids = shard.messages("id")["id"]
    return spans.select(
        *("tenant_id", "user_id", "conversation_id", "start", "end", "messages", "turns"),
        first_id=ids.gather(spans["session"] - shard.keys.start),
        last_id=ids.gather(spans["last_key"] - shard.keys.start),
    )
