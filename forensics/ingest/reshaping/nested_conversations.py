"""A conversation in each row, as a list of messages, opened into a row for each message."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from forensics.chat.message import parse_message
from forensics.chat.values import as_list, as_object, as_text
from forensics.ingest.fields.tables import chosen_columns, likely_table, message_columns
from forensics.ingest.formats.raw_table import LoadContext, RawTable, Record, batches_of
from forensics.ingest.products.framework.rows import BadRowError, Row, unwrapped

_OWNERS = ("user_id", "tenant_id", "conversation_id", "session_id")
_EXTRA_CHARS = 200  # a conversation's other cells are repeated on each message


def message_list_column(sample: Sequence[Record]) -> str | None:
    columns = dict.fromkeys(column for record in sample for column in record)
    for column in sorted(columns, key=lambda column: column.lower() != "messages"):
        items = _items(sample, column)
        if items and likely_table("", list({key for item in items for key in _message(item)})) == "messages":
            return column
    return None


def conversation_list_column(sample: Sequence[Record]) -> str | None:
    """For a row that is a user, and holds a list of conversations."""
    for column in dict.fromkeys(column for record in sample for column in record):
        if message_list_column([_cells(item) for item in _items(sample, column)]):
            return column
    return None


def as_conversations(source: RawTable, column: str, context: LoadContext) -> RawTable:
    table = replace(source, columns=[], scan=None)
    owners = [
        name
        for field, name in message_columns(source.columns, context.options).items()
        if field in ("user_id", "tenant_id")
    ]

    def conversations() -> Iterator[tuple[int, Record]]:
        empty = 0
        for number, record in source.records():
            items = unwrapped(record.get(column) or "[]")
            if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
                source.reject(
                    number, f"{column} is not a list of conversations", json.dumps(record, ensure_ascii=False)
                )
                continue
            empty += not items
            for place, item in enumerate(items, 1):
                unnamed = {} if {"id", "_id", "uuid"} & item.keys() else {"id": f"{number}.{place}"}
                yield number, {name: record.get(name) for name in owners} | unnamed | _cells(item)
        table.skipped = source.skipped + empty

    table.batches = batches_of(conversations())
    return table


def owner_columns(columns: list[str], context: LoadContext) -> dict[str, str]:
    return {field: column for field, column in message_columns(columns, context.options).items() if field in _OWNERS}


def as_messages(source: RawTable, column: str, sample: Sequence[Record], context: LoadContext) -> RawTable:
    """Messages are numbered through the whole table, so that those without an id can be told apart."""
    table = replace(source, columns=[], scan=None, row_word="message", row_offset=0, find_lines=None)
    table.spells_nulls, table.nested = False, True
    outer = message_columns([name for name in source.columns if name != column], context.options)
    inner = message_columns(list({key for item in _items(sample, column) for key in _message(item)}), context.options)
    inherited = {field: outer[field] for field in _OWNERS if field in outer}
    names_own = not {"conversation_id", "session_id"}.isdisjoint([*inherited, *inner])
    if "created_at" in outer and "created_at" not in inner:
        inherited["created_at"] = outer["created_at"]
        table.warnings.append(f"{source.label}: messages have no times of their own, and take their conversation's.")
    if _repeats_history(sample, column, inherited):
        table.warnings.append(
            f"{source.label}: rows repeat earlier rows' messages, which will look like repeated replies. "
            "If each row is a prompt that was sent to the model, load the file with --requests."
        )
    names = {field: field for field in inherited} | {
        field: name for field, name in chosen_columns(context.options, "messages").items() if name in source.columns
    }

    def shared_cells(row: Row) -> Record:
        cells = {names[field]: row.get(name) for field, name in inherited.items()}
        if not names_own:
            cells["conversation_id"] = row.get(outer.get("id", "id")) or f"{source.origin.name} {row.number}"
        if "created_at" in inherited:
            cells["split"] = "true"
        rest = row.rest().items()
        return cells | {f"{name} of conversation": cell for name, cell in rest if len(cell) <= _EXTRA_CHARS}

    def messages() -> Iterator[Record]:
        empty = 0
        for number, record in source.records():
            row = Row(number, record)
            try:
                items = row.json(column)
                if not isinstance(items, list | None):
                    raise BadRowError(f"{column} is not a list of messages")
            except BadRowError as error:
                source.reject(number, str(error), json.dumps(record, ensure_ascii=False))
                continue
            empty += not items
            shared = shared_cells(row)
            for item in items or ():
                yield {**shared, **_message(item)}
        table.skipped = source.skipped + empty

    table.batches = batches_of(enumerate(messages(), start=1))
    return table


def _items(sample: Sequence[Record], column: str) -> list[Any]:
    return [item for record in sample for item in as_list(unwrapped(record.get(column)))[:20]]


def _cells(item: Any) -> dict[str, str | None]:
    return {key: as_text(value) for key, value in as_object(item).items() if value is not None}


def _message(item: Any) -> Record:
    """An item that is no object has no role, and is rejected for that."""
    if not isinstance(item, dict):
        return {"content": as_text(item)}
    cells = _cells(item)
    is_plain = isinstance(item.get("role"), str) and isinstance(item.get("content"), str) and "tool_calls" not in item
    if is_plain or (message := parse_message(item)).is_opaque:
        return cells
    understood = {"role": message.role, "content": message.text, "tool_call_ids": as_text(message.tool_call_ids)}
    return {key: cell for key, cell in cells.items() if key not in ("parts", "data", "kwargs")} | understood


def _repeats_history(sample: Sequence[Record], column: str, inherited: dict[str, str]) -> bool:
    """Whether one row begins with all of an earlier row of the same owner."""
    seen: set[tuple[str | None, ...]] = set()
    for record in sample:
        owner = [record.get(name) for field, name in inherited.items() if field in _OWNERS]
        texts = [as_text(as_object(item).get("content")) for item in as_list(unwrapped(record.get(column)))[:200]]
        if owner and any((*owner, *texts[:count]) in seen for count in range(1, len(texts)) if texts[count - 1]):
            return True
        seen.add((*owner, *texts))
    return False
