"""JSON files: a value a line, an array, or an object with the lists somewhere inside it."""

import json
from collections.abc import Iterable, Iterator

import pyarrow as pa

from forensics.config.errors import ForensicsError
from forensics.ingest.fields.tables import holds_call, likely_table
from forensics.ingest.formats.json.keyed import Keyed, keyed_messages
from forensics.ingest.formats.json.outline import InnerList, Outline
from forensics.ingest.formats.json.records import add_columns, object_batches
from forensics.ingest.formats.json.repeats import Repeats
from forensics.ingest.formats.json.scanner import JSON_DECODER, JsonScanner
from forensics.ingest.formats.limits import MAX_RECORD_BYTES
from forensics.ingest.formats.peeking import first_records
from forensics.ingest.formats.raw_table import BATCH_ROWS, LoadContext, Origin, RawTable, chunked
from forensics.ingest.formats.text_window import TextFile
from forensics.ingest.products.framework.registry import products_with, recognise
from forensics.ingest.reshaping.nested_conversations import owner_columns

_SHORTENED_BYTES = 2**23


class JsonFile:
    def __init__(self, file: TextFile, origin: Origin, context: LoadContext) -> None:
        self._file, self._path, self._origin, self._context = file, file.path, origin, context

    def tables(self) -> list[RawTable]:
        """Rows have a column for each of their own keys, and anything deeper is JSON text."""
        if self._is_lines():
            repeats = Repeats()
            table = self._table(repeats.shortened(self._lines()), "line")
            table.repeats = repeats if self._path.stat().st_size > _SHORTENED_BYTES else None
            return [table]
        whole = self._table(chunked(self._values(), len), "item")
        with self._file.window() as window:
            scanner = JsonScanner(window)
            if scanner.peek() != "{":
                return [whole]
            outline = Outline(scanner, self._context.scratch)
            if scanner.peek():
                return [whole]
        if holds_call([*outline.keys, *(inner.name for inner in outline.lists)]):  # a log of one line
            return [whole]
        if keyed := self._keyed(outline):
            table = self._table(chunked(keyed.rows, len), "message")
            if keyed.unread:
                table.warnings.append(
                    f"Only the messages of {table.label} were read, and not {', '.join(map(repr, keyed.unread[:5]))}. "
                    "Save a ledger or a log of requests as a file of its own."
                )
            return [table]
        return [whole] if self._is_one_row(outline, whole) else self._inner_tables(outline)

    def _keyed(self, outline: Outline) -> Keyed | None:
        kinds = {inner.name: likely_table(inner.name, inner.keys) for inner in outline.lists}
        known = [name for name, kind in kinds.items() if kind or name == "messages"]
        # Lists of one name in many objects are conversations, and each object may name its user.
        are_filed = len(known) > 1 and len({name.rpartition(".")[2] for name in known}) == 1
        is_listed = known and not (are_filed and kinds[known[0]] == "messages")
        is_listed = is_listed or (len(outline.lists) < 5 and any(products_with(inner.keys) for inner in outline.lists))
        is_too_large = outline.lists and self._path.stat().st_size > MAX_RECORD_BYTES
        if is_listed or is_too_large or products_with(outline.keys) or likely_table(self._origin.name, outline.keys):
            return None
        return keyed_messages(JSON_DECODER.decode(next(self._values())))

    def _is_lines(self) -> bool:
        with self._path.open(encoding=self._file.encoding, errors="replace") as file:
            lines = (line.strip() for line in iter(lambda: file.readline(MAX_RECORD_BYTES), ""))
            filled = filter(None, lines)
            first = next(filled, "")
            if first.startswith("[") or first.endswith(("{", "[", ":")):
                return False
            second = next(filled, "")
        if len(first) >= MAX_RECORD_BYTES - 1 or not second:
            return False
        is_whole = any(line.startswith("{") and line.endswith("}") for line in (first, second))
        return is_whole or (self._path.suffix.lower() in (".jsonl", ".ndjson") and not first.endswith(","))

    def _is_one_row(self, outline: Outline, whole: RawTable) -> bool:
        could_be = products_with(outline.keys) and self._path.stat().st_size <= MAX_RECORD_BYTES
        if could_be and recognise(outline.keys, first_records(whole)):
            return True
        kind = likely_table(self._origin.name, outline.keys)
        if kind == "messages" and not outline.lists and outline.scalars.keys().isdisjoint(outline.keys):
            raise ForensicsError(
                f"{self._origin.name} holds columns and not rows. From pandas, write it with orient='records'."
            )
        if not outline.lists or kind not in (None, "messages") or "role" in outline.keys:
            return True
        return self._context.expected == "requests" and "messages" in outline.keys

    def _inner_tables(self, outline: Outline) -> list[RawTable]:
        chats = [inner for inner in outline.lists if likely_table(inner.name, inner.keys) == "messages"]
        if len(chats) < 2 or owner_columns(chats[0].keys, self._context):
            chats = []
        # Lists of messages that name no owner are filed under one: {"ann": [...], "bob": [...]}.
        tables = [self._table(chunked(_as_conversations(chats, outline), len), "list")] if chats else []
        owners = owner_columns(list(outline.scalars), self._context)
        shared = {column: outline.scalars[column] for column in owners.values()}
        # A conversation in a file of its own must not merge with the next file's.
        if "messages" in outline.keys and "id" in outline.scalars and owners.keys() <= {"user_id", "tenant_id"}:
            shared["conversation_id"] = outline.scalars["id"]
        filed = {inner.start for inner in chats}
        for inner in outline.lists:
            if inner.start not in filed:
                table = self._table(chunked(outline.items(inner), len), "item", inner.name)
                table.columns += inner.keys
                table.batches = _with_cells(table.batches, shared, table)
                tables.append(table)
        return tables

    def _table(self, chunks: Iterable[list[str]], row_word: str, name: str | None = None) -> RawTable:
        table = RawTable(origin=self._origin, source_table=name, row_word=row_word)
        table.batches = object_batches(chunks, table, self._context.db)
        return table

    def _lines(self) -> Iterator[list[str]]:
        with self._file.window() as window:
            while window.extend():
                *lines, rest = window.text.split("\n")
                window.pass_lines(len(lines), len(window.text) - len(rest))
                yield from (lines[first : first + BATCH_ROWS] for first in range(0, len(lines), BATCH_ROWS))
            if last := window.text[window.position :]:
                yield [last]

    def _values(self) -> Iterator[str]:
        with self._file.window() as window:
            scanner = JsonScanner(window)
            while mark := scanner.peek():
                for text in scanner.items() if mark == "[" else [scanner.value()]:
                    yield f'{{"messages": {text}}}' if text[0] == "[" else text


def _as_conversations(lists: list[InnerList], outline: Outline) -> Iterator[str]:
    for inner in lists:
        for chunk in chunked(outline.items(inner), len):
            yield f'{{"conversation_id": {json.dumps(inner.name)}, "messages": [{",".join(chunk)}]}}'


def _with_cells(batches: Iterable[pa.RecordBatch], cells: dict[str, str], table: RawTable) -> Iterator[pa.RecordBatch]:
    """What is said once beside a list holds for all of its rows."""
    for batch in batches:
        add_columns(table, cells)
        for column in cells.keys() - set(batch.schema.names):
            batch = batch.append_column(column, pa.repeat(cells[column], batch.num_rows))
        yield batch
