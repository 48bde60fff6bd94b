"""Jobs that run on the context of their start."""

import numpy as np

from forensics.case.case import Case
from forensics.config.profile import Definition
from forensics.config.window_type import WindowType
from forensics.config.wording import counted
from forensics.windows.entries import Entries, Positions, Range, micros, pairs
from forensics.windows.lanes import Lane


def _select(entries: Entries, definition: Definition) -> Range:
    """Jobs overlap, so each is counted over the run of turns that it misses."""
    turn_count, started = len(entries.end), pairs(entries.scopes, entries.times)
    delivered = pairs(entries.scopes, micros(entries.frame["delivered_at"]))
    turn_times = pairs(entries.turn_scopes, entries.turn_times)
    session_starts = pairs(entries.turn_scopes, micros(entries.turns["session_start"]))
    first_missed = np.searchsorted(turn_times, started, "right")
    past_missed = np.searchsorted(turn_times, delivered, "right")

    def covering(since: Positions) -> Positions:
        opened = np.bincount(np.minimum(since, past_missed), minlength=turn_count + 1)
        return np.cumsum(opened - np.bincount(past_missed, minlength=turn_count + 1))[:turn_count]

    items, stale = covering(first_missed), covering(np.searchsorted(session_starts, started, "right"))
    floor = entries.start
    if definition.drop_stale:
        items, stale, floor = items - stale, np.zeros_like(stale), entries.boundary
    first = np.searchsorted(np.maximum.accumulate(past_missed), np.arange(turn_count), "right")
    for turn in np.flatnonzero((items > 0) & (first < floor)):  # only where a stale job was dropped
        first[turn] = floor[turn] + np.argmax(past_missed[floor[turn] : entries.end[turn]] > turn)
    missed = np.arange(turn_count) - first_missed[np.minimum(first, len(started) - 1)] + 1
    return Range(np.where(items > 0, first, entries.end), missed, items, stale, is_pending=True)


def _has_deliveries(case: Case, definition: Definition) -> bool:
    sql = "SELECT 1 FROM ledger WHERE kind = $kind AND delivered_at IS NOT NULL LIMIT 1"
    return bool(case.db.value(sql, kind=definition.reads))


def _sentence(lane: Lane) -> str | None:
    missed = counted(int(lane.value or 0), "turn")
    return f"{lane.counted_items} still running on a context that lacks the last {missed}." if lane.count else None


SPAWN = WindowType(
    name="spawn",
    words="context fixed at the job's start",
    select=_select,
    reads="ledger",
    has_evidence=_has_deliveries,
    sentence=_sentence,
    finding="{} would deliver on a context that lacks this turn.",
    is_race=True,
)
