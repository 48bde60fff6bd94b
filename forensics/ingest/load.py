"""Build a case from exports."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from forensics.case.building import Building, building
from forensics.case.info import CaseInfo, TableCounts
from forensics.config.errors import ForensicsError
from forensics.config.progress import report_progress
from forensics.config.vocabulary import ROLES
from forensics.ingest.columns.mapping import Plan
from forensics.ingest.columns.roles import SKIP
from forensics.ingest.columns.staging import Staged
from forensics.ingest.fields.names import FIELDS, OPTIONAL_MESSAGE_FIELDS
from forensics.ingest.fields.tables import chosen_columns
from forensics.ingest.formats.raw_table import LoadContext
from forensics.ingest.options import DEFAULT_OPTIONS, LoadOptions, Source
from forensics.ingest.sources import Found, find_tables, unmatched_choices
from forensics.ingest.store.message_rows import message_rows
from forensics.ingest.store.messages import write_messages
from forensics.ingest.store.provenance import Provenance
from forensics.ingest.store.row_counts import RowCounts
from forensics.ingest.store.side_rows import side_rows
from forensics.ingest.store.side_tables import write_side_table

Tables = list[tuple[Staged, Plan]]

# A view copies no text, but is planned again by every query, which for many small files costs more than the copy.
_MOST_IN_VIEW = 20
_UNTIMED = (
    "The messages have no times, so whatever needs time has no evidence. "
    "If a column holds them, name it with --map created_at=COLUMN."
)


def load_case(sources: Sequence[Source], folder: Path, options: LoadOptions = DEFAULT_OPTIONS) -> CaseInfo:
    """Build the case in `folder`, or replace its evidence. Verdicts are kept, and a failure changes nothing."""
    check_options(options)
    with building(Path(folder), options.memory_limit) as work:
        tables, warnings = _usable_tables(sources, LoadContext(options, work.scratch, work.db))
        info = _write(work, tables, options, warnings)
        report_progress("Saving the case")
        work.swap_in(info)
    return info


def check_options(options: LoadOptions) -> None:
    try:
        ZoneInfo(options.timezone)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ForensicsError(
            f"{options.timezone!r} is not a time zone. Give a name such as Europe/Berlin or UTC."
        ) from None
    for value, role in options.roles.items():
        if role.strip().lower() not in (*ROLES, SKIP):
            raise ForensicsError(f"--role {value}={role}: choose a role from {', '.join(ROLES)}, or {SKIP}.")
    chosen_columns(options, "messages")
    if options.sample_users is not None and not 0 < options.sample_users <= 1:
        raise ForensicsError("--sample-users must be above 0% and at most 100%, such as 5%.")


def _usable_tables(sources: Sequence[Source], context: LoadContext) -> tuple[Tables, list[str]]:
    found: list[Found] = []
    for table in find_tables(sources, context):
        if table.problem and table.is_needed:
            raise ForensicsError(next(unmatched_choices([*found, table], context.options), table.problem))
        found.append(table)
    usable = [table for table in found if not table.problem]
    problems = [table.problem for table in found if table.problem]
    for complaint in unmatched_choices(usable, context.options):
        raise ForensicsError(complaint)
    tables = [(table.staged, table.plan) for table in usable if table.staged and table.plan]
    if not any(plan.table == "messages" for _, plan in tables):
        held = "; ".join(f"{staged.raw.label} holds {plan.table}" for staged, plan in tables[:5])
        raise ForensicsError(
            " ".join(problems[:3])
            or f"There are no messages to load{': ' + held if held else ''}. Add an export of them."
        )
    return tables, [f"Not loaded: {problem}" for problem in problems]


def _write(work: Building, tables: Tables, options: LoadOptions, warnings: list[str]) -> CaseInfo:
    db, provenance = work.db, Provenance(tables)
    of_messages = {source: staged for source, (staged, plan) in enumerate(tables) if plan.table == "messages"}
    extras = list(dict.fromkeys(name for source in of_messages for name in tables[source][1].unmapped))
    work.create_tables(len(extras))
    held = Counter(plan.table for _, plan in tables)
    row_counts = {name: RowCounts(db, name, options.strict) for name in FIELDS if held[name]}
    for counts in row_counts.values():
        _type_rows(counts, tables, extras, options)
    warnings += [warning for staged, _ in tables for warning in staged.raw.warnings + staged.warnings]

    fields = {field for source in of_messages for field in tables[source][1].mapping}
    loaded_messages = write_messages(row_counts["messages"], of_messages, fields, len(extras), options)
    if not loaded_messages:
        rejections, first = _rejections(work, tables), of_messages[min(of_messages)].raw.label
        raise ForensicsError(
            f"No message could be loaded. {rejections[0]} Correct the file, or the columns with --map."
            if rejections
            else f"{first} holds no messages: it has column names but no rows. Export it again."
        )
    [(message_count, has_times)] = db.rows("SELECT count(*), count(created_at) > 0 FROM evidence.messages")
    if not has_times:
        warnings.append(_UNTIMED)
    totals = {}
    for name, counts in row_counts.items():
        loaded = loaded_messages if name == "messages" else write_side_table(counts, held[name], options)
        totals[name] = TableCounts(
            read=loaded + counts.skipped + counts.rejected,
            loaded=loaded,
            skipped=counts.skipped,
            rejected=counts.rejected,
            mapping=next(plan.mapping for _, plan in tables if plan.table == name),
        )
        warnings += counts.warnings

    sources = provenance.sources()
    filled = [
        name
        for name in OPTIONAL_MESSAGE_FIELDS
        if name in fields and db.rows(f"SELECT 1 FROM typed_messages WHERE {name} IS NOT NULL LIMIT 1")
    ]
    return CaseInfo(
        name=options.name or sources[min(of_messages)].name,
        evidence_id=provenance.evidence_id(options),
        sources=sources,
        tables=totals,
        warnings=list(dict.fromkeys(_rejections(work, tables) + warnings)),
        message_count=message_count,
        has_times=has_times,
        id_type=db.value("SELECT max(id_type) FROM evidence.streams"),  # the least orderly sorts last
        message_fields=filled,
        extra_columns=extras,
        request_columns=work.request_columns(),
        ledger_kinds=[kind for (kind,) in db.rows("SELECT DISTINCT kind FROM evidence.ledger ORDER BY 1")],
        timezone=options.timezone,
        sample_share=options.sample_users,
    )


def _type_rows(counts: RowCounts, tables: Tables, extras: list[str], options: LoadOptions) -> None:
    """Make `typed_messages`, `typed_ledger` or the like, from every source of that table."""
    db, name = counts.db, f"typed_{counts.table}"
    queries = []
    for source, (staged, plan) in enumerate(tables):
        if plan.table == counts.table:
            report_progress("Checking every row", source / len(tables))
            if plan.table == "messages":
                queries.append(message_rows(staged, source, plan, extras, counts, options))
            else:
                queries.append(side_rows(staged, source, plan, counts, options))
    if len(queries) <= _MOST_IN_VIEW:
        db.rows(f"CREATE VIEW {name} AS {' UNION ALL BY NAME '.join(queries)}")
        return
    db.rows(f"CREATE TABLE {name} AS {queries[0]}")
    for done, query in enumerate(queries[1:], 1):
        report_progress("Joining the files", done / len(queries))
        db.rows(f"INSERT INTO {name} BY NAME {query}")


def _rejections(work: Building, tables: Tables) -> list[str]:
    found = work.db.rows(
        """SELECT source, count(*), arg_min(place, source_row), arg_min(reason, source_row)
        FROM evidence.rejected GROUP BY source ORDER BY source"""
    )
    sentences = []
    for source, count, place, reason in found:
        how_many = "1 row was rejected," if count == 1 else f"{count:,} rows were rejected, the first"
        sentences.append(f"{tables[source][0].raw.label}: {how_many} at {place}: {reason.rstrip('.')}.")
    return sentences
