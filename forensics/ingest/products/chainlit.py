"""Chainlit's steps, few of which are messages. A step's parent is the step that it ran inside, not the one before."""

from collections.abc import Iterator

from forensics.ingest.products.framework.product import NOT_A_MESSAGE, Grouping, MessageRow, Product
from forensics.ingest.products.framework.rows import Row

_ROLES = {"user_message": "user", "assistant_message": "assistant", "system_message": "system", "tool": "tool"}


def _confirms(row: Row) -> bool:
    return row.text("type").endswith("_message")


def _read(row: Row) -> Iterator[MessageRow]:
    role = _ROLES.get(row.text("type"), NOT_A_MESSAGE)
    owner = (row.get("userIdentifier", "user_id"), row.get("threadId"))
    yield MessageRow(row.number, row.get("id"), role, row.text("output"), row.get("createdAt", "start"), *owner)


def _with_user(steps: list[MessageRow], threads: list[Row]) -> Iterator[MessageRow]:
    user = threads[0].get("userIdentifier", "userId") if threads else None
    return (step._replace(user_id=step.user_id or user) for step in steps)


PRODUCTS = [
    Product(
        name="Chainlit",
        columns=("threadId", "type", "output"),
        confirms=_confirms,
        read=_read,
        grouping=Grouping(
            MessageRow,
            key=lambda step: step.conversation_id,
            settle=_with_user,
            joins={"threads": "id", "Thread": "id"},
            only_with_joins=True,
        ),
    )
]
