"""Choosing how a table is reshaped."""

from collections.abc import Iterator

from forensics.ingest.fields.names import squashed
from forensics.ingest.fields.tables import likely_table
from forensics.ingest.formats.peeking import first_batch, first_records
from forensics.ingest.formats.raw_table import LoadContext, RawTable, Record
from forensics.ingest.products.framework.product import Product
from forensics.ingest.products.framework.registry import products_with, recognise
from forensics.ingest.products.framework.tables import product_tables
from forensics.ingest.reshaping.request_logs import growing_prompt_column, is_request_log


def product_of(table: RawTable, context: LoadContext) -> Product | None:
    if _is_by_hand(context) or not products_with(table.columns):
        return None
    return recognise(table.columns, first_records(table))


def _is_by_hand(context: LoadContext) -> bool:
    """Someone who says where the role or the text is has chosen to read the table as it stands."""
    mapped = (field for field, column in context.options.mapping.items() if column and column != field)
    return not {"role", "content", "question", "answer"}.isdisjoint(mapped)


def reshaped(table: RawTable, context: LoadContext, *, is_json: bool = False) -> Iterator[RawTable]:
    if not table.columns:
        first_batch(table)
    if product := product_of(table, context):
        yield from product_tables(table, product, context)
    else:
        yield from _opened(table, context, is_json)


def _opened(table: RawTable, context: LoadContext, is_json: bool) -> Iterator[RawTable]:
    def kind() -> str | None:
        likely = context.expected or likely_table(table.source_table or table.origin.name, table.columns)
        names = set(map(squashed, table.columns))
        return None if likely == "messages" and "messages" in names and "role" not in names else likely

    maps_path = any("." in column for column in context.options.mapping.values())
    # A plain CSV file is read without a look at its rows, or the libraries below.
    if not is_json and ((kind() and not maps_path) or not _holds_json(first_records(table))):
        yield table
        return

    from forensics.ingest.reshaping import nested_conversations as nested
    from forensics.ingest.reshaping.json_columns import with_dotted_columns

    table = with_dotted_columns(table, context, is_json=is_json)
    sample = first_records(table)
    if kind() is None and not _is_by_hand(context) and (found := nested.product_list_column(sample)):
        yield from product_tables(nested.as_items(table, found[0], context), found[1], context)
        return
    if (
        kind() is None
        and not nested.message_list_column(sample)
        and (column := nested.conversation_list_column(sample))
    ):
        table = with_dotted_columns(nested.as_conversations(table, column, context), context, is_json=is_json)
        sample = first_records(table)
    if kind() is None and (column := nested.message_list_column(sample)):
        if not _is_by_hand(context) and is_request_log(table.columns, sample, column, context):
            table.table, table.mapping = "requests", {"messages": column}
        else:
            table = with_dotted_columns(nested.as_messages(table, column, sample, context), context, is_json=False)
    elif (
        not _is_by_hand(context)
        and not context.expected
        and (column := growing_prompt_column(table.columns, sample, context))
    ):
        table.table, table.mapping = "requests", {"messages": column}
    yield table


def _holds_json(sample: list[Record]) -> bool:
    return any((cell or "").lstrip()[:1] in ("{", "[") for row in sample for cell in row.values())
