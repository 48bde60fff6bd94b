"""One recorded or captured request as messages, each with its row or origin, and the ledger entries that it quotes."""

import json
from typing import Any

import polars as pl

from forensics.case.shards import Shard
from forensics.config.settings import Rules
from forensics.requests.batches import request_batches
from forensics.requests.departures import orphans
from forensics.requests.ledger_quotes import quoted_entries
from forensics.requests.matching import matched_items
from forensics.requests.sent import Block, Row, SentMessage
from forensics.requests.turn_links import linked_requests
from forensics.requests.unmatched import unmatched_items
from forensics.timeline.lookup import ledger_by_key, rows_by_key

_MOST_SEARCHED = 2000


def recorded_messages(shard: Shard, rules: Rules, request: dict[str, Any]) -> list[SentMessage]:
    """`request` is a row of alignment.aligned."""
    number = request["request"]
    [batch] = request_batches(shard.case, rules.prompts, pl.Series([number]))
    matched = matched_items(batch, linked_requests(batch))
    matched = matched.select("position", "part", key=batch.rows["key"].gather(matched["row"]))
    items = batch.items.join(batch.texts, on="item").join(matched, on="position", how="left").sort("position")
    unmatched = unmatched_items(shard, rules).filter(request=number).to_dicts() if request["unmatched"] else []
    verdicts = {row["position"]: row for row in unmatched}
    foreign = [row["foreign_key"] for row in verdicts.values() if row["verdict"] == "foreign"]
    foreign_rows = {row["key"]: row for row in rows_by_key(shard.case, foreign).to_dicts()}
    orphaned = set(orphans(batch)["position"])

    messages = []
    for item in items.to_dicts():
        is_extra = item["part"] in ("history", "chance") and item["key"] is None and not item["calls"]
        unmatched = verdicts.get(item["position"], {"verdict": "held", "foreign_key": None})
        messages.append(
            SentMessage(
                item["role"] or item["kind"] or "opaque",
                item["text"],
                json.loads(item["raw"]),
                item["key"],
                marks=("extra",) * is_extra + ("orphan",) * (item["position"] in orphaned),
                origin=unmatched["verdict"] if is_extra else None,
                foreign_row=foreign_rows.get(unmatched["foreign_key"]),
                makes_calls=len(item["calls"] or ()),
            )
        )
    return messages


def recorded_blocks(shard: Shard, rules: Rules, turn: Row, request: int) -> list[Block]:
    """The person's earlier ledger entries that the request quotes, whatever the profile says should be there."""
    earlier = shard.side_table(
        "ledger",
        "key AS ledger_key",
        "created_at < $now AND coalesce(stream = $stream, true)",
        now=turn["created_at"],
        stream=turn["stream"],
    )
    wanted = earlier.tail(_MOST_SEARCHED).with_columns(request=pl.lit(request, pl.Int64))
    quoted = ledger_by_key(shard.case, quoted_entries(shard, rules, wanted)["ledger_key"].to_list())
    # Text that was written twice is there by right of its latest entry.
    quoted = quoted.unique(["kind", "content"], keep="last", maintain_order=True)
    names = {definition.reads: name for name, definition in rules.profile.all_definitions.items()}
    return [
        Block.of(names.get(kind, kind), "recorded", entries, turn)
        for (kind,), entries in quoted.group_by("kind", maintain_order=True)
    ]
