"""Langflow's message table. Flows reuse session names such as "New Session 0", so the flow is the tenant."""

from collections.abc import Iterator

from forensics.ingest.products.framework.product import NOT_A_MESSAGE, MessageRow, Product
from forensics.ingest.products.framework.rows import Row, in_utc

_ROLES: dict[str | None, str] = {"User": "user", "Machine": "assistant"}


def _confirms(row: Row) -> bool:
    return row.get("sender") == "Machine" or (row.has("flow_id") and row.get("sender") in _ROLES)


def _read(row: Row) -> Iterator[MessageRow]:
    sender = row.get("sender")
    is_error = row.get("category") == "error"  # shown in the playground, and kept out of the memory
    yield MessageRow(
        row.number,
        row.get("id"),
        NOT_A_MESSAGE if is_error else _ROLES.get(sender, sender),
        row.text("text"),
        in_utc(row.get("timestamp")),
        conversation_id=row.get("session_id"),
        tenant_id=row.get("flow_id"),
        extras=row.rest(),
    )


PRODUCTS = [
    Product(name="Langflow", columns=("sender", "sender_name", "session_id", "text"), confirms=_confirms, read=_read)
]
