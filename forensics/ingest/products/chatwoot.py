"""Chatwoot's messages, or an app's copy of them. Its User is the one who answers, and the customer is a Contact."""

from collections.abc import Iterator

from forensics.ingest.products.framework.product import NOT_A_MESSAGE, MessageRow, Product
from forensics.ingest.products.framework.rows import Row, in_utc


def _read(row: Row) -> Iterator[MessageRow]:
    is_note = row.text("private").lower() in ("true", "t", "1") or row.get("message_type") in ("2", "activity")
    role = "user" if row.get("sender_type") == "Contact" else "assistant"
    yield MessageRow(
        row.number,
        row.get("id"),
        NOT_A_MESSAGE if is_note else role,
        row.text("content"),
        in_utc(row.get("created_at")),
        user_id=row.get("contact_id"),
        conversation_id=row.get("conversation_id"),
        tenant_id=row.get("account_id"),
        extras=row.rest(),
    )


PRODUCTS = [
    Product(
        name="Chatwoot",
        columns=("conversation_id", "sender_type", "content", "content_type", "created_at"),
        confirms=lambda row: row.get("sender_type") == "Contact",
        read=_read,
    )
]
