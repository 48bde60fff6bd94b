"""How a delimited file is written: its separator, its quoting and where its header is."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from forensics.ingest.formats.csv.grammar import ESCAPES, Dialect, Row, read_rows, row_fault
from forensics.ingest.formats.headers import SEARCHED_ROWS, find_header, header_score
from forensics.ingest.formats.text_window import TextWindow
from forensics.ingest.options import LoadOptions

_SEPARATORS = ",\t;|"
_SNIFFED_CHARS = 2_000
_TRIED_ROWS = 2_000


class Layout(NamedTuple):
    dialect: Dialect
    header: list[str]
    header_row: Row


def find_layout(start: str, options: LoadOptions) -> Layout:
    """`start` is the beginning of the file, in whole lines."""
    dialect = _sniff(list(islice(io.StringIO(start, newline=""), SEARCHED_ROWS)), options)
    top = list(islice(_rows(start, dialect), SEARCHED_ROWS)) or [Row(1, "", False)]
    cells = [row.text.split(dialect.separator) if row.has_bad_quote else dialect.cells(row.text) for row in top]
    index = find_header(cells, options)
    header, row = cells[index], top[index]
    # Spaces around the names alone say nothing about the rows, whose text must keep its own.
    if any(not below.text.partition(dialect.separator)[2].startswith(" ") for below in top[index + 1 : index + 2]):
        dialect = replace(dialect, padded=False)
    body = start.partition(row.text or "\n")[2].lstrip("\r\n")

    def faults(dialect: Dialect) -> int:
        rows = islice(_rows(body, dialect, len(header)), _TRIED_ROWS)
        return sum(bool(row_fault(each, dialect.cells(each.text), len(header))) for each in rows)

    choices = list(_ways_of_escaping(dialect, row.text, body))
    return Layout(min(choices, key=faults) if len(choices) > 1 else dialect, header, row)


def _sniff(lines: list[str], options: LoadOptions) -> Dialect:
    """From the line most like a header alone, since what people write in messages would mislead the sniffer."""
    if declared := re.fullmatch(r'"?sep=([^\w"\r\n])"?\s*', lines[0], re.IGNORECASE):
        return Dialect(declared[1])
    split = {line: cells for line in lines if len(cells := re.split(f"[{_SEPARATORS}]", line)) > 1}
    header = max(split, key=lambda line: max(header_score(split[line], options), 1), default="")
    sniffer = csv.Sniffer()
    sniffer.preferred = sorted(_SEPARATORS, key=header.count, reverse=True)
    try:
        found = sniffer.sniff(header[:_SNIFFED_CHARS].rstrip("\r\n"), _SEPARATORS)
    except csv.Error:  # a single column
        return Dialect(",")
    return Dialect(found.delimiter, found.quotechar or '"', padded=found.skipinitialspace)


def _ways_of_escaping(dialect: Dialect, header: str, body: str) -> Iterator[Dialect]:
    """Database clients escape with backslashes or not at all, which a header does not show."""
    cell_start = f"(?:^|{re.escape(dialect.separator)})"
    text = f'[^"\r\n{re.escape(dialect.separator)}]'
    doubles_quotes = re.search(f'{cell_start}"{text}*""', body, re.MULTILINE)
    if dialect.separator == "\t" and not doubles_quotes and _is_escaped(body):
        yield Dialect("\t", "", backslashes=True)
    yield dialect
    if '\\"' in body:
        yield replace(dialect, backslashes=True)
    may_be_unquoted = dialect.separator != "," and dialect.quote not in header and not doubles_quotes
    if may_be_unquoted and re.search(f'{cell_start}"{text}*" *+{text}', body, re.MULTILINE):  # "Hello" she said
        yield replace(dialect, quote="")


def _is_escaped(text: str) -> bool:
    """Whether every backslash is an escape, and one surely is: the `\\n` of C:\\new proves nothing."""
    escapes = re.findall(r"\\(.)(?=([a-z]?))", text, re.DOTALL)
    is_sure = any(mark == "\\" or (mark == "n" and not letter) for mark, letter in escapes)
    return is_sure and all(mark in (*ESCAPES, "N") for mark, _ in escapes)


def _rows(text: str, dialect: Dialect, width: int = 0) -> Iterator[Row]:
    return read_rows(TextWindow(io.StringIO(text, newline=""), ""), dialect, width)
