"""Rows that an export, or two that overlap, holds more than once."""

from forensics.ingest.store.row_counts import RowCounts


def without_copies(counts: RowCounts, rows: str, same: list[str], *, several_sources: bool) -> str:
    """Skip a row that repeats an earlier one in its id and in the columns `same`.

    Rows without an id may truly repeat, so they are copies only of rows in another source, and only if timed.
    """
    db, table = counts.db, counts.table
    identity = "CASE WHEN has_id THEN id END"
    # Narrow columns find the few rows whose text is worth comparing.
    fingerprint = f"hash({identity}, user_id, created_at)"
    comparable = "(has_id OR created_at IS NOT NULL)" if several_sources else "has_id"
    db.rows(
        f"""CREATE TABLE {table}_alike AS SELECT {fingerprint} AS fingerprint FROM {rows} WHERE {comparable}
        GROUP BY 1 HAVING count(*) > 1"""
    )
    if not db.value(f"SELECT count(*) FROM {table}_alike"):
        return rows
    db.rows(
        f"""CREATE TABLE {table}_copies AS
        SELECT seq FROM (
            SELECT *, if(has_id, 0, row_number() OVER (PARTITION BY source, digest ORDER BY seq)) AS occurrence
            FROM (
                SELECT seq, source, has_id, md5_number(json_array({identity}, {", ".join(same)})::VARCHAR) AS digest
                FROM {rows} WHERE {comparable} AND {fingerprint} IN (FROM {table}_alike)
            )
        ) QUALIFY row_number() OVER (PARTITION BY digest, occurrence ORDER BY seq) > 1"""
    )
    name = f"{table}_once"
    if copies := counts.skip_unless(rows, f"NOT EXISTS (FROM {table}_copies c WHERE c.seq = {rows}.seq)", name):
        counts.warnings.append(f"Rows of {table} that are copies of other rows ({copies:,}) were skipped.")
    kind = ", kind" if table == "ledger" else ""  # each list of a ledger may count its own ids
    if clashes := db.value(
        f"""SELECT count(*) FROM (SELECT 1 FROM {name} WHERE has_id AND {fingerprint} IN (FROM {table}_alike)
        GROUP BY id, user_id, tenant_id, conversation_id, created_at{kind} HAVING count(*) > 1)"""
    ):
        counts.warnings.append(f"Some ids of {table} ({clashes:,}) are on rows of one time that differ. All are kept.")
    return name
