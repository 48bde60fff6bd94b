"""Rows that were stored twice."""

import polars as pl

from forensics.case.case import Case
from forensics.case.shards import Shard
from forensics.checks.check import Check, needs_times
from forensics.checks.storage import ID_NUMBER
from forensics.config.durations import to_micros
from forensics.config.settings import Rules
from forensics.config.wording import counted_column

# People answer "yes" twice in a few seconds, but do not retype a message of this many bytes.
_TOO_LONG_TO_RETYPE = 20
# Two whole exchanges in a second are a program's doing. One may be a person who asks again.
_HISTORY_ROWS = 4
_BURST_US = 1_000_000

_key, _original = pl.col("key"), pl.col("original")


def _needs_seconds(case: Case, rules: Rules) -> str | None:
    precise = case.db.value("SELECT true FROM messages WHERE epoch_us(created_at) % 60000000 <> 0 LIMIT 1")
    return None if precise else "needs times to the second; these are whole minutes"


def _find(shard: Shard, rules: Rules) -> pl.DataFrame:
    within_us = to_micros(rules.profile.thresholds.duplicate_within_s)
    rows = _rows_stored_twice(shard)
    copies = pl.concat([_retried(rows, within_us), _saved_again(rows, within_us)])
    # Copies that keep the time of their originals sort in between them, so a run may skip every other row.
    starts_run = ((_key.diff() > 2) | (pl.col("stream").diff() != 0)).fill_null(True)
    return (
        copies.unique("key", keep="first")
        .sort("key")
        .group_by(starts_run.cum_sum().alias("run"))
        .agg(_key.first(), covers=_key, originals=_original, count=pl.len())
        .select(
            "key",
            "covers",
            "count",
            message_keys=pl.concat_list("originals", "covers").list.unique().list.sort(),
            grade=pl.lit("suspect"),
            summary=pl.format(
                "{} stored again within seconds, with the same role and text.",
                counted_column(pl.col("count"), "row was", "rows were"),
            ),
        )
    )


def _rows_stored_twice(shard: Shard) -> pl.DataFrame:
    """Rows whose role and text occur twice in their stream. `written` is a row's position in order of id."""
    rows = shard.messages(
        "key, stream, epoch_us(created_at) AS time_us, role = 'user' AS is_turn, strlen(content) AS size, "
        "hash(stream, role, content, tool_call_ids) AS fingerprint, hash(source, source_row) AS place, "
        f"time_estimated, coalesce({ID_NUMBER}, key) AS number"
    ).sort("key")
    written = _key
    if rows.select(((pl.col("number").diff() < 0) & (pl.col("stream").diff() == 0)).any()).item():
        written = pl.arg_sort_by("stream", "number", "key").arg_sort().cast(pl.Int64)
    return rows.with_columns(written=written).filter(
        pl.col("fingerprint").is_duplicated(), pl.col("size") > 0, ~pl.col("time_estimated")
    )


def _retried(rows: pl.DataFrame, within_us: int) -> pl.DataFrame:
    """Copies that follow their original within seconds, unless ordinary conversation explains them."""
    later_us, distance = pl.col("time_us").diff(), _key - _original
    recent = (
        rows.sort("fingerprint", "key")
        .with_columns(original=_key.shift(1))
        .filter(
            pl.col("fingerprint") == pl.col("fingerprint").shift(1),
            later_us <= within_us,
            # Messages unpacked from one source row were written once, and often share one time.
            pl.col("place") != pl.col("place").shift(1),
            # Rows that are close in time but far apart by id come from conversations held side by side.
            (later_us == 0) | (pl.col("written").diff().abs() <= distance),
        )
        .sort("key")
    )
    starts_run = ((_key.diff() != 1) | (_original.diff() != 1)).fill_null(True)
    repeats_all_between = pl.len().over("run") >= distance
    return (
        recent.with_columns(run=starts_run.cum_sum())
        .filter(repeats_all_between | (pl.col("is_turn") & (pl.col("size") >= _TOO_LONG_TO_RETYPE)))
        .select("key", "stream", "original")
    )


def _saved_again(rows: pl.DataFrame, within_us: int) -> pl.DataFrame:
    """Copies, written in one burst, of history that first came at a person's pace."""
    steps, last = range(_HISTORY_ROWS), 1 - _HISTORY_ROWS
    lasts_us = pl.col("lasts_us")
    bursts = (
        rows.with_columns(
            run=pl.struct(pl.col("fingerprint").shift(-nth).alias(str(nth)) for nth in steps).hash(),
            lasts_us=pl.col("time_us").shift(last) - pl.col("time_us"),
            turns=pl.sum_horizontal(pl.col("is_turn").shift(-nth) for nth in steps),
        )
        .filter(_key.shift(last) == _key - last, pl.col("stream").shift(last) == pl.col("stream"), pl.col("turns") >= 2)
        .with_columns(original=_key.first().over("run"))
        .filter(
            lasts_us <= _BURST_US,
            lasts_us.first().over("run") > within_us,
            _key - _original >= _HISTORY_ROWS,
        )
    )
    return pl.concat(bursts.select(_key + nth, "stream", _original + nth) for nth in steps)


DUPLICATE_WRITE = Check(
    kind="duplicate_write",
    version=2,
    title="Rows stored twice",
    family="storage",
    severity="medium",
    rank=70,
    meaning="The same row, or run of rows, was stored again under new ids, so the model may read it twice.",
    cure="Give each message an idempotency key with a unique index, and save only the rows that are new.",
    needs=(needs_times, _needs_seconds),
    reads=lambda rules: rules.profile.thresholds.duplicate_within_s,
    find=_find,
)
