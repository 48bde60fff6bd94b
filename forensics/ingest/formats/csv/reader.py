"""CSV and its relatives. DuckDB reads a well-formed file; any other is read row by row, losing only its bad rows."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING

from forensics.case.database import sql_text
from forensics.config.errors import ForensicsError
from forensics.ingest.formats.csv.dialects import Dialect, Row, read_rows
from forensics.ingest.formats.csv.layouts import Layout, find_layout
from forensics.ingest.formats.encodings import UTF8, guess_encoding, guess_warning
from forensics.ingest.formats.headers import column_names
from forensics.ingest.formats.limits import MAX_ROW_BYTES
from forensics.ingest.formats.raw_table import BATCH_CHARS, BATCH_ROWS, ROW, SURROGATE, LoadContext, Origin, RawTable

if TYPE_CHECKING:
    import pyarrow as pa

# Longer rows are rare, and DuckDB's buffers grow with this; a file that has one is read row by row.
_FAST_ROW_BYTES = 2_000_000
_DRAWN_RULE = re.compile(r"^([+|┌]?(-{2,}|─{2,})(( +|[+|┬])(-{2,}|─{2,}))+[+|┐]? *$|-\[ RECORD 1 \])", re.MULTILINE)


def read_delimited(
    path: Path, start: bytes, known: str | None, origin: Origin, context: LoadContext
) -> Iterator[RawTable]:
    """`known` is the encoding, if the person or the file's first bytes have named it."""
    is_guess = known is None
    text = start.decode(known or UTF8, "replace")
    if not text.strip():
        raise ForensicsError(f"{origin.name} is empty. Export it again.")
    if len(re.findall(r"[\0-\x08\x0e-\x19]", text[:4096])) > 2 + len(text[:4096]) // 50:
        raise ForensicsError(
            f"{origin.name} is a binary file of no known kind. Export the messages as CSV, JSON, Parquet or SQLite."
        )
    if _DRAWN_RULE.search("\n".join(text[:4096].splitlines()[:3])):
        raise ForensicsError(
            f"{origin.name} is a table drawn for the screen, which pads and wraps the text. Export it as data: "
            "psql --csv, sqlite3 -header -csv, or mysqldump."
        )
    if not known and "\ufffd" in text[:-1]:
        known = guess_encoding(path)
        text = start.decode(known, "replace")
    layout = find_layout(text, context.options, is_whole=len(start) == path.stat().st_size)
    table = RawTable(origin=origin, columns=column_names(layout.header), row_word="line", spells_nulls=True)
    if layout.dialect.backslashes and not layout.dialect.quote:
        table.warnings.append(
            f"{origin.name} was read as mysql and PostgreSQL's COPY write it, with \\n for a line break and \\\\ for a "
            "backslash. If it came from elsewhere, export it as CSV."
        )
    source = _File(path, table, layout, known, is_guess)
    table.batches, table.find_lines = source.batches(), source.find_lines
    if layout.header and (known or UTF8) == UTF8 and layout.dialect == Dialect(layout.dialect.separator):
        table.scan, table.scan_bytes, table.is_scan_serial = _scan(path, layout, text), path.stat().st_size, True
    yield table


def _scan(path: Path, layout: Layout, start: str) -> str | None:
    """Nothing is left to DuckDB's guesses.

    Its sniffer can drop rows without a word, and its parallel reader can mistake a line of a long text for a row.
    """
    *titles, header = islice(io.StringIO(start, newline=""), layout.title_lines + 1)
    ends = {line[len(line.rstrip("\r\n")) :] for line in (*titles, header)}
    # DuckDB takes the first line end that it meets for all of them, and finds no rows at all if the header's differs.
    if len(ends) > 1 or layout.header_lines > 1 or len(layout.header) < 2:
        return None
    if any('"' in line or not line.strip() for line in titles):
        return None  # it counts such lines in its own way
    columns = ", ".join(f"c{index}: 'VARCHAR'" for index in range(len(layout.header)))
    literal = re.sub(r"([\[*?])", r"[\1]", str(path.resolve()))
    return f"""FROM read_csv({sql_text(literal)}, auto_detect = false, header = true, skip = {layout.title_lines},
        delim = {sql_text(layout.dialect.separator)}, quote = '"', escape = '"', comment = '', strict_mode = true,
        columns = {{{columns}}}, hive_partitioning = false, compression = 'none', max_line_size = {_FAST_ROW_BYTES},
        parallel = false)"""


@dataclass
class _File:
    path: Path
    table: RawTable
    layout: Layout
    encoding: str | None
    is_guess: bool

    def batches(self) -> Iterator["pa.RecordBatch"]:
        self.encoding = self.encoding or guess_encoding(self.path)
        if self.is_guess and self.encoding != UTF8:
            self.table.warnings.append(guess_warning(self.table.label, self.encoding))
        numbers: list[int] = []
        held: list[list[str]] = []
        chars = 0
        for number, row in enumerate(self._rows(), 1):
            text = "".join(row.cells)
            if row.fault or (not text.isascii() and SURROGATE.search(text)):
                reason = row.fault or f"it has bytes that are not {self.encoding.removesuffix('-sig')}"
                written = self.layout.dialect.separator.join(row.cells).rstrip("\r\n")
                self.table.reject(number, reason, written, f"line {row.line}")
                continue
            numbers.append(number)
            held.append(row.cells)
            chars += len(text)
            if len(held) >= BATCH_ROWS or chars >= BATCH_CHARS:
                yield self._batch(numbers, held)
                numbers, held, chars = [], [], 0
        if held:
            yield self._batch(numbers, held)

    def find_lines(self, numbers: list[int]) -> list[int]:
        """Only a file with a bad row pays for this second reading."""
        wanted = set(numbers)
        starts = self._row_starts() if self.table.scan else (row.line for row in self._rows())
        lines = {row: line for row, line in enumerate(islice(starts, max(wanted, default=0)), 1) if row in wanted}
        return [lines.get(number, number + 1) for number in numbers]

    def _row_starts(self) -> Iterator[int]:
        """In a well-formed file, only a line that leaves a quote open needs to be parsed."""
        above = self.layout.title_lines + self.layout.header_lines
        with self.path.open(encoding="latin-1") as file:
            lines = islice(enumerate(file, 1), above, None)
            for number, line in lines:
                if line != "\n":
                    yield number
                    if line.count('"') % 2:
                        next(self.layout.dialect.reader(chain([line], (more for _, more in lines)), strict=False))

    def _rows(self) -> Iterator[Row]:
        above = self.layout.title_lines + self.layout.header_lines
        return read_rows(self._lines(above), self.layout.dialect, len(self.layout.header), above)

    def _lines(self, above: int) -> Iterator[str]:
        number = 0
        try:
            with self.path.open(encoding=self.encoding or UTF8, errors="surrogateescape", newline="") as file:
                while line := file.readline(MAX_ROW_BYTES + 1):
                    number += 1
                    if len(line) > MAX_ROW_BYTES:
                        raise ForensicsError(
                            f"{self.table.label}, line {number}: the row is over the limit of "
                            f"{MAX_ROW_BYTES // 2**20} MB. Shorten or remove it."
                        )
                    if number > above and line != "\x1a":  # the end-of-file mark of DOS
                        yield line
        except UnicodeError:
            raise ForensicsError(
                f"{self.table.label} is cut short or is not {self.encoding} after line {number}. "
                "Save it as UTF-8, or name its encoding with --encoding."
            ) from None

    def _batch(self, numbers: list[int], rows: list[list[str]]) -> "pa.RecordBatch":
        import pyarrow as pa

        columns = [pa.array([cell or None for cell in cells], pa.string()) for cells in zip(*rows, strict=True)]
        return pa.record_batch([*columns, pa.array(numbers, pa.int64())], [*column_names(self.layout.header), ROW])
