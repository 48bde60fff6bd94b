import polars as pl
import pytest

from forensics.case.python_rows import arrow_column


@pytest.mark.parametrize("values", [[], [None, None], [[], []], [[], None], [None, [1]], [[], [1, None]], [[2], [2]]])
def test_an_empty_list_and_a_missing_one_stay_apart(values):
    column = pl.Series(arrow_column(values, pl.List(pl.Int32)))
    assert column.dtype == pl.List(pl.Int32)
    assert column.to_list() == values
