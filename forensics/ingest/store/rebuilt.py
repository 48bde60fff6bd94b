"""Messages for a case that has only a request log."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import datetime
from typing import Any

import pyarrow as pa

from forensics.case.database import Database
from forensics.case.python_rows import arrow_table
from forensics.case.schema import ROLE_TYPE
from forensics.chat.calls.dialogue import UNTIMED_YEAR, Line, Logged
from forensics.chat.calls.doubts import Doubt, Doubts, reasons_to_doubt
from forensics.chat.calls.turns import Conversation, Turn
from forensics.chat.values import as_text
from forensics.ingest.store.logged import placed_by_owner

REBUILT_FIELDS = {"user_id", "tenant_id", "conversation_id", "tool_call_ids"}

_OWNER = ("tenant_id", "user_id", "conversation_id")
_MESSAGES = pa.schema(
    dict.fromkeys((*_OWNER, "id", "role", "content", "tool_call_ids", "exchange"), pa.string())
    | {"created_at": pa.timestamp("us"), "time_estimated": pa.bool_(), "source": pa.int32(), "source_row": pa.int64()}
)
_SERVED = pa.schema(
    dict.fromkeys((*_OWNER, "turn_id", "found_purpose", "found_parent"), pa.string()) | {"seq": pa.int64()}
)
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

# The history of a conversation's first call is taken as its rows, but not what the log shows to be said elsewhere,
# nor the examples that open several conversations. A short text may be anyone's, unless the whole exchange was.
_FOREIGN = """DELETE FROM rebuilt WHERE rowid IN (
    WITH inherited AS (SELECT rowid AS row, * FROM rebuilt WHERE exchange IS NOT NULL), elsewhere AS (
        SELECT content, min(created_at) FILTER (exchange IS NULL) AS said_at,
            count(DISTINCT (source, source_row)) FILTER (exchange IS NOT NULL) AS openings
        FROM rebuilt WHERE content IN (SELECT content FROM inherited) GROUP BY content)
    SELECT row FROM (
        SELECT *, coalesce(said_at < created_at, false) AS was_said FROM inherited JOIN elsewhere USING (content)
    ) QUALIFY (was_said AND length(content) >= 20)
        OR bool_and(was_said OR openings > 1 OR content = '') OVER (PARTITION BY exchange))"""


def rebuild_messages(db: Database) -> list[str]:
    """Make `typed_messages`, and `served` with the stream and turn of each request. Returns what to tell the person."""
    messages: list[dict[str, Any]] = []
    served: list[dict[str, Any]] = []
    doubts = Doubts()
    db.rows(_TWINS)
    distinct = "(FROM logged_requests ANTI JOIN twins USING (seq))"
    with db.cursor() as cursor:

        def store() -> None:
            cursor.from_arrow(arrow_table(messages, _MESSAGES)).insert_into("rebuilt")
            cursor.from_arrow(arrow_table(served, _SERVED)).insert_into("served")
            messages.clear()
            served.clear()

        cursor.from_arrow(arrow_table([], _MESSAGES)).create("rebuilt")
        cursor.from_arrow(arrow_table([], _SERVED)).create("served")
        for turns, placed in placed_by_owner(db, distinct):
            conversations: dict[Conversation, list[Turn]] = defaultdict(list)
            reasons = reasons_to_doubt(turns)
            for turn in turns:
                conversations[turn.conversation].append(turn)
                if reason := reasons.get(turn):
                    doubts.add(Doubt(reason, _turn_id(turn), turn.question))
                else:
                    doubts.compare(turn.request.user_id, _turn_id(turn), turn.question)
            starts: Counter[str] = Counter()
            owners = {conversation: _owner(own[0], starts) for conversation, own in conversations.items()}
            messages += (owners[each] | row for each, own in conversations.items() for row in _rows(own))
            served += (
                (owners[each.turn.conversation] if each.turn else {})
                | {"seq": each.call.request.seq, "found_purpose": each.purpose, "found_parent": each.parent_id}
                | {"turn_id": _turn_id(each.turn) if each.turn and not each.purpose else None}
                for each in placed
            )
            if len(messages) > _ROWS_AT_ONCE:
                store()
        store()
    db.rows(_FOREIGN)
    db.rows("INSERT INTO served SELECT served.* REPLACE (twins.seq AS seq) FROM served JOIN twins ON twin = served.seq")
    db.rows(
        f"""CREATE VIEW typed_messages AS SELECT * EXCLUDE (exchange) REPLACE (role::{ROLE_TYPE} AS role), rowid AS seq,
            true AS active, true AS in_order, false AS has_id, false AS split, false AS shares_row,
            NULL::VARCHAR AS parent_id
        FROM rebuilt"""
    )
    return _notes(db) + doubts.notes()


def _owner(first: Turn, starts: Counter[str]) -> dict[str, str | None]:
    """A conversation that the log does not name is named after its start, so that a later export names it the same."""
    request = first.conversation.first if first.request.user_id is None else first.request
    opening = next((lines[0].text for lines in _exchanges(first.inherited)), first.question)
    start = f"{request.created_at} {opening}"
    twins = starts[own := f"{request.tenant_id} {request.user_id} {start}"]  # as where the log has no times
    starts[own] += 1
    digest = hashlib.sha256((f"{twins} {start}" if twins else start).encode()).hexdigest()
    conversation = request.conversation_id or f"chat-{digest[:8]}"
    names = (request.user_id, conversation) if request.user_id else (conversation, None)
    return dict(zip(_OWNER, (request.tenant_id, *names), strict=True))


def _turn_id(turn: Turn) -> str:
    return turn.request.message_id or f"{turn.request.id}:q"


def _exchanges(history: list[Line]) -> list[list[Line]]:
    """A user message that nothing answers is more likely context that the app put there."""
    exchanges: list[list[Line]] = []
    for line in history:
        if line.role == "user" and not (line.is_note and exchanges and exchanges[-1][-1].tool_ids):
            exchanges.append([line])
        elif exchanges and line.role != "user":
            exchanges[-1].append(line)
    return [lines for lines in exchanges if len(lines) > 1]


def _rows(turns: list[Turn]) -> Iterator[dict[str, Any]]:
    request = turns[0].request
    for place, lines in enumerate(_exchanges(turns[0].inherited), 1):
        for number, line in enumerate(lines):
            name = f"{request.id}:h{place}" + (f":a{number}" if number else "")
            yield _row(name, line, request, request.created_at) | {"exchange": f"{request.seq}:{place}"}
    for turn in turns:
        request, answered_at = turn.request, turn.own_calls[-1].request.created_at
        yield _row(_turn_id(turn), Line("user", turn.question), request, turn.at) | {"time_estimated": False}
        for number, line in enumerate(turn.answers(), 1):
            yield _row(f"{request.id}:a{number}", line, request, answered_at)


def _row(name: str, line: Line, request: Logged, at: datetime) -> dict[str, Any]:
    return {
        "id": name,
        "role": "tool" if line.tool_ids and (line.role == "user" or not line.text) else line.role,
        "content": line.text,
        "tool_call_ids": as_text(list(filter(None, line.tool_ids)) or None),
        "created_at": at if at.year > UNTIMED_YEAR else None,
        "time_estimated": True,
        "source": request.source,
        "source_row": request.source_row,
    }


def _notes(db: Database) -> list[str]:
    turns = db.value("SELECT count(*) FROM rebuilt WHERE role = 'user'")
    notes = [
        f"There are only requests, so the conversations were rebuilt from them (turns: {turns:,}). A reply takes its "
        "request's time. What the app stored but never sent cannot be seen: add an export of its messages for that."
    ]
    if not db.value("SELECT count(reply_text) FROM parsed_requests"):
        notes.append("The log has no responses, so a reply is known only if a later request sent it back.")
    if twins := db.value("SELECT count(*) FROM twins"):
        notes.append(f"Requests that another of the logs also holds ({twins:,}) gave no second turn.")
    return notes
