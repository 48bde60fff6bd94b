"""The definitions side by side: in total, turn by turn, and at one turn."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import polars as pl

from forensics.case.case import Case
from forensics.case.executor import map_shards
from forensics.case.shards import Shard, each_shard, shard_of_message
from forensics.config.errors import ForensicsError
from forensics.config.profile import CURRENT_USER
from forensics.config.selection import Selection
from forensics.config.settings import Rules
from forensics.timeline.listing import session_spans
from forensics.timeline.lookup import rows_by_key
from forensics.timeline.sessions import turns
from forensics.windows.lanes import Lane, item_rows, typed_value
from forensics.windows.ranges import DISAGREES, NO_EVIDENCE, Holding, holding

_TURNS_PER_BATCH = 2000


@dataclass(frozen=True)
class TurnView:
    turn: dict[str, Any]  # timeline.lookup.ROW_COLUMNS
    session_start: datetime | None
    session_turn: int
    lanes: list[Lane]
    side_lanes: list[Lane]
    earlier_sessions: pl.DataFrame  # start and end of those that some lane reaches, at most the last 60


@dataclass(frozen=True)
class Comparison:
    case: Case
    rules: Rules
    selection: Selection

    def totals(self) -> pl.DataFrame:
        """name, basis, intended, turns, disagreeing, no_evidence and is_side_list."""
        profile = self.rules.profile
        reads = (self.rules.gap_s, list(profile.definitions.items()), list(profile.side_lists.items()), self.selection)
        return self.case.cache.frame("totals", 1, reads, self._totals)

    def at_turn(self, key: int) -> TurnView:
        shard = shard_of_message(self.case, key)
        return self._view(shard, self._index(shard, key))

    def around(self, key: int, reach: int = 20) -> tuple[TurnView, pl.DataFrame]:
        """A turn, and for its neighbours in the stream key, id, created_at, session_turn, name, status and stale."""
        shard = shard_of_message(self.case, key)
        index, own = self._index(shard, key), turns(shard, self.rules.gap_s).with_row_index()
        stream = own.filter(stream=own["stream"][index])
        offset = max(0, min(index - stream["index"][0] - reach, stream.height - 2 * reach - 1))
        near = stream.slice(offset, 2 * reach + 1)
        near = near.with_columns(id=rows_by_key(self.case, near["key"].to_list())["id"])
        cells = [
            near.select("key", "id", "created_at", "session_turn", name=pl.lit(name)).hstack(
                holding(shard, self.rules, name).turns[near["index"]].select("status", "stale")
            )
            for name in self.rules.profile.definitions
        ]
        return self._view(shard, index), pl.concat(cells)

    def nearest_turn(self, key: int) -> int | None:
        """The row itself if it is a turn, else the turn before it, else its stream's first."""
        own = turns(shard_of_message(self.case, key), self.rules.gap_s)
        keys = own.filter(stream=rows_by_key(self.case, [key])["stream"].item())["key"]
        return None if keys.is_empty() else int(keys[max(0, int(keys.search_sorted(key, "right")) - 1)])

    def sharpest_turn(self, key: int) -> int | None:
        """Of the stream that holds `key`, the latest turn at which most recorded definitions wrongly disagree."""
        shard = shard_of_message(self.case, key)
        own = turns(shard, self.rules.gap_s).with_columns(wrong=0)
        for name, definition in self.rules.profile.definitions.items():
            held = holding(shard, self.rules, name)
            if held.basis == "recorded" and not definition.intended:
                own = own.with_columns(wrong=pl.col("wrong") + (held.turns["status"] == DISAGREES))
        own = own.filter(stream=rows_by_key(self.case, [key])["stream"].item())
        return None if own.is_empty() else int(own.sort("wrong", "key")["key"][-1])

    def reports(self, only_key: int | None = None) -> Iterator[dict[str, Any]]:
        """Each selected turn, or just one, with complete lists of items, as `compare` prints it in JSON."""
        if only_key is not None:
            shard = shard_of_message(self.case, only_key)
            yield from self._reports(shard, [self._index(shard, only_key)])
            return
        for shard in each_shard(self.case, "Comparing definitions", self.selection):
            indexes = self._selected(shard).arg_true().to_list()
            for start in range(0, len(indexes), _TURNS_PER_BATCH):
                yield from self._reports(shard, indexes[start : start + _TURNS_PER_BATCH])

    def _totals(self) -> pl.DataFrame:
        definitions = self.rules.profile.all_definitions

        def count(shard: Shard) -> dict[str, tuple[str, dict[str, int]]]:
            selected = self._selected(shard)
            each = {name: holding(shard, self.rules, name) for name in definitions}
            return {
                name: (held.basis, dict(held.turns["status"].filter(selected).value_counts().iter_rows()))
                for name, held in each.items()
            }

        statuses: dict[str, Counter[str]] = {name: Counter() for name in definitions}
        bases = {}
        for counts in map_shards(self.case, "Comparing definitions", count, self.selection):
            for name, (basis, by_status) in counts.items():
                bases[name] = basis
                statuses[name].update(by_status)
        return pl.DataFrame(
            {
                "name": name,
                "basis": bases[name],
                "intended": definition.intended,
                "turns": statuses[name].total(),
                "disagreeing": statuses[name][DISAGREES],
                "no_evidence": statuses[name][NO_EVIDENCE],
                "is_side_list": name in self.rules.profile.side_lists,
            }
            for name, definition in definitions.items()
        )

    def _selected(self, shard: Shard) -> pl.Series:
        owner, inputs = self.selection.condition()
        chosen = self.case.db.frame(f"SELECT stream FROM streams WHERE {shard.covers('stream')} AND {owner}", **inputs)
        at = pl.col("created_at")
        test = pl.col("stream").is_in(chosen["stream"].implode()) & self.selection.overlaps(at, at)
        return turns(shard, self.rules.gap_s).select(test).to_series()

    def _index(self, shard: Shard, key: int) -> int:
        """The position among the shard's turns of this turn, or of the turn that this row follows."""
        own, row = turns(shard, self.rules.gap_s), rows_by_key(self.case, [key]).row(0, named=True)
        index = int(own["key"].search_sorted(key, "right")) - 1
        if index < 0 or own["stream"][index] != row["stream"]:
            raise ForensicsError(f"Row {row['id']} is not a user's turn, and none comes before it. Choose a later row.")
        return index

    def _view(self, shard: Shard, index: int) -> TurnView:
        turn = turns(shard, self.rules.gap_s).row(index, named=True)
        row = rows_by_key(self.case, [turn["key"]]).row(0, named=True)

        def lane(name: str) -> Lane:
            definition, held = self.rules.profile.all_definitions[name], holding(shard, self.rules, name)
            facts = held.turns.row(index, named=True)
            items = item_rows(self.case, held.table, held.items_at(index)["key"].to_list(), turn["session_start"])
            value = typed_value(name, definition, facts["value"])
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
        return TurnView(
            row,
            turn["session_start"],
            turn["session_turn"],
            lanes,
            [lane(name) for name in self.rules.profile.side_lists],
            earlier.filter(is_reached).select("start", "end").tail(60),
        )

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
        definition, held = self.rules.profile.all_definitions[name], holding(shard, self.rules, name)
        facts = held.turns[indexes]
        offset = min(facts["first"])
        span = held.entries[offset : max(facts["end"])].select("key")
        source = "ledger" if held.table == "ledger" else "messages JOIN streams USING (stream)"
        sql = f"SELECT key, id, user_id FROM {source} WHERE key IN (SELECT key FROM span)"
        named = {key: (item_id, user_id) for key, item_id, user_id in self.case.db.rows(sql, span=span)}
        keys = span["key"].to_list()
        for index, cell, reply, user_id in zip(indexes, facts.to_dicts(), own["reply"], rows["user_id"], strict=True):
            items = keys[cell["first"] - offset : cell["end"] - offset]
            if len(items) != cell["items"]:
                items = held.items_at(index)["key"].to_list()
            value = typed_value(name, definition, cell["value"])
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

    def _names_a_user(self, name: str, held: Holding) -> bool:
        is_slot = name == CURRENT_USER or self.rules.profile.all_definitions[name].window == "shared_slot"
        return is_slot and held.basis != "none"
