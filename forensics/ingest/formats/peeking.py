"""Looking at a table's first rows without using them up."""

from itertools import chain
from typing import TYPE_CHECKING

from forensics.ingest.formats.raw_table import ROW, RawTable, Record

if TYPE_CHECKING:
    import pyarrow as pa

SAMPLE_ROWS = 50


def first_records(table: RawTable) -> list[Record]:
    """Afterwards `columns` is known too."""
    first = first_batch(table)
    records: list[Record] = [] if first is None else first.slice(0, SAMPLE_ROWS).drop_columns(ROW).to_pylist()
    return records


def first_batch(table: RawTable) -> "pa.RecordBatch | None":
    """The same, for one who needs only `columns`."""
    batches = iter(table.batches)
    first = next((batch for batch in batches if batch.num_rows), None)
    table.batches = batches if first is None else chain([first], batches)
    if first is not None:
        table.columns[:] = dict.fromkeys([*table.columns, *(name for name in first.schema.names if name != ROW)])
    return first
