"""Looking at a table's first rows without using them up."""

from itertools import chain

from forensics.ingest.formats.raw_table import ROW, RawTable, Record

SAMPLE_ROWS = 50


def first_records(table: RawTable) -> list[Record]:
    """Afterwards `columns` is known too."""
    batches = iter(table.batches)
    first = next((batch for batch in batches if batch.num_rows), None)
    table.batches = batches if first is None else chain([first], batches)
    if first is None:
        return []
    sample = first.slice(0, SAMPLE_ROWS).drop_columns(ROW)
    table.columns[:] = dict.fromkeys([*table.columns, *sample.schema.names])
    records: list[Record] = sample.to_pylist()
    return records
