"""One recorded or captured request as messages, each with the row that it is or where it came from."""

from typing import Any

import polars as pl

from forensics.case.shards import Shard
from forensics.chat.items import items_of_body
from forensics.chat.pasted import parse_prompt
from forensics.config.settings import Rules
from forensics.requests.batches import request_batches
from forensics.requests.matching import matched_items, tied_requests
from forensics.requests.measures import orphans
from forensics.requests.sent import SentMessage
from forensics.requests.unstored_history import strays
from forensics.timeline.lookup import rows_by_key


def recorded_messages(shard: Shard, rules: Rules, request: dict[str, Any]) -> list[SentMessage]:
    """`request` is a row of alignment.aligned."""
    number = request["request"]
    [batch] = request_batches(shard.case, rules.prompts, pl.Series([number]))
    matched = matched_items(batch, tied_requests(batch))
    matched = matched.select("position", "part", key=batch.rows["key"].gather(matched["at"]))
    items = batch.items.join(batch.texts, on="item").join(matched, on="position", how="left").sort("position")
    verdicts = {}
    if request["strays"]:
        verdicts = {row["position"]: row for row in strays(shard, rules).filter(request=number).to_dicts()}
    foreign = [row["foreign_key"] for row in verdicts.values() if row["verdict"] == "foreign"]
    foreign_rows = {row["key"]: row for row in rows_by_key(shard.case, foreign).to_dicts()}
    orphaned = set(orphans(batch)["position"])

    messages = []
    for item, raw in zip(items.to_dicts(), _logged_items(shard, rules, number), strict=True):
        is_extra = item["part"] in ("history", "chance") and item["key"] is None and not item["calls"]
        stray = verdicts.get(item["position"], {"verdict": "held", "foreign_key": None})
        messages.append(
            SentMessage(
                item["role"],
                item["text"],
                raw,
                item["key"],
                marks=("extra",) * is_extra + ("orphan",) * (item["position"] in orphaned),
                origin=stray["verdict"] if is_extra else None,
                foreign_row=foreign_rows.get(stray["foreign_key"]),
                makes_calls=len(item["calls"] or ()),
            )
        )
    return messages


def _logged_items(shard: Shard, rules: Rules, number: int) -> list[Any]:
    if number < 0:
        return parse_prompt(next(prompt.text for prompt in rules.prompts if prompt.key == -1 - number))
    return items_of_body(shard.case.db.value("SELECT messages FROM requests WHERE key = $key", key=number)) or []
