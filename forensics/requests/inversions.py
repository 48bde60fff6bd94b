"""Tells history that was sent out of order from a recurring text that was taken for the wrong row."""

from bisect import bisect_right
from itertools import pairwise
from typing import NamedTuple

import polars as pl

# Rows at most this far apart still belong to one window, which may lack replies or a discarded regeneration.
WINDOW_STEP = 3
# An example or a summary that resembles a row can only be among the first few items.
_DOUBTED_AT_START = 2

_REQUEST, _ROW = pl.col("request"), pl.col("row")


class _Placed(NamedTuple):
    row: int
    text_id: int | None  # None for the turn
    is_weak: bool


def without_chance_inversions(items: pl.DataFrame, dialogue: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    """Only requests whose rows seem out of time order are looked at, one by one."""
    has_times = rows["created_at"].null_count() == 0
    # Per row, the last one with the same time.
    is_last = (pl.col("pause_us").shift(-1) != 0).fill_null(True) | pl.lit(not has_times)
    tie_ends = rows.select(pl.when(is_last).then("row").backward_fill()).to_series()
    placed = items.with_row_index().drop_nulls("row")
    placed = placed.with_columns(tie_end=tie_ends.gather(placed["row"]))
    inverted = placed.filter(pl.col("tie_end").diff() < 0, _REQUEST.diff() == 0)["request"]
    if inverted.is_empty():
        return items
    placed = placed.filter(_REQUEST.is_in(inverted.implode()))
    occurrences = dict(
        dialogue.filter(pl.col("text_id").is_in(placed["text_id"].implode())).group_by("text_id").agg("row").rows()
    )
    ends, places = tie_ends.to_list(), rows["dialogue_before"].to_list()
    requests = placed.group_by("request", maintain_order=True).agg(
        "row", "text_id", is_weak=pl.col("is_short") | ~pl.col("is_exact")
    )
    corrected: list[int | None] = []
    for _, *columns in requests.iter_rows():
        sent = list(map(_Placed, *columns))
        corrected += _in_order(sent, occurrences, ends) or _within_window([item.row for item in sent], places)
    return items.with_columns(items["row"].scatter(placed["index"], pl.Series(corrected, dtype=pl.Int64)))


def _in_order(sent: list[_Placed], occurrences: dict[int, list[int]], tie_ends: list[int]) -> list[int | None] | None:
    """The latest choice of rows in which no row is out of time order, if there is one."""
    chosen: list[int | None] = []
    turn = bound = max(item.row for item in sent)
    used: set[int] = set()
    for number in reversed(range(len(sent))):
        item = sent[number]
        own = [item.row] if item.text_id is None else occurrences[item.text_id]
        index = bisect_right(own, min(tie_ends[bound], turn - (item.text_id is not None))) - 1
        while index >= 0 and own[index] in used:
            index -= 1
        if index >= 0:
            used.add(bound := own[index])
        elif not (item.is_weak and number < _DOUBTED_AT_START and item.text_id is not None):
            return None
        chosen.append(bound if index >= 0 else None)
    return chosen[::-1]


def _within_window(sent: list[int], places: list[int]) -> list[int | None]:
    """An old row that is out of order, far from the window, was recalled by relevance."""
    ordered = sorted(sent, reverse=True)
    start = next((new for new, old in pairwise(ordered) if places[new] - places[old] > WINDOW_STEP), ordered[-1])
    return [
        row if row >= start or max(sent[:index], default=-1) < row < min(sent[index + 1 :], default=row + 1) else None
        for index, row in enumerate(sent)
    ]
