"""Sessions at many gaps, from one pass over the pauses."""

from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from forensics.case.shards import Shard, each_shard
from forensics.config.durations import DAY, HOUR, LONGEST_S, MICROS, MINUTE, to_micros
from forensics.gaps.scope import Scope
from forensics.timeline.sessions import starts_session

Counts = NDArray[np.int64]

DEFAULT_GAPS_S = (
    *(float(minutes * MINUTE) for minutes in (1, 2, 3, 5, 7, 10, 15, 20, 30, 45, 60, 90)),
    *(float(hours * HOUR) for hours in (2, 3, 4, 6, 8, 12)),
    *(float(days * DAY) for days in (1, 2, 3, 7)),
)
BATCH_ROWS = 1_000_000

# A stream's first row starts a session at every gap.
_PAUSE_US = f"coalesce(pause_us, {to_micros(LONGEST_S) + 1})"


def split_at(pauses_us: pl.Series, gaps_s: Sequence[float]) -> Counts:
    """How many of the pauses each gap splits: starts_session, for many gaps at once."""
    ordered = np.sort(pauses_us.to_numpy())
    return len(ordered) - np.searchsorted(ordered, [to_micros(gap_s) for gap_s in gaps_s], side="right")


def split_by_group(
    batches: Iterable[pl.DataFrame], groups: Sequence[str], gaps_s: Sequence[float]
) -> dict[str, Counts]:
    """split_at for each group, over batches of pause_us and `group`."""
    totals = {group: np.zeros(len(gaps_s), np.int64) for group in groups}
    for batch in batches:
        for group in groups:
            totals[group] += split_at(batch.filter(group=group)["pause_us"], gaps_s)
    return totals


def session_counts(scope: Scope, gaps_s: Sequence[float]) -> list[int]:
    condition, inputs = scope.condition()
    sql = f"SELECT {_PAUSE_US} FROM messages WHERE {starts_session(min(gaps_s, default=0))} AND {condition}"
    counts = np.zeros(len(gaps_s), np.int64)
    for batch in scope.case.db.batches(sql, BATCH_ROWS, **inputs):
        counts += split_at(batch.to_series(), gaps_s)
    return [int(count) for count in counts]


def typical_sessions(scope: Scope, gaps_s: Sequence[float]) -> pl.DataFrame:
    """gap_s, sessions, median_turns and median_duration_s, by rising gap. Of two middle values the lower is given."""

    def measured(some: list[float]) -> pl.DataFrame:
        return scope.case.cache.frame("typical-sessions", 1, (scope.reads, some), lambda: _typical(scope, some))

    # Apart, so that adding one gap to the usual ones does not measure them all again.
    usual, others = set(gaps_s) & set(DEFAULT_GAPS_S), set(gaps_s) - set(DEFAULT_GAPS_S)
    return pl.concat(measured(sorted(some)) for some in (usual, others) if some).sort("gap_s")


def _typical(scope: Scope, gaps_s: list[float]) -> pl.DataFrame:
    turns, durations = [_Median() for _ in gaps_s], [_Median() for _ in gaps_s]
    for shard in each_shard(scope.case, "Trying each gap", scope.selection):
        _measure(shard, scope, gaps_s, turns, durations)
    return pl.DataFrame(
        [
            (gap_s, one.count, one.value, other.value)
            for gap_s, one, other in zip(gaps_s, turns, durations, strict=True)
        ],
        schema={"gap_s": pl.Float64, "sessions": pl.Int64, "median_turns": pl.Int64, "median_duration_s": pl.Int64},
        orient="row",
    )


class _Median:
    """Holds a count for each distinct value, and not the values."""

    def __init__(self) -> None:
        self._values, self._counts = np.zeros(0, np.int64), np.zeros(0, np.int64)

    def add(self, values: Counts) -> None:
        distinct, counts = np.unique(values, return_counts=True)
        self._values, places = np.unique(np.concatenate([self._values, distinct]), return_inverse=True)
        self._counts = np.bincount(places, np.concatenate([self._counts, counts])).astype(np.int64)

    @property
    def count(self) -> int:
        return int(self._counts.sum())

    @property
    def value(self) -> int | None:
        return int(self._values[np.searchsorted(self._counts.cumsum(), self.count / 2)]) if self.count else None


def _measure(shard: Shard, scope: Scope, gaps_s: list[float], turns: list[_Median], durations: list[_Median]) -> None:
    rows = shard.messages(f"{_PAUSE_US} AS pause_us, epoch_us(created_at) AS at_us, role = 'user' AS is_turn")
    pause_us, at_us, is_turn = (column.to_numpy() for column in rows)
    in_scope, turns_before = scope.mask(shard).to_numpy(), np.concatenate([[0], is_turn.cumsum()])
    starts = np.arange(rows.height)
    for gap_s, turn_counts, lengths in zip(gaps_s, turns, durations, strict=True):
        # A longer gap keeps some of the shorter one's boundaries, so each round has less to look at.
        starts = starts[pause_us[starts] > to_micros(gap_s)]
        kept = in_scope[starts]
        first, end = starts[kept], np.append(starts[1:], rows.height)[kept]
        turn_counts.add(turns_before[end] - turns_before[first])
        lengths.add(_as_precise_as_shown((at_us[end - 1] - at_us[first]) // MICROS))


def _as_precise_as_shown(seconds: Counts) -> Counts:
    """Whole minutes past an hour and whole hours past a day, which keeps the distinct values few."""
    step: Counts = np.select([seconds >= DAY, seconds >= HOUR], [HOUR, MINUTE], 1)
    return seconds - seconds % step
