"""What every reader hands over: a table of text, not yet understood."""

import re
from array import array
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from forensics.case.database import Database
from forensics.ingest.fields.names import TableName
from forensics.ingest.options import LoadOptions

if TYPE_CHECKING:
    import pyarrow as pa

    from forensics.case.request_parsing import KnownItems
    from forensics.ingest.formats.json.repeats import Repeats

Item = TypeVar("Item")
Record = Mapping[str, str | None]
# Given a free path and a size in bytes, a scan's rows as the scans of small copies, each with the share done before it.
ScanPieces = Callable[[Path, int], Iterator[tuple[str, float]]]

ROW = "__row"  # the column that holds a row's number in its source: from 1, and never falling
PART_BITS = 32  # where files are joined, ROW has the place of a row's file above these
BATCH_ROWS = 50_000
BATCH_CHARS = 32_000_000
_SLOW_BYTES = 2**26  # from which reading row by row is worth a word
KEPT_RAW_CHARS = 2_000
NULL_MARKS = ("", "NULL", "null", "\\N")
SURROGATE = re.compile("[\ud800-\udfff]")  # a byte that could not be decoded, or half of a character
# The files of a folder or a ZIP that are read.
DATA_SUFFIXES = (
    *(".csv", ".tsv", ".tab", ".psv", ".json", ".jsonl", ".ndjson", ".parquet", ".pq", ".xlsx", ".xlsm", ".xls"),
    *(".ods", ".db", ".sqlite", ".sqlite3", ".duckdb", ".sql", ".gz", ".zst", ".zip", ".har", ".yaml", ".yml"),
)


@dataclass(frozen=True)
class LoadContext:
    """One load. Files written under `scratch` stay until it ends, and are then removed."""

    options: LoadOptions
    scratch: Path
    db: Database
    expected: TableName | None = None  # what the person said that the source holds, as with --ledger
    known_items: list["KnownItems"] = field(default_factory=list)  # one, once a reader has handed messages in
    # What a cluster's workers have done already.
    read_ahead: "ReadAhead" = field(default_factory=dict)
    sorted_files: Collection[Path] = ()  # of these, only the first rows need be staged
    folder: Path | None = None  # the one that was named, when a file inside it is read

    def name_of(self, path: Path) -> str:
        """Files in subfolders often share a name, so theirs starts with the subfolder."""
        above = self.folder.parts if self.folder else path.parts
        name = "/".join(path.parts[len(above) :] if path.parts[: len(above)] == above else ()) or path.name
        return name.encode(errors="replace").decode()


@dataclass(frozen=True)
class Origin:
    """`name` holds no password, and no folder but a subfolder. The case records the size and SHA-256 of `path`."""

    name: str
    path: Path | None = None


class Rejected(NamedTuple):
    row: int
    place: str
    reason: str
    raw: str


@dataclass(kw_only=True)
class RawTable:
    """Rows come from `scan` or else from `batches`, which is read once, before the reader's next table is asked for.

    `columns`, `skipped`, `rejected` and `warnings` may grow while the batches are read.
    """

    origin: Origin
    source_table: str | None = None  # the sheet or table inside the source
    columns: list[str] = field(default_factory=list)
    # Arrow batches of string columns and ROW (int64). A later batch may have other columns.
    batches: Iterable["pa.RecordBatch"] = ()
    # A SELECT of `columns` as c0, c1 and so on, all VARCHAR, and ROW unless rows are to be numbered as they come.
    # If DuckDB fails at it, `batches` is read instead.
    scan: str | None = None
    scan_bytes: int = 0  # about how much text it gives
    row_bytes: int = 0  # and how much in a row, if that is known
    is_scan_serial: bool = False
    scan_pieces: ScanPieces | None = None
    row_word: str = "row"  # for places: "row 7", "line 7", "item 7"
    keeps_order: bool = False  # the app reads these rows in this order, so equal times are no fault
    row_offset: int = 0  # added to a row's number in a place, for the header and any title rows above
    find_lines: Callable[[list[int]], list[int]] | None = None  # for a file whose rows are not one to a line
    spells_nulls: bool = False  # the container has no nulls of its own, so NULL or \N may stand for one
    nested: bool = False  # its rows came out of a JSON list in each source row
    user: str | None = None  # of all its rows, when it is one of several files that name none
    timezone: str | None = None  # in which its times were read, once some were found to carry none
    skipped: int = 0  # source rows that gave no row: blank, or not a message
    rejected: list[Rejected] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    # With a product, nothing is guessed: a column named like a field is that field, unless `mapping` names another.
    product: str | None = None
    table: TableName | None = None
    mapping: dict[str, str] = field(default_factory=dict)
    # A column to the table and key that it is declared to refer to. Known once the rows have been read.
    foreign_keys: dict[str, tuple[str, str]] = field(default_factory=dict)
    joins: dict[str, str] = field(default_factory=dict)  # the columns that were followed, each to its TABLE.KEY
    repeats: "Repeats | None" = None  # of a reader that can take repeated messages out of a request log
    beside: list["RawTable"] = field(default_factory=list)  # the load's other files, to which a column may refer
    table_choices: list[str] = field(default_factory=list)  # the tables or sheets of its source
    # Every table of its database or dump, by name. Each call gives a copy that has not been read.
    database: Mapping[str, Callable[[], "RawTable"]] = field(default_factory=dict)
    parts: list["RawTable"] = field(default_factory=list)  # the small files that were joined to make it
    number: int = 0  # among the load's sources

    @property
    def files(self) -> list["RawTable"]:
        return self.parts or [self]

    def locate(self, row: int) -> tuple["RawTable", int]:
        """The file that a row came from, and its number there."""
        return (self.parts[row >> PART_BITS], row % 2**PART_BITS) if self.parts else (self, row)

    @property
    def label(self) -> str:
        if self.parts:
            return f"{self.parts[0].label} and {len(self.parts) - 1:,} more like it"
        return f"{self.origin.name} ({self.source_table})" if self.source_table else self.origin.name

    def sibling(self, name: str) -> "RawTable | None":
        """An unread copy of another table of the same database, from the same schema if that has one."""
        schema, dot, _ = (self.source_table or "").rpartition(".")
        tables = {each.casefold(): reopen for each, reopen in self.database.items()}
        reopen = tables.get(f"{schema}{dot}{name}".casefold()) or tables.get(name.casefold())
        return reopen() if reopen else None

    def places(self, rows: list[int]) -> list[str]:
        if self.parts:
            return [part.places([row])[0] for part, row in map(self.locate, rows)]
        numbers = self.find_lines(rows) if self.find_lines else [row + self.row_offset for row in rows]
        return [f"{self.row_word} {number}" for number in numbers]

    def note_slow_reading(self, cause: str) -> None:
        if self.scan_bytes > _SLOW_BYTES:
            self.warnings.append(f"{self.label} was read row by row, which is several times slower, since {cause}.")

    def reject(self, row: int, reason: str, raw: str, place: str | None = None) -> None:
        place = place or f"{'row' if self.find_lines else self.row_word} {row + self.row_offset}"
        self.rejected.append(Rejected(row, place, reason, storable(raw[:KEPT_RAW_CHARS])))

    def records(self) -> Iterator[tuple[int, Record]]:
        """Every row with its number, for a product that must look inside each. A table with a scan has batches too."""
        for batch in self.batches:
            for record in batch.to_pylist():
                yield record.pop(ROW), record


# The tables of files that a cluster has read, by path and by the table that the file was said to hold.
ReadAhead = Mapping[tuple[Any, TableName | None], list[RawTable]]


def chunked(items: Iterable[Item], size_of: Callable[[Item], int]) -> Iterator[list[Item]]:
    """Lists that are bounded both in length and in the characters that they hold."""
    chunk: list[Item] = []
    chars = 0
    for item in items:
        chunk.append(item)
        chars += size_of(item)
        if len(chunk) >= BATCH_ROWS or chars >= BATCH_CHARS:
            yield chunk
            chunk, chars = [], 0
    if chunk:
        yield chunk


def batches_of(records: Iterable[tuple[int, Record]]) -> Iterator["pa.RecordBatch"]:
    """Numbered rows as batches of bounded size."""
    for chunk in chunked(records, lambda numbered: sum(map(len, filter(None, numbered[1].values())))):
        names = dict.fromkeys(name for _, record in chunk for name in record)
        columns = {storable(name): text_array(record.get(name) for _, record in chunk) for name in names}
        yield numbered_batch(columns, [number for number, _ in chunk])


def numbered_batch(columns: Mapping[str, "pa.Array"], rows: Sequence[int]) -> "pa.RecordBatch":
    import pyarrow as pa

    # Making an array from Python values would import pandas, which costs a tenth of a load.
    numbers = pa.Array.from_buffers(pa.int64(), len(rows), [None, pa.py_buffer(array("q", rows))])
    return pa.record_batch({**columns, ROW: numbers})


def text_array(values: Iterable[str | None]) -> "pa.Array":
    import pyarrow as pa

    listed = list(values)
    try:
        return pa.array(listed, pa.string())
    except UnicodeEncodeError:
        return pa.array([value and storable(value) for value in listed], pa.string())


def storable(text: str) -> str:
    """Half of a surrogate pair, which JSON allows and UTF-8 does not, is kept as its escape."""
    return text.encode("utf-8", "backslashreplace").decode()
