"""The history and the injected blocks that a profile would send at a turn."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

import polars as pl

from forensics.case.shards import Shard
from forensics.config.profile import DEPTH, HISTORY, Profile
from forensics.config.settings import Rules
from forensics.requests.sent import Block, Row, SentMessage
from forensics.text.topics import share_found
from forensics.timeline.lookup import ledger_by_key, rows_by_key, rows_in_range
from forensics.windows.descriptions import title
from forensics.windows.ranges import window_ranges

_MOVE_ON = "Move on from these, and do not repeat them."
_BE_LITERAL = "Answer the literal question."


def rebuilt_messages(shard: Shard, rules: Rules, turn: Row) -> tuple[list[SentMessage], int]:
    """The messages, the turn last, and the key at which the window starts. `turn` also has `session`."""
    profile = rules.profile
    keys = window_ranges(shard, rules, HISTORY).item_keys(turn["key"])
    window = range(keys[0], keys[-1] + 1) if keys else range(turn["key"], turn["key"])
    rows = rows_in_range(shard.case, window).to_dicts()
    if profile.ties_broken_by_id is False and shard.case.info.has_times:
        split = shard.messages("key", f"split AND key >= {window.start} AND key < {window.stop}")["key"]
        rows = _with_ties_reversed(rows, set(split))
    if profile.sends_assistant_turns is False:
        rows = [row for row in rows if row["role"] not in ("assistant", "tool")]
    messages = [SentMessage(row["role"], _content(row, profile, turn["session"]), key=row["key"]) for row in rows]
    return [*messages, SentMessage("user", turn["content"], key=turn["key"])], window.start


def _with_ties_reversed(rows: list[Row], split: set[int]) -> list[Row]:
    """A query by time alone may return equal times either way round. This is the way that does harm."""
    ordered = []
    for _, tied in groupby(rows, lambda row: row["created_at"]):
        run = list(tied)
        roles = [row["role"] for row in run if row["key"] not in split]
        is_at_risk = "user" in roles and "assistant" in roles[roles.index("user") :]
        ordered += run[::-1] if is_at_risk else run
    return ordered


def _content(row: Row, profile: Profile, session: int) -> str:
    content: str = row["content"]
    limit = profile.earlier_replies_max_chars
    if limit is None or row["role"] != "assistant" or row["key"] >= session or len(content) <= limit:
        return content
    return content[: limit - 1].rstrip() + "…"


def rebuilt_blocks(shard: Shard, rules: Rules, turn: Row) -> list[Block]:
    """`turn` also has session_start."""
    blocks = list(_held_blocks(shard, rules, turn))
    topic = " ".join(item.content for block in blocks if block.name == "topic_cache" for item in block.items)

    def instructed(block: Block) -> Block:
        if block.name == DEPTH and (block.value or 0) >= rules.profile.thresholds.depth_level:
            instruction, subject = _BE_LITERAL, topic
        elif block.name == "session_suggestions":
            instruction, subject = _MOVE_ON, topic or " ".join(item.content for item in block.items)
        else:
            return block
        is_raised = share_found(pl.Series([turn["content"]]), pl.Series([subject])).item()
        applies = is_raised or not rules.profile.instructions_follow_topic
        return replace(block, instruction=instruction if applies else None)

    return [instructed(block) for block in blocks]


def _held_blocks(shard: Shard, rules: Rules, turn: Row) -> Iterator[Block]:
    for name, definition in rules.profile.all_definitions.items():
        window = definition.type
        if window.is_race or window.is_empty or not window.is_known or not (definition.reads_ledger or name == DEPTH):
            continue
        held = window_ranges(shard, rules, name)
        if held.basis == "none":
            continue
        if name == DEPTH:
            now = held.turns.row(by_predicate=pl.col("key") == turn["key"], named=True)
            yield Block(name, title(name), held.basis, value=int(now["value"]), stale=now["stale"])
        elif keys := held.item_keys(turn["key"]):
            if held.table == "ledger":
                yield Block.of(name, held.basis, ledger_by_key(shard.case, keys), turn)
            else:
                yield Block.of(name, held.basis, rows_by_key(shard.case, keys).with_columns(message_id="id"), turn)
