"""True order: by time, then by integer ids, or else by parent links, role and place in the source.

Each stream is judged by its own ids, so that one user's odd id cannot reorder another's rows.
"""

from forensics.case.database import Database
from forensics.timeline.chains import climb_chains

# `seq`, a row's place in the sources, settles rows that share an integer id.
TRUE_ORDER = "stream, created_at, tiebreak, seq"

# A question and answer from one source row are one id, and stay together.
_NUMBER = "CASE WHEN split THEN regexp_replace(id, ':[qa]$', '') ELSE id END"
_IS_PLAIN = "coalesce(has_id AND try_cast(id AS BIGINT)::VARCHAR = id, false)"
_IS_INTEGER = f"CASE WHEN {_IS_PLAIN} THEN true ELSE regexp_full_match({_NUMBER}, '-?[0-9]{{1,38}}') END"
_ROLE_RANK = "CASE WHEN split OR role = 'user' THEN 1 WHEN role = 'system' THEN 0 ELSE 2 END"

# Aggregates over one stream's rows.
ID_SUMMARY = f"""
    CASE WHEN bool_or(has_id AND NOT {_IS_INTEGER}) THEN 'random' WHEN bool_and(has_id) THEN 'integer' ELSE 'missing'
    END AS id_type, bool_or(has_id) AS has_ids, bool_and({_IS_PLAIN} AND NOT split) AS has_plain_ids,
    bool_and(in_order) AS keeps_order"""


def with_tiebreak(db: Database, rows: str, streams: str, *, has_times: bool, has_parents: bool) -> str:
    """SQL for `rows` with a `tiebreak` column. `streams` has the ID_SUMMARY of each.

    `rows` has stream, created_at, id, has_id, role, split, parent_id, source, source_row, a unique, rising `seq`, and
    `in_order` where that is the order in which the app reads them.
    """
    [(all_plain, id_types, with_ids, without_ids)] = db.rows(
        f"SELECT bool_and(has_plain_ids), list(DISTINCT id_type), bool_or(has_ids), bool_or(NOT has_ids) FROM {streams}"
    )
    # Ranking sorts every row, so the common exports get the same order from a formula.
    if all_plain:
        return f"(SELECT *, id::BIGINT AS tiebreak FROM {rows})"
    # Without times a whole stream is one tie, and putting its users first would take the conversation apart.
    role_rank = f"if(in_order, 0, {_ROLE_RANK})" if has_times else "0"
    if id_types == ["random"] and not has_parents:
        return f"(SELECT *, (({role_rank})::BIGINT << 60) + seq AS tiebreak FROM {rows})"
    is_any_backwards = without_ids and has_times and _find_newest_first(db, rows, streams)
    if not with_ids and not is_any_backwards:
        return f"(SELECT *, seq AS tiebreak FROM {rows})"

    ordered, is_numbered = f"{rows} JOIN {streams} USING (stream)", "id_type = 'integer'"
    if has_times and "missing" in id_types:
        is_numbered = "id_type <> 'random' AND bool_and(has_id) OVER (PARTITION BY stream, created_at)"
    keys = [f"CASE WHEN {is_numbered} THEN try_cast({_NUMBER} AS HUGEINT) END"]
    by_other_means = "has_ids AND id_type <> 'integer'"
    if has_parents:
        links = f"""SELECT child.seq, min(parent.seq) AS parent FROM {rows} child JOIN {rows} parent
            ON child.stream = parent.stream AND child.parent_id = parent.id
                AND child.created_at IS NOT DISTINCT FROM parent.created_at GROUP BY child.seq"""
        climb_chains(db, links, "tie_depths")
        ordered += " LEFT JOIN tie_depths USING (seq)"
        keys.append(f"if({by_other_means}, coalesce(depth, 0), 0)")
    keys.append(f"if({by_other_means}, {role_rank}, 0)")
    if is_any_backwards:
        ordered += " LEFT JOIN newest_first USING (source, stream)"
        keys += ["source", "if(is_backwards, -source_row, source_row)"]
    # Ranks are found apart from the text, which a window would otherwise have to carry.
    columns = ", ".join(f"{key} AS key_{index}" for index, key in enumerate(keys))
    order = ", ".join(f"key_{index}" for index in range(len(keys)))
    ranks = f"""SELECT seq, row_number() OVER (ORDER BY {order}, seq) AS tiebreak
        FROM (SELECT seq, {columns} FROM {ordered})"""
    return f"(FROM {rows} JOIN ({ranks}) USING (seq))"


def _find_newest_first(db: Database, rows: str, streams: str) -> bool:
    """Row numbers stand in for ids, and count backwards where the newest row is listed first.

    A stream's own times tell that. Only one whose rows all share a time goes by the rest of its file.
    """
    db.rows(
        f"""CREATE TABLE newest_first AS SELECT source, stream, true AS is_backwards FROM (
            SELECT source, stream, count(*) FILTER (created_at < previous) AS falls,
                count(*) FILTER (created_at > previous) AS rises
            FROM (
                SELECT source, stream, created_at,
                    lag(created_at) OVER (PARTITION BY source, stream ORDER BY seq) AS previous
                FROM {rows} JOIN {streams} USING (stream) WHERE NOT has_ids AND NOT keeps_order
            ) GROUP BY ALL
        ) WINDOW file AS (PARTITION BY source)
        QUALIFY if(falls + rises > 0, falls > 4 * rises, sum(falls) OVER file > 4 * sum(rises) OVER file)"""
    )
    return bool(db.value("SELECT count(*) FROM newest_first"))
