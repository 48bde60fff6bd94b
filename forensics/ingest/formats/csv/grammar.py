"""The grammar of a delimited file. It gives the cells that DuckDB gives, and goes on where DuckDB would stop."""

import mmap
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from forensics.config.errors import ForensicsError
from forensics.ingest.formats.limits import MAX_ROW_BYTES
from forensics.ingest.formats.text_window import TextWindow

ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "\\": "\\"}
_LINE = re.compile(r"([^\r\n]*+)(?:\r\n?|\n|\Z)")


@dataclass(frozen=True)
class Dialect:
    separator: str
    quote: str = '"'  # empty when nothing is quoted
    backslashes: bool = False  # as MySQL and PostgreSQL write by default
    padded: bool = False  # a space follows each separator

    @cached_property
    def row(self) -> re.Pattern[str]:
        cell = self._cell("(?:")
        return re.compile(rf"({cell}(?:{re.escape(self.separator)}{cell})*+)(?:\r\n?|\n|\Z)", re.DOTALL)

    def cells(self, row: str) -> list[str]:
        if self.padded or (self.quote and self.quote in row):
            found = self._cells.findall(row + self.separator)
            cells = [self._unquoted(quoted) if quoted else plain for quoted, plain in found]
        else:
            cells = row.split(self.separator)
        return list(map(self._unescaped, cells)) if self.backslashes and "\\" in row else cells

    @cached_property
    def _cells(self) -> re.Pattern[str]:
        return re.compile(self._cell("(") + re.escape(self.separator), re.DOTALL)

    def _cell(self, group: str) -> str:
        """A quote opens a cell only at its start. One space before it, and any after its end, are not text."""
        ends, padding = rf"{re.escape(self.separator)}\r\n", " *+" if self.padded else ""
        quote = self.quote or "(?!)"
        inside = rf"(?:[^{quote}\\]++|\\.)*+" if self.backslashes else f"[^{quote}]*+"
        quoted = rf" ?{group}(?:{quote}{inside}{quote} *+)++)(?![^{ends}])"
        return rf"{padding}(?>{quoted}|(?!{quote}){group}[^{ends}]*+))"

    def _unquoted(self, cell: str) -> str:
        text, quote = cell.rstrip(" ")[1:-1], self.quote
        if not self.backslashes and f"{quote} " not in text:
            return text.replace(quote * 2, quote)
        escape = r"\\." if self.backslashes else "(?!)"
        return re.sub(f"({escape})|{quote}( *){quote}", lambda found: found[1] or found[2] or quote, text)

    def _unescaped(self, cell: str) -> str:
        return re.sub(rf"\\([ntr\\{self.quote}])", lambda found: ESCAPES.get(found[1], found[1]), cell)


class Row(NamedTuple):
    line: int
    text: str
    has_bad_quote: bool


def read_rows(window: TextWindow, dialect: Dialect, width: int = 0) -> Iterator[Row]:
    """Every row but empty lines. An unclosed quote costs its own line, not the rows that it would swallow."""
    number = 1
    while True:
        while len(window.text) - window.position <= MAX_ROW_BYTES and window.extend():
            pass
        start, limit = window.position, window.position + MAX_ROW_BYTES + 1
        if start == len(window.text):
            return
        row = dialect.row.match(window.text, start, limit)
        if row and (row.end() == limit or _swallows_rows(row[1], dialect, width)):
            row = None
        found = row or _LINE.match(window.text, start, limit)
        if not found or found.end() == limit:
            raise ForensicsError(
                f"{window.name}, line {number}: the row is over the limit of {MAX_ROW_BYTES // 2**20} MB. "
                "Shorten or remove it."
            )
        text, window.position = found[1], found.end()
        if text not in ("", "\x1a"):  # the end-of-file mark of DOS
            yield Row(number, text, row is None)
        number += 1 + text.count("\n") + ("\r" in text and text.count("\r") - text.count("\r\n"))


def row_fault(row: Row, cells: list[str], width: int) -> str | None:
    if row.has_bad_quote:
        return "a quote is out of place or never closed"
    if not _fits(cells, width):
        return f"it has {len(cells)} field{'s' * (len(cells) > 1)} where the header has {width}"
    return None


def ends_inside_quotes(path: Path, separator: str) -> bool:
    """DuckDB drops the rest of such a file without a word. Only the file's last quotes need to be looked at."""
    ends = re.escape(separator).encode() + rb"\r\n"
    # A quote is sure to close a cell after ordinary text, or after a line break in a cell that surely began with one.
    closing = re.compile(rb'(?:[^" %s] *+|[%s]"[^" %s][^"]*[\r\n])"(?=[%s])' % (ends, ends, ends, ends))
    quoted_cell = re.compile(rb'(?<![^%s]) ?(?:"[^"]*+"? *+)++' % ends)
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        end = data.rfind(b'"') + 1
        start = closing.search(data, max(end - 2**16, 0), end + 1)
        return any(cell.count(b'"') % 2 for cell in quoted_cell.findall(data, start.end() if start else 0, end))


def _fits(cells: list[str], width: int) -> bool:
    """Empty cells past the header's, and a blank row of any width, do no harm."""
    return len(cells) == width or not "".join(cells[width:] if len(cells) > width else cells).strip()


def _swallows_rows(text: str, dialect: Dialect, width: int) -> bool:
    """Whether a quote that was left open has been closed by a later row's."""
    if not width or ("\n" not in text and "\r" not in text) or _fits(dialect.cells(text), width):
        return False
    return any(line.count(dialect.separator) >= width - 1 for line in re.split("[\r\n]", text)[1:])
