"""LangChain's SQL chat histories, in Python and JavaScript, and n8n's, which is the latter."""

from collections.abc import Iterator

from forensics.chat.parser import said
from forensics.ingest.products.framework.product import Message, Product
from forensics.ingest.products.framework.rows import BadRowError, Row, as_object


def _confirms(row: Row) -> bool:
    message = as_object(row.json("message"))
    return "type" in message and "role" not in message and said(message) is not None


def _read(row: Row) -> Iterator[Message]:
    message = said(row.json("message"))
    if message is None:
        raise BadRowError("message is not a LangChain message")
    yield Message(
        row.number,
        row.get("id"),
        message.role,
        message.content,
        row.get("created_at", "timestamp"),
        user_id=row.get("user_id"),
        conversation_id=row.get("session_id"),
        tool_call_ids=message.tool_call_ids,
        extras=row.rest(),
    )


PRODUCTS = [Product(name="LangChain or n8n", columns=("session_id", "message"), confirms=_confirms, read=_read)]
