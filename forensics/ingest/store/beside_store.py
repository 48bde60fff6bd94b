"""The side calls and sub-agents of a log that comes with its store."""

import polars as pl

from forensics.case.database import Database
from forensics.ingest.store.logged import placed_by_owner

_BEFORE_EXPORT = "turns from before the first trace"

_FOUND = pl.Schema({"seq": pl.Int64, "host": pl.Int64, "purpose": pl.String, "parent_id": pl.String})
# A call is the chat's own if the store holds its reply, or else its last message; if it is a step of a tool loop; or
# if it alone names a turn, and has that turn in a template.
_DOUBTFUL = """CREATE TABLE doubtful AS
    WITH stored AS (SELECT DISTINCT hash(content) AS digest FROM evidence.messages),
    items AS (SELECT item, min(role) AS role, min(hash(text)) AS digest FROM parsed_items GROUP BY item),
    unstored AS MATERIALIZED (
        SELECT seq, person, item, reply_text <> '' AS has_reply, hash(reply_text) AS reply, message_id,
            count(*) OVER (PARTITION BY person, message_id) AS naming,
            coalesce(role <> 'user' OR digest IN (FROM stored), false) AS has_stored_question
        FROM owned_requests JOIN parsed_requests USING (seq) LEFT JOIN items ON item = digests[-1]
        WHERE purpose IS NULL QUALIFY if(has_reply, reply NOT IN (FROM stored), NOT has_stored_question))
    SELECT seq, person FROM unstored WHERE seq NOT IN (
        SELECT u.seq FROM unstored u JOIN evidence.messages m ON m.id = u.message_id AND m.role = 'user'
        JOIN stream_list s ON s.stream = m.stream AND s.person = u.person JOIN parsed_items i USING (item)
        WHERE naming = 1 AND has_reply IS NOT true AND contains(i.text, m.content))"""


def mark_side_calls(db: Database) -> None:
    """Fill in `purpose` and `parent_id` of `owned_requests`, and the owner of a side call that named none."""
    db.rows(_DOUBTFUL)
    if not db.value("SELECT count(*) FROM doubtful"):
        return
    rows = """(FROM owned_requests
        WHERE person IN (SELECT person FROM doubtful) OR EXISTS (FROM doubtful WHERE person IS NULL))"""
    found = [
        {"seq": each.call.request.seq, "host": each.turn and each.turn.request.seq}
        | {"purpose": each.purpose, "parent_id": each.parent_id}
        for _, placed in placed_by_owner(db, rows)
        for each in placed
        if (each.purpose and (each.turn or each.call.purpose)) or each.parent_id
    ]
    db.rows(
        """UPDATE owned_requests r SET parent_id = coalesce(r.parent_id, f.parent_id),
            purpose = coalesce(r.purpose, CASE WHEN f.seq IN (SELECT seq FROM doubtful) THEN f.purpose END),
            person = coalesce(r.person, f.person), linked_by = coalesce(r.linked_by, f.linked_by),
            stream = if(coalesce(r.person = f.person, true), coalesce(r.stream, f.stream), r.stream)
        FROM (
            SELECT found.*, person, stream, CASE WHEN person IS NOT NULL THEN 'text' END AS linked_by
            FROM found LEFT JOIN owned_requests h ON h.seq = host
        ) f WHERE r.seq = f.seq""",
        found=pl.DataFrame(found, _FOUND),
    )


def mark_late_starts(db: Database) -> None:
    """Where the messages come from traces, a conversation's first call may hold exchanges from before the export.

    One that is a row elsewhere is not unseen, since it may have leaked; nor is an example that opens several.
    """
    db.rows(
        f"""
        CREATE TABLE sent_first AS SELECT DISTINCT stream, item, role, text FROM (
            SELECT m.stream, m.content, unnest(digests[:-2]) AS item
            FROM owned_requests r JOIN parsed_requests USING (seq)
            JOIN evidence.messages m ON m.id = r.message_id JOIN stream_list s ON first_key = m.key
            WHERE r.person = s.person
        ) JOIN parsed_items USING (item) WHERE role IN ('user', 'assistant') AND text NOT IN ('', content);
        CREATE TABLE before_export AS SELECT item FROM (
            FROM sent_first ANTI JOIN evidence.messages ON text = content QUALIFY count(*) OVER (PARTITION BY item) = 1
        ) QUALIFY count(DISTINCT role) OVER (PARTITION BY stream) = 2;
        UPDATE parsed_items SET unseen = '{_BEFORE_EXPORT}' WHERE unseen IS NULL AND item IN (FROM before_export)
        """
    )
