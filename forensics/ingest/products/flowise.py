"""Flowise's chat_message table. It has no user, and memory is fetched by session and chatflow."""

from collections.abc import Iterator

from forensics.ingest.products.framework.product import MessageRow, Product
from forensics.ingest.products.framework.rows import Row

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


PRODUCTS = [Product(name="Flowise", columns=("chatflowid", "role", "content"), read=_read)]
