"""What one definition holds at every turn of a shard. The totals, the per-turn view and the findings all read this."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import polars as pl

from forensics.case.shards import Shard
from forensics.config.durations import MICROS
from forensics.config.profile import DEPTH, Definition
from forensics.config.settings import Rules
from forensics.timeline.sessions import turns
from forensics.windows.entries import Basis, Entries, Flags, entries
from forensics.windows.slot import intruders
from forensics.windows.types import WINDOWS, Reach

AGREES, DISAGREES, NO_EVIDENCE = "agrees", "disagrees", "no_evidence"
_STATUSES = pl.Series([AGREES, DISAGREES, NO_EVIDENCE], dtype=pl.Enum([AGREES, DISAGREES, NO_EVIDENCE]))
_SLOT_COLUMNS = {"stale": pl.lit(0, pl.Int64), "reach_s": pl.lit(None, pl.Float64), "value": pl.lit(None, pl.Float64)}


@dataclass(frozen=True)
class Holding:
    """`turns` follows timeline.sessions.turns: key, first, end, items, stale, status, reach_s and value.

    first and end (exclusive) are positions in `entries`, whose keys are those of `table`.
    """

    basis: Basis
    table: Literal["messages", "ledger"]
    entries: pl.DataFrame
    turns: pl.DataFrame
    # Jobs only: per turn its time. An entry delivered before that is not held, though it lies in the span.
    undelivered_at: pl.Series | None = None

    def item_keys(self, turn_key: int) -> list[int]:
        """Oldest first."""
        return self.items_at(int(self.turns["key"].search_sorted(turn_key)))["key"].to_list()

    def items_at(self, index: int) -> pl.DataFrame:
        span = self.entries[self.turns["first"][index] : self.turns["end"][index]]
        if self.undelivered_at is None or span.is_empty():
            return span
        return span.filter(pl.col("delivered_at") >= self.undelivered_at[index])


def holding(shard: Shard, rules: Rules, name: str) -> Holding:
    definition = rules.profile.all_definitions[name]
    if definition.window == "history":
        history = rules.profile.history
        definition = history.model_copy(update={"drop_stale": history.drop_stale or definition.drop_stale})
    held = shard.once(_holding, rules.gap_s, definition.model_copy(update={"intended": False}))
    if name == DEPTH and held.basis != "none":
        return replace(held, turns=held.turns.with_columns(value=pl.col("items") + 1.0))
    return held


def _holding(shard: Shard, gap_s: float, definition: Definition) -> Holding:
    case = shard.case
    if definition.window == "shared_slot" and case.info.has_times:
        return _shared_slot(shard, gap_s)
    if definition.window not in WINDOWS or (definition.window == "spawn" and not _has_deliveries(shard, definition)):
        return _measured(shard, replace(entries(shard, gap_s, "turns"), basis="none"), Definition(window="nothing"))
    return _measured(shard, entries(shard, gap_s, definition.reads), definition)


def _measured(shard: Shard, source: Entries, definition: Definition) -> Holding:
    end, has_entries = source.end, not source.frame.is_empty()
    reach = WINDOWS[definition.window](source, definition) if has_entries else Reach(end)
    first = np.maximum(reach.first, source.boundary) if definition.drop_stale else reach.first
    first = np.minimum(first, end)
    if source.usable is not None:
        first = np.where(source.usable, first, end)
    items = end - first if reach.items is None else reach.items
    stale = np.clip(source.boundary - first, 0, items) if reach.stale is None else reach.stale
    oldest = source.times[np.minimum(first, len(source.times) - 1)] if has_entries else source.turn_times

    is_job = definition.window == "spawn"
    disagrees = (items if is_job else stale) > 0
    is_blind = source.basis == "none" or not shard.case.info.has_times
    unsure = np.full(len(end), is_blind)
    if source.table == "ledger" and definition.window != "nothing":
        unsure = _unsure(source, first)
    frame = pl.DataFrame({"key": source.turns["key"], "first": first, "end": end, "items": items, "stale": stale})
    is_known = (pl.col("items") > 0) & pl.lit(not is_blind)
    frame = frame.with_columns(
        status=_STATUSES.gather(np.where(disagrees, 1, np.where(unsure, 2, 0))),
        reach_s=pl.when(is_known).then(pl.Series((source.turn_times - oldest) / MICROS)),
        value=pl.lit(None, pl.Float64) if reach.value is None else pl.when(is_known).then(pl.Series(reach.value)),
    )
    return Holding(source.basis, source.table, source.frame, frame, source.turns["created_at"] if is_job else None)


def _unsure(source: Entries, first: np.ndarray) -> Flags:
    """Turns that cannot be said to agree: an item of unknown age may be held, or a snapshot has lost their items."""
    unknown_before = np.concatenate([[0], np.cumsum(source.frame["age_unknown"].fill_null(False).to_numpy())])
    scope_end = np.searchsorted(source.scopes, source.turn_scopes, "right")
    unsure: Flags = (unknown_before[scope_end] > unknown_before[first]) | np.isin(
        source.turn_scopes, source.undated_scopes
    )
    return unsure | (source.end == source.start) if source.is_snapshot else unsure


def _has_deliveries(shard: Shard, definition: Definition) -> bool:
    sql = "SELECT 1 FROM ledger WHERE kind = $kind AND delivered_at IS NOT NULL LIMIT 1"
    return bool(shard.case.db.value(sql, kind=definition.reads))


def _shared_slot(shard: Shard, gap_s: float) -> Holding:
    """The entries are the intruding turns, which belong to other people's streams."""
    raced = turns(shard, gap_s).join(
        intruders(shard), left_on="reply", right_on="key", how="left", maintain_order="left"
    )
    is_raced = pl.col("intruder").is_not_null().cast(pl.Int64)
    frame = raced.select("key", first=is_raced.cum_sum() - is_raced, end=is_raced.cum_sum(), items=is_raced)
    frame = frame.with_columns(status=_STATUSES.gather(frame["items"]), **_SLOT_COLUMNS)
    return Holding("recorded", "messages", raced.select(key="intruder").drop_nulls(), frame)
