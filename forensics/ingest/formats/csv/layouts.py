"""How a delimited file is written: its separator, its quoting and where its header is."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from forensics.ingest.formats.csv.dialects import ESCAPES, Dialect, read_rows
from forensics.ingest.formats.headers import SEARCHED_ROWS, find_header, header_score
from forensics.ingest.options import LoadOptions

_SEPARATORS = (",", "\t", ";", "|")
_TRIED_ROWS = 2_000


@dataclass(frozen=True)
class Layout:
    dialect: Dialect
    header: list[str]
    title_lines: int
    header_lines: int


def find_layout(start: str, options: LoadOptions, *, is_whole: bool) -> Layout:
    """The separator that gives the best header, then the way of quoting that fits most rows."""
    lines = io.StringIO(start, newline="").readlines()
    if not is_whole and len(lines) > 1:
        lines.pop()
    declared = re.fullmatch(r'"?sep=([^\w"\r\n])"?\s*', lines[0], re.I)
    separators = (declared[1],) if declared else _SEPARATORS
    dialects = [Dialect(separator) for separator in separators]
    layout = max(
        (_layout(lines, dialect, options) for dialect in dialects),
        key=lambda layout: (header_score(layout.header, options), len(layout.header)),
    )
    separator, header = layout.dialect.separator, layout.header
    padded = len(header) > 1 and all(cell.startswith(" ") for cell in header[1:])
    body = lines[layout.title_lines + layout.header_lines :]
    # Spaces around the names alone say nothing about the rows, whose text must keep its own.
    padded = padded and all(line.partition(separator)[2].startswith(" ") for line in body[:1])
    quote = "'" if all(re.fullmatch(r"\s*'.*'", cell) for cell in header) else '"'
    choices = [Dialect(separator, quote, padded=padded)]
    if separator == "\t" and _is_escaped(body):
        choices.insert(0, Dialect(separator, None, backslashes=True))
    if '\\"' in start:
        choices.append(Dialect(separator, backslashes=True, padded=padded))
    if separator != "," and quote not in lines[layout.title_lines]:
        choices.append(Dialect(separator, None, padded=padded))

    def faults(dialect: Dialect) -> int:
        return sum(row.fault is not None for row in islice(read_rows(body, dialect, len(header)), _TRIED_ROWS))

    return _layout(lines, min(choices, key=faults) if len(choices) > 1 else choices[0], options)


def _layout(lines: list[str], dialect: Dialect, options: LoadOptions) -> Layout:
    rows: list[list[str]] = []
    ends = [0]
    remaining = iter(lines)
    used = 0

    def counted() -> Iterator[str]:
        nonlocal used
        for line in remaining:
            used += 1
            yield line

    try:
        for cells in islice(dialect.reader(counted(), strict=False), SEARCHED_ROWS):
            rows.append(cells)
            ends.append(used)
    except csv.Error:
        pass
    if not rows:
        return Layout(dialect, [], 0, 0)
    index = find_header(rows, options)
    return Layout(dialect, rows[index], ends[index], ends[index + 1] - ends[index])


def _is_escaped(lines: list[str]) -> bool:
    """Whether every backslash is an escape, and one surely is: the `\\n` of C:\\new proves nothing."""
    text = "".join(lines)
    is_quoted = re.search(r'(^|\t)"[^\t]*""', text, re.MULTILINE)
    if is_quoted or len({line.count("\t") for line in lines}) > 1:
        return False
    escapes = re.findall(r"\\(.)(?=([a-z]?))", text, re.DOTALL)
    is_sure = any(mark == "\\" or (mark == "n" and not letter) for mark, letter in escapes)
    return is_sure and all(mark in (*ESCAPES, "N") for mark, _ in escapes)
