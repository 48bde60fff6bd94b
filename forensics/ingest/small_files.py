"""Many small files, staged as one table. Each is still read by itself, and stays a source of its own.

Agents write a file for each session, and checking a table costs much the same for ten rows as for ten thousand.
"""

import os
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field, replace

from forensics.ingest.fields.names import TableName
from forensics.ingest.fields.tables import likely_table, named_table
from forensics.ingest.formats.raw_table import PART_BITS, ROW, RawTable, numbered_batch
from forensics.ingest.options import Source

MANY_FILES = 20
_TEXT_FILES = (".jsonl", ".ndjson", ".json", ".csv", ".tsv")
_SMALL_BYTES = 2**20
_HELD_BYTES = 2**25


def is_small(file: Source) -> bool:
    """A packed file, a workbook or a database may hold far more than its size says."""
    name = str(file)
    return name.lower().endswith(_TEXT_FILES) and os.path.isfile(name) and os.path.getsize(name) < _SMALL_BYTES  # noqa: PTH113, PTH202


@dataclass
class SmallFiles:
    """Holds tables in memory, and gives them back joined where they would be read alike."""

    _groups: dict[tuple[TableName | None, Hashable], list[RawTable]] = field(default_factory=dict)
    _bytes: int = 0

    def take(self, raw: RawTable, said: TableName | None) -> bool:
        """False for a table that must be staged by itself. `said` is what the person said that it holds."""
        hint = named_table(raw.source_table or raw.origin.name)
        if raw.database or (said or raw.table or likely_table(hint, raw.columns)) not in ("messages", "requests"):
            return False
        raw.batches = batches = list(raw.batches)
        raw.scan = None
        columns = [column for batch in batches for column in zip(batch.schema.names, batch.columns, strict=True)]
        names = frozenset([*raw.columns, *(name for name, _ in columns)])
        filled = frozenset(name for name, cells in columns if cells.null_count < len(cells))
        reading = (raw.product, raw.table, repr(raw.mapping), raw.keeps_order, raw.nested, raw.spells_nulls)
        self._groups.setdefault((said, (hint, names, filled, reading)), []).append(raw)
        self._bytes += sum(batch.get_total_buffer_size() for batch in batches)
        return True

    @property
    def is_full(self) -> bool:
        return self._bytes > _HELD_BYTES

    def joined(self) -> Iterator[tuple[RawTable, TableName | None]]:
        groups, self._groups, self._bytes = self._groups, {}, 0
        for (said, _), parts in groups.items():
            yield parts[0] if len(parts) == 1 else _joined(parts), said


def _joined(parts: list[RawTable]) -> RawTable:
    import pyarrow as pa

    rows = []
    if batches := [(index << PART_BITS, batch) for index, part in enumerate(parts) for batch in part.batches]:
        table = pa.concat_tables((pa.Table.from_batches([each]) for _, each in batches), promote_options="permissive")
        numbers = numbered_batch({}, [offset + row for offset, batch in batches for row in batch[ROW].to_pylist()])
        rows = table.drop_columns(ROW).append_column(ROW, numbers[ROW]).combine_chunks().to_batches()
    for part in parts:
        part.batches = ()
    return replace(
        parts[0],
        parts=parts,
        batches=rows,
        columns=list(parts[0].columns),
        skipped=sum(part.skipped for part in parts),
        rejected=[
            each._replace(row=(index << PART_BITS) + each.row)
            for index, part in enumerate(parts)
            for each in part.rejected
        ],
        warnings=[warning for part in parts for warning in part.warnings],
    )
