"""Google's Agent Development Kit: the events table, with each event as JSON or in columns, and a saved session."""

from collections.abc import Iterator
from typing import NamedTuple

from forensics.chat.message import parse_message
from forensics.chat.values import as_list, as_object
from forensics.ingest.products.framework.product import NOT_A_MESSAGE, Grouping, MessageRow, Product, message_row
from forensics.ingest.products.framework.rows import BadRowError, Row, as_row, epoch_seconds, unwrapped

_NAME = "Google ADK"


class _Event(NamedTuple):
    session: str
    invocation: str | None
    rewinds_to: str | None  # the invocation that it undoes, with all that came after
    message: MessageRow


def _read_row(row: Row) -> Iterator[_Event]:
    if not row.has("event_data") and not row.has("content"):
        raise BadRowError("the event has neither event_data nor content, so its layout is not known")
    event = as_row(row.number, row.json("event_data")) if row.has("event_data") else row
    yield _event(row, row.get("session_id"), event)


def _read_session(row: Row) -> Iterator[_Event]:
    for event in as_list(row.json("events")):
        yield _event(row, row.get("id"), as_row(row.number, event))


def _event(row: Row, session: str | None, event: Row) -> _Event:
    user, app, author = row.get("user_id"), row.get("app_name"), event.get("author")
    content = as_object(event.json("content"))
    speaker = content.get("role") or ("user" if author == "user" else "model")
    message = message_row(
        row.number,
        event.get("id") or row.get("id"),
        parse_message(content | {"role": speaker}),
        event.get("timestamp") or row.get("timestamp"),  # the column is in the server's own zone
        user_id=user,
        conversation_id=session,
        tenant_id=app,
        extras={name: cell for name in ("author", "model_version") if (cell := event.get(name))},
    )
    is_thought = not message.content and message.role == "assistant"
    if is_thought or event.text("partial").lower() in ("true", "t", "1"):
        message = message._replace(role=NOT_A_MESSAGE)
    actions = as_row(row.number, unwrapped(event.get("actions")))  # pickled in the older table, and left unread
    rewinds_to = actions.get("rewind_before_invocation_id")
    return _Event(f"{app}/{user}/{session}", event.get("invocation_id"), rewinds_to, message)


def _settle(events: list[_Event]) -> Iterator[MessageRow]:
    timed = [(event, MessageRow(*event.message)) for event in events]
    timed.sort(key=lambda pair: epoch_seconds(pair[1].created_at) or 0)
    starts: dict[str | None, int] = {}
    undone: set[int] = set()
    for place, (event, _) in enumerate(timed):
        starts.setdefault(event.invocation, place)
        if event.rewinds_to:
            undone.update(range(starts.get(event.rewinds_to, place), place))
    return (message._replace(active=place not in undone) for place, (_, message) in enumerate(timed))


_BY_SESSION = Grouping(_Event, key=lambda event: event.session, settle=_settle)
PRODUCTS = [
    Product(
        name=_NAME,
        columns=("app_name", "user_id", "session_id", "invocation_id"),
        read=_read_row,
        grouping=_BY_SESSION,
        binary_columns=("actions",),
    ),
    Product(name=_NAME, columns=("id", "app_name", "user_id", "events"), read=_read_session, grouping=_BY_SESSION),
]
