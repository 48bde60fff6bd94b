"""The messages of all sources, written once: by conversation, in true order, each with the pause before it."""

from forensics.case.database import Database
from forensics.case.schema import TABLES
from forensics.config.errors import ForensicsError
from forensics.ingest.bulk import store_in_order
from forensics.ingest.fields.names import OPTIONAL_MESSAGE_FIELDS
from forensics.ingest.formats.raw_table import RawTable
from forensics.ingest.options import LoadOptions
from forensics.ingest.store.copies import without_copies
from forensics.ingest.store.estimates import with_estimated_times
from forensics.ingest.store.made_up import with_conversations_apart
from forensics.ingest.store.row_counts import OUTSIDE_SAMPLE, RowCounts
from forensics.timeline.order import ID_SUMMARY, TRUE_ORDER, with_tiebreak

WRITING = "Putting messages in order"
_STREAM_KEY = ("user_id", "tenant_id", "conversation_id")


def write_messages(
    counts: RowCounts, sources: dict[int, RawTable], fields: set[str], extra_columns: int, options: LoadOptions
) -> int:
    """From the view `typed_messages`. Returns the number of source rows loaded. `fields` are those that any maps."""
    loaded, _ = store_messages(counts, sources, fields, extra_columns, options)
    warn_of_sides(counts, has_sources=bool(counts.names))  # rebuilt messages have no columns
    return loaded


def store_messages(
    counts: RowCounts, sources: dict[int, RawTable], fields: set[str], extra_columns: int, options: LoadOptions
) -> tuple[int, str]:
    """The same for any set of whole users. Also returns the SQL by which ties were broken."""
    db = counts.db
    same = [*_STREAM_KEY, "created_at", "role", "content"]
    rows = "typed_messages"
    if counts.exports > 1 and (names := {raw.origin.name for raw in sources.values() if raw.nested}):
        rows = with_conversations_apart(db, rows, names)
    rows = without_copies(counts, rows, same)
    if options.sample_users is not None:
        rows = _sampled(counts, rows, options.sample_users)
    key = [name for name in _STREAM_KEY if name == "user_id" or name in fields]
    [(total, timed, inactive)] = db.rows(
        f"SELECT count(*), count(created_at), count(*) FILTER (NOT active) FROM {rows}"
    )
    if total == inactive:
        return 0, ""
    if 0 < timed < total:
        rows = with_estimated_times(counts, rows, key, sources)

    _write_streams(db, rows, key)
    same_stream = " AND ".join(
        ["m.user_id = s.user_id", *(f"m.{name} IS NOT DISTINCT FROM s.{name}" for name in key[1:])]
    )
    db.rows(f"CREATE VIEW placed AS SELECT m.*, s.stream FROM {rows} m LEFT JOIN stream_list s ON {same_stream}")
    db.rows("CREATE VIEW analysed AS FROM placed WHERE active")
    if inactive:
        worked_out = {
            "owner": "struct_pack(tenant_id, user_id, conversation_id)",
            "reason": "if(deleted, 'deleted', 'branch')",
        }
        columns = ", ".join(worked_out.get(name, name) for name in TABLES["branches"])
        db.rows(f"INSERT INTO evidence.branches SELECT {columns} FROM placed WHERE NOT active ORDER BY stream, seq")
    ordered = with_tiebreak(db, "analysed", "stream_list", has_times=timed > 0, has_parents="parent_id" in fields)

    # Columns that no source has stay out of the sort.
    left_out = set(OPTIONAL_MESSAGE_FIELDS) - fields
    stored = [name for name in TABLES["messages"] if name not in left_out]
    stored += [f"extra_{index}" for index in range(extra_columns)]
    # A window with no order of its own streams over the sorted rows, so they are sorted only once.
    pause = "epoch_us(created_at) - lag(epoch_us(created_at)) OVER ()" if timed else "0"
    places = f"""
        SELECT row_number() OVER () - 1 AS key, CASE WHEN stream = lag(stream) OVER () THEN {pause} END AS pause_us,
            stream, tiebreak, seq
        FROM (SELECT {TRUE_ORDER} FROM {ordered} ORDER BY {TRUE_ORDER})"""
    store_in_order(db, "messages", rows, places, stored, WRITING)
    return counts.count(rows), ordered


def warn_of_sides(counts: RowCounts, *, has_sources: bool) -> None:
    [(asking, answering, both, total)] = counts.db.rows(
        """SELECT count(*) FILTER (asks), count(*) FILTER (answers), count(*) FILTER (asks AND answers), sum(size)
        FROM (
            SELECT count(*) AS size, bool_or(role = 'user') AS asks, bool_or(role = 'assistant') AS answers
            FROM evidence.messages GROUP BY stream)"""
    )
    if bool(asking) != bool(answering) and total > 1 and has_sources:
        counts.warnings.append(
            f"The export shows only the {'user' if asking else 'assistant'}'s side. If the other is in it too, name "
            "the right column with --map role=COLUMN, say what a value means with --role VALUE=ROLE, "
            "or use --map question=COLUMN --map answer=COLUMN."
        )
    if asking and answering and not both:
        counts.warnings.append(
            "No user has both questions and replies, so the user column may name each message's author. "
            "Name a column that both sides share, such as the conversation, with --map user_id=COLUMN."
        )


def _sampled(counts: RowCounts, rows: str, share: float) -> str:
    """MD5 does not change between versions, so a share keeps the same users, and a larger share keeps them too."""
    counts.db.rows(
        f"""CREATE TABLE sampled_users AS FROM (SELECT DISTINCT user_id FROM {rows})
        WHERE ('0x' || left(md5(user_id), 8))::BIGINT < {share * 16**8}"""
    )
    if not counts.db.value("SELECT count(*) FROM sampled_users") and counts.count(rows):
        raise ForensicsError(f"A sample of {share * 100:g}% holds none of this export's users. Raise --sample-users.")
    counts.skip_unless(rows, "user_id IN (FROM sampled_users)", "sampled", OUTSIDE_SAMPLE)
    counts.warnings.append(f"This case is a sample: it holds about {share * 100:g}% of the users, each one whole.")
    return "sampled"


def _write_streams(db: Database, rows: str, key: list[str]) -> None:
    tenant, conversation = (name if name in key else f"NULL::VARCHAR AS {name}" for name in _STREAM_KEY[1:])
    is_new_person = "user_id IS DISTINCT FROM lag(user_id) OVER () OR tenant_id IS DISTINCT FROM lag(tenant_id) OVER ()"
    db.rows(
        f"""
        CREATE TABLE stream_list AS
        SELECT (row_number() OVER () - 1)::INTEGER AS stream,
            (sum(is_new_person::INTEGER) OVER so_far - 1)::INTEGER AS person,
            tenant_id, user_id, conversation_id,
            (sum(size) OVER so_far - size)::BIGINT AS first_key, (sum(size) OVER so_far)::BIGINT AS end_key,
            (sum(bytes) OVER so_far - bytes)::BIGINT AS first_byte, (sum(bytes) OVER so_far)::BIGINT AS end_byte,
            id_type, keeps_order, has_ids, has_plain_ids
        FROM (
            SELECT *, {is_new_person} AS is_new_person FROM (
                SELECT user_id, {tenant}, {conversation}, count(*) AS size, {ID_SUMMARY},
                    coalesce(sum(strlen(content)), 0) AS bytes
                FROM {rows} WHERE active GROUP BY {", ".join(key)} ORDER BY {", ".join(key)}
            )
        ) WINDOW so_far AS (ROWS UNBOUNDED PRECEDING);
        INSERT INTO evidence.streams SELECT {", ".join(TABLES["streams"])} FROM stream_list
        """
    )
