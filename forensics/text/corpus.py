"""Every sentence that the assistant wrote, split once per case, and which of them are stock phrases."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import polars as pl

from forensics.case.case import Case
from forensics.case.shards import Shard
from forensics.case.steps import case_step, step
from forensics.config.thresholds import Thresholds
from forensics.text.arrays import in_parallel, range_maxima
from forensics.text.cues import ends_as_a_question, is_about_self
from forensics.text.sentences import sentences
from forensics.text.word_sets import HASHING, WORD_SET_COLUMNS, word_sets

# Raise it when any rule of this package changes, so that every cached step and finding is dropped.
TEXT_VERSION = 10


def matching_settings(thresholds: Thresholds) -> object:
    """All that word matching depends on."""
    names = {"repeat_similarity", "repeat_min_words", "repeat_lookback_replies", "stock_phrase_users", "stuck_replies"}
    return HASHING, thresholds.model_dump(include=names)


def outline(shard: Shard) -> pl.DataFrame:
    """The shard's rows without their text, whatever the session gap. Row i has key `keys.start + i`.

    Columns: key, stream, created_at, pause_us, parent_id, nth (assistant rows so far), turns (user rows so far),
    prompt (the key of the stream's latest user row), before_tool (the assistant goes on to a tool from this row) and
    after_tool (a tool has answered since the prompt).
    """
    return shard.once(_outline)


def outline_at(shard: Shard, keys: pl.Series) -> pl.DataFrame:
    return outline(shard)[keys - shard.keys.start]


def longest_pause(shard: Shard, earlier: pl.Series, later: pl.Series) -> pl.Series:
    """The longest pause between pairs of rows of one stream, which decides at any gap if they share a session."""
    pauses, offset = outline(shard)["pause_us"].fill_null(0).to_numpy(), 1 - shard.keys.start
    return pl.Series(range_maxima(pauses, earlier.to_numpy() + offset, later.to_numpy() + offset))


def contents(shard: Shard, keys: pl.Series) -> pl.Series:
    """The text of some rows of the shard, in the order asked for. A null key gives an empty text."""
    wanted = keys.cast(pl.Int64).to_frame("key")
    found = shard.case.db.frame(
        "SELECT key, content FROM messages WHERE key BETWEEN $low AND $high AND key IN (SELECT key FROM wanted)",
        wanted=wanted.unique(),
        low=keys.min() or 0,
        high=keys.max() or 0,
    )
    return wanted.join(found, on="key", how="left", maintain_order="left")["content"].fill_null("")


@step(
    version=TEXT_VERSION,
    reads=lambda _: HASHING,
    columns={
        **{"key": pl.Int64, "person": pl.Int32, "position": pl.Int32},
        **WORD_SET_COLUMNS,
        **{"is_question": pl.Boolean, "is_about_self": pl.Boolean},
        "question": pl.String,  # the sentence, if it is one
    },
    doing="Reading the replies",
)
def split_replies(shard: Shard, _: None) -> Iterator[pl.DataFrame]:
    """A reply with no sentence, such as an emoji or a block of code, has one row of length 0 that stands for it all."""
    return in_parallel(partial(_split, shard), shard.batches())


def reply_sentences(shard: Shard) -> pl.DataFrame:
    """The columns of `split_replies` in key order, with stream and nth."""
    return shard.once(_reply_sentences)


def _reply_sentences(shard: Shard) -> pl.DataFrame:
    found = split_replies(shard, None).drop("person")
    return found.with_columns(outline(shard).select("stream", "nth")[found["key"] - shard.keys.start])


def reply_lengths(shard: Shard, keys: pl.Series) -> pl.Series:
    """The number of words, outside code, in some of the shard's replies."""
    return shard.once(_reply_lengths).gather(keys - shard.keys.start)


@case_step(version=TEXT_VERSION, reads=lambda given: (given, split_replies.key(None)), columns={"hash": pl.UInt64})
def widely_sent(case: Case, given: tuple[str, int]) -> pl.DataFrame:
    """The values of one column of `split_replies` that went to at least so many users."""
    column, users = given
    # Counting rows first is far cheaper than counting distinct users, and most sentences are sent once.
    return case.db.frame(
        f"""
        WITH sent AS NOT MATERIALIZED (SELECT {column} AS hash, person FROM {split_replies.table(case, None)})
        SELECT hash FROM sent WHERE hash IN (SELECT hash FROM sent GROUP BY hash HAVING count(*) >= $users)
        GROUP BY hash HAVING count(DISTINCT person) >= $users
        """,
        users=users,
    )


def is_stock(shard: Shard, thresholds: Thresholds, hashes: pl.Series) -> pl.Series:
    """For a column named phrase or template: whether each was sent to enough users of the case to be boilerplate."""
    if hashes.is_empty():
        return pl.Series(dtype=pl.Boolean)
    return hashes.is_in(widely_sent(shard.case, (hashes.name, thresholds.stock_phrase_users))["hash"].implode())


def _outline(shard: Shard) -> pl.DataFrame:
    rows = shard.messages(
        "key, stream, created_at, pause_us, parent_id, role = 'user' AS is_turn, role = 'assistant' AS is_assistant, "
        "role = 'tool' OR tool_call_ids IS NOT NULL AS uses_tool"
    )
    latest_turn = pl.when("is_turn").then("key").forward_fill()
    stream_start = pl.when(pl.col("pause_us").is_null()).then("key").forward_fill()
    opens = pl.col("is_turn") | pl.col("pause_us").is_null()
    tool_or_turn = pl.when(opens).then(False).when("uses_tool").then(True)
    return rows.with_columns(
        before_tool=pl.col("uses_tool") | tool_or_turn.backward_fill().shift(-1).fill_null(False),
        after_tool=tool_or_turn.forward_fill().fill_null(False),
        nth=pl.col("is_assistant").cum_sum().cast(pl.Int64),
        turns=pl.col("is_turn").cum_sum().cast(pl.Int64),
        prompt=pl.when(latest_turn >= stream_start).then(latest_turn),
    ).drop("is_turn", "is_assistant", "uses_tool")


def _reply_lengths(shard: Shard) -> pl.Series:
    found = reply_sentences(shard)
    lengths = np.bincount(found["key"] - shard.keys.start, found["length"], len(shard.keys))
    return pl.Series(lengths.astype(np.int64))


def _split(shard: Shard, keys: range) -> pl.DataFrame:
    replies = shard.messages(
        "key, stream, content", f"role = 'assistant' AND key >= {keys.start} AND key < {keys.stop}"
    )
    people = shard.case.db.frame(f"SELECT person FROM streams WHERE {shard.covers('stream')}")["person"]
    replies = replies.with_columns(person=people.gather(replies["stream"] - shard.streams.start))
    found = sentences(replies["content"])
    forms = found.select(
        "position", is_question=ends_as_a_question(pl.col("text")), is_about_self=is_about_self(pl.col("text"))
    ).with_columns(question=pl.when("is_question").then(found["text"]))
    split = replies.select("key", "person")[found["row"]].with_columns(*forms, *word_sets(found["text"]))
    text = pl.col("content").str.strip_chars()
    others = replies.join(split, on="key", how="anti").filter(text != "")
    whole = others.select("key", "person", words=pl.lit([], split.schema["words"]), phrase=text.hash())
    return (
        pl.concat([split, whole], how="diagonal").fill_null(strategy="zero").sort("key", "position")
        if whole.height
        else split
    )
