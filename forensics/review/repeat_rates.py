"""Rates of repeats with intervals. Repeats bunch in a few users, so replies are not independent trials."""

import math
from dataclasses import dataclass

import polars as pl

from forensics.config.intervals import wilson_interval


@dataclass(frozen=True)
class Rate:
    repeats: int
    replies: int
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


def rate(repeats: pl.Series, replies: pl.Series) -> Rate:
    """From counts per user: Wilson's interval, on as many independent replies as the users' spread is worth."""
    found, total, users = int(repeats.sum()), int(replies.sum()), int((replies > 0).sum())
    share = found / total
    trials = float(total)
    if users > 1 and 0 < share < 1:
        variance = float(((repeats - replies * share) ** 2).sum()) / total**2 * users / (users - 1)
        trials = min(trials, share * (1 - share) / variance) if variance else trials
    return Rate(found, total, share, *wilson_interval(share, trials))


def change(before: Rate, after: Rate) -> Change:
    """Newcombe's interval for a difference, built from the two rates' own."""
    difference = after.share - before.share
    return Change(
        before,
        after,
        difference - math.hypot(after.share - after.low, before.high - before.share),
        difference + math.hypot(after.high - after.share, before.share - before.low),
    )
