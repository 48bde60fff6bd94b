"""Rates with intervals. Faults bunch in a few users, so turns are not independent trials."""

import math
from dataclasses import dataclass

import polars as pl

from forensics.config.intervals import wilson_interval


@dataclass(frozen=True)
class Rate:
    found: int
    trials: int
    share: float
    low: float
    high: float


@dataclass(frozen=True)
class Change:
    before: Rate
    after: Rate
    low: float  # of after minus before
    high: float

    @property
    def direction(self) -> str:
        return "rose" if self.low > 0 else "fell" if self.high < 0 else "unclear"


def independent_rate(found: int, trials: int, bunching: float = 1) -> Rate:
    """Wilson's interval, where `bunching` trials are worth one independent one."""
    return Rate(found, trials, found / trials, *wilson_interval(found / trials, trials / bunching))


def paired_rates(before: pl.DataFrame, after: pl.DataFrame) -> tuple[Rate | None, Rate | None]:
    """From `found` and `trials` per user. A side with no trials has no rate.

    A side that shows no spread, as when nothing was found there, is taken to bunch as the other does.
    """
    spreads = [_bunching(side) for side in (before, after)]
    first, second = (
        independent_rate(int(side["found"].sum()), trials, own or other or 1)
        if (trials := int(side["trials"].sum()))
        else None
        for side, own, other in zip((before, after), spreads, reversed(spreads), strict=True)
    )
    return first, second


def change(before: Rate, after: Rate) -> Change:
    """Newcombe's interval for a difference, built from the two rates' own."""
    difference = after.share - before.share
    return Change(
        before,
        after,
        difference - math.hypot(after.share - after.low, before.high - before.share),
        difference + math.hypot(after.high - after.share, before.share - before.low),
    )


def _bunching(users: pl.DataFrame) -> float | None:
    """The design effect: how much more the users' rates vary than independent trials would."""
    found, trials, count = users["found"], users["trials"], int((users["trials"] > 0).sum())
    total = int(trials.sum())
    if count < 2 or not 0 < (share := int(found.sum()) / total) < 1:
        return None
    variance = float(((found - trials * share) ** 2).sum()) / total * count / (count - 1)
    return max(variance / (share * (1 - share)), 1)
