"""A raw table, held in DuckDB as text so that each column can be judged as a whole."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import duckdb

from forensics.case.database import Database, sql_text
from forensics.config.errors import ForensicsError
from forensics.config.progress import report_progress
from forensics.ingest.bulk import copy_scan
from forensics.ingest.formats.limits import MAX_COLUMNS
from forensics.ingest.formats.raw_table import PART_BITS, ROW, RawTable
from forensics.ingest.options import DateOrder

SAMPLE_ROWS = 200
READING = "Reading the export"
_OWN_COLUMN = re.compile(r"\br\.(?=[cd]\d)")  # ALTER TABLE knows no alias


@dataclass
class Staged:
    """The table `name` has the source's columns as c0, c1 and so on. Queries call it `r`."""

    db: Database
    raw: RawTable
    name: str
    columns: list[str]
    row_number: str = f"r.{ROW}"
    warnings: list[str] = field(default_factory=list)
    date_order: DateOrder | None = None  # as its own dates showed
    deciding_date: str | None = None  # one that showed it, where others could be read either way
    unknown_roles: list[str] = field(default_factory=list)
    _derived: int = 0

    def cell(self, column: str) -> str:
        return f"r.c{self.columns.index(column)}"

    def as_json(self, columns: list[str]) -> str:
        """SQL for some cells as a JSON object."""
        names = ", ".join(sql_text(column.replace("\0", "\\0")) for column in columns)
        return f"to_json(map([{names}]::VARCHAR[], [{', '.join(map(self.cell, columns))}]::VARCHAR[]))::VARCHAR"

    def select(self, what: str, rest: str = "") -> list[tuple[Any, ...]]:
        return self.db.rows(f"SELECT {what} FROM {self.name} r {rest}")

    def warn(self, text: str) -> None:
        self.warnings.append(f"{self.raw.label}: {text}")

    def first_rows(self, count: int = SAMPLE_ROWS) -> list[tuple[str | None, ...]]:
        cells = ", ".join(f"left({self.cell(column)}, 2000)" for column in self.columns)
        return self.select(cells, f"LIMIT {count}") if cells else []

    def sample(self) -> dict[str, list[str]]:
        rows = self.first_rows()
        return {
            column: [value for row in rows if (value := row[index]) and value.strip() not in ("", "NULL", "\\N")]
            for index, column in enumerate(self.columns)
        }

    def has(self, condition: str) -> bool:
        return bool(self.select("1", f"WHERE {condition} LIMIT 1"))

    def place_of_first(self, condition: str) -> str:
        [(row,)] = self.select(f"min({self.row_number})", f"WHERE {condition}")
        place = self.raw.places([row])[0]
        return f"{place} of {self.raw.locate(row)[0].label}" if self.raw.parts else place

    @property
    def source_row(self) -> str:
        return f"({self.row_number} % {2**PART_BITS})" if self.raw.parts else self.row_number

    @cached_property
    def source(self) -> str:
        return self.by_file([str(file.number) for file in self.raw.files], "INTEGER")

    def by_file(self, values: list[str], kind: str) -> str:
        """SQL that gives each row its file's one of some constants."""
        return self.derive(f"[{', '.join(values)}][({ROW} >> {PART_BITS}) + 1]", kind) if self.raw.parts else values[0]

    def derive(self, sql: str, kind: str = "VARCHAR") -> str:
        """A new column, computed once. The others stay where they are, so the text is not copied."""
        if re.fullmatch(r"r\.\w+", sql):
            return sql
        name = self._add_column(kind)
        self.db.rows(f"ALTER TABLE {self.name} ALTER {name} TYPE {kind} USING {_OWN_COLUMN.sub('', sql)}")
        return f"r.{name}"

    def look_up(self, table: str, condition: str, column: str, kind: str) -> str:
        """A new column from the row of `table`, which `condition` calls `found`, that fits each row."""
        name = self._add_column(kind)
        self.db.rows(f"UPDATE {self.name} r SET {name} = found.{column} FROM {table} found WHERE {condition}")
        return f"r.{name}"

    def _add_column(self, kind: str) -> str:
        self._derived += 1
        self.db.rows(f"ALTER TABLE {self.name} ADD COLUMN d{self._derived} {kind}")
        return f"d{self._derived}"


@dataclass(frozen=True)
class Value:
    """How a field is read from a staged table."""

    sql: str
    faults: tuple[tuple[str, str], ...] = ()  # SQL for a condition, and for its reason; a null reason skips the row


def stage(db: Database, raw: RawTable, name: str, limit: int | None = None) -> Staged:
    """All rows, or with `limit` at least that many of the first."""
    report_progress(READING)
    _refuse_too_wide(raw, raw.columns)
    if raw.scan:
        scan = f"FROM ({raw.scan}) {f'LIMIT {limit}' if limit else ''}"
        try:
            size, pieces = (0, None) if limit else (raw.scan_bytes, raw.scan_pieces)
            name = copy_scan(db, scan, name, size, raw.row_bytes, READING, is_serial=raw.is_scan_serial, pieces=pieces)
        except (duckdb.Error, UnicodeError):
            raw.scan = None  # the batches say what is wrong with the file
            raw.note_slow_reading("it has a malformed row, or one of over 2 MB")
        else:
            is_numbered = len(db.rows(f"DESCRIBE {name}")) > len(raw.columns)
            return Staged(db, raw, name, list(raw.columns), f"r.{ROW}" if is_numbered else "(r.rowid + 1)")
    return _stage_batches(db, raw, name, limit)


def _stage_batches(db: Database, raw: RawTable, name: str, limit: int | None) -> Staged:
    columns: list[str] = []
    count = 0
    with db.cursor() as cursor:

        def add(names: list[str]) -> None:
            new = [column for column in dict.fromkeys(names) if column != ROW and column not in columns]
            _refuse_too_wide(raw, columns + new)
            for column in new:
                cursor.execute(f"ALTER TABLE {name} ADD COLUMN c{len(columns)} VARCHAR")
                columns.append(column)

        cursor.execute(f"CREATE TABLE {name} ({ROW} BIGINT)")
        for batch in raw.batches:
            add([*raw.columns, *batch.schema.names])
            names = [ROW if column == ROW else f"c{columns.index(column)}" for column in batch.schema.names]
            cursor.register("batch", batch.rename_columns(names))
            cursor.execute(f"INSERT INTO {name} BY NAME FROM batch")
            report_progress(READING)
            count += batch.num_rows
            if limit and count >= limit:
                break
        add(raw.columns)
    raw.columns = list(columns)
    return Staged(db, raw, name, columns)


def _refuse_too_wide(raw: RawTable, columns: list[str]) -> None:
    if len(columns) > MAX_COLUMNS:
        raise ForensicsError(
            f"{raw.label} has more than {MAX_COLUMNS:,} columns, which is the limit. Export only those of the messages."
        )
