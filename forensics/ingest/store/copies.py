"""Rows that an export, or two that overlap, holds more than once."""

from forensics.ingest.store.row_counts import RowCounts


def without_copies(counts: RowCounts, rows: str, same: list[str]) -> str:
    """Skip a row that repeats an earlier one in its id and in the columns `same`.

    Rows without an id may truly repeat, so they are copies only of rows in another source, and only if timed.
    """
    db, table = counts.db, counts.table
    identity = "CASE WHEN has_id THEN id END"
    # Narrow columns find the few rows whose text is worth comparing.
    fingerprint = f"hash({identity}, user_id, created_at)"
    comparable = "(has_id OR created_at IS NOT NULL)" if counts.exports > 1 else "has_id"
    db.rows(
        f"""CREATE TABLE {table}_alike AS SELECT {fingerprint} AS fingerprint FROM {rows} WHERE {comparable}
        GROUP BY 1 HAVING count(*) > 1"""
    )
    if not db.value(f"SELECT count(*) FROM {table}_alike"):
        return _with_changes_reported(counts, rows)
    # A message that one export has on a side branch was edited away after the other was made.
    precedence = "active" if table == "messages" else "true"
    db.rows(
        f"""CREATE TABLE {table}_copies AS
        SELECT seq FROM (
            SELECT *, if(has_id, 0, row_number() OVER (PARTITION BY source, digest ORDER BY seq)) AS occurrence
            FROM (
                SELECT seq, greatest(source, {counts.first_source - 1}) AS source, has_id, {precedence} AS precedence,
                    md5_number(json_array({identity}, {", ".join(same)})::VARCHAR) AS digest
                FROM {rows} WHERE {comparable} AND {fingerprint} IN (FROM {table}_alike)
            )
        ) QUALIFY row_number() OVER (PARTITION BY digest, occurrence ORDER BY precedence, seq) > 1"""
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
    return _with_changes_reported(counts, name)


def _with_changes_reported(counts: RowCounts, rows: str) -> str:
    if counts.is_addition:
        first, kind = counts.first_source, ", kind" if counts.table == "ledger" else ""
        [(changed, example)] = counts.db.rows(
            f"""SELECT count(*), min(id) FROM (
                SELECT id FROM {rows} WHERE has_id GROUP BY id, user_id, tenant_id, conversation_id{kind}
                HAVING min(source) < {first} AND max(source) >= {first})"""
        )
        if changed:
            counts.warnings.append(
                f"Rows of {counts.table} have changed since the case was loaded ({changed:,}, such as the id "
                f"{example[:60]!r}). Both versions are kept. For the new one alone, load a whole export afresh."
            )
        if counts.db.value(
            f"SELECT count(*) FROM {rows} WHERE NOT has_id AND created_at IS NULL AND source >= {first}"
        ):
            counts.warnings.append(
                f"Some new rows of {counts.table} have neither id nor time, so any that the case had are there twice."
            )
    return rows
