"""Flowise's chat_message table and its export. It has no user, and memory is fetched by session and chatflow."""

from collections.abc import Iterator

from forensics.chat.values import as_list
from forensics.ingest.products.framework.product import MessageRow, Product
from forensics.ingest.products.framework.rows import Row, as_row

_ROLES: dict[str | None, str] = {"userMessage": "user", "apiMessage": "assistant"}


def _read(row: Row) -> Iterator[MessageRow]:
    role = row.get("role")
    yield MessageRow(
        row.number,
        row.get("id"),
        _ROLES.get(role, role),
        row.text("content"),
        row.get("createdDate"),
        user_id=row.get("sessionId", "chatId", "chatflowid"),
        tenant_id=row.get("chatflowid"),
        extras=row.rest(),
    )


def _read_export(row: Row) -> Iterator[MessageRow]:
    """A chat of a flow without memory has no session."""
    chat = row.get("id") or str(row.number)
    for item in (as_row(row.number, item) for item in as_list(row.json("messages"))):
        owner = row.get("sessionId") or chat
        yield MessageRow(row.number, item.get("id"), item.get("role"), item.text("content"), item.get("time"), owner)


PRODUCTS = [
    Product(name="Flowise", columns=("chatflowid", "role", "content"), read=_read),
    Product(name="Flowise", columns=("id", "source", "memoryType", "messages"), read=_read_export),
]
