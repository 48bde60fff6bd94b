"""Evidence of format 1, which kept each request's JSON, as format 2. Keys stay, and the review file is not touched."""

import os
import stat
from contextlib import suppress
from pathlib import Path

from forensics.case.building import building
from forensics.case.database import sql_text
from forensics.case.info import CaseInfo
from forensics.case.request_items import store_requests
from forensics.case.request_parsing import LOGGED, parse_requests
from forensics.case.schema import CASE_FORMAT, EVIDENCE_FILE
from forensics.config.errors import ForensicsError
from forensics.config.progress import report_progress

_UNCHANGED = ("messages", "ledger", "retrievals", "rejected")


def migrated(folder: Path, scratch: Path, memory_limit: str | None) -> Path:
    """The evidence in today's format: in its own folder, or under `scratch` if that cannot be written."""
    old = folder / EVIDENCE_FILE
    if os.access(folder, os.W_OK):
        # A case that was shared with others stays so.
        modes = {path: stat.S_IMODE(path.stat().st_mode) for path in (folder, old)}
        try:
            with suppress(ForensicsError):
                return _migrate(old, folder, memory_limit)
        finally:
            for path, mode in modes.items():
                with suppress(OSError):
                    path.chmod(mode)
    return _migrate(old, scratch / "migrated", memory_limit)


def _migrate(old: Path, folder: Path, memory_limit: str | None) -> Path:
    with building(folder, memory_limit) as work:
        report_progress("Updating the case to this version")
        db = work.db
        db.rows(f"ATTACH {sql_text(old)} AS old (TYPE duckdb, READ_ONLY)")
        [(found, described)] = db.rows("SELECT format, info FROM old.about")
        if found >= CASE_FORMAT:  # another process was quicker
            return old
        info = CaseInfo.model_validate_json(described)
        work.create_tables(len(info.extra_columns))
        db.rows("INSERT INTO evidence.branches BY NAME SELECT *, false AS time_estimated FROM old.branches")
        for table in _UNCHANGED:
            db.rows(f"INSERT INTO evidence.{table} BY NAME FROM old.{table}")
        # Format 1 ordered every stream by the ids of the whole case.
        db.rows(
            f"""INSERT INTO evidence.streams BY NAME
            SELECT * EXCLUDE (bytes), '{info.id_type}' AS id_type, false AS keeps_order,
                sum(bytes) OVER (ORDER BY stream) AS end_byte, end_byte - bytes AS first_byte
            FROM old.streams
            JOIN (SELECT stream, coalesce(sum(strlen(content)), 0) AS bytes FROM old.messages GROUP BY 1) USING (stream)
            ORDER BY stream"""
        )
        absent = [f'{sql} AS "{name}"' for name, sql in LOGGED.items() if name not in ("messages", "response", "model")]
        db.rows(
            f"""CREATE VIEW logged AS SELECT * RENAME (key AS seq), {", ".join(absent)}, NULL::BOOLEAN AS cache_hit,
                CASE WHEN person IS NOT NULL THEN 'named' END AS linked_by FROM old.requests"""
        )
        parse_requests(db, "logged")
        store_requests(db, "logged", "SELECT seq AS key, seq FROM logged")
        db.rows("DETACH old")
        changes = {
            "request_links": work.request_links(),
            "request_columns": work.request_columns(),
            "evidence_id": f"{info.evidence_id}-{CASE_FORMAT}",
        }
        work.swap_in(info.model_copy(update=changes))
    return folder / EVIDENCE_FILE
