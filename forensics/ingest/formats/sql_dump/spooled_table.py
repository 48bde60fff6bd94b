"""The rows of one table of a dump, put aside on disk until the whole dump is read and its tables can be chosen."""

import uuid
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from forensics.config.errors import ForensicsError
from forensics.ingest.formats.database.cells import binary_text
from forensics.ingest.formats.limits import MAX_COLUMNS
from forensics.ingest.formats.raw_table import (
    BATCH_CHARS,
    BATCH_ROWS,
    ROW,
    SURROGATE,
    Origin,
    RawTable,
    numbered_batch,
    text_array,
)
from forensics.ingest.formats.sql_dump.copy_text import copy_batches
from forensics.ingest.formats.text_window import TextWindow

Cell = str | bytes | None


class DumpedTable:
    def __init__(self, name: str, origin: Origin, scratch: Path) -> None:
        self.raw = RawTable(origin=origin, source_table=name)
        self.types: dict[str, str] = {}
        self.row_count = 0
        self._path = scratch / f"{uuid.uuid4().hex}.arrow"
        self._columns: list[str] = []
        self._offset: str | None = None
        self._warn_of_backslashes = False
        self._held: list[tuple[int, Sequence[Cell]]] = []
        self._held_chars = 0

    def reopen(self) -> RawTable:
        return replace(self.raw, batches=self._batches(), rejected=self.raw.rejected.copy())

    def expect(self, columns: list[str], offset: str | None, warn_of_backslashes: bool) -> None:
        """`offset` is the zone in which MySQL wrote TIMESTAMP columns. DATETIME columns have none."""
        if not columns:
            raise ForensicsError(
                f"{self.raw.label}: the dump does not name this table's columns. "
                "Dump it with its CREATE TABLE, or with --complete-insert (mysqldump) or --column-inserts (pg_dump)."
            )
        if len(columns) > MAX_COLUMNS or len({*columns, ROW}) <= len(columns):
            raise ForensicsError(f"{self.raw.label}: a column is named twice, or there are over {MAX_COLUMNS:,}.")
        if (columns, offset) != (self._columns, self._offset):
            self.flush()
            self._columns, self._offset, self._warn_of_backslashes = columns, offset, warn_of_backslashes
            self.raw.columns[:] = dict.fromkeys([*self.raw.columns, *columns])

    def add(self, cells: Sequence[Cell], window: TextWindow) -> None:
        if len(cells) != len(self._columns):
            return self.reject(f"{len(cells)} values for {len(self._columns)} columns", cells, window)
        self.row_count += 1
        self._held.append((self.row_count, cells))
        self._held_chars += sum(map(len, filter(None, cells)))
        if len(self._held) >= BATCH_ROWS or self._held_chars >= BATCH_CHARS:
            self.flush()
        return None

    def reject(self, reason: str, cells: Sequence[Cell], window: TextWindow) -> None:
        self.row_count += 1
        self.raw.reject(self.row_count, reason, _shown(cells), f"row {self.row_count}, on line {window.line()}")

    def add_copy_block(self, block: str) -> None:
        self.flush()
        encoded = block.encode(errors="surrogateescape")
        rows = range(self.row_count + 1, self.row_count + 1 + block.count("\n"))
        self._store(copy_batches(encoded, rows, self.raw, self._columns))
        self.row_count += len(rows)

    def flush(self) -> None:
        held, self._held, self._held_chars = self._held, [], 0
        if not held:
            return
        try:
            self._store([self._batch(held)])
        except UnicodeEncodeError:
            texts = [index for index, name in enumerate(self._columns) if not self._is_binary(name)]
            readable = []
            for row, cells in held:
                if any(isinstance(cell := cells[index], str) and SURROGATE.search(cell) for index in texts):
                    self.raw.reject(row, "the text is not UTF-8", _shown(cells))
                else:
                    readable.append((row, cells))
            self._store([self._batch(readable)] if readable else [])

    def _batch(self, held: list[tuple[int, Sequence[Cell]]]) -> pa.RecordBatch:
        rows, cells = zip(*held, strict=True)
        columns = zip(self._columns, zip(*cells, strict=True), strict=True)
        texts = {name: self._column(name, values) for name, values in columns}
        return numbered_batch(texts, rows)

    def _column(self, name: str, values: Sequence[Cell]) -> pa.Array:
        kind = self.types.get(name, "")
        if kind == "bit":
            return text_array(_bit_number(value) if value else None for value in map(_as_bytes, values))
        if self._is_binary(name) or bytes in set(map(type, values)):
            binary = map(_as_bytes, values)
            return text_array(None if value is None else binary_text(value, name, self.raw) for value in binary)
        if kind == "timestamp" and self._offset:
            values = [value and f"{value!s}{self._offset}" for value in values]
        if self._warn_of_backslashes and any("\\" in str(value) for value in values):
            self._warn_of_backslashes = False
            self.raw.warnings.append(
                f"{self.raw.label}: the dump does not say which database wrote it, so backslashes in its text were "
                "kept as written. If it is from MySQL, put a table name in backticks."
            )
        return pa.array(values, pa.string())

    def _is_binary(self, name: str) -> bool:
        return self.types.get(name, "").endswith(("blob", "binary", "bit"))

    def _store(self, batches: Iterable[pa.RecordBatch]) -> None:
        with self._path.open("ab") as file:
            for batch in batches:
                with pa.ipc.new_stream(file, batch.schema) as writer:
                    writer.write_batch(batch)

    def _batches(self) -> Iterator[pa.RecordBatch]:
        if not self._path.exists():
            return
        with self._path.open("rb") as file:
            while file.peek(1):
                yield from pa.ipc.open_stream(file)


def _as_bytes(cell: Cell) -> bytes | None:
    if not isinstance(cell, str):
        return cell
    try:
        return cell.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        return cell.encode(errors="surrogatepass")


def _bit_number(value: bytes) -> str:
    return value.decode() if value.isdigit() else str(int.from_bytes(value[:8]))


def _shown(cells: Sequence[Cell]) -> str:
    return ", ".join("NULL" if cell is None else str(cell) for cell in cells)
