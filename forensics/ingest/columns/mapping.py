"""Which table a file holds, and how it is to be read."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from forensics.config.errors import ForensicsError
from forensics.config.vocabulary import LEDGER_KIND_BY_NAME
from forensics.ingest.columns.fields import FIELDS, LIST_KINDS, squashed
from forensics.ingest.columns.guessing import Sample, guess_mapping
from forensics.ingest.formats.raw_table import RawTable, TableName
from forensics.ingest.options import LoadOptions

_KIND_NAMES = {"kind", "list", "listname"}
_VALUE = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:|\d{10,}")  # a time, where a column's name should be
_TABLE_WORDS: dict[TableName, str] = {"retrievals": "retrieval", "requests": "request", "ledger": "ledger"}


@dataclass(frozen=True)
class Plan:
    """How one source table is read. `missing` lists the fields without which it cannot be."""

    table: TableName
    mapping: dict[str, str]
    missing: list[str]
    implied_kind: str | None
    lists: dict[str, str]  # a snapshot with a column for each list: column to kind


def likely_table(name: str, columns: list[str]) -> TableName | None:
    """What a table would be loaded as, from its name and its column names alone."""
    names = {squashed(column) for column in columns}
    messages = guess_mapping("messages", columns, {}, {})
    if "memoryid" in names:
        return "retrievals"
    if "role" in names and "content" in messages:
        return "messages"
    table = named_table(name)
    if table != "messages" and not _missing(table, guess_mapping(table, columns, {}, {}), implied_kind(name)):
        return table
    has_prompt = "messages" in names or any(column.endswith(".messages") for column in columns)
    if has_prompt and "content" not in messages and names & {"messageid", "epoch", "requestid", "response"}:
        return "requests"
    if not _missing("messages", messages, None):
        return "messages"
    if "updatedat" in names and _list_columns(columns):
        return "ledger"
    if names & _KIND_NAMES and not _missing("ledger", guess_mapping("ledger", columns, {}, {}), None):
        return "ledger"
    return None


def named_table(name: str) -> TableName:
    """The table that a file's name suggests, whatever its columns."""
    if implied_kind(name):
        return "ledger"
    return next((table for table, word in _TABLE_WORDS.items() if word in name.casefold()), "messages")


def implied_kind(name: str) -> str | None:
    """The ledger kind that a name such as `session_suggestions_2026.csv` or `public.jobs` stands for."""
    words = "_" + re.sub(r"[\W_]+", "_", name.casefold().rsplit("/", 1)[-1]) + "_"
    return next((kind for known, kind in LEDGER_KIND_BY_NAME.items() if f"_{known.strip('_')}_" in words), None)


def chosen_columns(options: LoadOptions, table: TableName) -> dict[str, str]:
    """What --map says about one table."""
    chosen = {}
    for key, column in options.mapping.items():
        owner, _, field = key.strip().rpartition(".")
        fields = next((fields for name, fields in FIELDS.items() if name == (owner or "messages")), None)
        if fields is None:
            raise ForensicsError(f"--map {key}: there is no table {owner!r}. Choose from {', '.join(FIELDS)}.")
        if field not in fields:
            raise ForensicsError(f"--map {key}: there is no field {field!r}. Choose from {', '.join(fields)}.")
        if (owner or "messages") == table:
            chosen[field] = column
    return chosen


def find_column(wanted: str, columns: list[str]) -> str | None:
    return wanted if wanted in columns else next((name for name in columns if squashed(name) == squashed(wanted)), None)


def plan_table(raw: RawTable, table: TableName | None, sample: Sample, options: LoadOptions) -> Plan | None:
    """None for a table that resembles nothing. `table` is what the person said that it is, if they did."""
    name = raw.source_table or raw.origin.name
    table = table or raw.table or likely_table(name, raw.columns)
    if table is None:
        # The person's mapping, or the values, may show what the names did not.
        plans = (plan_table(raw, candidate, sample, options) for candidate in FIELDS if _is_open(candidate, options))
        return next((plan for plan in plans if plan and not plan.missing), None)
    fixed = dict(raw.mapping)
    for field, wanted in chosen_columns(options, table).items():
        # A column that this file lacks may be in another file; the load checks that each was found somewhere.
        if (column := wanted and find_column(wanted, raw.columns)) is not None:
            fixed = {other: taken for other, taken in fixed.items() if taken != column or other in options.mapping}
            fixed[field] = column
    if raw.product:
        mapping = {field: field for field in FIELDS[table] if field in raw.columns} | fixed
    else:
        mapping = guess_mapping(table, raw.columns, sample, fixed)
    mapping = {field: mapping[field] for field in FIELDS[table] if mapping.get(field)}
    if table == "messages":
        mapping = _with_user(mapping, sample)
    kind = implied_kind(name) or implied_kind(raw.origin.name)
    # In a table that its name explains, a column such as `type` or `name` describes the entry, not the list.
    if kind and "kind" not in fixed and squashed(mapping.get("kind", "")) not in _KIND_NAMES:
        mapping.pop("kind", None)
    lists = _list_columns(raw.columns) if table == "ledger" and "kind" not in mapping and not fixed.get("items") else {}
    if mapping.get("items") not in lists:
        lists = {}
    return Plan(table, mapping, _missing(table, mapping, kind or next(iter(lists.values()), None)), kind, lists)


def explain_missing(raw: RawTable, plan: Plan) -> str:
    if any(_VALUE.match(column) for column in raw.columns) and raw.spells_nulls:
        return (
            f"{raw.label} seems to have no header: its first row holds values. Add a line of column names, such as "
            "id,user_id,role,content,created_at, or export it with one (HEADER in psql, -header in sqlite3)."
        )
    prefix = "" if plan.table == "messages" else f"{plan.table}."
    cure = " ".join(f"--map {prefix}{field}=COLUMN" for field in plan.missing)
    columns = ", ".join(repr(column[:40]) for column in raw.columns[:30]) or "none"
    lead = (
        "holds no conversation that can be recognised" if plan.table == "messages" else f"is not usable as {plan.table}"
    )
    return (
        f"{raw.label} {lead}: its header has no column for {' or '.join(plan.missing)}. Its columns are {columns}. "
        f"If the data is there under another name, say so with {cure}."
    )


def _list_columns(columns: list[str]) -> dict[str, str]:
    return {column: LIST_KINDS[squashed(column)] for column in columns if squashed(column) in LIST_KINDS}


def _is_open(table: TableName, options: LoadOptions) -> bool:
    return table == "messages" or bool(chosen_columns(options, table))


def _with_user(mapping: dict[str, str], sample: Sample) -> dict[str, str]:
    if "user_id" not in mapping:
        for field in ("conversation_id", "session_id"):
            if field in mapping and sample.get(mapping[field]):
                return {"user_id" if name == field else name: column for name, column in mapping.items()}
    return mapping


def _missing(table: TableName, mapping: Mapping[str, str], kind: str | None) -> list[str]:
    needed = {
        "messages": ["question", "answer"] if mapping.keys() & {"question", "answer"} else ["role", "content"],
        "ledger": ["created_at", *([] if kind else ["kind"]), *([] if kind or "items" in mapping else ["content"])],
        "requests": ["created_at", "messages"],
        "retrievals": ["created_at", "memory_id"],
    }[table]
    return [field for field in needed if not mapping.get(field)]
