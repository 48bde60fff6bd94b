"""Sessions of the OpenAI Agents SDK: one Responses API item a row."""

from collections.abc import Iterator

from forensics.chat.message import parse_message
from forensics.chat.values import as_object
from forensics.ingest.products.framework.product import Grouping, MessageRow, Product, message_row
from forensics.ingest.products.framework.rows import BadRowError, Row, in_utc


def _confirms(row: Row) -> bool:
    return bool({"role", "type"} & as_object(row.json("message_data")).keys())


def _read(row: Row) -> Iterator[MessageRow]:
    item = row.json("message_data")
    if not isinstance(item, dict):
        raise BadRowError("message_data is not a JSON object")
    owner = {"user_id": row.get("user_id"), "conversation_id": row.get("session_id")}
    time = in_utc(row.get("created_at"))
    yield message_row(row.number, row.get("id"), parse_message(item), time, **owner, extras=row.rest())


def _with_branches(messages: list[MessageRow], structure: list[Row]) -> Iterator[MessageRow]:
    """AdvancedSQLiteSession lists the messages of each branch. The one that was written to last is the active one."""
    latest = max(structure, key=lambda entry: entry.text("id").zfill(20), default=None)
    active = {
        entry.get("message_id") for entry in structure if latest and entry.get("branch_id") == latest.get("branch_id")
    }
    abandoned = {entry.get("message_id") for entry in structure} - active
    return (message._replace(active=message.id not in abandoned) for message in messages)


PRODUCTS = [
    Product(
        name="OpenAI Agents",
        columns=("session_id", "message_data"),
        confirms=_confirms,
        read=_read,
        grouping=Grouping(
            MessageRow,
            key=lambda message: message.conversation_id,
            settle=_with_branches,
            joins={"message_structure": "session_id"},
            only_with_joins=True,
        ),
        keeps_order=True,
    )
]
