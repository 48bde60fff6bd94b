"""LlamaIndex's chat stores: lists of messages under keys, in a file or a table, and the table of its Memory."""

from collections.abc import Iterator
from typing import Any

from forensics.chat.message import parse_message
from forensics.chat.values import as_list, as_object
from forensics.ingest.products.framework.product import MessageRow, Product, message_row
from forensics.ingest.products.framework.rows import BadRowError, Row, unwrapped


def _lists(row: Row) -> dict[str, Any]:
    if not row.has("key"):
        return as_object(row.json("store") or as_object(row.json("chat_store")).get("store"))
    cell = row.get("data", "value") or "[]"
    value = unwrapped(cell)
    if isinstance(value, str):  # a PostgreSQL array, as a dump writes it
        value = unwrapped(f"[{cell[1:-1]}]")
    return {row.text("key"): value if isinstance(value, list) else [value]}


def _confirms(row: Row) -> bool:
    firsts = (as_object(unwrapped(item)) for items in _lists(row).values() for item in as_list(items)[:1])
    return any({"role", "additional_kwargs"} <= item.keys() for item in firsts)


def _read(row: Row) -> Iterator[MessageRow]:
    for key, items in _lists(row).items():
        for place, item in enumerate(map(unwrapped, as_list(items)), 1):
            if "role" not in as_object(item):
                raise BadRowError(f"message {place} under the key {key!r} has no role")
            own_id = row.get("id") if row.has("key") and len(items) == 1 else None
            message = parse_message({"content": ""} | item)
            yield message_row(row.number, own_id or f"{key}:{place}", message, row.get("timestamp"), user_id=key)


PRODUCTS = [
    Product(name="LlamaIndex", columns=columns, confirms=_confirms, read=_read, keeps_order=True)
    for columns in (("store",), ("chat_store",), ("key", "value"), ("key", "role", "data"))
]
