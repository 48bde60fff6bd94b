"""JSON objects as rows of text, a column for each key. DuckDB parses them, unless they are few or it cannot."""

import json
from array import array
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate

import polars as pl
import pyarrow as pa
from pydantic_core import to_json

from forensics.case.database import Database
from forensics.config.errors import ForensicsError
from forensics.ingest.formats.json.scanner import JSON_DECODER, TooDeepError, too_deep
from forensics.ingest.formats.limits import MAX_COLUMNS, MAX_NESTING, MAX_RECORD_BYTES
from forensics.ingest.formats.raw_table import ROW, SURROGATE, RawTable, numbered_batch
from forensics.ingest.formats.text_window import TooLargeError

_BATCH_CELLS = 5_000_000
_FEW_CHARS = 2**17
_SCHEMA = {ROW: pl.Int64, "text": pl.String}


def object_batches(chunks: Iterable[list[str]], table: RawTable, db: Database) -> Iterator[pa.RecordBatch]:
    """Each text is a row, numbered from 1. What is not an object is rejected, and what is blank is skipped."""
    first = 1
    for chunk in chunks:
        if first == 1 and (batch := _few_objects(chunk, table)):
            first += len(chunk)
            yield batch
            continue
        texts = _numbered(chunk, first, table)
        first += len(chunk)
        _check_limits(texts, table)
        shapes = key_lists(texts, db)
        if not all(map(_is_sound, shapes)):
            texts = _repaired(texts, table, db)
            shapes = key_lists(texts, db)
        keys = list(dict.fromkeys(key for shape in shapes for key in shape or ()))
        names = [f"{key}_" if key == ROW else key for key in keys]
        add_columns(table, names)
        for part in texts.iter_slices(_BATCH_CELLS // max(len(keys), 1)):
            columns = dict(zip(names, values_at(part["text"], [[key] for key in keys], db), strict=True))
            yield pa.record_batch(columns | {ROW: part[ROW].to_arrow()})


def _few_objects(chunk: list[str], table: RawTable) -> pa.RecordBatch | None:
    """For a small file the queries would cost more than the parsing. None if any text is at all unusual."""
    if sum(map(len, chunk)) > _FEW_CHARS or any(map(too_deep, chunk)):
        return None
    try:
        objects = list(map(_PLAIN_DECODER.decode, chunk))
        keys = list(dict.fromkeys(key for each in objects for key in each))
        if not all(each and isinstance(each, dict) for each in objects) or ROW in keys or "\0" in "".join(keys):
            return None
        columns = {key: _texts([each.get(key) for each in objects]) for key in keys}
        batch = numbered_batch(columns, range(1, len(chunk) + 1))
    except (ValueError, TypeError, RecursionError):
        return None
    add_columns(table, keys)
    return batch


def _texts(values: list[object]) -> pa.Array:
    """From buffers, since Arrow's own constructor would import pandas."""
    cells = [value.encode() if isinstance(value, str) else b"" if value is None else to_json(value) for value in values]
    valid = None
    if None in values:
        bits = sum(1 << row for row, value in enumerate(values) if value is not None)
        valid = pa.py_buffer(bits.to_bytes(len(values) // 8 + 1, "little"))
    ends = array("i", accumulate(map(len, cells), initial=0))
    return pa.Array.from_buffers(pa.string(), len(cells), [valid, pa.py_buffer(ends), pa.py_buffer(b"".join(cells))])


def _distinct(pairs: list[tuple[str, object]]) -> dict[str, object]:
    if len(found := dict(pairs)) < len(pairs):
        raise ValueError("a repeated key")
    return found


def _usual_number(text: str) -> float:
    """One that is written back as it came."""
    if repr(number := float(text)) != text or "e" in text:
        raise ValueError("an unusual number")
    return number


_PLAIN_DECODER = json.JSONDecoder(object_pairs_hook=_distinct, parse_float=_usual_number, parse_constant=_usual_number)


def add_columns(table: RawTable, names: Iterable[str]) -> None:
    table.columns[:] = dict.fromkeys([*table.columns, *names])
    if len(table.columns) > MAX_COLUMNS:
        raise ForensicsError(
            f"{table.label} has more than {MAX_COLUMNS:,} different keys, the limit. "
            "Export a list of messages that all use the same keys."
        )


def key_lists(texts: pl.DataFrame, db: Database) -> list[list[str] | None]:
    """Each distinct list of keys, in order of appearance: None for bad JSON, and empty for what is no object."""
    sql = f"SELECT try(json_keys(text)) AS keys FROM texts GROUP BY keys ORDER BY min({ROW})"
    return db.frame(sql, texts=texts)["keys"].to_list()


def values_at(texts: pl.Series, paths: Sequence[Sequence[str]], db: Database) -> list[pa.Array]:
    """A column for each path: a string's own text, and JSON for anything else. The texts must be JSON or null."""
    if not paths:
        return []
    pointers = ["".join("/" + key.replace("~", "~0").replace("/", "~1") for key in path) for path in paths]
    picks = ", ".join(f"found[{number}] AS c{number}" for number in range(1, len(paths) + 1))
    with db.cursor() as cursor:
        cursor.register("texts", texts.to_frame("text").to_arrow())
        sql = f"SELECT {picks} FROM (SELECT json_extract_string(text, $1) AS found FROM texts)"
        return [column.combine_chunks() for column in cursor.sql(sql, params=[pointers]).to_arrow_table().columns]


def _numbered(chunk: list[str], first: int, table: RawTable) -> pl.DataFrame:
    rows = pl.int_range(first, first + len(chunk), eager=True)
    try:
        return pl.DataFrame({ROW: rows, "text": pl.Series(chunk, dtype=pl.String)})
    except (UnicodeEncodeError, TypeError):
        readable = []
        for row, text in enumerate(chunk, start=first):
            if SURROGATE.search(text):
                table.reject(row, "it has bytes that are not UTF-8", text)
            else:
                readable.append((row, text))
        return pl.DataFrame(readable, schema=_SCHEMA, orient="row")


def _is_sound(keys: list[str] | None) -> bool:
    return bool(keys and len(set(keys)) == len(keys) and "\0" not in "".join(keys))


def _check_limits(texts: pl.DataFrame, table: RawTable) -> None:
    text = pl.col("text")
    for row in texts.filter(text.str.len_bytes() > MAX_RECORD_BYTES)[ROW]:
        raise TooLargeError(f"{table.label}, {table.row_word} {row}")
    brackets = text.str.count_matches("[", literal=True) + text.str.count_matches("{", literal=True)
    for row, candidate in texts.filter(text.str.len_bytes() > MAX_NESTING).filter(brackets > MAX_NESTING).iter_rows():
        if too_deep(candidate):
            raise TooDeepError(f"{table.label}, {table.row_word} {row}")


def _repaired(texts: pl.DataFrame, table: RawTable, db: Database) -> pl.DataFrame:
    odd = db.frame(
        f"""SELECT {ROW}, text FROM (SELECT *, try(json_keys(text)) AS keys FROM texts)
        WHERE keys IS NULL OR len(keys) = 0 OR list_unique(keys) < len(keys) OR chr(0) IN array_to_string(keys, '')""",
        texts=texts,
    )
    repaired = []
    for row, text in odd.iter_rows():
        try:
            rewritten = _rewritten(text)
        except (ValueError, RecursionError) as error:
            cause = f"not valid JSON ({error.msg.lower()})" if isinstance(error, json.JSONDecodeError) else str(error)
            table.reject(row, cause, text)
            continue
        table.skipped += rewritten is None
        repaired += [(row, rewritten)] if rewritten else []
    sound = texts.join(odd, on=ROW, how="anti")
    return pl.concat([sound, pl.DataFrame(repaired, schema=_SCHEMA, orient="row")]).sort(ROW)


def _rewritten(text: str) -> str | None:
    """The same object in JSON that DuckDB reads, or None for a blank."""
    text = text.strip().removeprefix("\ufeff").removesuffix(",")  # files joined with cat keep their marks
    if text in ("", "null"):
        return None
    value = JSON_DECODER.decode(text)
    if not isinstance(value, dict):
        raise ValueError("not a JSON object")
    pairs = json.loads(text, strict=False, object_pairs_hook=list)
    if len({repr(pair) for pair in pairs}) > len(value):
        raise ValueError("one key has two different values")
    if not value:
        return None
    compact = json.dumps({key.replace("\0", " "): cell for key, cell in value.items()}, ensure_ascii=False)
    # Half of a surrogate pair, left where an app cut an emoji in two, cannot be stored. It is kept as its escape.
    return SURROGATE.sub(lambda half: rf"\\u{ord(half[0]):04x}", compact)
