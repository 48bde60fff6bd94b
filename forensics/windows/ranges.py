"""What one definition holds at every turn of a shard. The totals, the per-turn view and the findings all read this."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import polars as pl

from forensics.case.shards import Shard
from forensics.config.durations import MICROS
from forensics.config.profile import DEPTH, Definition
from forensics.config.settings import Rules
from forensics.windows.entries import Basis, Entries, Flags, Positions, Range, entries

AGREES, DISAGREES, NO_EVIDENCE = "agrees", "disagrees", "no_evidence"
_STATUSES = pl.Series([AGREES, DISAGREES, NO_EVIDENCE], dtype=pl.Enum([AGREES, DISAGREES, NO_EVIDENCE]))


@dataclass(frozen=True)
class WindowRanges:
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
        index = int(self.turns["key"].search_sorted(turn_key))
        span = self.entries[self.turns["first"][index] : self.turns["end"][index]]
        if self.undelivered_at is not None and span.height:
            span = span.filter(pl.col("delivered_at") >= self.undelivered_at[index])
        return span["key"].to_list()


def window_ranges(shard: Shard, rules: Rules, name: str) -> WindowRanges:
    held = shard.once(_ranges, rules.gap_s, rules.profile.resolved(name).model_copy(update={"intended": False}))
    if name == DEPTH and held.basis != "none":
        return replace(held, turns=held.turns.with_columns(value=pl.col("items") + 1))
    return held


def _ranges(shard: Shard, gap_s: float, definition: Definition) -> WindowRanges:
    window = definition.type
    has_evidence = window.is_known and (not window.has_evidence or window.has_evidence(shard.case, definition))
    source = entries(shard, gap_s, definition.reads if has_evidence else None)
    has_entries = not source.frame.is_empty()
    found: Range = window.select(source, definition) if has_entries and window.select else Range(source.end)
    if found.other_rows is not None and found.items is not None:
        first, end, frame = found.first, found.first + found.items, found.other_rows.to_frame("key")
    else:
        end, frame = source.end, source.frame
        first = found.first.clip(source.boundary if definition.drop_stale else source.start, end)
        first = first if source.usable is None else np.where(source.usable, first, end)
    items = end - first if found.items is None else found.items
    stale = np.clip(source.boundary - first, 0, items) if found.stale is None else found.stale
    oldest = source.times[np.minimum(first, len(source.times) - 1)] if has_entries else source.turn_times

    is_blind = source.basis == "none" or not shard.case.info.has_times
    unsure = _unsure(source, first) if source.table == "ledger" and window.select else np.full(len(end), is_blind)
    is_dated = (pl.col("items") > 0) & pl.lit(not is_blind and found.other_rows is None)
    turns = pl.DataFrame({"key": source.turns["key"], "first": first, "end": end, "items": items, "stale": stale})
    turns = turns.with_columns(
        status=_STATUSES.gather(np.where((items if window.is_race else stale) > 0, 1, np.where(unsure, 2, 0))),
        reach_s=pl.when(is_dated).then(pl.Series((source.turn_times - oldest) / MICROS)),
        value=pl.lit(None, pl.Float64) if found.value is None else pl.when(is_dated).then(pl.Series(found.value)),
    )
    return WindowRanges(
        source.basis, source.table, frame, turns, source.turns["created_at"] if found.is_pending else None
    )


def _unsure(source: Entries, first: Positions) -> Flags:
    """Turns that cannot be said to agree: an item of unknown age may be held, or a snapshot has lost their items."""
    unknown_before = np.concatenate([[0], np.cumsum(source.frame["age_unknown"].fill_null(False).to_numpy())])
    scope_end = np.searchsorted(source.scopes, source.turn_scopes, "right")
    is_undated = np.isin(source.turn_scopes, source.undated_scopes)
    unsure: Flags = (unknown_before[scope_end] > unknown_before[first]) | is_undated
    return unsure | (source.end == source.start) if source.is_snapshot else unsure
