"""Sessions of the OpenAI Agents SDK: one Responses API item a row."""

from collections.abc import Iterator

from forensics.chat.message import parse_message
from forensics.chat.values import as_object
from forensics.ingest.products.framework.product import MessageRow, Product
from forensics.ingest.products.framework.rows import BadRowError, Row, in_utc


def _confirms(row: Row) -> bool:
    return bool({"role", "type"} & as_object(row.json("message_data")).keys())


def _read(row: Row) -> Iterator[MessageRow]:
    item = row.json("message_data")
    if not isinstance(item, dict):
        raise BadRowError("message_data is not a JSON object")
    message = parse_message(item)
    if message.is_opaque and "role" not in item:
        return
    role, content = message.role or message.kind, message.text
    if "role" not in item and message.calls:
        # As an assistant's row, the call would be taken for the reply.
        role, content = "tool", "{0.name}({0.arguments})".format(message.calls[0])
    yield MessageRow(
        row.number,
        row.get("id"),
        role,
        content,
        in_utc(row.get("created_at")),
        user_id=row.get("user_id"),
        conversation_id=row.get("session_id"),
        tool_call_ids=message.tool_call_ids,
        extras=row.rest(),
    )


PRODUCTS = [Product(name="OpenAI Agents", columns=("session_id", "message_data"), confirms=_confirms, read=_read)]
