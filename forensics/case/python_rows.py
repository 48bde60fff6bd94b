"""Python's rows as an Arrow table. Arrow's own constructors would import pandas, which costs more than a small load."""

from collections.abc import Sequence
from functools import reduce
from itertools import accumulate, repeat
from operator import iadd
from typing import Any

import polars as pl
import pyarrow as pa


def arrow_table(rows: Sequence[dict[str, Any]], schema: pa.Schema) -> pa.Table:
    """A key that a row lacks is null."""
    types, names = pl.Schema(schema), schema.names
    return pa.table([arrow_column(list(map(dict.get, rows, repeat(name))), types[name]) for name in names], names)


def arrow_column(values: Sequence[Any], kind: Any) -> pa.Array:
    if isinstance(kind, pl.List) and values and not values[0] and values.count(values[0]) == len(values):
        return pl.Series([values[0]], dtype=kind).new_from_index(0, len(values)).to_arrow()
    if isinstance(kind, pl.Struct):  # from tuples
        return pl.DataFrame(values, kind.to_schema(), orient="row").to_struct().to_arrow()
    if not isinstance(kind, pl.List):
        return pl.Series(values, dtype=kind).to_arrow()
    # Polars would make a series of each list.
    lists = [value or () for value in values] if None in values else values
    starts = arrow_column(list(accumulate(map(len, lists), initial=0)), pl.Int64)
    is_null = None if lists is values else arrow_column([value is None for value in values], pl.Boolean)
    flat: list[Any] = reduce(iadd, filter(None, lists), [])
    return pa.LargeListArray.from_arrays(starts, arrow_column(flat, kind.inner), mask=is_null)
