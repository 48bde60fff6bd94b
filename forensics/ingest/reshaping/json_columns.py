"""Columns that hold JSON objects, opened into one column for each dotted path."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from forensics.chat.parts import text_of
from forensics.chat.values import as_list
from forensics.ingest.formats.json.records import key_lists, values_at
from forensics.ingest.formats.raw_table import ROW, LoadContext, RawTable, text_array
from forensics.ingest.products.framework.rows import unwrapped

_LEVELS = 4
_MAX_KEYS = 100  # an object with more is keyed by data, such as ids
_KEPT_WHOLE = {"response", "response_body", "responseBody"}  # a field of requests
_TEXT_KEYS = ("content", "text", "body")
_HOLD_PARTS = ("content", "parts")
_SECONDS_AND_NANOS = re.compile("_?nano(second)?s _?seconds")  # the keys of a time in Firestore and Protobuf
_LIST_OF_PARTS = r'^\[\s*\{\s*"'

_STARTS = {mark: pc.MatchSubstringOptions(mark) for mark in "{["}


def with_dotted_columns(source: RawTable, context: LoadContext, *, is_json: bool) -> RawTable:
    table = replace(source, columns=[], scan=None)
    table.batches = _Opener(context, is_json).batches(source, table)
    return table


class _Opener:
    """What to open is decided on a column's first values, so that every batch agrees."""

    def __init__(self, context: LoadContext, is_json: bool) -> None:
        self._db, self._is_json = context.db, is_json
        self._mapped = list(context.options.mapping.values())
        self._keys: dict[str, list[str]] = {name: [] for name in [ROW, *_KEPT_WHOLE, *self._mapped]}

    def batches(self, source: RawTable, table: RawTable) -> Iterator[pa.RecordBatch]:
        for batch in source.batches:
            columns = dict(zip(batch.schema.names, batch.columns, strict=True))
            yield pa.record_batch(dict(self._mapped_paths(columns)) | dict(self._opened(columns, 1)))
        table.skipped = source.skipped

    def _mapped_paths(self, columns: dict[str, pa.Array]) -> Iterator[tuple[str, pa.Array]]:
        """A path given with --map may go where nothing is opened unasked, such as into a list."""
        for path in self._mapped:
            for name, cells in columns.items():
                if path not in columns and path.startswith(f"{name}.") and name != ROW:
                    keys = path.removeprefix(f"{name}.").split(".")
                    yield path, values_at(self._only_json(pl.Series(cells), ""), [keys], self._db)[0]

    def _opened(self, columns: dict[str, pa.Array], level: int) -> Iterator[tuple[str, pa.Array]]:
        has_role = any(_last_key(name).lower() == "role" for name in columns)
        if any(name.lower().endswith("request") for name in columns):  # as upstreamRequest and upstreamResponse
            self._keys = {name: [] for name in columns if name.lower().endswith("response")} | self._keys
        for name, cells in columns.items():
            if name not in self._keys and cells.null_count < len(cells):
                may_open = level < _LEVELS and _any_starts(cells, "{")
                self._keys[name] = self._keys_to_open(pl.Series(cells), has_role) if may_open else []
            if _SECONDS_AND_NANOS.fullmatch(" ".join(sorted(self._keys.get(name, ())))):
                yield name, self._as_epoch(cells, sorted(self._keys[name]))
            elif self._keys.get(name):
                inner = {
                    path: found for path, found in self._inside(name, cells) if path not in columns or path == name
                }
                if name in inner:
                    yield name, inner.pop(name)
                yield from self._opened(inner, level + 1)
            elif self._may_hold_parts(name, level, has_role):
                wording = name.removesuffix(_last_key(name)) + "content"
                yield (
                    name if wording in columns else wording,
                    _parts_as_text(cells) if _any_starts(cells, "[") else cells,
                )
            else:
                yield name, cells

    def _as_epoch(self, cells: pa.Array, keys: list[str]) -> pa.Array:
        texts = pl.Series(cells)
        found = values_at(self._only_json(texts, "{"), [[key] for key in keys], self._db)
        nanos, seconds = map(pl.Series, found)
        return (seconds + nanos.fill_null("0").str.zfill(9)).fill_null(texts).to_arrow().cast(pa.string())

    def _may_hold_parts(self, name: str, level: int, has_role: bool) -> bool:
        """Without a role beside it, a list may be a ledger's items. In a table of text, text is kept as it is."""
        is_message = level > 1 or (has_role and self._is_json)
        return is_message and _last_key(name) in _HOLD_PARTS and name not in self._mapped

    def _keys_to_open(self, texts: pl.Series, has_role: bool) -> list[str]:
        filled = texts.filter(~texts.is_in(["", "NULL", "\\N"]))
        objects = filled.str.starts_with("{").sum()
        # A few damaged values do not hide the rest. But beside a role, some JSON among words is a bot replying in JSON.
        if not objects or objects < len(filled) * (1 if has_role else 0.6):
            return []
        keys = self._distinct_keys(self._only_json(filled, "{"))
        return keys if len(keys) <= _MAX_KEYS else []

    def _inside(self, name: str, cells: pa.Array) -> Iterable[tuple[str, pa.Array]]:
        texts = pl.Series(cells)
        objects = self._only_json(texts, "{")
        keys = list(dict.fromkeys([*self._keys[name], *self._distinct_keys(objects)]))
        found = values_at(objects, [[key] for key in keys], self._db)
        inner = {f"{name}.{key}": column for key, column in zip(keys, found, strict=True)}
        if objects.null_count() > texts.null_count():
            # Plain words among the objects go where the objects keep theirs, or they would load as empty messages.
            home = next((f"{name}.{key}" for key in _TEXT_KEYS if key in self._keys[name]), name)
            others = pl.Series(inner[home]) if home in inner else texts.clear(len(texts))
            inner[home] = texts.zip_with(objects.is_null(), others).to_arrow().cast(pa.string())
        return inner.items()

    def _only_json(self, texts: pl.Series, starting: str) -> pl.Series:
        sql = "SELECT CASE WHEN prefix(text, $starting) AND json_valid(text) THEN text END FROM texts"
        return self._db.frame(sql, texts=texts.to_frame("text"), starting=starting).to_series()

    def _distinct_keys(self, objects: pl.Series) -> list[str]:
        shapes = key_lists(objects.to_frame("text").with_row_index(ROW), self._db)
        return list(dict.fromkeys(key for shape in shapes for key in shape or () if "\0" not in key))


def _any_starts(cells: pa.Array, mark: str) -> bool:
    return bool(pc.call_function("starts_with", [cells], _STARTS[mark]).true_count)


def _last_key(path: str) -> str:
    return path.rpartition(".")[2]


def _parts_as_text(cells: pa.Array) -> pa.Array:
    """A model's content may be a list of typed parts, of which the text is the message."""
    if not pl.Series(cells).str.contains(_LIST_OF_PARTS).any():
        return cells
    return text_array(text_of(parts) if (parts := _parts(cell)) else cell for cell in cells.to_pylist())


def _parts(cell: str | None) -> list[Any]:
    items = as_list(unwrapped(cell)) if cell and cell.startswith("[") else []
    is_typed = all(isinstance(item, dict) and ("type" in item or "text" in item) for item in items)
    return items if is_typed and text_of(items) else []
