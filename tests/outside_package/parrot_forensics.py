"""A package from outside the project that adds a product, a check and a window type."""

import polars as pl

from forensics.checks.check import Check
from forensics.config.window_type import WindowType
from forensics.ingest.products.framework.product import MessageRow, Product
from forensics.windows.entries import Range


def read(row):
    role = "assistant" if row.get("beak") == "open" else "user"
    yield MessageRow(row.number, row.get("perch"), role, row.text("squawk"), row.get("dawn"), user_id="polly")


def find(shard, rules):
    loud = shard.messages("key", "role = 'assistant' AND content = upper(content)")
    return loud.with_columns(grade=pl.lit("observed"), summary=pl.lit("The reply is in capitals."))


PARROT = Product(name="Parrot", columns=("perch", "beak", "squawk"), read=read)

SHOUTING = Check(
    kind="shouting",
    version=1,
    title="Shouting",
    family="storage",
    severity="low",
    rank=90,
    meaning="A reply is in capitals.",
    cure="Lower the voice.",
    reads=lambda rules: None,
    find=find,
)

LAST_ROW = WindowType(name="last_row", words="the last row", select=lambda entries, definition: Range(entries.end - 1))
