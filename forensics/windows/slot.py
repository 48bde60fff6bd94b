"""The shared slot: whose turn came last, across all streams, when each reply was written."""

import polars as pl

from forensics.case.case import Case
from forensics.case.shards import Shard
from forensics.config.progress import report_progress

_BATCH_ROWS = 500_000


def intruders(shard: Shard) -> pl.DataFrame:
    """The shard's assistant rows (key) that were written while another person's turn (intruder) held the slot."""
    case = shard.case
    return shard.cached_rows(case.cache.get("slot", 1, None, lambda: _intruders(case)))


def _intruders(case: Case) -> pl.DataFrame:
    report_progress("Following the shared slot")
    persons = case.db.frame("SELECT person FROM streams")["person"]
    # An export may name the worker on turns only, and a reply is written where its turn was served.
    worker = "last_value(worker IGNORE NULLS) OVER (PARTITION BY stream ORDER BY key)"
    slot = f"hash({worker})" if "worker" in case.info.message_fields else "0::UTINYINT"
    in_time_order = f"""
        SELECT key, stream, role = 'user' AS is_turn, {slot} AS slot FROM messages
        WHERE role IN ('user', 'assistant') ORDER BY slot, created_at, tiebreak, key
    """
    found = [pl.DataFrame(schema={"key": pl.Int64, "intruder": pl.Int64})]
    carried: list[pl.DataFrame] = []
    held = {name: pl.when("is_turn").then(name).forward_fill() for name in ("key", "person", "slot")}
    is_taken = ~pl.col("is_turn") & (held["slot"] == pl.col("slot")) & (held["person"] != pl.col("person"))
    for done, batch in enumerate(case.db.batches(in_time_order, _BATCH_ROWS)):
        report_progress("Following the shared slot", done * _BATCH_ROWS / case.info.message_count)
        rows = pl.concat([*carried, batch.with_columns(person=persons.gather(batch["stream"]))])
        found.append(rows.select("key", intruder=pl.when(is_taken).then(held["key"])).drop_nulls())
        carried = [rows.filter("is_turn").tail(1)]
    return pl.concat(found).sort("key")
