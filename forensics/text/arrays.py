"""Lists of numbers held as one flat array, which is how millions of sentences are compared without a Python loop."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

Array = NDArray[Any]
Part = TypeVar("Part")
Result = TypeVar("Result")

_MOST_THREADS = 4  # each holds a batch in memory


def in_parallel(work: Callable[[Part], Result], parts: Iterable[Part]) -> Iterator[Result]:
    """Results in order. NumPy and Polars release the interpreter's lock, so threads are enough."""
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS))
    try:
        yield from pool.map(work, parts)
    finally:
        pool.shutdown(cancel_futures=True)


def starts_of(lengths: Array) -> Array:
    """Where each list starts in the flat array, and after those, where the last one ends."""
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def spans(starts: Array, lengths: Array) -> Array:
    """range(start, start + length) for each pair, end to end."""
    bounds = starts_of(lengths)
    indices: Array = np.repeat(starts - bounds[:-1], lengths) + np.arange(bounds[-1])
    return indices


def owners_of(lengths: Array) -> Array:
    """The number of the list that each item of the flat array belongs to."""
    return np.repeat(np.arange(len(lengths), dtype=np.uint64), lengths)


def reduce_lists(operation: np.ufunc, values: Array, lengths: Array) -> Array:
    """One value per list, and zero for an empty one."""
    reduced, filled = np.zeros(len(lengths), values.dtype), lengths > 0
    reduced[filled] = operation.reduceat(values, starts_of(lengths)[:-1][filled])
    return reduced


def scrambled(values: Array) -> Array:
    """64 well-mixed bits per value, so that sums of them tell sets apart."""
    mixed: Array = (values.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    mixed ^= mixed >> np.uint64(29)
    mixed *= np.uint64(0xBF58476D1CE4E5B9)
    mixed ^= mixed >> np.uint64(32)
    return mixed


def flattened(lists: pl.Series) -> tuple[pl.Series, Array]:
    """The items end to end, and each list's length."""
    return lists.explode(empty_as_null=False), lists.list.len().to_numpy().astype(np.int64)


def numbered(values: pl.Series) -> Array:
    """A number for each value, the same for equal ones, from zero up. Arrow's `to_numpy` would import pandas."""
    return pl.Series(values.to_arrow().dictionary_encode().indices).to_numpy().astype(np.intp)


def range_maxima(values: Array, starts: Array, stops: Array) -> Array:
    """max(values[start:stop]) for ranges that are not empty, from the maxima of spans of 1, 2, 4… values."""
    maxima, lengths, width = np.zeros(len(starts), values.dtype), stops - starts, 1
    while len(lengths) and width <= lengths.max():
        fits = (lengths >= width) & (lengths < 2 * width)
        maxima[fits] = np.maximum(values[starts[fits]], values[stops[fits] - width])
        values, width = np.maximum(values[:-width], values[width:]), 2 * width
    return maxima
