"""Which tables of a database, a dump or a JSON file to read, so that users, tokens and settings are left alone."""

import re
from collections.abc import Generator, Iterator

from forensics.config.errors import ForensicsError
from forensics.ingest.columns.mapping import plan_table
from forensics.ingest.fields.names import squashed
from forensics.ingest.fields.tables import likely_table
from forensics.ingest.formats.peeking import first_records
from forensics.ingest.formats.raw_table import LoadContext, RawTable
from forensics.ingest.products.framework.tables import product_tables
from forensics.ingest.reshaping.nested_conversations import owner_columns
from forensics.ingest.reshaping.shapes import product_of, reshaped

_ABOUT_CHAT = re.compile("message|chat|conversation|dialog|transcript|turn|exchange|history", re.IGNORECASE)
_LISTED = 30
_NOT_LIVE = re.compile("stag|test|dev|demo|old|backup|bak|copy|tmp|archive|shadow", re.IGNORECASE)


class TableChoiceError(ForensicsError):
    """The person must say which of `tables` holds the messages."""

    def __init__(self, message: str, tables: list[RawTable]) -> None:
        super().__init__(message)
        self.tables = [table.source_table for table in tables if table.source_table]


def chosen_tables(
    tables: list[RawTable], name: str, context: LoadContext, *, is_json: bool = False
) -> Iterator[RawTable]:
    unread = [table.batches for table in tables]
    try:
        if context.options.table or context.options.query or len(tables) == 1:
            chosen = reshaped(_named(tables, name, context), context, is_json=is_json)
        else:
            chosen = _likely(tables, name, context, is_json)
        for table in chosen:
            table.table_choices = [each.source_table for each in tables if each.source_table]
            yield table
    finally:
        # A table that was only glanced at still holds a connection.
        for batches in unread:
            if isinstance(batches, Generator):
                batches.close()


def _named(tables: list[RawTable], name: str, context: LoadContext) -> RawTable:
    wanted = context.options.table
    if wanted is None or (len(tables) == 1 and tables[0].source_table is None):
        return tables[0]
    bare = wanted.casefold().removeprefix("public.").removeprefix("main.")
    names = [(table, table.source_table or "") for table in tables]
    found = (
        [table for table, each in names if each == wanted]
        or [table for table, each in names if each.casefold() == bare]
        or [table for table, each in names if each.casefold().endswith(f".{bare}")]
    )
    if len(found) != 1:
        problem = "more than one table" if found else "no table"
        raise TableChoiceError(
            f"{name} has {problem} called {wanted!r}. Choose from {_listed(found or tables)}.", tables
        )
    return found[0]


def _likely(tables: list[RawTable], name: str, context: LoadContext, is_json: bool) -> Iterator[RawTable]:
    products = [(table, product) for table in tables if (product := product_of(table, context))]
    others = [table for table in tables if all(table is not taken for taken, _ in products)]
    kinds = [(table, _kind(table, context)) for table in others]
    chats = [table for table, kind in kinds if kind == "messages"]
    sides = [table for table, kind in kinds if kind not in (None, "messages")]
    if context.expected:
        chosen, chats = [table for table, kind in kinds if kind == context.expected], []
    else:
        best = max(map(_rank, chats), default=0)
        chosen = [] if products else [table for table in chats if _rank(table) == best]
        chats = [table for table in chats if products or _rank(table) < best]
    # Two databases in one dump, or a schema for each customer, number their users alike and must not be merged.
    holders = [table for table, _ in products] or chosen
    live = min(map(_schema, holders), key=lambda schema: (bool(schema), bool(_NOT_LIVE.search(schema))), default="")
    apart = set(map(_schema, holders)) - {live}
    chats += [table for table in holders if _schema(table) in apart]
    products = [(table, product) for table, product in products if _schema(table) not in apart]
    chosen, sides = ([table for table in group if _schema(table) not in apart] for group in (chosen, sides))
    found: list[RawTable] = []

    def read() -> Iterator[RawTable]:
        for table, product in products:
            if all(product.copy_of is not other for _, other in products):
                yield from product_tables(table, product, context)
        for table in chosen:
            yield from reshaped(table, context, is_json=is_json)
        if not found:
            yield from _hidden_in_json([table for table, kind in kinds if not kind], context, is_json)
        for table in [] if context.expected else sides:
            yield from reshaped(table, context, is_json=is_json)

    for table in read():
        found.append(table)
        yield table
    if not found:
        raise TableChoiceError(
            f"{name} holds no {context.expected or 'conversation'} that can be recognised. Its tables are "
            f"{_listed(tables)}. If one of them is it, name it with --table.",
            tables,
        )
    if chats:
        found[0].warnings.append(f"{name}: not loaded, though they may hold messages: {_listed(chats)}. See --table.")


def _kind(table: RawTable, context: LoadContext) -> str | None:
    kind = likely_table(table.source_table or "", table.columns)
    if kind is None and context.options.mapping:
        plan = plan_table(table, None, {}, context.options)
        kind = plan.table if plan else None
    # Many apps have a table of jobs or requests that has nothing to do with any conversation.
    is_owned = owner_columns(table.columns, context) or "messageid" in map(squashed, table.columns)
    return kind if kind == "messages" or is_owned else None


def _schema(table: RawTable) -> str:
    return (table.source_table or "").rpartition(".")[0] if table.database else ""


def _rank(table: RawTable) -> int:
    """Comments and notifications have an author and a text too."""
    return ("role" in map(squashed, table.columns)) + bool(_ABOUT_CHAT.search(table.source_table or ""))


def _hidden_in_json(tables: list[RawTable], context: LoadContext, is_json: bool) -> Iterator[RawTable]:
    for table in tables:
        if is_json or any(map(_ABOUT_CHAT.search, [table.source_table or "", *table.columns])):
            for opened in reshaped(table, context, is_json=is_json):
                if first_records(opened) and likely_table(opened.source_table or "", opened.columns):
                    yield opened


def _listed(tables: list[RawTable]) -> str:
    names = ", ".join(repr(table.source_table) for table in tables[:_LISTED]) or "none"
    return names + (f" and {len(tables) - _LISTED} more" if len(tables) > _LISTED else "")
