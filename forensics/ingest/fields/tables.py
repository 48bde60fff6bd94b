"""Which table some columns make, and which of its fields each is."""

import re
from collections.abc import Mapping
from functools import lru_cache

from forensics.config.errors import ForensicsError
from forensics.config.vocabulary import LEDGER_KIND_BY_NAME
from forensics.ingest.fields.guessing import Sample, guess_mapping
from forensics.ingest.fields.names import FIELDS, LIST_KINDS, TableName, squashed
from forensics.ingest.options import LoadOptions

KIND_NAMES = {"kind", "list", "listname"}
_SENT_BODY = re.compile(
    r"(.*\.)?(req|\w*request(_?body)?|body|payload|params|kwargs)\.(messages|input|contents|prompt)", re.I
)
_KINDS = {squashed(name) for pair in LEDGER_KIND_BY_NAME.items() for name in pair}
_COMMON_WORDS = {"job", "jobs", "thread"}
_TABLE_WORDS: dict[TableName, str] = {"retrievals": "retrieval", "requests": "request", "ledger": "ledger"}


def likely_table(name: str, columns: list[str]) -> TableName | None:
    """What a table would be loaded as, from its name and its column names alone."""
    return _likely_table(named_table(name), implied_kind(name), tuple(columns))


@lru_cache(maxsize=256)
def _likely_table(table: TableName, kind: str | None, listed: tuple[str, ...]) -> TableName | None:
    columns = list(listed)
    names = {squashed(column) for column in columns}
    messages = guess_mapping("messages", columns, {}, {})
    if "memoryid" in names:
        return "retrievals"
    if "role" in names and "content" in messages:
        return "messages"
    if table != "messages" and not missing_fields(table, guess_mapping(table, columns, {}, {}), kind):
        return table
    has_prompt = "messages" in names or any(column.endswith(".messages") for column in columns)
    if has_prompt and "content" not in messages and names & {"messageid", "epoch", "requestid", "response"}:
        return "requests"
    if holds_call(columns):
        return "requests"
    if any(map(_SENT_BODY.fullmatch, columns)) and not missing_fields(
        "requests", guess_mapping("requests", columns, {}, {}), None
    ):
        return "requests"
    if not missing_fields("messages", messages, None):
        return "messages"
    if "updatedat" in names and list_columns(columns):
        return "ledger"
    if names & KIND_NAMES and not missing_fields("ledger", guess_mapping("ledger", columns, {}, {}), None):
        return "ledger"
    return None


def holds_call(columns: list[str]) -> bool:
    """A body that was sent and one that came back, whatever a gateway calls the two sides."""
    responses = tuple(f"{column}." for column in columns if squashed(column).endswith(("response", "responsebody")))
    return bool(responses) and any(_SENT_BODY.fullmatch(each) and not each.startswith(responses) for each in columns)


@lru_cache(maxsize=256)
def named_table(name: str) -> TableName:
    """The table that a file's name suggests, whatever its columns."""
    if implied_kind(name):
        return "ledger"
    return next((table for table, word in _TABLE_WORDS.items() if word in name.casefold()), "messages")


@lru_cache(maxsize=256)
def implied_kind(name: str) -> str | None:
    """The ledger kind that a name such as `session_suggestions_2026.csv` or `public.jobs` stands for."""
    words = "_" + re.sub(r"[\W_]+", "_", name.casefold().rsplit("/", 1)[-1]) + "_"
    return next((kind for known, kind in LEDGER_KIND_BY_NAME.items() if f"_{known.strip('_')}_" in words), None)


def kind_column(sample: Sample) -> str | None:
    """A column whose values are mostly the kinds of a ledger, such as `suggestion` and `topic`, whatever its name."""
    for column, values in sample.items():
        kinds = [kind for value in values if len(value) < 40 and (kind := squashed(value)) in _KINDS]
        if len(kinds) * 2 > len(values) and not _COMMON_WORDS.issuperset(kinds):
            return column
    return None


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


def fixed_columns(
    table: TableName, columns: list[str], options: LoadOptions, known: Mapping[str, str]
) -> dict[str, str]:
    """What is not to be guessed: the person's choices, and what else is `known`."""
    fixed = dict(known)
    for field, wanted in chosen_columns(options, table).items():
        # A column that this file lacks may be in another file; the load checks that each was found somewhere.
        if (column := wanted and find_column(wanted, columns)) is not None:
            fixed = {other: taken for other, taken in fixed.items() if taken != column or other in options.mapping}
            fixed[field] = column
    return fixed


def message_columns(columns: list[str], options: LoadOptions) -> dict[str, str]:
    """Field to column, by their names and --map alone."""
    return dict(_message_columns(tuple(columns), tuple(fixed_columns("messages", columns, options, {}).items())))


@lru_cache(maxsize=256)
def _message_columns(columns: tuple[str, ...], fixed: tuple[tuple[str, str], ...]) -> dict[str, str]:
    return guess_mapping("messages", list(columns), {}, dict(fixed))


def list_columns(columns: list[str]) -> dict[str, str]:
    return {column: LIST_KINDS[squashed(column)] for column in columns if squashed(column) in LIST_KINDS}


def missing_fields(table: TableName, mapping: Mapping[str, str], kind: str | None) -> list[str]:
    needed = {
        "messages": ["question", "answer"] if mapping.keys() & {"question", "answer"} else ["role", "content"],
        "ledger": ["created_at", *([] if kind else ["kind"]), *([] if kind or "items" in mapping else ["content"])],
        "requests": ["created_at", "messages"],
        "retrievals": ["created_at", "memory_id"],
    }[table]
    return [field for field in needed if not mapping.get(field)]


def token_columns(extra_columns: list[str]) -> dict[str, str]:
    """The extra columns of `messages` that hold input_tokens, output_tokens or cached_tokens, by those names."""
    guessed = guess_mapping("requests", extra_columns, {}, {})
    return {field: f"extra_{extra_columns.index(name)}" for field, name in guessed.items() if field.endswith("_tokens")}
