"""Which ledger entries a request quotes."""

import polars as pl

from forensics.case.shards import Shard
from forensics.config.settings import Rules
from forensics.requests.batches import request_batches
from forensics.requests.linking import words
from forensics.requests.matching import matched_items
from forensics.requests.turn_links import linked_requests

# Anything shorter stands in a prompt by chance.
_SHORTEST_LEDGER_TEXT = 6


def quoted_entries(shard: Shard, rules: Rules, wanted: pl.DataFrame) -> pl.DataFrame:
    """The pairs of request and ledger_key for which the request has the entry's text outside its stored rows."""
    found = [wanted.clear().select("request", "ledger_key")]
    if wanted.is_empty():
        return found[0]
    entries = shard.side_table("ledger", "key AS ledger_key, content").join(wanted, on="ledger_key", how="semi")
    entries = entries.select("ledger_key", entry=words(pl.col("content")))
    wanted = wanted.join(entries.filter(pl.col("entry").str.len_bytes() >= _SHORTEST_LEDGER_TEXT), on="ledger_key")
    for batch in request_batches(shard.case, rules.prompts, wanted["request"].unique()):
        rows = matched_items(batch, linked_requests(batch)).select("request", "position", "row", "is_exact")
        items = batch.items.join(rows, on=["request", "position"], how="left")
        items = items.filter(~pl.col("is_exact").fill_null(False))
        texts = batch.texts.join(items, on="item", how="semi").select("item", text=words(pl.col("text")))
        # Of a row in a template, only the template counts.
        items = items.select("request", "item", own=words(pl.lit(batch.rows["content"].gather(items["row"]))))
        pairs = items.join(texts, on="item").join(wanted, on="request")
        is_quoted = pl.col("text").str.contains(pl.col("entry"), literal=True)
        is_own = pl.col("own").str.contains(pl.col("entry"), literal=True).fill_null(False)
        found.append(pairs.filter(is_quoted, ~is_own).select("request", "ledger_key"))
    return pl.concat(found).unique()
