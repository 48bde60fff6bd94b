"""Tells history that was sent out of order from a recurring text that was taken for the wrong row."""

from bisect import bisect_right
from itertools import pairwise
from typing import NamedTuple

import polars as pl

# Rows at most this far apart still belong to one window, which may lack replies or a discarded regeneration.
WINDOW_STEP = 3
# An example or a summary that resembles a row can only be among the first few items.
_DOUBTED_AT_START = 2

_REQUEST, _AT = pl.col("request"), pl.col("at")


class _Placed(NamedTuple):
    at: int
    kind: int | None  # None for the turn
    is_weak: bool


def without_chance_inversions(items: pl.DataFrame, said: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    """Only requests whose rows seem out of time order are looked at, one by one."""
    has_times = rows["created_at"].null_count() == 0
    # Per row, the last one with the same time.
    is_last = (pl.col("pause_us").shift(-1) != 0).fill_null(True) | pl.lit(not has_times)
    tie_ends = rows.select(pl.when(is_last).then("at").backward_fill()).to_series()
    placed = items.with_row_index().drop_nulls("at")
    placed = placed.with_columns(tie_end=tie_ends.gather(placed["at"]))
    inverted = placed.filter(pl.col("tie_end").diff() < 0, _REQUEST.diff() == 0)["request"]
    if inverted.is_empty():
        return items
    placed = placed.filter(_REQUEST.is_in(inverted.implode()))
    occurrences = dict(said.filter(pl.col("kind").is_in(placed["kind"].implode())).group_by("kind").agg("at").rows())
    ends, places = tie_ends.to_list(), rows["said_before"].to_list()
    requests = placed.group_by("request", maintain_order=True).agg(
        "at", "kind", is_weak=pl.col("is_short") | ~pl.col("is_exact")
    )
    corrected: list[int | None] = []
    for _, *columns in requests.iter_rows():
        sent = list(map(_Placed, *columns))
        corrected += _in_order(sent, occurrences, ends) or _within_window([item.at for item in sent], places)
    return items.with_columns(items["at"].scatter(placed["index"], pl.Series(corrected, dtype=pl.Int64)))


def _in_order(sent: list[_Placed], occurrences: dict[int, list[int]], tie_ends: list[int]) -> list[int | None] | None:
    """The latest reading in which no row is out of time order, if there is one."""
    chosen: list[int | None] = []
    turn = bound = max(item.at for item in sent)
    used: set[int] = set()
    for number in reversed(range(len(sent))):
        item = sent[number]
        own = [item.at] if item.kind is None else occurrences[item.kind]
        index = bisect_right(own, min(tie_ends[bound], turn - (item.kind is not None))) - 1
        while index >= 0 and own[index] in used:
            index -= 1
        if index >= 0:
            used.add(bound := own[index])
        elif not (item.is_weak and number < _DOUBTED_AT_START and item.kind is not None):
            return None
        chosen.append(bound if index >= 0 else None)
    return chosen[::-1]


def _within_window(ats: list[int], places: list[int]) -> list[int | None]:
    """An old row that is out of order, far from the window, was recalled by relevance."""
    ordered = sorted(ats, reverse=True)
    start = next((new for new, old in pairwise(ordered) if places[new] - places[old] > WINDOW_STEP), ordered[-1])
    return [
        at if at >= start or max(ats[:number], default=-1) < at < min(ats[number + 1 :], default=at + 1) else None
        for number, at in enumerate(ats)
    ]
