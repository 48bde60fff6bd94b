"""From what a person named (files, folders, URLs) to staged tables, each with a plan for reading it."""

import errno
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

from forensics.case.schema import EVIDENCE_FILE
from forensics.chat.roles import known_role
from forensics.config.errors import ForensicsError
from forensics.ingest.columns.mapping import Plan, explain_missing, plan_table
from forensics.ingest.columns.staging import SAMPLE_ROWS, Staged, stage
from forensics.ingest.dispatch import read_source
from forensics.ingest.fields.names import TableName, squashed
from forensics.ingest.fields.tables import chosen_columns, find_column, named_table
from forensics.ingest.formats.companions import without_companions
from forensics.ingest.formats.peeking import first_records
from forensics.ingest.formats.raw_table import DATA_SUFFIXES, LoadContext, Origin, RawTable
from forensics.ingest.joins import follow_keys, has_chosen_key
from forensics.ingest.options import SIDE_TABLES, LoadOptions, Source
from forensics.ingest.relations import table_name
from forensics.ingest.small_files import MANY_FILES, SmallFiles, is_small
from forensics.ingest.table_choice import TableChoiceError

_NOT_LOADED = ".noload"  # a file that keeps its subfolder out of a load
_BAD_PATH = (errno.EACCES, errno.ENAMETOOLONG)


@dataclass(frozen=True)
class Found:
    """A table of a source. `problem` says why it cannot be loaded, and `is_needed` whether that stops the load."""

    staged: Staged | None
    plan: Plan | None
    problem: str | None = None
    is_needed: bool = True
    table_choices: Sequence[str] = ()  # the tables or sheets of its source, any of which the person may name


def find_tables(sources: Sequence[Source], context: LoadContext, limit: int | None = None) -> Iterator[Found]:
    """A source that cannot be read comes at once. Tables wait for the rest, since one may complete another."""
    tables: list[Found] = []
    for found in _read(sources, context, limit):
        if found.staged:
            tables.append(found)
        else:
            yield found
    tables = _joined(tables, context)
    if context.options.precedents or any(found.plan and not found.problem for found in tables):
        tables = [_as_ledger(found, context) or found for found in tables]
    userless = [file for found in tables if found.staged and _lacks_user(found) for file in found.staged.raw.files]
    _name_after_files(sorted(userless, key=lambda file: file.number), context.options)
    yield from tables


def _as_ledger(found: Found, context: LoadContext) -> Found | None:
    """Beside real messages, a table that names no speaker but has a user, a time, a kind and a text is a ledger."""
    staged, plan, options = found.staged, found.plan, context.options
    if not (staged and plan and plan.table == "messages" and "role" in plan.missing) or staged.raw.product:
        return None
    sample = staged.sample()
    ledger = plan_table(staged.raw, "ledger", sample, options)
    if not ledger or ledger.missing or "user_id" not in ledger.mapping or staged.raw.origin.name in options.holds:
        return None
    kind = ledger.mapping.get("kind", "")
    if squashed(kind) in ("name", "key") or any(len(value) < 3 or known_role(value) for value in sample.get(kind, ())):
        return None
    staged.warn("no column names a speaker, so it was read as a ledger. If it holds messages, use --map role=COLUMN.")
    return replace(found, plan=ledger, problem=None)


def join_targets(table: Staged) -> list[str]:
    """Every TABLE.KEY that a person might choose for a column of `table`."""
    others = [reopen() for reopen in table.raw.database.values()] + table.raw.beside
    names = (f"{table_name(raw)}.{column}" for raw in others for column in raw.columns)
    return [*dict.fromkeys(name for name in names if not name.startswith(f"{table_name(table.raw)}."))]


def _joined(tables: list[Found], context: LoadContext) -> list[Found]:
    """A table that only served a join is no longer among them."""
    files = [found.staged for found in tables if found.staged and found.problem]
    used: list[Staged] = []
    for index, found in enumerate(tables):
        staged, plan = found.staged, found.plan
        is_messages = plan and plan.table == "messages" and staged and not staged.raw.product
        if staged and plan and is_messages and (not found.problem or has_chosen_key(staged, context)):
            staged.raw.beside = [file.raw for file in files if file is not staged]
            plan, served = follow_keys(staged, plan, [file for file in files if file is not staged], context)
            tables[index] = replace(
                found, plan=plan, problem=explain_missing(staged.raw, plan) if plan.missing else None
            )
            used += served
    columns = [column for found in tables if found.staged for column in found.staged.columns]
    for column, target in context.options.joins.items():
        if target and tables and not find_column(column, columns):
            raise ForensicsError(f"The messages have no column {column!r} to join to {target}. Check --join.")
    return [found for found in tables if all(found.staged is not other for other in used)]


def named_sources(sources: Sequence[Source], options: LoadOptions) -> list[tuple[Source, TableName | None]]:
    """Each with the table that it was said to hold."""
    return [
        *((source, None) for source in sources),
        *((each, name) for name in SIDE_TABLES for each in getattr(options, name)),
    ]


def context_for(context: LoadContext, table: TableName | None) -> LoadContext:
    """--table and --query are about the messages' source."""
    return (
        replace(context, options=replace(context.options, table=None, query=None), expected=table) if table else context
    )


def _read(sources: Sequence[Source], context: LoadContext, limit: int | None) -> Iterator[Found]:
    options, numbers, small = context.options, count(), SmallFiles()

    def planned(raw: RawTable, table: TableName | None) -> Found:
        is_sorted = raw.origin.path in context.sorted_files
        staged = stage(context.db, raw, f"staged_{raw.number}", SAMPLE_ROWS if is_sorted else limit)
        return _planned(staged, table, context.options)

    def joined() -> Iterator[Found]:
        for raw, table in small.joined():
            yield replace(planned(raw, table), is_needed=any(file.origin in needed for file in raw.files))

    needed: set[Origin] = set()  # files that were named themselves, and not by their folder
    named = [(source, said, files_of(source)) for source, said in named_sources(sources, options)]
    are_many = sum(len(files) for *_, files in named) > MANY_FILES
    for source, said, files in named:
        inside = replace(context, folder=Path(source))
        for file in files:
            table = said or options.holds.get(inside.name_of(Path(file)))
            within = context_for(inside, table)
            tables: list[Found] = []
            has_given = False
            try:
                for raw in context.read_ahead.get((file, table)) or read_source(file, within):
                    raw.number = next(numbers)
                    if are_many and is_small(file) and small.take(raw, table):
                        if len(files) == 1:
                            needed.add(raw.origin)
                    else:
                        shorten_requests(raw, within)
                        tables.append(planned(raw, table))
                    has_given = True
            except OSError as error:
                if error.errno not in _BAD_PATH:
                    raise
                yield Found(None, None, f"Cannot read a source: {error.strerror}. Check its path and permissions.")
            except ForensicsError as error:
                # A folder may hold other files, but one that was read in part was surely meant.
                is_needed = len(files) == 1 or has_given or options.strict
                yield Found(
                    None, None, str(error), is_needed, error.tables if isinstance(error, TableChoiceError) else ()
                )
            if table and any(found.plan and not found.problem for found in tables):
                tables = [found for found in tables if not found.problem]
            is_alone = len(files) == 1 and len(tables) == 1
            yield from (replace(found, is_needed=is_alone) for found in tables)
            if small.is_full:
                yield from joined()
    yield from joined()


def files_of(source: Source) -> list[Source]:
    """A folder's data files in order of name, and then those of its subfolders."""
    if "://" in str(source) or not os.path.isdir(folder := Path(source)):  # noqa: PTH112 (it never raises)
        return [source]
    if os.path.isfile(folder / EVIDENCE_FILE):  # noqa: PTH113
        raise ForensicsError(f"{folder} is already a case. Give the export that it was built from.")
    for suffixes in (DATA_SUFFIXES, [".txt"]):
        if wanted := _files_under(folder, suffixes):
            return list(wanted)
    raise ForensicsError(f"The folder {folder} holds no export. Give a CSV, JSON, Parquet, Excel or database file.")


def unmatched_choices(tables: Sequence[Found], options: LoadOptions) -> Iterator[str]:
    """Complaints about --map columns that no source of their table has."""
    raws: dict[TableName, list[RawTable]] = {}
    for found in tables:
        if found.staged and found.plan:
            raws.setdefault(found.plan.table, []).append(found.staged.raw)
    for table, group in raws.items():
        for field, column in chosen_columns(options, table).items():
            if column and not any(find_column(column, raw.columns) for raw in group):
                yield (
                    f"{group[0].label} has no column {column!r} to read as {field}. "
                    f"Choose from {', '.join(map(repr, group[0].columns[:30]))}."
                )


def _lacks_user(found: Found) -> bool:
    plan = found.plan
    return bool(plan and not found.problem and plan.table == "messages" and "user_id" not in plan.mapping)


def _name_after_files(tables: list[RawTable], options: LoadOptions) -> None:
    """A file for each conversation is a common export, and as one user's they would run into each other."""
    earlier = [each for each in options.precedents if each.table == "messages" and "user_id" not in each.mapping]
    if len(tables) > 1 or (options.append and len(earlier) > 1):
        are_distinct = len({table.label for table in tables}) == len(tables)
        for number, table in enumerate(tables, 1):
            table.user = table.label if are_distinct else f"{table.label} {number}"


def _files_under(folder: Path, suffixes: Sequence[str]) -> list[Path]:
    try:
        paths = [folder / name for name in sorted(os.listdir(folder)) if not name.startswith((".", "~$", "__"))]  # noqa: PTH208
    except OSError as error:
        raise ForensicsError(f"Cannot read the folder {folder}: {error.strerror}. Check its permissions.") from None
    files = [path for path in without_companions(paths, Path) if path.suffix.lower() in suffixes and path.is_file()]
    below = [path for path in paths if path.is_dir() and not path.is_symlink()]
    below = [path for path in below if not any(os.path.lexists(path / mark) for mark in (EVIDENCE_FILE, _NOT_LOADED))]
    return files + [file for path in below for file in _files_under(path, suffixes)]


def shorten_requests(raw: RawTable, context: LoadContext) -> bool:
    """A large request log is known by its first rows, so that the rest need not be staged whole."""
    if not raw.repeats or raw.product or raw.nested:
        return False
    from forensics.case.request_parsing import KnownItems

    rows = first_records(raw)
    sample = {column: [cell[:2000] for row in rows if (cell := row.get(column))] for column in raw.columns}
    plan = plan_table(raw, context.expected, sample, context.options)
    if not plan or plan.table != "requests" or plan.missing:
        return False
    raw.table, raw.mapping = "requests", {"messages": plan.mapping["messages"]}
    context.known_items[:] = context.known_items or [KnownItems(context.db)]
    raw.repeats.begin(plan.mapping["messages"], context.known_items[0])
    return True


def _planned(staged: Staged, table: TableName | None, options: LoadOptions) -> Found:
    raw, sample = staged.raw, staged.sample()
    if table and raw.product and raw.table != table:
        return Found(staged, None, f"{raw.label} holds {raw.table}, not {table}. Give it as a source of its own.")
    plan = plan_table(raw, table, sample, options)
    plan = plan or plan_table(raw, named_table(raw.source_table or raw.origin.name), sample, options)
    problem = explain_missing(raw, plan) if plan and plan.missing else None
    return Found(staged, plan, problem, table_choices=raw.table_choices)
