"""One recorded or captured request as messages, each with the row that it is or where it came from."""

import json
from typing import Any

import polars as pl

from forensics.case.shards import Shard
from forensics.config.settings import Rules
from forensics.requests.batches import request_batches
from forensics.requests.departures import orphans
from forensics.requests.matching import matched_items
from forensics.requests.sent import SentMessage
from forensics.requests.turn_links import linked_requests
from forensics.requests.unmatched import unmatched_items
from forensics.timeline.lookup import rows_by_key


def recorded_messages(shard: Shard, rules: Rules, request: dict[str, Any]) -> list[SentMessage]:
    """`request` is a row of alignment.aligned."""
    number = request["request"]
    [batch] = request_batches(shard.case, rules.prompts, pl.Series([number]))
    matched = matched_items(batch, linked_requests(batch))
    stored = (batch.rows[name].gather(matched["row"]) for name in ("key", "role", "content"))
    matched = matched.select("position", "part", "is_folded", *stored)
    folded = matched.filter("is_folded").drop_nulls("key").partition_by("position", as_dict=True)
    matched = matched.filter(~pl.col("is_folded")).select("position", "part", "key")
    items = batch.items.join(batch.texts, on="item").join(matched, on="position", how="left").sort("position")
    verdicts = {}
    if request["unmatched"]:
        verdicts = {row["position"]: row for row in unmatched_items(shard, rules).filter(request=number).to_dicts()}
    foreign = [row["foreign_key"] for row in verdicts.values() if row["verdict"] == "foreign"]
    foreign_rows = {row["key"]: row for row in rows_by_key(shard.case, foreign).to_dicts()}
    orphaned = set(orphans(batch)["position"])

    rows_sent = set(items.drop_nulls("key")["role", "text"].rows())

    messages: list[SentMessage] = []
    for item in items.to_dicts():
        pieces = folded.get((item["position"],), pl.DataFrame()).to_dicts()
        messages += (SentMessage(row["role"], row["content"], key=row["key"], marks=("folded",)) for row in pieces)
        is_extra = item["part"] in ("history", "chance") and item["key"] is None and not item["calls"]
        unmatched = verdicts.get(item["position"], {"verdict": "held", "foreign_key": None})
        origin = unmatched["verdict"] if is_extra else "summary" if item["is_summary"] and item["key"] is None else None
        messages.append(
            SentMessage(
                item["role"] or item["kind"] or "opaque",
                item["text"],
                json.loads(item["raw"]),
                item["key"],
                marks=("extra",) * is_extra + ("orphan",) * (item["position"] in orphaned),
                origin="copy" if origin == "held" and (item["role"], item["text"]) in rows_sent else origin,
                foreign_row=foreign_rows.get(unmatched["foreign_key"]),
                makes_calls=len(item["calls"] or ()),
            )
        )
    return messages
