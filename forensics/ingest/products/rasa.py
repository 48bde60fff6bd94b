"""Rasa's tracker store: the events table, Rasa X's copy of it, or one tracker. Most events are not messages."""

from collections.abc import Iterator
from typing import Any

from forensics.chat.values import as_list, as_object, as_text
from forensics.ingest.products.framework.product import NOT_A_MESSAGE, MessageRow, Product
from forensics.ingest.products.framework.rows import Row

_ROLES = {"user": "user", "bot": "assistant"}


def _read_event(row: Row) -> Iterator[MessageRow]:
    if (kind := row.text("type_name")) in _ROLES:
        # The column may be a 32-bit float, which is off by up to a minute.
        event = {"timestamp": row.get("timestamp"), **as_object(row.json("data")), "event": kind}
        yield _message(row, row.get("id"), event)


def _is_tracker(row: Row) -> bool:
    return any("event" in as_object(event) for event in as_list(row.json("events")))


def _read_tracker(row: Row) -> Iterator[MessageRow]:
    for number, event in enumerate(as_list(row.json("events")), start=1):
        yield _message(row, str(number), as_object(event))


def _message(row: Row, message_id: str | None, event: dict[str, Any]) -> MessageRow:
    role = _ROLES.get(str(event.get("event")), NOT_A_MESSAGE)
    text, time = as_text(event.get("text")) or "", as_text(event.get("timestamp"))
    return MessageRow(row.number, message_id, role, text, time, row.get("sender_id", "conversation_id"))


PRODUCTS = [
    Product(name="Rasa", columns=("sender_id", "type_name", "data"), read=_read_event),
    Product(name="Rasa", columns=("conversation_id", "type_name", "data"), read=_read_event),
    Product(name="Rasa", columns=("sender_id", "events"), confirms=_is_tracker, read=_read_tracker),
]
