"""DuckDB files, opened read-only and cut off from every other file, since a view or a query could name one."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import duckdb
import pyarrow as pa

from forensics.case.database import Database
from forensics.config.errors import ForensicsError
from forensics.config.progress import report_progress
from forensics.ingest.formats.database.cells import distinct_names
from forensics.ingest.formats.headers import sql_name
from forensics.ingest.formats.raw_table import BATCH_ROWS, LoadContext, Origin, RawTable, numbered_batch

_NESTED = {"list", "array", "struct", "map"}


def read_duckdb(path: Path, origin: Origin, context: LoadContext) -> list[RawTable]:
    """The query's result, or every table. None of them is read until its batches are."""
    database: dict[str, Callable[[], RawTable]] = {}
    foreign_keys: dict[str | None, dict[str, tuple[str, str]]] = defaultdict(dict)

    def table(name: str | None, query: str, columns: list[str]) -> RawTable:
        raw = RawTable(origin=origin, source_table=name, columns=list(columns), database=database)
        raw.foreign_keys = foreign_keys[name]
        raw.batches = _batches(path, query, raw, context)
        return raw

    if context.options.query:
        return [table(None, context.options.query, [])]
    with _connect(path, origin, context) as cursor:
        listed = cursor.execute(
            """SELECT schema_name, table_name, list(column_name ORDER BY column_index) FROM duckdb_columns()
            WHERE database_name = 'evidence' AND NOT internal
                AND ($views OR table_oid IN (SELECT table_oid FROM duckdb_tables()))
            GROUP BY ALL ORDER BY ALL""",
            {"views": bool(context.options.table)},
        ).fetchall()
        keys = cursor.execute(
            """SELECT schema_name, table_name, constraint_column_names[1], referenced_table, referenced_column_names[1]
            FROM duckdb_constraints()
            WHERE database_name = 'evidence' AND constraint_type = 'FOREIGN KEY' AND len(constraint_column_names) = 1"""
        ).fetchall()
    for schema, name, column, other, key in keys:
        foreign_keys[_full_name(schema, name)][column] = (_full_name(schema, other), key)
    for schema, name, columns in listed:
        full = _full_name(schema, name)
        database[full] = partial(table, full, f"FROM {sql_name(schema)}.{sql_name(name)}", columns)
    return [reopen() for reopen in database.values()]


def _full_name(schema: str, name: str) -> str:
    return name if schema == "main" else f"{schema}.{name}"


def _batches(path: Path, query: str, table: RawTable, context: LoadContext) -> Iterator[pa.RecordBatch]:
    with _connect(path, table.origin, context) as cursor:
        result = cursor.sql(query)
        if result is None:
            raise ForensicsError(f"The query on {table.origin.name} returns no rows. Write a SELECT.")
        names = distinct_names(result.columns)
        table.columns[:] = names
        texts = ", ".join(
            f"{'to_json' if kind.id in _NESTED else ''}(#{number})::VARCHAR AS c{number}"
            for number, kind in enumerate(result.types, start=1)
        )
        first = 1
        for batch in result.project(texts).to_arrow_reader(BATCH_ROWS):
            report_progress("Reading the database")
            yield numbered_batch(dict(zip(names, batch.columns, strict=True)), range(first, first + batch.num_rows))
            first += batch.num_rows


@contextmanager
def _connect(path: Path, origin: Origin, context: LoadContext) -> Iterator[duckdb.DuckDBPyConnection]:
    database = Database(context.scratch / "duckdb-source", context.options.memory_limit)
    try:
        database.attach(path, "READ_ONLY")
        with database.cursor() as cursor:
            cursor.execute(
                "SET enable_external_access = false; SET disabled_filesystems = 'LocalFileSystem';"
                "SET lock_configuration = true"
            )
            yield cursor
    except (duckdb.Error, pa.ArrowException, OSError, UnicodeError) as error:
        cause = str(error).partition("\n")[0].replace(str(path), origin.name).rstrip(".")
        cure = "Check the query" if context.options.query else "Close any program that has it open, or export it again"
        raise ForensicsError(f"Cannot read {origin.name}: {cause}. {cure}.") from None
    finally:
        database.close()
