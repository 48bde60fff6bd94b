"""The window types. Each gives every turn its first position among the entries; the last is Entries.end."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from forensics.config.durations import MICROS, to_micros
from forensics.config.profile import Definition
from forensics.windows.entries import Entries, Positions, micros, pairs


@dataclass(frozen=True)
class Reach:
    first: Positions
    value: NDArray[np.float64] | None = None
    # Only for a window that does not hold every entry from its first position on.
    items: Positions | None = None
    stale: Positions | None = None


def last(entries: Entries, definition: Definition) -> Reach:
    size = definition.size or 0
    if definition.unit == "rows" or definition.reads != "messages" or size == 0:
        return Reach(np.maximum(entries.start, entries.end - size))
    # An exchange is a turn and all that follows it, and among message rows `end` is the turn's own position.
    earlier = np.arange(len(entries.end)) - size
    return Reach(np.maximum(entries.start, np.where(earlier >= 0, entries.end[np.maximum(earlier, 0)], 0)))


def envelope(entries: Entries, definition: Definition) -> Reach:
    limit, times, now = _limit(definition), entries.times, entries.turn_times
    # A snapshot's items survived together, so whatever their dates suggest, it did not lapse before it was listed.
    renewed = np.maximum(times, micros(entries.frame["listed_at"])) if entries.is_snapshot else times
    begins = np.ones(len(times), np.bool_)
    begins[1:] = (entries.scopes[1:] != entries.scopes[:-1]) | (times[1:] - renewed[:-1] > limit)
    run_start = np.maximum.accumulate(np.where(begins, np.arange(len(times)), 0))
    newest = entries.end - 1
    is_alive = (entries.end > entries.start) & (now - renewed[newest] <= limit)
    last_write = np.where(renewed[newest] < now, renewed[newest], times[newest])
    return Reach(np.where(is_alive, run_start[newest], entries.end), (now - last_write) / MICROS)


def ttl(entries: Entries, definition: Definition) -> Reach:
    return Reach(entries.first_since(entries.turn_times - _limit(definition)))


def latest(entries: Entries, definition: Definition) -> Reach:
    oldest_allowed = entries.start if definition.duration is None else ttl(entries, definition).first
    return Reach(np.maximum(oldest_allowed, entries.end - 1))


def session(entries: Entries, definition: Definition) -> Reach:
    return Reach(entries.boundary)


def nothing(entries: Entries, definition: Definition) -> Reach:
    return Reach(entries.end)


def spawn(entries: Entries, definition: Definition) -> Reach:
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
    missed = np.arange(turn_count) - first_missed[np.minimum(first, len(started) - 1)] + 1.0
    return Reach(np.where(items > 0, first, entries.end), missed, items, stale)


def _limit(definition: Definition) -> int:
    return to_micros(definition.duration or 0)


WINDOWS: dict[str, Callable[[Entries, Definition], Reach]] = {
    window.__name__: window for window in (last, envelope, ttl, latest, session, nothing, spawn)
}
