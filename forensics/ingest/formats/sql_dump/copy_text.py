"""PostgreSQL's COPY text, as pg_dump writes it and as a server sends it."""

import io
import re
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from forensics.ingest.formats.raw_table import RawTable, batches_of, numbered_batch

_ESCAPES = {"\\\\": "\\", "\\n": "\n", "\\r": "\r", "\\t": "\t", "\\b": "\b", "\\f": "\f", "\\v": "\v"}
_ESCAPE = re.compile(rb"\\(?:([0-7]{1,3})|x([0-9a-fA-F]{1,2})|(.))", re.DOTALL)
_NULL = "\\N"


def copy_batches(block: bytes, rows: range, table: RawTable, columns: list[str]) -> Iterator[pa.RecordBatch]:
    """Whole lines, one for each of `rows`."""
    try:
        batch = _all_at_once(block, rows, columns)
    except (pa.ArrowInvalid, ValueError):
        yield from batches_of(_line_by_line(block, rows, table, columns))
    else:
        yield batch


def _all_at_once(block: bytes, rows: range, columns: list[str]) -> pa.RecordBatch:
    # Arrow would drop a leading byte-order mark, and give an empty line a row of empty cells.
    if block.startswith((b"\xef\xbb\xbf", b"\n")) or b"\r" in block or b"\0" in block:
        raise ValueError("not as PostgreSQL writes it")
    names = [f"c{number}" for number in range(len(columns))]
    parsed = pyarrow.csv.read_csv(
        io.BytesIO(block),
        pyarrow.csv.ReadOptions(column_names=names, block_size=len(block) + 1, use_threads=False),
        pyarrow.csv.ParseOptions(delimiter="\t", quote_char=False),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()), null_values=[_NULL], strings_can_be_null=True
        ),
    )
    if parsed.num_rows != len(rows):
        raise ValueError("an empty line")
    cells = {name: _unescaped(column.combine_chunks()) for name, column in zip(columns, parsed.columns, strict=True)}
    return numbered_batch(cells, rows)


def _unescaped(cells: pa.Array) -> pa.Array:
    if b"\\" not in cells.buffers()[2].to_pybytes():
        return cells
    has_escape = pc.and_kleene(pc.match_substring_regex(cells, r"\\"), cells.is_valid())
    # PostgreSQL's text never holds a NUL, so one can stand for a backslash until the other escapes are gone.
    texts = cells.filter(has_escape)
    for escape, char in (_ESCAPES | {"\\\\": "\0"}).items():
        texts = pc.replace_substring(texts, escape, char)
    if b"\\" in texts.buffers()[2].to_pybytes():
        raise ValueError("an escape that PostgreSQL reads but does not write")
    return pc.replace_with_mask(cells, has_escape, pc.replace_substring(texts, "\0", "\\"))


def _line_by_line(
    block: bytes, rows: range, table: RawTable, columns: list[str]
) -> Iterator[tuple[int, dict[str, str | None]]]:
    for row, line in zip(rows, block.split(b"\n"), strict=False):
        cells = line.removesuffix(b"\r").split(b"\t")
        raw = line.decode(errors="backslashreplace")
        if len(cells) == len(columns):
            try:
                yield row, {name: _cell(cell) for name, cell in zip(columns, cells, strict=True)}
            except UnicodeDecodeError:
                table.reject(row, "the text is not UTF-8", raw)
        elif raw.strip():
            table.reject(row, f"{len(cells)} values for {len(columns)} columns", raw)
        else:
            table.skipped += 1


def _cell(cell: bytes) -> str | None:
    return None if cell == _NULL.encode() else _ESCAPE.sub(_escaped_byte, cell).decode()


def _escaped_byte(escape: re.Match[bytes]) -> bytes:
    octal, hexadecimal, other = escape.groups()
    if other is None:
        return bytes([(int(octal, 8) if octal else int(hexadecimal, 16)) % 256])
    return _ESCAPES.get(escape[0].decode("latin-1"), "").encode() or other
