"""What requests add to the checks on ties, stale context and leaks. With no requests, each answers at once."""

import polars as pl

from forensics.case.shards import Shard
from forensics.config.settings import Rules
from forensics.requests.alignment import aligned, has_requests
from forensics.requests.batches import request_batches
from forensics.requests.linking import words
from forensics.requests.matching import matched_items, tied_requests
from forensics.requests.unstored_history import strays
from forensics.timeline.sessions import timeline

# Anything shorter stands in a prompt by chance.
_SHORTEST_LEDGER_TEXT = 6


def turns_with_requests(shard: Shard, rules: Rules) -> pl.Series:
    """The keys, in order."""
    if not has_requests(shard.case, rules):
        return pl.Series("key", [], pl.Int64)
    return aligned(shard, rules).filter("is_main")["key"]


def swapped_in_requests(shard: Shard, rules: Rules) -> pl.DataFrame:
    """user_key, assistant_key and the first request_id that shows these rows of equal time with the answer first."""
    if not has_requests(shard.case, rules):
        return pl.DataFrame(schema={"user_key": pl.Int64, "assistant_key": pl.Int64, "request_id": pl.String})
    swaps = aligned(shard, rules).select("swaps", "request_id").explode("swaps").drop_nulls("swaps").unnest("swaps")
    return swaps.unique(["user_key", "assistant_key"], keep="first", maintain_order=True)


def ledger_in_requests(shard: Shard, rules: Rules, held: pl.DataFrame) -> pl.DataFrame:
    """The rows of `held` (key: a turn; ledger_key) whose text that turn's request has outside its stored rows."""
    if held.is_empty() or not has_requests(shard.case, rules):
        return held.clear()
    requests = aligned(shard, rules).filter("is_main").select("key", "request")
    wanted = held.select("key", "ledger_key").unique().join(requests, on="key")
    quoted = quoted_entries(shard, rules, wanted.drop("key")).join(requests, on="request")
    return held.join(quoted, on=["key", "ledger_key"], how="semi", maintain_order="left")


def quoted_entries(shard: Shard, rules: Rules, wanted: pl.DataFrame) -> pl.DataFrame:
    """The pairs of request and ledger_key for which the request has the entry's text."""
    found = [wanted.clear().select("request", "ledger_key")]
    if wanted.is_empty():
        return found[0]
    entries = shard.side_table("ledger", "key AS ledger_key, content").join(wanted, on="ledger_key", how="semi")
    entries = entries.select("ledger_key", entry=words(pl.col("content")))
    wanted = wanted.join(entries.filter(pl.col("entry").str.len_bytes() >= _SHORTEST_LEDGER_TEXT), on="ledger_key")
    for batch in request_batches(shard.case, rules.prompts, wanted["request"].unique()):
        rows = matched_items(batch, tied_requests(batch)).select("request", "position", "at", "is_exact")
        items = batch.items.join(rows, on=["request", "position"], how="left")
        items = items.filter(~pl.col("is_exact").fill_null(False))
        texts = batch.texts.join(items, on="item", how="semi").select("item", text=words(pl.col("text")))
        # Of a row in a template, only the template counts.
        items = items.select("request", "item", own=words(pl.lit(batch.rows["content"].gather(items["at"]))))
        pairs = items.join(texts, on="item").join(wanted, on="request")
        is_quoted = pl.col("text").str.contains(pl.col("entry"), literal=True)
        is_own = pl.col("own").str.contains(pl.col("entry"), literal=True).fill_null(False)
        found.append(pairs.filter(is_quoted, ~is_own).select("request", "ledger_key"))
    return pl.concat(found).unique()


def foreign_history(shard: Shard, rules: Rules) -> pl.DataFrame:
    """Once per session: key (its first such turn), foreign_keys (other people's rows), count and covers (turns)."""
    keys = pl.List(pl.Int64)
    if not has_requests(shard.case, rules):
        return pl.DataFrame(schema={"key": pl.Int64, "foreign_keys": keys, "count": pl.Int64, "covers": keys})
    leaked = strays(shard, rules).filter(verdict="foreign").join(aligned(shard, rules)["request", "key"], on="request")
    leaked = leaked.join(timeline(shard, rules.gap_s)["key", "session"], on="key")
    key = pl.col("key")
    sessions = leaked.group_by("session").agg(
        key.min(),
        foreign_keys=pl.col("foreign_key").unique().sort(),
        count=key.n_unique().cast(pl.Int64),
        covers=key.unique().sort(),
    )
    return sessions.drop("session").sort("key")
