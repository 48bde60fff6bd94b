"""LangChain's SQL chat histories, in Python and JavaScript, and n8n's, which is the latter."""

import re
from collections.abc import Iterator

from forensics.chat.message import parse_message
from forensics.chat.values import as_object
from forensics.ingest.products.framework.product import MessageRow, Product, message_row
from forensics.ingest.products.framework.rows import BadRowError, Row

_ANNOUNCEMENT = re.compile(r"Calling (tools: |.+ with input: )")  # what n8n writes beside a call, and nobody is shown


def _confirms(row: Row) -> bool:
    message = as_object(row.json("message"))
    return "type" in message and "role" not in message and not parse_message(message).is_opaque


def _read(row: Row) -> Iterator[MessageRow]:
    message = parse_message(row.json("message"))
    if message.is_opaque and not message.text:
        raise BadRowError("message is not a LangChain message")
    if message.calls and _ANNOUNCEMENT.match(message.text):
        message = message._replace(text="")
    owner = {"user_id": row.get("user_id"), "conversation_id": row.get("session_id")}
    yield message_row(
        row.number, row.get("id"), message, row.get("created_at", "timestamp"), **owner, extras=row.rest()
    )


PRODUCTS = [
    Product(
        name="LangChain or n8n", columns=("session_id", "message"), confirms=_confirms, read=_read, keeps_order=True
    )
]
