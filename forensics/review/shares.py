"""A finding that spans users is filed under one row. A selection of users or conversations sees its own share of it."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from forensics.case.case import Case
from forensics.case.database import sql_files
from forensics.checks.scan import CheckRun
from forensics.config.selection import Selection
from forensics.review.grouping import STATED_USERS

_VERSION = 1
_KEPT_SHARES = 500


def shares(case: Case, runs: Sequence[CheckRun], selection: Selection, stream: int | None = None) -> list[Path]:
    """Files of the findings that span users, for a selection and perhaps only one of its streams.

    Each keeps its id and covers only the selected owners' rows. One that is filed under another owner moves to the
    first of those, and cites no others, so it brings nobody else's name or text.
    """
    has_owner = stream is not None or bool(selection.condition()[1])
    has_dates = bool(selection.since or selection.until)
    across = {run.across_file: run for run in runs if run.across_file}
    shared = {file: run for file, run in across.items() if has_owner or (has_dates and run.covers_by_rule)}
    if not shared:
        return list(across)
    reads = [(file.name, run.covers_by_rule) for file, run in shared.items()], selection, stream
    is_new = not (path := case.cache.path("findings_share", _VERSION, reads)).exists()
    case.cache.built(path, lambda: [_shares(case, shared, selection, stream)])
    if is_new:
        case.cache.prune(path, _KEPT_SHARES)
    return [*(file for file in across if file not in shared), path]


def _shares(case: Case, runs: dict[Path, CheckRun], selection: Selection, stream: int | None) -> pl.DataFrame:
    found, (streams, inputs) = sql_files(list(runs)), selection.condition()
    streams += "" if stream is None else f" AND stream = {int(stream)}"
    [(low, high)] = case.db.rows(f"SELECT min(first_key), max(end_key) FROM streams WHERE {streams}", **inputs)
    within = f"key >= {low or 0} AND key < {high or 0}"
    covers = []
    for file, run in runs.items():
        if run.covers_by_rule:
            dates, bounds = Selection(since=selection.since, until=selection.until).condition("created_at")
            rows = f"SELECT key FROM ({run.covers_by_rule}) SEMI JOIN (FROM messages WHERE {dates}) USING (key)"
            covers.append(f"SELECT id, ruled.key FROM {sql_files([file])}, ({rows}) AS ruled")
            inputs |= bounds
        else:
            covers.append(f"SELECT id, unnest(covers) AS key FROM {sql_files([file])}")
    return case.db.frame(
        f"""
        WITH selected AS NOT MATERIALIZED (
            SELECT key, id AS row_id, stream, person, tenant_id, user_id, conversation_id, created_at, tiebreak
            FROM messages JOIN (FROM streams WHERE {streams}) USING (stream) WHERE {within}
        ), covered AS (
            SELECT id, list_sort(list(key)) AS own_covers, min_by(key, (created_at, tiebreak, key)) AS own_key,
                   count(DISTINCT person) AS own_users, count(DISTINCT stream) AS own_streams
            FROM (FROM ({" UNION ALL ".join(covers)}) WHERE {within}) JOIN selected USING (key) GROUP BY id
        ), cited AS (
            SELECT id, list(key ORDER BY nth) AS own_keys, list(row_id ORDER BY nth) AS own_ids
            FROM (SELECT id, unnest(message_keys) AS key, generate_subscripts(message_keys, 1) AS nth FROM {found})
            JOIN selected USING (key) GROUP BY id
        ), filed AS (
            SELECT * EXCLUDE (covers), key IN (SELECT key FROM selected) AS stays, {STATED_USERS} > 0 AS counts_rows
            FROM {found}
        )
        SELECT filed.id, kind, grade, severity, anchor.tenant_id, anchor.user_id, anchor.conversation_id,
               anchor.created_at AS "at",
               if(stays, message_ids, coalesce(own_ids, [row_id])) AS message_ids,
               if(stays, ledger_ids, []) AS ledger_ids,
               if(counts_rows, len(own_covers), count) AS count, summary, definition,
               -- `sentence` is a place in the text of the row that it was filed under.
               if(counts_rows, json_merge_patch(details, json_object(
                   'users', own_users, 'conversations', if(json_exists(details, 'conversations'), own_streams, NULL),
                   'sentence', if(stays, details -> 'sentence', NULL)
               ))::VARCHAR, details) AS details,
               anchor.stream, anchor.key,
               if(stays, message_keys, coalesce(own_keys, [anchor.key])) AS message_keys,
               if(stays, ledger_keys, []) AS ledger_keys, own_covers AS covers
        FROM filed JOIN covered USING (id) LEFT JOIN cited USING (id)
        JOIN selected AS anchor ON anchor.key = if(stays, filed.key, own_key) ORDER BY anchor.key, filed.id
        """,
        **inputs,
    )
