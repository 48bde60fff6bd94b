"""Sessions at many gaps, from one pass over the pauses."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from forensics.case.case import Case
from forensics.case.shards import Shard
from forensics.case.steps import step
from forensics.config.durations import DAY, HOUR, LONGEST_S, MICROS, MINUTE, to_micros
from forensics.gaps.scope import Scope
from forensics.text.arrays import owners_of
from forensics.timeline.sessions import starts_session
from forensics.windows.totals import Condition, row_mask

Counts = NDArray[np.int64]

DEFAULT_GAPS_S = (
    *(float(minutes * MINUTE) for minutes in (1, 2, 3, 5, 7, 10, 15, 20, 30, 45, 60, 90)),
    *(float(hours * HOUR) for hours in (2, 3, 4, 6, 8, 12)),
    *(float(days * DAY) for days in (1, 2, 3, 7)),
)
_BATCH_ROWS = 1_000_000

# A stream's first row starts a session at every gap.
_PAUSE_US = f"coalesce(pause_us, {to_micros(LONGEST_S) + 1})"


def split_counts(case: Case, query: Condition, gaps_s: Sequence[float]) -> defaultdict[str, Counts]:
    """For a query of pause_us and a group, how many of each group's pauses each gap splits."""
    totals = defaultdict[str, Counts](lambda: np.zeros(len(gaps_s), np.int64))
    for batch in case.db.batches(query[0], _BATCH_ROWS, **query[1]):
        for (group,), rows in batch.group_by(batch.columns[1]):
            ordered = np.sort(rows.to_series().to_numpy())
            totals[group] += len(ordered) - np.searchsorted(ordered, list(map(to_micros, gaps_s)), side="right")
    return totals


def session_counts(scope: Scope, gaps_s: Sequence[float]) -> list[int]:
    condition, inputs = scope.condition()
    sql = f"SELECT {_PAUSE_US}, '' FROM messages WHERE {starts_session(min(gaps_s, default=0))} AND {condition}"
    return list(map(int, split_counts(scope.case, (sql, inputs), gaps_s)[""]))


def typical_sessions(scope: Scope, gaps_s: Sequence[float]) -> pl.DataFrame:
    """gap_s, sessions, median_turns and median_duration_s, by rising gap. Of two middle values the lower is given."""
    # Apart, so that adding one gap to the usual ones does not measure them all again.
    usual, others = set(gaps_s) & set(DEFAULT_GAPS_S), set(gaps_s) - set(DEFAULT_GAPS_S)
    given = [(scope.condition(), sorted(some)) for some in (usual, others) if some]
    sizes = pl.concat(session_sizes.frame(scope.case, each, scope.selection) for each in given).sort("value")

    def median(measure: str) -> pl.Expr:
        value, sessions = (pl.col(name).filter(pl.col("measure") == measure) for name in ("value", "sessions"))
        return value.filter(2 * sessions.cum_sum() >= sessions.sum()).first()

    count = pl.col("sessions").sum() // 2  # each is counted under both measures
    found = sizes.group_by("gap_s").agg(count, median_turns=median("turns"), median_duration_s=median("seconds"))
    gaps = pl.DataFrame({"gap_s": sorted(usual | others)}, {"gap_s": pl.Float64})
    return gaps.join(found, on="gap_s", how="left", maintain_order="left").with_columns(pl.col("sessions").fill_null(0))


@step(
    version=1,
    columns={"gap_s": pl.Float64, "measure": pl.String, "value": pl.Int64, "sessions": pl.Int64},
    doing="Trying each gap",
)
def session_sizes(shard: Shard, given: tuple[Condition, list[float]]) -> pl.DataFrame:
    """At each gap, how many sessions have each number of turns and each length."""
    condition, gaps_s = given
    rows = shard.messages(f"{_PAUSE_US} AS pause_us, epoch_us(created_at) AS time_us, role = 'user' AS is_turn")
    pause_us, time_us, is_turn = (column.to_numpy() for column in rows)
    in_scope, turns_before = row_mask(shard, condition).to_numpy(), np.concatenate([[0], is_turn.cumsum()])
    starts, found = np.arange(rows.height), []
    for gap_s in gaps_s:
        # A longer gap keeps some of the shorter one's boundaries, so each round has less to look at.
        starts = starts[pause_us[starts] > to_micros(gap_s)]
        kept = in_scope[starts]
        first, end = starts[kept], np.append(starts[1:], rows.height)[kept]
        seconds = _as_precise_as_shown((time_us[end - 1] - time_us[first]) // MICROS)
        for measure, values in (("turns", turns_before[end] - turns_before[first]), ("seconds", seconds)):
            found.append((gap_s, measure, *np.unique(values, return_counts=True)))
    gaps, measures, values, counts = zip(*found, strict=True)
    sizes = pl.DataFrame({"value": np.concatenate(values), "sessions": np.concatenate(counts)})
    return sizes.hstack(pl.DataFrame({"gap_s": gaps, "measure": measures})[owners_of(np.array([*map(len, values)]))])


def _as_precise_as_shown(seconds: Counts) -> Counts:
    """Whole minutes past an hour and whole hours past a day, which keeps the distinct values few."""
    unit: Counts = np.select([seconds >= DAY, seconds >= HOUR], [HOUR, MINUTE], 1)
    return seconds - seconds % unit
