"""The stretches of time, or the models, in which an app behaved differently."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
import polars as pl

from forensics.diagnosis.measure.history import Fitted, Floats, Period

Fitter = Callable[[pl.DataFrame], Fitted]

_MOST_MODELS = 8
_PIECES = (2, 8)
_MOST_BLOCKS = 2000


def find_periods(turns: pl.DataFrame, fit: Fitter, whole: Fitted) -> list[Period]:
    """Oldest first, or by rising use for models. Empty if one behaviour explains the turns about as well."""
    # What a further period must save, in turns that no longer misfit.
    price, cost = max(2.5, turns.height / 200), whole.misfit(turns).sum()
    if cost < price:
        return []
    splits = []
    if 1 < turns["model"].n_unique() <= _MOST_MODELS:
        splits.append((sorted(turns.partition_by("model", maintain_order=True), key=len), True))
    if turns["created_at"].is_not_null().all():
        splits.append((_stretches(turns.sort("created_at", "key"), fit, price), False))
    found: list[Period] = []
    for pieces, by_model in splits:
        if len(pieces) < 2:
            continue
        fits = [fit(piece) for piece in pieces]
        total = sum(each.misfit(piece).sum() + price for each, piece in zip(fits, pieces, strict=True)) - price
        known = {each.history.behaviour for each in fits if each.history.window != "unknown"}
        if len(known) > 1 and total < cost:
            cost, found = total, [_period(*pair, by_model) for pair in zip(fits, pieces, strict=True)]
    return found


def _period(fitted: Fitted, turns: pl.DataFrame, by_model: bool) -> Period:
    first_at, last_at = turns.select(first=pl.col("created_at").min(), last=pl.col("created_at").max()).row(0)
    return Period(fitted.history, first_at, last_at, turns["model"][0] if by_model else None)


def _stretches(turns: pl.DataFrame, fit: Fitter, price: float) -> list[pl.DataFrame]:
    """Behaviours are guessed on even slices. Each turn then gets one of them, at a price for every change."""
    slices = (piece for count in _PIECES for piece in turns.iter_slices(-(-turns.height // count)))
    guesses = [guess for guess in map(fit, slices) if guess.history.window != "unknown"]
    if len({guess.history.behaviour for guess in guesses}) < 2:
        return []
    blocks = np.arange(0, turns.height, -(-turns.height // _MOST_BLOCKS))
    path = _cheapest_path(np.array([np.add.reduceat(guess.misfit(turns), blocks) for guess in guesses]).T, price)
    changes = [
        n for n in range(1, len(path)) if guesses[path[n]].history.behaviour != guesses[path[n - 1]].history.behaviour
    ]
    return [turns[start:end] for start, end in pairwise([0, *blocks[changes].tolist(), turns.height])]


def _cheapest_path(costs: Floats, price: float) -> list[int]:
    """Viterbi's algorithm, over a row of costs for each step. Of equal paths, the one that changes latest is taken."""
    totals, sources = np.zeros(costs.shape[1]), []
    for cost in costs:
        stays = totals < totals.min() + price
        sources.append(np.where(stays, np.arange(len(totals)), totals.argmin()))
        totals = np.where(stays, totals, totals.min() + price) + cost
    path = [int(totals.argmin())]
    for source in reversed(sources[1:]):
        path.append(int(source[path[-1]]))
    return path[::-1]
