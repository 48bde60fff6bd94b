"""Python's rows as an Arrow table. Arrow's own constructors would import pandas, which costs more than a small load."""

from collections.abc import Mapping, Sequence
from itertools import accumulate, chain
from typing import Any

import polars as pl
import pyarrow as pa


def arrow_table(rows: Sequence[Mapping[str, Any]], schema: pa.Schema) -> pa.Table:
    """A key that a row lacks is null."""
    types = pl.Schema(schema)
    return pa.table({name: arrow_column([row.get(name) for row in rows], kind) for name, kind in types.items()})


def arrow_column(values: Sequence[Any], kind: Any) -> pa.Array:
    if isinstance(kind, pl.Struct):  # from tuples
        return pl.DataFrame(values, kind.to_schema(), orient="row").to_struct().to_arrow()
    if not isinstance(kind, pl.List):
        return pl.Series(values, dtype=kind).to_arrow()
    # Polars would make a series of each list.
    lists = [value or () for value in values]
    starts = arrow_column(list(accumulate(map(len, lists), initial=0)), pl.Int64)
    is_null = arrow_column([value is None for value in values], pl.Boolean)
    return pa.LargeListArray.from_arrays(
        starts, arrow_column(list(chain.from_iterable(lists)), kind.inner), mask=is_null
    )
