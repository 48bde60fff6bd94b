"""The rows of a delimited file, given how it is written."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from forensics.ingest.formats.limits import MAX_ROW_BYTES

_MOST_LINES_IN_ROW = 100_000
ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "\\": "\\"}

csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_BYTES))


@dataclass(frozen=True)
class Dialect:
    separator: str
    quote: str | None = '"'
    backslashes: bool = False  # as MySQL and PostgreSQL write by default
    padded: bool = False  # a space follows each separator

    def reader(self, lines: Iterable[str], *, strict: bool = True) -> Iterator[list[str]]:
        rows = csv.reader(
            map(_with_doubled_quotes, lines) if self.backslashes and self.quote else lines,
            delimiter=self.separator,
            quotechar=self.quote,
            quoting=csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE,
            skipinitialspace=self.padded,
            strict=strict,
        )
        return map(_unescaped, rows) if self.backslashes else rows


class Row(NamedTuple):
    line: int
    cells: list[str]
    fault: str | None = None  # with a fault, `cells` holds only the row's text


def read_rows(lines: Iterable[str], dialect: Dialect, width: int, lines_above: int = 0) -> Iterator[Row]:
    """Every row but empty lines. An unclosed quote costs its own line, not the rows that it would swallow."""
    source = iter(lines)
    again: deque[str] = deque()
    taken: list[str] = []

    def feed() -> Iterator[str]:
        while len(taken) < _MOST_LINES_IN_ROW and (line := again.popleft() if again else next(source, "")):
            taken.append(line)
            yield line

    number = lines_above + 1
    reader = dialect.reader(feed())
    while True:
        taken.clear()
        fault = None
        try:
            cells = next(reader, None)
        except csv.Error as error:
            cells, fault = [], "a quote is out of place or never closed"
            if "field limit" in str(error):
                fault = f"a quote is never closed, or a field is over the limit of {MAX_ROW_BYTES // 2**20} MB"
        else:
            if cells is None:
                return
            if len(cells) != width and "".join(cells[width:] if len(cells) > width else cells).strip():
                fault = f"it has {len(cells)} field{'s' * (len(cells) > 1)} where the header has {width}"
        if fault is None:
            if cells:
                yield Row(number, cells if len(cells) == width else (cells + [""] * width)[:width])
            number += len(taken)
        elif cells:
            yield Row(number, ["".join(taken)], fault)
            number += len(taken)
        else:
            yield Row(number, taken[:1], fault)
            number += 1
            again.extendleft(reversed(taken[1:]))
            reader = dialect.reader(feed())


def _with_doubled_quotes(line: str) -> str:
    return re.sub(r'\\(["\\])', lambda match: '""' if match[1] == '"' else match[0], line)


def _unescaped(cells: list[str]) -> list[str]:
    return [re.sub(r"\\([ntr\\])", lambda match: ESCAPES[match[1]], cell) if "\\" in cell else cell for cell in cells]
