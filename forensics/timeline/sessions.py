"""Sessions: the one authoritative answer to "which conversation is this?"."""

import polars as pl

from forensics.case.shards import Shard
from forensics.config.durations import to_micros


def starts_session(gap_s: float, pause_column: str = "pause_us") -> str:
    """The boundary rule, as SQL. A pause of exactly the gap does not split."""
    return f"({pause_column} IS NULL OR {pause_column} > {to_micros(gap_s)})"


def timeline(shard: Shard, gap_s: float) -> pl.DataFrame:
    """Every row of the shard in key order, with no text.

    Columns: key, stream, created_at, pause_us, is_turn, is_assistant, starts_session, session (the key of its first
    row), session_start, session_turn (turns so far, this row included), turn (the key of the session's latest turn)
    and is_reply (the first assistant row after that turn).
    """
    return shard.once(_timeline, gap_s)


def turns(shard: Shard, gap_s: float) -> pl.DataFrame:
    """The user rows of `timeline`: key, stream, created_at, session, session_start, session_turn and reply (a key)."""
    return shard.once(_turns, gap_s)


def _timeline(shard: Shard, gap_s: float) -> pl.DataFrame:
    rows = shard.messages(
        "key, stream, created_at, pause_us, role = 'user' AS is_turn, role = 'assistant' AS is_assistant, "
        f"{starts_session(gap_s)} AS starts_session"
    )
    key, starts, is_turn = pl.col("key"), pl.col("starts_session"), pl.col("is_turn")
    turns_so_far = is_turn.cum_sum().cast(pl.Int64)
    latest_turn = pl.when(is_turn).then(key).forward_fill()
    previous_assistant = pl.when("is_assistant").then(key).forward_fill().shift(1).fill_null(-1)
    return (
        rows.with_columns(
            session=pl.when(starts).then(key).forward_fill(),
            session_start=pl.when(starts).then("created_at").forward_fill(),
            session_turn=turns_so_far - pl.when(starts).then(turns_so_far - is_turn).forward_fill(),
        )
        .with_columns(turn=pl.when(latest_turn >= pl.col("session")).then(latest_turn))
        .with_columns(is_reply=(pl.col("is_assistant") & (pl.col("turn") > previous_assistant)).fill_null(False))
    )


def _turns(shard: Shard, gap_s: float) -> pl.DataFrame:
    marks = timeline(shard, gap_s).filter(pl.col("is_turn") | pl.col("is_reply"))
    reply = pl.when(pl.col("is_reply").shift(-1)).then(pl.col("key").shift(-1))
    return (
        marks.with_columns(reply=reply)
        .filter("is_turn")
        .select("key", "stream", "created_at", "session", "session_start", "session_turn", "reply")
    )
