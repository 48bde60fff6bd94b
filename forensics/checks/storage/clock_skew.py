"""Replies that are timed before their question."""

import polars as pl

from forensics.case.case import Case
from forensics.case.shards import Shard
from forensics.case.steps import case_step
from forensics.checks.check import Check, lacking, needs_times
from forensics.checks.storage import ID_NUMBER
from forensics.config.settings import Rules
from forensics.config.wording import in_words_column

# Whether ids follow time is a property of the table, which its first rows show as well as all of them.
_SAMPLE_ROWS = 100_000
_TOLERATED_SHARE = 0.01

_COLUMNS = "key, stream, epoch_us(created_at) AS time_us, role = 'user' AS is_turn, role = 'assistant' AS is_assistant"
_time = pl.col("time_us")


@case_step(version=2, columns={"forward": pl.Int64, "backward": pl.Int64})
def time_steps_by_id(case: Case, _: None) -> pl.DataFrame:
    return case.db.frame(
        f"""
        SELECT count(*) FILTER (created_at >= before) AS forward,
               count(*) FILTER (created_at < before AND NOT answers) AS backward
        FROM (
            SELECT created_at, lag(created_at) OVER by_id AS before,
                   role = 'assistant' AND lag(role) OVER by_id = 'user' AS answers
            FROM messages WHERE key < {_SAMPLE_ROWS} AND has_id AND {ID_NUMBER} IS NOT NULL
            WINDOW by_id AS (PARTITION BY stream ORDER BY TRY_CAST(id AS BIGINT), key)
        )
        """
    )


def _ids_follow_time(case: Case) -> bool:
    """True when time hardly ever runs backwards from one id to the next, except from a question to its reply."""
    forward, backward = time_steps_by_id(case, None).row(0)
    return bool(forward > 0 and backward <= forward * _TOLERATED_SHARE)


def _needs_write_order(case: Case, rules: Rules) -> str | None:
    if "parent_id" in case.info.message_fields or _ids_follow_time(case):
        return None
    return f"{lacking('parent_id')}, or that numbers them in the order written"


def _find(shard: Shard, rules: Rules) -> pl.DataFrame:
    found = []
    if "parent_id" in shard.case.info.message_fields:
        found.append(_by_parent(shard).with_columns(basis=pl.lit("the question that it names as its parent")))
    if _ids_follow_time(shard.case):
        found.append(_by_id(shard).with_columns(basis=pl.lit("the question that precedes it by id")))
    early_s = pl.col("early_us") / 1e6
    how_early = pl.when(early_s < 1).then(pl.lit("less than a second")).otherwise(in_words_column(early_s))
    return pl.concat(found).select(
        "key",
        message_keys=pl.concat_list("question", "key"),
        grade=pl.lit("observed"),
        summary=pl.format("A reply is timed {} before {}.", how_early, "basis"),
        details=pl.struct(early_s=early_s).struct.json_encode(),
    )


def _by_parent(shard: Shard) -> pl.DataFrame:
    rows = shard.messages(f"{_COLUMNS}, id, parent_id", "has_id AND NOT time_estimated")
    # Where an id is used twice, the earlier row gives the reply the benefit of the doubt.
    questions = rows.unique(["stream", "id"], keep="first").filter("is_turn")
    return (
        rows.filter("is_assistant")
        .join(questions, left_on=["stream", "parent_id"], right_on=["stream", "id"], suffix="_asked")
        .select("key", question="key_asked", early_us=pl.col("time_us_asked") - _time)
        .filter(pl.col("early_us") > 0)
    )


def _by_id(shard: Shard) -> pl.DataFrame:
    """A reply with a parent link is left to `_by_parent`, since the link says which question it answers."""
    rows = (
        shard.messages(
            f"{_COLUMNS}, {ID_NUMBER} AS number, parent_id IS NULL AS unlinked", "has_id AND NOT time_estimated"
        )
        .drop_nulls("number")
        .sort("key")
    )
    number, stream = pl.col("number"), pl.col("stream")

    def in_stream(value: pl.Expr, back: int) -> pl.Expr:
        return pl.when(stream.shift(back) == stream).then(value.shift(back))

    disordered = rows.filter(in_stream(number, 1) > number)["stream"].unique()
    asked = in_stream(_time, 1)
    return (
        rows.filter(stream.is_in(disordered.implode()))
        .sort("stream", "number", "key")
        .with_columns(question=pl.col("key").shift(1), early_us=asked - _time)
        .filter(
            pl.col("is_assistant") & pl.col("unlinked") & pl.col("is_turn").shift(1),
            pl.col("early_us") > 0,
            number.shift(1) < number,
            # Rows on either side that also run backwards are imported history, not a wrong clock.
            (in_stream(_time, 2) <= asked).fill_null(True),
            (pl.when(pl.col("is_turn").shift(-1)).then(in_stream(_time, -1)) >= asked).fill_null(True),
        )
        .select("key", "question", "early_us")
    )


CLOCK_SKEW = Check(
    kind="clock_skew",
    version=2,
    title="Reply timed before its question",
    family="storage",
    severity="medium",
    rank=60,
    meaning="A reply carries an earlier time than its question, so history sorted by time shows the answer first.",
    cure="Take every row's time from one clock, such as the database's, or sort history by a sequence number.",
    needs=(needs_times, _needs_write_order),
    reads=lambda rules: None,
    find=_find,
)
