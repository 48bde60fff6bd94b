"""The definitions side by side: in total, turn by turn, and at one turn."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Any

import polars as pl

from forensics.case.executor import map_shards
from forensics.case.shards import Shard, shard_of_message
from forensics.case.study import Study
from forensics.config.errors import ForensicsError
from forensics.config.profile import CURRENT_USER
from forensics.timeline.listing import session_spans
from forensics.timeline.lookup import rows_by_key
from forensics.timeline.sessions import turns
from forensics.windows.descriptions import rule, title
from forensics.windows.lanes import Lane, item_rows
from forensics.windows.ranges import DISAGREES, WindowRanges, window_ranges
from forensics.windows.totals import Condition, condition_of, turn_mask, window_totals

_TURNS_PER_BATCH = 2000


@dataclass(frozen=True)
class TurnView:
    turn: dict[str, Any]  # timeline.lookup.ROW_COLUMNS
    session_start: datetime | None
    session_turn: int
    lanes: list[Lane]
    side_lanes: list[Lane]
    earlier_sessions: pl.DataFrame  # start and end of those that some lane reaches, at most the last 60


class Comparison(Study):
    title = staticmethod(title)

    def rule(self, name: str) -> str:
        return rule(self.rules.profile.all_definitions[name])

    def totals(self) -> pl.DataFrame:
        """name, basis, intended, turns, disagreeing, no_evidence and is_side_list."""
        profile, name = self.rules.profile, pl.col("name")
        intended = name.is_in([each for each, definition in profile.all_definitions.items() if definition.intended])
        totals = window_totals(self.case, self.rules, self.selection, condition_of(self.selection))
        totals = totals.select(name, "basis", intended.alias("intended"), "turns", "disagreeing", "no_evidence")
        return totals.with_columns(is_side_list=name.is_in(list(profile.side_lists)))

    def at_turn(self, key: int) -> TurnView:
        shard = shard_of_message(self.case, key)
        return self._view(shard, self._index(shard, key))

    def around(self, key: int, reach: int = 20) -> tuple[TurnView, pl.DataFrame]:
        """A turn, and for its neighbours in the stream key, id, created_at, session_turn, name, status and stale."""
        shard = shard_of_message(self.case, key)
        index, stream = self._index(shard, key), self._stream_turns(shard, key)
        offset = max(0, min(index - stream["index"][0] - reach, stream.height - 2 * reach - 1))
        near = stream.slice(offset, 2 * reach + 1)
        near = near.with_columns(id=rows_by_key(self.case, near["key"].to_list())["id"])
        cells = [
            near.select("key", "id", "created_at", "session_turn", name=pl.lit(name)).hstack(
                window_ranges(shard, self.rules, name).turns[near["index"]].select("status", "stale")
            )
            for name in self.rules.profile.definitions
        ]
        return self._view(shard, index), pl.concat(cells)

    def nearest_turn(self, key: int) -> int | None:
        """The row itself if it is a turn, else the turn before it, else its stream's first."""
        keys = self._stream_turns(shard_of_message(self.case, key), key)["key"]
        return None if keys.is_empty() else int(keys[max(0, int(keys.search_sorted(key, "right")) - 1)])

    def sharpest_turn(self, key: int) -> int | None:
        """Of the stream that holds `key`, the latest turn at which most recorded definitions wrongly disagree."""
        shard = shard_of_message(self.case, key)
        own = self._stream_turns(shard, key).with_columns(wrong=0)
        for name, definition in self.rules.profile.definitions.items():
            held = window_ranges(shard, self.rules, name)
            if held.basis == "recorded" and not definition.intended:
                own = own.with_columns(wrong=pl.col("wrong") + (held.turns["status"][own["index"]] == DISAGREES))
        return None if own.is_empty() else int(own.sort("wrong", "key")["key"][-1])

    def reports(self, only_key: int | None = None) -> Iterator[dict[str, Any]]:
        """Each selected turn, or just one, with complete lists of items, as `compare` prints it in JSON."""
        if only_key is not None:
            shard = shard_of_message(self.case, only_key)
            yield from self._reports(shard, [self._index(shard, only_key)])
            return
        selected = partial(_selected_turns, gap_s=self.rules.gap_s, condition=condition_of(self.selection))
        for shard, indexes in map_shards(self.case, "Comparing definitions", selected, self.selection):
            for start in range(0, len(indexes), _TURNS_PER_BATCH):
                yield from self._reports(shard, indexes[start : start + _TURNS_PER_BATCH])

    def _stream_turns(self, shard: Shard, key: int) -> pl.DataFrame:
        """The turns of this row's stream, with their `index` among the shard's."""
        stream = rows_by_key(self.case, [key])["stream"].item()
        return turns(shard, self.rules.gap_s).with_row_index().filter(stream=stream)

    def _index(self, shard: Shard, key: int) -> int:
        """That of this turn, or of the turn that this row follows."""
        if (earlier := self._stream_turns(shard, key).filter(pl.col("key") <= key)).is_empty():
            row_id = rows_by_key(self.case, [key])["id"].item()
            raise ForensicsError(f"Row {row_id} is not a user's turn, and none comes before it. Choose a later row.")
        return int(earlier["index"][-1])

    def _view(self, shard: Shard, index: int) -> TurnView:
        turn = turns(shard, self.rules.gap_s).row(index, named=True)
        row = rows_by_key(self.case, [turn["key"]]).row(0, named=True)

        def lane(name: str) -> Lane:
            definition, held = self.rules.profile.all_definitions[name], window_ranges(shard, self.rules, name)
            facts = held.turns.row(index, named=True)
            items = item_rows(self.case, held.table, held.item_keys(turn["key"]), turn["session_start"])
            value = facts["value"]
            if self._names_a_user(name, held) and turn["reply"] is not None:
                value = items["user_id"][0] if items.height else row["user_id"]
            counts = (facts["items"], facts["stale"], facts["reach_s"])
            return Lane(name, definition, held.basis, facts["status"], *counts, value, items)

        lanes = [lane(name) for name in self.rules.profile.definitions]
        earlier = session_spans(shard, self.rules.gap_s).filter(
            pl.col("session") < turn["session"], stream=row["stream"]
        )
        farthest_s = max(each.reach_s or 0 for each in lanes)
        is_reached = (pl.lit(row["created_at"], pl.Datetime("us")) - pl.col("end")).dt.total_seconds() <= farthest_s
        side_lanes = [lane(name) for name in self.rules.profile.side_lists]
        reached = earlier.filter(is_reached).select("start", "end").tail(60)
        return TurnView(row, turn["session_start"], turn["session_turn"], lanes, side_lanes, reached)

    def _reports(self, shard: Shard, indexes: list[int]) -> Iterator[dict[str, Any]]:
        own = turns(shard, self.rules.gap_s)[indexes]
        rows = rows_by_key(self.case, own["key"].to_list())
        by_name = {name: self._cells(shard, name, indexes, own, rows) for name in self.rules.profile.all_definitions}
        for turn, row in zip(own.to_dicts(), rows.to_dicts(), strict=True):
            yield {
                "message_id": row["id"],
                **{name: row[name] for name in ("tenant_id", "user_id", "conversation_id")},
                "at": row["created_at"],
                "session_start": turn["session_start"],
                "session_turn": turn["session_turn"] if self.case.info.has_times else None,
                "definitions": [next(by_name[name]) for name in self.rules.profile.definitions],
                "side_lists": [next(by_name[name]) for name in self.rules.profile.side_lists],
            }

    def _cells(
        self, shard: Shard, name: str, indexes: list[int], own: pl.DataFrame, rows: pl.DataFrame
    ) -> Iterator[dict[str, Any]]:
        definition, held = self.rules.profile.all_definitions[name], window_ranges(shard, self.rules, name)
        facts = held.turns[indexes]
        offset = min(facts["first"])
        span = held.entries[offset : max(facts["end"])].select("key")
        source = "ledger" if held.table == "ledger" else "messages JOIN streams USING (stream)"
        sql = f"SELECT key, id, user_id FROM {source} WHERE key IN (SELECT key FROM span)"
        named = {key: (item_id, user_id) for key, item_id, user_id in self.case.db.rows(sql, span=span)}
        keys = span["key"].to_list()
        for cell, reply, user_id in zip(facts.to_dicts(), own["reply"], rows["user_id"], strict=True):
            items = keys[cell["first"] - offset : cell["end"] - offset]
            if len(items) != cell["items"]:
                items = held.item_keys(cell["key"])
            value = cell["value"]
            if self._names_a_user(name, held) and reply is not None:
                value = named[items[0]][1] if items else user_id
            yield {
                "name": name,
                "basis": held.basis,
                "intended": definition.intended,
                "status": cell["status"],
                "items": [named[key][0] for key in items],
                "stale": cell["stale"] if self.case.info.has_times else None,
                "reach_s": cell["reach_s"],
                "value": value,
            }

    def _names_a_user(self, name: str, held: WindowRanges) -> bool:
        is_slot = name == CURRENT_USER or self.rules.profile.all_definitions[name].type.is_slot
        return is_slot and held.basis != "none"


def _selected_turns(shard: Shard, gap_s: float, condition: Condition) -> tuple[Shard, list[int]]:
    """Only positions, since the reports of a whole shard would not fit in memory."""
    return shard, turn_mask(shard, gap_s, condition).arg_true().to_list()
