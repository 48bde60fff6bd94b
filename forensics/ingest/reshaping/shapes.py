"""Choosing how a table is reshaped."""

from collections.abc import Iterator

from forensics.ingest.fields.names import squashed
from forensics.ingest.fields.tables import likely_table
from forensics.ingest.formats.peeking import first_records
from forensics.ingest.formats.raw_table import LoadContext, RawTable
from forensics.ingest.products.framework.product import Product
from forensics.ingest.products.framework.registry import products_with, recognise
from forensics.ingest.products.framework.tables import product_tables


def product_of(table: RawTable, context: LoadContext) -> Product | None:
    """Someone who says where the role or the text is has chosen to read the table as it stands."""
    is_by_hand = not {"role", "content", "question", "answer"}.isdisjoint(
        field for field, column in context.options.mapping.items() if column and column != field
    )
    if is_by_hand or not products_with(table.columns):
        return None
    return recognise(table.columns, first_records(table))


def reshaped(table: RawTable, context: LoadContext, *, is_json: bool = False) -> Iterator[RawTable]:
    if not table.columns:
        first_records(table)
    if product := product_of(table, context):
        yield from product_tables(table, product, context)
    else:
        yield _opened(table, context, is_json)


def _opened(table: RawTable, context: LoadContext, is_json: bool) -> RawTable:
    def kind() -> str | None:
        likely = context.expected or likely_table(table.source_table or table.origin.name, table.columns)
        names = set(map(squashed, table.columns))
        return None if likely == "messages" and "messages" in names and "role" not in names else likely

    maps_path = any("." in column for column in context.options.mapping.values())
    if kind() and not is_json and not maps_path:
        return table  # and a plain CSV file is read without a look at its rows, or the libraries below
    sample = first_records(table)
    if not is_json and not any((cell or "").lstrip()[:1] in ("{", "[") for row in sample for cell in row.values()):
        return table

    from forensics.ingest.reshaping.json_columns import with_dotted_columns
    from forensics.ingest.reshaping.nested_conversations import (
        as_conversations,
        as_messages,
        conversation_list_column,
        message_list_column,
    )

    table = with_dotted_columns(table, context, is_json=is_json)
    sample = first_records(table)
    if kind() is None and not message_list_column(sample) and (column := conversation_list_column(sample)):
        table = with_dotted_columns(as_conversations(table, column, context), context, is_json=is_json)
        sample = first_records(table)
    if kind() is None and (column := message_list_column(sample)):
        return with_dotted_columns(as_messages(table, column, sample, context), context, is_json=False)
    return table
