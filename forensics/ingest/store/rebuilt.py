"""Messages for a case that has only a request log."""

import hashlib
from collections.abc import Iterator
from itertools import groupby
from typing import Any

import pyarrow as pa

from forensics.case.database import Database
from forensics.case.schema import ROLE_TYPE
from forensics.chat.values import as_text
from forensics.config.progress import report_progress
from forensics.ingest.store.conversations import Conversations, Turn
from forensics.ingest.store.logged import Line, dialogues

REBUILT_FIELDS = {"user_id", "tenant_id", "conversation_id", "tool_call_ids"}

_OWNER = ("tenant_id", "user_id", "conversation_id")
_MESSAGES = pa.schema(
    dict.fromkeys((*_OWNER, "id", "role", "content", "tool_call_ids"), pa.string())
    | {"created_at": pa.timestamp("us"), "time_estimated": pa.bool_(), "source": pa.int32(), "source_row": pa.int64()}
)
_SERVED = pa.schema(dict.fromkeys((*_OWNER, "turn_id"), pa.string()) | {"seq": pa.int64()})
_ROWS_AT_ONCE = 20_000
# A gateway and the server behind it both log a call. Two logs are such a pair if they share requests with history,
# which no two people send alike. The log that says more is read, and the other's requests serve the same turns.
_TWINS = """CREATE TABLE twins AS
    WITH calls AS (
        SELECT seq, source, user_id, conversation_id, created_at, reply_text IS NOT NULL AS has_reply,
            hash(digests) AS sent, len(digests) > 3 AS has_history
        FROM logged_requests JOIN parsed_requests USING (seq)
        WHERE (SELECT count(DISTINCT source) FROM logged_requests) > 1
    ), ranks AS (
        SELECT source,
            row_number() OVER (ORDER BY avg((conversation_id IS NOT NULL)::INT + has_reply::INT) DESC, source) AS rank
        FROM calls GROUP BY source
    ), ranked AS (FROM calls JOIN ranks USING (source))
    SELECT seq, arg_min(twin, (rank, apart, twin)) AS twin FROM (
        SELECT own.seq, other.seq AS twin, other.rank, abs(epoch(own.created_at - other.created_at)) AS apart
        FROM ranked own JOIN ranked other ON own.sent = other.sent AND other.rank < own.rank
        WHERE apart <= 120 AND coalesce(own.user_id = other.user_id, true)
            AND coalesce(own.conversation_id = other.conversation_id, true)
        QUALIFY bool_or(own.has_history) OVER (PARTITION BY own.source, other.source)
    ) GROUP BY seq"""


def rebuild_messages(db: Database) -> list[str]:
    """Make `typed_messages`, and `served` with the stream and turn of each request. Returns what to tell the person."""
    messages: list[dict[str, Any]] = []
    served: list[dict[str, Any]] = []
    db.rows(_TWINS)
    distinct = "(FROM logged_requests ANTI JOIN twins USING (seq))"
    with db.cursor() as cursor:

        def store() -> None:
            cursor.from_arrow(pa.Table.from_pylist(messages, _MESSAGES)).insert_into("rebuilt")
            cursor.from_arrow(pa.Table.from_pylist(served, _SERVED)).insert_into("served")
            messages.clear()
            served.clear()

        cursor.from_arrow(_MESSAGES.empty_table()).create("rebuilt")
        cursor.from_arrow(_SERVED.empty_table()).create("served")
        for (_, user, named), sent in groupby(dialogues(db, distinct), lambda each: each.request.owner):
            report_progress("Rebuilding the conversations")
            found = Conversations(is_one=named is not None, is_anonymous=user is None and named is None)
            places = [(each.request.seq, *found.add(each)) for each in sent]
            owners = {id(conversation): _owner(conversation[0]) for conversation in found.all}
            messages += (owners[id(turns)] | row for turns in found.all for row in _rows(turns))
            served += (
                owners[id(turns)] | {"seq": seq, "turn_id": turn and _turn_id(turn)}
                for seq, turns, turn in places
                if turns
            )
            if len(messages) > _ROWS_AT_ONCE:
                store()
        store()
    db.rows("INSERT INTO served SELECT served.* REPLACE (twins.seq AS seq) FROM served JOIN twins ON twin = served.seq")
    db.rows(
        f"""CREATE VIEW typed_messages AS SELECT * REPLACE (role::{ROLE_TYPE} AS role), rowid AS seq, true AS active,
            true AS in_order, false AS has_id, false AS split, false AS shares_row, NULL::VARCHAR AS parent_id
        FROM rebuilt"""
    )
    return _notes(db)


def _owner(first: Turn) -> dict[str, str | None]:
    """A conversation that the log does not name is named after its start, so that a later export names it the same."""
    tenant, user, conversation = first.request.owner
    start = f"{first.request.created_at} {first.question}"
    conversation = conversation or f"chat-{hashlib.sha256(start.encode()).hexdigest()[:8]}"
    return dict(zip(_OWNER, (tenant, user, conversation) if user else (tenant, conversation, None), strict=True))


def _turn_id(turn: Turn) -> str:
    return turn.request.message_id or f"{turn.request.id}:q"


def _rows(turns: list[Turn]) -> Iterator[dict[str, Any]]:
    for place, turn in enumerate(turns, 1):
        request = turn.request
        name = request.id if turn.is_logged else f"{request.id}:h{place}"
        for number, line in enumerate([Line("user", turn.question), *turn.answers]):
            is_asked = number == 0 and turn.is_logged
            yield {
                "id": _turn_id(turn) if is_asked else f"{name}:a{number}" if number else name,
                "role": "tool" if line.tool_ids and not line.text else line.role,
                "content": line.text,
                "tool_call_ids": as_text(list(filter(None, line.tool_ids)) or None),
                "created_at": turn.answered_at if number else request.created_at,
                "time_estimated": not is_asked,
                "source": request.source,
                "source_row": request.source_row,
            }


def _notes(db: Database) -> list[str]:
    [(turns, side_calls)] = db.rows(
        """SELECT (SELECT count(*) FROM rebuilt WHERE role = 'user'),
            (SELECT count(*) FROM logged_requests) - count(turn_id) FROM served"""
    )
    notes = [
        f"There are only requests, so the conversations were rebuilt from them (turns: {turns:,}). A reply takes its "
        "request's time. What the app stored but never sent cannot be seen: add an export of its messages for that."
    ]
    if not db.value("SELECT count(reply_text) FROM parsed_requests"):
        notes.append("The log has no responses, so a reply is known only if a later request sent it back.")
    if twins := db.value("SELECT count(*) FROM twins"):
        notes.append(f"Requests that another of the logs also holds ({twins:,}) gave no second turn.")
    if side_calls:
        notes.append(
            f"Requests that serve no turn ({side_calls:,}), such as for a summary or a title, gave no message."
        )
    return notes
