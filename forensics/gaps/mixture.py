"""Two Gaussians fitted to histograms of log2 seconds, after Halfaker and others (WWW 2015).

Working on bins makes the cost the same at any size of log, and lets all the resamples be fitted at once.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

# A clock of whole seconds loses or distorts the shortest pauses, which would pull the cut down by about a tenth.
# So those under 2.6 s are not looked at, and each round fills them in from the curves.
SEEN_FROM = 1.375
_UNSEEN_STEP = 0.25
_UNSEEN = SEEN_FROM - _UNSEEN_STEP * (np.arange(48, dtype=np.float64) + 0.5)

_LEAST_SD = 0.25  # or a component could collapse onto one timer's interval
_MOST_ROUNDS, _SETTLED = 400, 1e-3
_TINY = 1e-300


@dataclass(frozen=True)
class Mixtures:
    """Each array has a row per histogram, and a column for the within-visit and the between-visit component."""

    weight: Floats
    mean: Floats
    sd: Floats

    def densities(self, at: Floats) -> Floats:
        """Weighted, by histogram, component and point. `at` is shared, or has a row per histogram."""
        distance = (np.atleast_2d(at)[:, None, :] - self.mean[..., None]) / self.sd[..., None]
        peaks: Floats = (self.weight / (self.sd * np.sqrt(2 * np.pi)))[..., None]
        return peaks * np.exp(-(distance**2) / 2)

    def crossings(self) -> Floats:
        """Where the components are equally likely between their means; NaN if they never are."""

        def within_leads(at: Floats) -> NDArray[np.bool_]:
            log_density = np.log(self.weight / self.sd + _TINY) - ((at[:, None] - self.mean) / self.sd) ** 2 / 2
            return np.greater(log_density[:, 0], log_density[:, 1])

        low, high = self.mean[:, 0], self.mean[:, 1]
        crosses = within_leads(low) & ~within_leads(high)
        for _ in range(40):
            middle = (low + high) / 2
            leads = within_leads(middle)
            low, high = np.where(leads, middle, low), np.where(leads, high, middle)
        return np.where(crosses, low, np.nan)


PUBLISHED_START = Mixtures(np.array([[0.77, 0.15]]), np.array([[6.7, 16.5]]), np.array([[2.75, 2.2]]))


def fit_mixtures(centres: Floats, counts: Floats, start: Mixtures = PUBLISHED_START) -> Mixtures:
    """Expectation maximisation, for each row of `counts`. Weights are shares of the pauses seen, so may sum past 1."""
    fitted, seen = start, counts.sum(axis=1)[:, None] + _TINY
    everywhere = np.concatenate([centres, _UNSEEN])
    for _ in range(_MOST_ROUNDS):
        densities = fitted.densities(centres) + _TINY
        shares = densities / densities.sum(axis=1, keepdims=True) * counts[:, None, :]
        shares = np.concatenate([shares, fitted.densities(_UNSEEN) * _UNSEEN_STEP * seen[..., None]], axis=2)
        sizes = shares.sum(axis=2) + _TINY
        mean = shares @ everywhere / sizes
        sd = np.sqrt(np.maximum(shares @ everywhere**2 / sizes - mean**2, _LEAST_SD**2))
        moved = max(np.abs(mean - fitted.mean).max(), np.abs(sd - fitted.sd).max())
        fitted = Mixtures(sizes / seen, mean, sd)
        if moved < _SETTLED:
            break
    order = fitted.mean.argsort(axis=1)
    return Mixtures(*(np.take_along_axis(part, order, axis=1) for part in (fitted.weight, fitted.mean, fitted.sd)))
