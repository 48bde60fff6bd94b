"""The second opinion: where the lengths of the pauses alone would put the gap, if they say at all."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from forensics.case.shards import Shard
from forensics.case.steps import step
from forensics.config.durations import HOUR, MICROS, MINUTE, in_words
from forensics.config.wording import counted
from forensics.gaps.mixture import SEEN_FROM, Floats, Mixtures, fit_mixtures
from forensics.gaps.scope import Scope
from forensics.windows.entries import stream_owners
from forensics.windows.totals import Condition, row_mask

SHORTEST_ADVISED_S, LONGEST_ADVISED_S = 5 * MINUTE, 6 * HOUR

_BINS_PER_DOUBLING, _BINS_PER_BAR = 8, 4
_FEWEST_PAUSES, _FEWEST_EACH_SIDE, _FEWEST_USERS = 200, 50, 10
_DEEPEST_FLOOR = 0.7  # of the lower peak
_WIDEST_INTERVAL = 3.0  # its top over its bottom
_RESAMPLES = 200
_USER_GROUPS = 512  # beyond this many, users are resampled in groups, which estimates the same spread


@dataclass(frozen=True)
class Component:
    """In log2 seconds."""

    weight: float
    mean: float
    sd: float


@dataclass(frozen=True, kw_only=True)
class Fit:
    pauses: int  # those long enough to be fitted
    users: int
    # from_s, centre_s, to_s and pauses for each bar; with a fit also the pauses expected `within` and `between` visits.
    histogram: pl.DataFrame
    within: Component | None = None
    between: Component | None = None
    threshold_s: float | None = None
    interval_s: tuple[float, float] | None = None  # holds 90% of the cuts found when users are resampled
    recommended_s: float | None = None
    reason: str

    def in_words(self) -> str:
        if not (self.recommended_s and self.interval_s):
            return f"The lengths of the pauses recommend no gap. {self.reason}"
        low, high = map(roughly, self.interval_s)
        return (
            f"The lengths of the pauses alone point to {roughly(self.recommended_s)}, likely between {low} and {high}."
        )


def fit_gap(scope: Scope) -> Fit:
    cells = binned_pauses.frame(scope.case, scope.condition(), scope.selection)
    users, bars = int(cells["users"].sum()), _bars(cells)
    cells = cells.filter(pl.col("bin") >= SEEN_FROM * _BINS_PER_DOUBLING)
    pauses = int(cells["pauses"].sum())
    if pauses < _FEWEST_PAUSES:
        reason = f"Too few pauses between a user's own messages to fit: {pauses:,}, and it takes {_FEWEST_PAUSES}."
        return Fit(pauses=pauses, users=users, histogram=bars, reason=reason)

    centres, by_group = _matrix(cells)
    counts = by_group.sum(axis=0)
    fitted = fit_mixtures(centres, counts[None])
    components = np.stack([fitted.weight[0] / fitted.weight.sum(), fitted.mean[0], fitted.sd[0]], axis=1)
    within, between = (Component(*values) for values in components.tolist())
    cut = float(fitted.crossings()[0])
    objection = _objection_to_shape(centres, counts, within, between, cut)
    interval = None
    if not objection:
        interval = _interval(centres, by_group, fitted) if users >= _FEWEST_USERS else None
        objection = _objection_to_cut(2**cut, interval, users)
    expected = fitted.densities(bars["centre_s"].log(2).to_numpy())[0] * pauses * _BINS_PER_BAR / _BINS_PER_DOUBLING
    threshold_s = None if np.isnan(cut) else round(2**cut, 1)
    return Fit(
        pauses=pauses,
        users=users,
        histogram=bars.with_columns(within=expected[0], between=expected[1]),
        within=within,
        between=between,
        threshold_s=threshold_s,
        interval_s=interval,
        recommended_s=None if objection else threshold_s,
        reason=objection
        or "The pauses fall into two groups with a valley between, and the cut holds when users are resampled.",
    )


def roughly(seconds: float) -> str:
    """An estimate in words, without the seconds that would make it look exact."""
    return in_words(round(seconds / MINUTE) * MINUTE if seconds >= 2 * MINUTE else round(seconds))


def _objection_to_shape(
    centres: Floats, counts: Floats, within: Component, between: Component, cut: float
) -> str | None:
    if 2**between.mean < HOUR:
        return "The fit finds no separate visits: both of its groups are typically shorter than an hour."
    if 2**within.mean > HOUR:
        return "The fit finds no quick exchanges within a visit: both of its groups are typically longer than an hour."
    no_valley = (
        "The pauses show no clear valley between a within-visit and a between-visit group, so any cut is arbitrary."
    )
    if np.isnan(cut):
        return no_valley
    below = centres < cut
    if (fewest := int(min(counts[below].sum(), counts[~below].sum()))) < _FEWEST_EACH_SIDE:
        return f"Only {counted(fewest, 'pause')} on one side of the cut, and it takes {_FEWEST_EACH_SIDE} on each."
    # The valley must be in the data: two fitted curves can have one where the histogram has none.
    smoothed = np.exp(-2 * (np.append(centres, cut)[:, None] - centres) ** 2) @ counts
    lower_peak = min(smoothed[:-1][below].max(), smoothed[:-1][~below].max())
    return no_valley if smoothed[-1] > _DEEPEST_FLOOR * lower_peak else None


def _objection_to_cut(cut_s: float, interval: tuple[float, float] | None, users: int) -> str | None:
    if not SHORTEST_ADVISED_S <= cut_s <= LONGEST_ADVISED_S:
        usable = f"{in_words(SHORTEST_ADVISED_S)} to {in_words(LONGEST_ADVISED_S)}"
        return f"The cut, {roughly(cut_s)}, lies outside the {usable} that make a usable session gap."
    if users < _FEWEST_USERS:
        return f"The pauses come from {counted(users, 'user')}, and it takes {_FEWEST_USERS} to test the cut on others."
    if interval is None:
        return "The cut often disappears when users are resampled: it rests on a few of them."
    if interval[1] > _WIDEST_INTERVAL * interval[0]:
        return f"The cut moves between {roughly(interval[0])} and {roughly(interval[1])} when users are resampled."
    return None


def _interval(centres: Floats, by_group: Floats, fitted: Mixtures) -> tuple[float, float] | None:
    groups = len(by_group)
    drawn = np.random.default_rng(0).multinomial(groups, np.full(groups, 1 / groups), _RESAMPLES)
    cuts = fit_mixtures(centres, drawn @ by_group, fitted).crossings()
    if np.isnan(cuts).mean() > 0.05:
        return None
    low, high = 2 ** np.nanquantile(cuts, [0.05, 0.95])
    return round(float(low), 1), round(float(high), 1)


@step(version=1, columns=dict.fromkeys(("group", "bin", "pauses", "users"), pl.Int64), doing="Measuring the pauses")
def binned_pauses(shard: Shard, condition: Condition) -> pl.DataFrame:
    """Pauses between each person's own turns, across conversations: reply times would add a false group."""
    person = pl.col("person")
    seconds = pl.when(person == person.shift()).then(pl.col("created_at").diff().dt.total_microseconds() / MICROS)
    rows = shard.messages("stream, created_at, role = 'user' AS is_turn").with_columns(
        in_scope=row_mask(shard, condition)
    )
    turns = rows.filter("is_turn").join(stream_owners(shard), on="stream", maintain_order="left")
    pauses = turns.sort("person", "created_at", maintain_order=True).with_columns(seconds=seconds)
    pauses = pauses.filter("in_scope", pl.col("seconds") > 0).with_columns(is_first=person.is_first_distinct())
    cells = pauses.group_by(group=person % _USER_GROUPS, bin=(pl.col("seconds").log(2) * _BINS_PER_DOUBLING).floor())
    return cells.agg(pauses=pl.len(), users=pl.col("is_first").sum())


def _matrix(cells: pl.DataFrame) -> tuple[Floats, Floats]:
    """The centres of the bins in use, and each group's counts in them."""
    bins, column = np.unique(cells["bin"].to_numpy(), return_inverse=True)
    groups, row = np.unique(cells["group"].to_numpy(), return_inverse=True)
    counts = np.zeros((len(groups), len(bins)))
    np.add.at(counts, (row, column), cells["pauses"].to_numpy())
    return (bins + 0.5) / _BINS_PER_DOUBLING, counts


def _bars(cells: pl.DataFrame) -> pl.DataFrame:
    seen = dict(cells.group_by(pl.col("bin") // _BINS_PER_BAR).agg(pl.col("pauses").sum()).iter_rows())
    bars = np.arange(min(seen, default=0), max(seen, default=-1) + 1)
    width = _BINS_PER_BAR / _BINS_PER_DOUBLING
    edges = {name: 2 ** ((bars + part) * width) for name, part in (("from_s", 0), ("to_s", 1), ("centre_s", 0.5))}
    return pl.DataFrame(edges | {"pauses": pl.Series([seen.get(bar, 0) for bar in bars], dtype=pl.Int64)})
