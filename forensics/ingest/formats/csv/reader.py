"""CSV and its relatives. DuckDB reads a well-formed file; any other is read row by row, losing only its bad rows."""

import io
import re
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path

from forensics.case.database import sql_text
from forensics.config.errors import ForensicsError
from forensics.ingest.formats.csv.grammar import Dialect, Row, ends_inside_quotes, read_rows, row_fault
from forensics.ingest.formats.csv.layouts import Layout, find_layout
from forensics.ingest.formats.csv.pieces import copy_pieces
from forensics.ingest.formats.headers import column_names
from forensics.ingest.formats.raw_table import SURROGATE, LoadContext, Origin, RawTable, Record, batches_of
from forensics.ingest.formats.text_window import UTF8, TextFile, TextWindow

# Longer rows are rare, and DuckDB's buffers grow with this; a file that has one is read row by row.
_FAST_ROW_BYTES = 2_000_000
_DRAWN_RULE = re.compile(r"^([+|┌]?(-{2,}|─{2,})(( +|[+|┬])(-{2,}|─{2,}))+[+|┐]? *$|-\[ RECORD 1 \])", re.MULTILINE)


def read_delimited(file: TextFile, origin: Origin, context: LoadContext) -> RawTable:
    top = file.start[:4096]
    if len(re.findall(r"[\0-\x08\x0e-\x19]", top)) > 2 + len(top) // 50:
        raise ForensicsError(
            f"{origin.name} is a binary file of no known kind. Export the messages as CSV, JSON, Parquet or SQLite."
        )
    if _DRAWN_RULE.search("\n".join(top.splitlines()[:3])):
        raise ForensicsError(
            f"{origin.name} is a table drawn for the screen, which pads and wraps the text. Export it as data: "
            "psql --csv, sqlite3 -header -csv, or mysqldump."
        )
    layout = find_layout(file.start, context.options)
    table = RawTable(origin=origin, columns=column_names(layout.header), row_word="line", spells_nulls=True)
    if layout.dialect.backslashes and not layout.dialect.quote:
        table.warnings.append(
            f"{origin.name} was read as mysql and PostgreSQL's COPY write it, with \\n for a line break and \\\\ for a "
            "backslash. If it came from elsewhere, export it as CSV."
        )
    table.batches = batches_of(_records(file, layout, table))
    table.find_lines = lambda numbers: _find_lines(file, layout, numbers)
    table.scan_bytes, table.is_scan_serial = file.path.stat().st_size, True
    if not _can_be_scanned(file, layout):
        table.note_slow_reading("it is not UTF-8 with ordinary quotes")
        return table
    table.scan = _scan(file.path, layout)
    if _top(file, layout)[-1].endswith("\n"):
        table.scan_pieces = partial(_scan_pieces, file.path, layout)
    if table.scan_bytes > len(start := file.start.encode()):
        rows = read_rows(TextWindow(io.StringIO(file.start, newline=""), origin.name), layout.dialect)
        table.row_bytes = len(start) // max(1, sum(1 for _ in rows))
    return table


def _top(file: TextFile, layout: Layout) -> list[str]:
    """The header's line, and those above it."""
    return list(islice(io.StringIO(file.start, newline=""), layout.header_row.line))


def _can_be_scanned(file: TextFile, layout: Layout) -> bool:
    separator = layout.dialect.separator
    if file.encoding != UTF8 or layout.dialect != Dialect(separator) or len(layout.header) < 2:
        return False
    *titles, header = _top(file, layout)
    ends = {line[len(line.rstrip("\r\n")) :] for line in (*titles, header)}
    # DuckDB takes the first line end that it meets for all of them, and finds no rows at all if the header's differs.
    if len(ends) > 1 or header.rstrip("\r\n") != layout.header_row.text or layout.header_row.has_bad_quote:
        return False
    # It counts quoted and empty lines above the header in its own way.
    return not (any('"' in line or not line.strip() for line in titles) or ends_inside_quotes(file.path, separator))


def _scan_pieces(path: Path, layout: Layout, target: Path, piece_bytes: int) -> Iterator[tuple[str, float]]:
    for done in copy_pieces(path, layout.dialect.separator, layout.header_row.line, target, piece_bytes):
        yield _scan(target, layout), done


def _scan(path: Path, layout: Layout) -> str:
    """Nothing is left to DuckDB's guesses.

    Its sniffer can drop rows without a word, and its parallel reader can mistake a line of a long text for a row.
    """
    separator, titles = layout.dialect.separator, layout.header_row.line - 1
    columns = ", ".join(f"c{index}: 'VARCHAR'" for index in range(len(layout.header)))
    literal = re.sub(r"([\[*?])", r"[\1]", str(path.resolve()))
    return f"""FROM read_csv({sql_text(literal)}, auto_detect = false, header = true, skip = {titles},
        delim = {sql_text(separator)}, quote = '"', escape = '"', comment = '', strict_mode = true,
        columns = {{{columns}}}, hive_partitioning = false, compression = 'none', max_line_size = {_FAST_ROW_BYTES},
        parallel = false)"""


def _records(file: TextFile, layout: Layout, table: RawTable) -> Iterator[tuple[int, Record]]:
    names = column_names(layout.header)
    for number, row in enumerate(_rows(file, layout), 1):
        cells = layout.dialect.cells(row.text)
        fault = row_fault(row, cells, len(names))
        if not fault and not row.text.isascii() and SURROGATE.search(row.text):
            fault = f"it has bytes that are not {file.encoding.removesuffix('-sig')} (see --encoding)"
        if fault:
            table.reject(number, fault, row.text, f"line {row.line}")
        else:
            yield number, {name: cell or None for name, cell in zip(names, cells, strict=False)}


def _find_lines(file: TextFile, layout: Layout, numbers: list[int]) -> list[int]:
    """Only a file with a bad row pays for this second reading."""
    wanted = set(numbers)
    rows = enumerate(islice(_rows(file, layout), max(wanted, default=0)), 1)
    lines = {number: row.line for number, row in rows if number in wanted}
    return [lines.get(number, number + 1) for number in numbers]


def _rows(file: TextFile, layout: Layout) -> Iterator[Row]:
    with file.window(newline="") as window:
        rows = read_rows(window, layout.dialect, len(layout.header))
        yield from (row for row in rows if row.line > layout.header_row.line)
