"""The requests of all sources, parsed and counted once, and each as the dialogue that it sent."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

from forensics.case.database import Database
from forensics.case.request_parsing import KnownItems, adopt_requests, parse_requests
from forensics.chat.calls.dialogue import UNTIMED_YEAR, Dialogue, Line, Logged, line_of
from forensics.chat.calls.placing import Placed, placed_calls
from forensics.chat.calls.turns import Turn
from forensics.chat.message import COMMENTARY, parse_message
from forensics.chat.values import decoded
from forensics.config.progress import report_progress
from forensics.ingest.store.copies import without_copies
from forensics.ingest.store.recorded import recorded_once
from forensics.ingest.store.row_counts import RowCounts

_IDENTIFYING = ("tenant_id", "user_id", "conversation_id", "created_at", "message_id", "epoch")
_BATCH_REQUESTS = 10_000
_ONE_TOKEN = r'max_?(completion_|output_?)?[tT]okens":"?[01]["},]'
# A message that an app puts after whatever the user says, in the user's name.
_RIDERS = """WITH asked AS (SELECT item FROM parsed_items WHERE role = 'user'), ends AS (
        SELECT digests[-1] AS last, digests[-2] AS before FROM parsed_requests
        WHERE digests[-2] IN (FROM asked) AND digests[-1] IN (FROM asked))
    SELECT last FROM ends GROUP BY last
    HAVING count(DISTINCT before) >= 3 AND 2 * count(*) > (SELECT count(*) FROM ends)"""


def read_requests(counts: RowCounts, known: KnownItems | None = None, *, has_new: bool, has_earlier: bool) -> None:
    """From the view `typed_requests`, make the table `logged_requests`, which `parsed_requests` completes by `seq`."""
    db = counts.db
    parse_requests(db, f"(FROM typed_requests WHERE source >= {counts.first_source})" if has_new else None, known)
    if has_earlier:
        adopt_requests(db, "earlier", "earlier_requests_places")
    db.rows(
        f"""CREATE TABLE all_requests AS
        SELECT seq, source, source_row, id, has_id, shares_row, {", ".join(_IDENTIFYING)}, may_be_truncated, cache_hit,
            parent_id, agent, purpose, ended_at,
            hash(digests, p.unreadable, p.reply_text, p.model) AS body
        FROM typed_requests JOIN parsed_requests p USING (seq)"""
    )
    rows = without_copies(counts, recorded_once(counts, "all_requests"), [*_IDENTIFYING, "body"])
    db.rows(f"CREATE VIEW logged_requests AS FROM {rows}")


def placed_by_owner(db: Database, rows: str) -> Iterator[tuple[list[Turn], list[Placed]]]:
    """The turns and the calls of one owner after another. A call that names no owner may be anyone's."""
    [(total, users, conversations)] = db.rows(f"SELECT count(*), count(user_id), count(conversation_id) FROM {rows}")
    owner = "user_id" if users == total else "conversation_id" if conversations == total else "NULL"
    for _, sent in groupby(dialogues(db, rows, owner), lambda each: each[0]):
        report_progress("Rebuilding the conversations")
        yield placed_calls(dialogue for _, dialogue in sent)


def dialogues(db: Database, rows: str, owner: str = "NULL") -> Iterator[tuple[Any, Dialogue]]:
    """Some of `logged_requests` in order of time, for one value of the SQL `owner` after another."""
    # Requests that have only their order are read a file at a time, as if made long before any real time.
    owner = f"if(created_at IS NULL, concat('untimed ', source, ' ', {owner}), {owner})"
    moment = f"coalesce(created_at, make_timestamp({UNTIMED_YEAR}, 1, 1, 0, 0, 0) - to_days(source))"
    order = "owner, created_at, CASE WHEN has_id THEN try_cast(id AS BIGINT) END, seq"
    db.rows(
        f"""CREATE OR REPLACE TABLE wanted AS
        SELECT *, row_number() OVER (ORDER BY {order}) AS place
        FROM (SELECT * REPLACE ({moment} AS created_at), {owner} AS owner FROM {rows})"""
    )
    riders = {item for (item,) in db.rows(_RIDERS)}
    for first in range(0, db.value("SELECT count(*) FROM wanted"), _BATCH_REQUESTS):
        batch = f"wanted JOIN parsed_requests USING (seq) WHERE place > {first} AND place <= {first + _BATCH_REQUESTS}"
        lines: dict[int, Line] = {}
        context: dict[int, str] = {}
        compactions: set[int] = set()
        for item, role, text, ids, tool_text, raw, is_compaction in db.rows(
            f"""SELECT item, role, text, list_concat(calls, answers), tool_text,
                CASE WHEN role = 'user' AND contains(text, chr(10)) THEN raw END,
                compacts OR prefix(coalesce(kind, ''), 'compaction') AS is_compaction
            FROM parsed_items WHERE (is_compaction OR NOT opaque) AND kind IS DISTINCT FROM '{COMMENTARY}'
                AND item IN (SELECT unnest(list_concat(digests, response_digests)) FROM {batch})"""
        ):
            if is_compaction:
                compactions.add(item)
            elif role == "system":
                context[item] = text
            else:
                parts = parse_message(decoded(raw)).parts if raw else ()
                lines[item] = line_of(role, text, tuple(ids or ()), tool_text or "", parts, is_rider=item in riders)
        for group, *request, digests, reply_text, answered in db.rows(
            f"""SELECT owner, seq, source, source_row, id, message_id, created_at, coalesce(ended_at, created_at),
                tenant_id, user_id, coalesce(conversation_id, held_in),
                coalesce(try_cast(extras ->> 'status' AS INTEGER) >= 400 OR (extras ->> 'error') <> '', false),
                regexp_matches(coalesce(extras, ''), '{_ONE_TOKEN}'),
                provider_history, response_id, previous_id, parent_id, purpose,
                coalesce(digests, []), reply_text, coalesce(response_digests, [])
            FROM {batch} ORDER BY place"""
        ):
            returned = [lines[item] for item in answered if item in lines]
            calls = tuple(call for line in returned for call in line.tool_ids)
            tools = "\n".join(line.tool_text for line in returned if line.tool_ids)
            reply = Line("assistant", reply_text or "", calls, tools) if reply_text or calls else None
            sent = list(filter(None, map(lines.get, digests)))
            instructions = [context[item] for item in filter(context.__contains__, digests)]
            is_compacted = bool(compactions) and not compactions.isdisjoint(digests)
            only_compacts = reply is None and not compactions.isdisjoint(answered)
            yield group, Dialogue(Logged(*request), instructions, sent, reply, is_compacted, only_compacts)
