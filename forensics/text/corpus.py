"""Every sentence that the assistant wrote, split once per case, and which of them are stock phrases."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import polars as pl

from forensics.case.case import Case
from forensics.case.database import sql_files
from forensics.case.shards import Shard, each_shard
from forensics.config.progress import report_progress
from forensics.config.thresholds import Thresholds
from forensics.text.arrays import in_parallel, range_maxima
from forensics.text.sentences import sentences
from forensics.text.word_sets import HASHING, word_sets

# Raise it when any rule of this package changes, so that every cached step and finding is dropped.
TEXT_VERSION = 4

_STEP = "Reading the replies"
_BATCH_ROWS = 64_000


def matching_settings(thresholds: Thresholds) -> object:
    """All that word matching depends on."""
    names = {"repeat_similarity", "repeat_min_words", "repeat_lookback_replies", "stock_phrase_users", "stuck_replies"}
    return HASHING, thresholds.model_dump(include=names)


def kept_for(shard: Shard, step: str, reads: object, build: Callable[[], pl.DataFrame]) -> pl.DataFrame:
    """A result cached for this shard alone, so that one user's page never waits for the others."""
    return shard.case.cache.frame(step, TEXT_VERSION, (reads, shard.keys.start, shard.keys.stop), build)


def outline(shard: Shard) -> pl.DataFrame:
    """The shard's rows with no text and no gap. Row i has key `keys.start + i`.

    Columns: key, stream, created_at, pause_us, parent_id, nth (assistant rows so far), turns (user rows so far) and
    prompt (the key of the stream's latest user row).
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


def reply_sentences(shard: Shard, *, whole: bool = False) -> pl.DataFrame:
    """key, stream, nth, position, length and phrase in key order, and if `whole`, the other columns of word_sets.

    A reply with no sentence, such as an emoji or a block of code, has one row of length 0 that stands for all of it.
    """
    columns = "* EXCLUDE (person)" if whole else "key, position, length, phrase"
    found = shard.case.db.frame(
        f"SELECT {columns} FROM {sql_files([_sentence_file(shard.case)])} WHERE {shard.covers()}"
    )
    return found.with_columns(outline_at(shard, found["key"]).select("stream", "nth"))


def is_stock(shard: Shard, thresholds: Thresholds, hashes: pl.Series) -> pl.Series:
    """For a column named phrase or frame: whether each was sent to enough users of the case to be boilerplate."""
    if hashes.is_empty():
        return pl.Series(dtype=pl.Boolean)
    case, users = shard.case, thresholds.stock_phrase_users

    def build() -> pl.DataFrame:
        sent = f"SELECT {hashes.name} AS phrase, person FROM {sql_files([_sentence_file(case)])}"
        # Counting rows first is far cheaper than counting distinct users, and most sentences are sent once.
        return case.db.frame(
            f"""
            WITH sent AS NOT MATERIALIZED ({sent})
            SELECT phrase FROM sent WHERE phrase IN (SELECT phrase FROM sent GROUP BY phrase HAVING count(*) >= $users)
            GROUP BY phrase HAVING count(DISTINCT person) >= $users
            """,
            users=users,
        )

    stock = case.cache.frame(f"stock-{hashes.name}s", TEXT_VERSION, (HASHING, users), build)
    return hashes.is_in(stock["phrase"].implode())


def _outline(shard: Shard) -> pl.DataFrame:
    rows = shard.messages(
        "key, stream, created_at, pause_us, parent_id, role = 'user' AS is_turn, role = 'assistant' AS is_assistant"
    )
    latest_turn = pl.when("is_turn").then("key").forward_fill()
    stream_start = pl.when(pl.col("pause_us").is_null()).then("key").forward_fill()
    return rows.with_columns(
        nth=pl.col("is_assistant").cum_sum().cast(pl.Int64),
        turns=pl.col("is_turn").cum_sum().cast(pl.Int64),
        prompt=pl.when(latest_turn >= stream_start).then(latest_turn),
    ).drop("is_turn", "is_assistant")


def _sentence_file(case: Case) -> Path:
    def build() -> Iterator[pl.DataFrame]:
        for shard in each_shard(case, _STEP):
            starts = range(shard.keys.start, shard.keys.stop, _BATCH_ROWS)
            for start, batch in zip(starts, in_parallel(partial(_split, shard), starts), strict=True):
                report_progress(_STEP, start / case.info.message_count)
                yield batch

    return case.cache.get("sentences", TEXT_VERSION, HASHING, build)


def _split(shard: Shard, start: int) -> pl.DataFrame:
    replies = shard.messages(
        "key, stream, content", f"role = 'assistant' AND key >= {start} AND key < {start + _BATCH_ROWS}"
    )
    people = shard.case.db.frame(f"SELECT person FROM streams WHERE {shard.covers('stream')}")["person"]
    replies = replies.with_columns(person=people.gather(replies["stream"] - shard.streams.start))
    found = sentences(replies["content"])
    split = replies.select("key", "person")[found["row"]].with_columns(found["position"], *word_sets(found["text"]))
    text = pl.col("content").str.strip_chars()
    others = replies.join(split, on="key", how="anti").filter(text != "")
    whole = others.select(
        "key",
        "person",
        position=pl.lit(0, pl.Int32),
        words=pl.lit([], split.schema["words"]),
        length=pl.lit(0, pl.Int32),
        phrase=text.hash(),
        numbers=pl.lit(0, pl.UInt64),
        frame=pl.lit(0, pl.UInt64),
    )
    return pl.concat([split, whole]).sort("key", "position") if whole.height else split
