"""Which columns lead from a table of messages to its conversations and users, by declared keys or evident names."""

import re
from collections.abc import Collection
from pathlib import PurePosixPath
from typing import Literal, NamedTuple

from forensics.ingest.fields.names import FIELDS, squashed
from forensics.ingest.formats.raw_table import DATA_SUFFIXES, RawTable

Kind = Literal["conversation", "user"]

_KINDS: dict[Kind, re.Pattern[str]] = {
    "conversation": re.compile(r"(conversation|conv|convo|chat|thread|session|dialog|dialogue|room|ticket)s?$"),
    "user": re.compile(r"(user|customer|contact|member|visitor|client|patient|student|subscriber|profile|account)s?$"),
}
_KEY_SUFFIX = re.compile(r"(id|uuid|key|fk)$")
# What export tools add to a table's name: conversations_rows, conversations_202607141015, conversations (1).
_EXPORT_SUFFIX = re.compile(r"([\W_]+(rows|export|data|dump|table|\d[\dT]*))*[\W_]*$", re.IGNORECASE)
_STAFF = re.compile("agent|assign|admin|operator|bot|updated|closed|deleted|resolved|review")


class Relation(NamedTuple):
    column: str
    table: str
    key: str  # empty when it is for the other table's columns to show
    is_declared: bool


def table_name(raw: RawTable) -> str:
    """A file's name stands for the table that was exported to it."""
    if raw.source_table and not re.fullmatch(r"Sheet\d*", raw.source_table):
        return raw.source_table
    path = PurePosixPath(raw.origin.name)
    while path.suffix.lower() in (*DATA_SUFFIXES, ".txt"):
        path = path.with_suffix("")
    return _EXPORT_SUFFIX.sub("", path.name) or path.name


def find_relation(raw: RawTable, columns: list[str], kind: Kind, tables: Collection[str]) -> Relation | None:
    """The likeliest of the columns that lead to a table of this kind."""
    schema = table_name(raw).rpartition(".")[0]
    others = sorted(
        (name for name in tables if name != table_name(raw)),
        key=lambda name: (name.rpartition(".")[0] != schema, len(name)),
    )
    found = []
    for column in columns:
        stem = _KEY_SUFFIX.sub("", squashed(column))
        table, key = raw.foreign_keys.get(column, ("", ""))
        if table in others and (_KINDS[kind].search(squashed(table)) or _KINDS[kind].search(stem)):
            found.append(Relation(column, table, key, True))
        elif not table and _KINDS[kind].search(stem):
            found += [Relation(column, name, "", False) for name in others if _is_named_after(name, stem)][:1]
    # A conversation may also name the member of staff who took it over.
    found = [relation for relation in found if not _STAFF.search(relation.column.casefold())]
    usual = FIELDS["messages"][f"{kind}_id"]
    return min(found, key=lambda relation: _place(squashed(relation.column), usual), default=None)


def key_column(relation: Relation, columns: list[str]) -> str | None:
    """Where a table has both, the column of the same name is the key, and `id` only counts its rows."""
    names = [relation.key] if relation.key else [*([] if relation.is_declared else [relation.column]), "id", "uuid"]
    spelled = {squashed(column): column for column in reversed(columns)}
    return next((spelled[name] for name in map(squashed, [*names, relation.column]) if name in spelled), None)


def _is_named_after(table: str, stem: str) -> bool:
    """`conversation_id` leads to `conversations`, `Conversation` and `app_conversations`."""
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", table.rpartition(".")[2]).casefold())
    stem = "conversation" if stem in ("conv", "convo") else stem
    return any("".join(words[start:]) in (stem, f"{stem}s") for start in range(len(words)))


def _place(name: str, names: list[str]) -> int:
    return names.index(name) if name in names else len(names)
