"""Databases, through SQLAlchemy: streamed, in read-only transactions that are never committed."""

import re
import warnings
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

from forensics.config.errors import ForensicsError
from forensics.config.progress import report_progress
from forensics.ingest.fields.tables import find_column
from forensics.ingest.formats.database.cells import distinct_names, text_column
from forensics.ingest.formats.database.url import create_engine, named_schema, public_name, without_secrets
from forensics.ingest.formats.headers import sql_name
from forensics.ingest.formats.limits import MAX_RECORD_BYTES
from forensics.ingest.formats.raw_table import BATCH_CHARS, BATCH_ROWS, LoadContext, Origin, RawTable, numbered_batch
from forensics.ingest.formats.text_window import TooLargeError

_STEP = "Reading the database"
_FETCH_ROWS = 250  # few, because a row may be a whole conversation
_SESSION = {
    "postgresql": [
        "SET TRANSACTION READ ONLY",
        "SET LOCAL TimeZone = 'UTC'",
        "SET LOCAL DateStyle = 'ISO'",
        "SET LOCAL extra_float_digits = 3",
        "SET LOCAL client_encoding = 'UTF8'",
        "SET LOCAL synchronize_seqscans = off",
    ],
    "mysql": ["SET SESSION TRANSACTION READ ONLY", "SET time_zone = '+00:00'", "SET net_write_timeout = 3600"],
    "sqlite": ["PRAGMA query_only = ON"],
}
_ESTIMATES = {
    "postgresql": "SELECT reltuples FROM pg_class WHERE oid = to_regclass(:quoted)",
    "mysql": "SELECT table_rows FROM information_schema.tables WHERE table_schema = database() AND table_name = :name",
}
_SYSTEM_SCHEMAS = {"information_schema", "pg_catalog"}
_MYSQL_TIMESTAMP, _MYSQL_BIT = 7, 16


def read_server(url: sa.URL, context: LoadContext) -> list[RawTable]:
    return SourceDatabase(create_engine(url), Origin(public_name(url)), context, named_schema(url)).tables()


class SourceDatabase:
    def __init__(self, engine: sa.Engine, origin: Origin, context: LoadContext, schema: str | None = None) -> None:
        self._engine, self._origin, self._options = engine, origin, context.options
        self._dialect = engine.dialect.name
        self._schema = schema if self._dialect == "postgresql" else None
        self._tables: dict[str, Callable[[], RawTable]] = {}

    def tables(self) -> list[RawTable]:
        """The query's result, or every table. None of them is read until its batches are."""
        with self._connect() as connection:
            if query := (self._options.query or "").strip().rstrip("; \t\r\n"):
                return [self._table(None, query, [])]
            inspector = sa.inspect(connection)
            quote = self._engine.dialect.identifier_preparer.quote_identifier
            for schema in self._schemas(inspector):
                views = inspector.get_view_names(schema) if self._options.table else []
                for name in [*inspector.get_table_names(schema), *views]:
                    parts = [schema, name] if schema else [name]
                    # SQLAlchemy doubles a percent sign for the driver, which sees these queries without parameters.
                    quoted = ".".join(map(quote, parts))
                    quoted = quoted if self._dialect == "sqlite" else quoted.replace("%%", "%")
                    columns = self._columns(connection, quoted)
                    full = ".".join(parts)
                    self._tables[full] = partial(self._table, full, f"SELECT * FROM {quoted}", columns, quoted)
            return [reopen() for reopen in self._tables.values()]

    def _schemas(self, inspector: sa.Inspector) -> list[str | None]:
        """The default one is None. One that the URL names stands in for all others that may hold the app's tables."""
        if self._dialect != "postgresql":
            return [None]
        names, default = sorted(set(inspector.get_schema_names()) - _SYSTEM_SCHEMAS), inspector.default_schema_name
        if self._schema and self._schema not in names:
            raise ForensicsError(f"{self._origin.name} has no schema {self._schema!r}. Choose from {', '.join(names)}.")
        if self._schema and "." not in (self._options.table or ""):
            return [None]
        return [None, *(name for name in names if name != (self._schema or default))]

    def _columns(self, connection: sa.Connection, quoted: str) -> list[str]:
        """None for a table that this account may not read, which matters only if it is asked for."""
        try:
            result = connection.exec_driver_sql(f"SELECT * FROM {quoted} WHERE 1 = 0")
        except sa.exc.DBAPIError as error:
            if error.connection_invalidated:
                raise
            connection.rollback()
            self._begin(connection)
            return []
        with result:
            return distinct_names(result.keys())

    def _table(self, name: str | None, query: str, columns: list[str], quoted: str | None = None) -> RawTable:
        table = RawTable(origin=self._origin, source_table=name, columns=list(columns), database=self._tables)
        table.batches = self._batches(table, query, quoted)
        return table

    def _batches(self, table: RawTable, query: str, quoted: str | None) -> Iterator[pa.RecordBatch]:
        with self._connect() as connection:
            expected = 0
            if quoted and (estimate := _ESTIMATES.get(self._dialect)):
                expected = connection.scalar(sa.text(estimate), {"quoted": quoted, "name": table.source_table}) or 0
            done = 0

            def progress() -> None:
                report_progress(_STEP, min(done / expected, 1.0) if expected > 0 else None)

            if table.source_table:
                table.foreign_keys.update(self._foreign_keys(connection, table.source_table))
            if self._dialect == "postgresql":
                from forensics.ingest.formats.database.postgresql import copied_batches, hidden_rows

                table.warnings += hidden_rows(connection, query, quoted, table.label)
                described = connection.exec_driver_sql(f"SELECT * FROM ({query}\n) AS described LIMIT 0")
                table.columns[:] = distinct_names(described.keys())
                batches = copied_batches(connection.connection.driver_connection, query, table, progress)
            else:
                batches = self._fetched_batches(connection, query, table)
            with closing(batches):
                for batch in batches:
                    done += batch.num_rows
                    progress()
                    yield batch
        pa.default_memory_pool().release_unused()  # before the sort, which is the load's peak

    def _foreign_keys(self, connection: sa.Connection, name: str) -> Iterator[tuple[str, tuple[str, str]]]:
        schema, _, bare = name.rpartition(".") if self._dialect == "postgresql" else ("", "", name)
        # Views and odd definitions cannot be inspected, and their columns' names may still show the way.
        with suppress(sa.exc.NoSuchTableError, NotImplementedError), warnings.catch_warnings(action="ignore"):
            for key in sa.inspect(connection).get_foreign_keys(bare, schema or None):
                other = ".".join(filter(None, [key["referred_schema"], key["referred_table"]]))
                other = find_column(other, list(self._tables)) or other
                if len(key["constrained_columns"]) == 1:
                    yield key["constrained_columns"][0], (other, "".join(key["referred_columns"]))

    def _fetched_batches(self, connection: sa.Connection, query: str, table: RawTable) -> Generator[pa.RecordBatch]:
        driver: Any = connection.connection.driver_connection
        if self._dialect == "mysql":
            from pymysql.cursors import SSCursor

            driver.decoders = {}  # values stay as the server spells them, a zero date included
            cursor = driver.cursor(SSCursor)
        else:
            cursor = driver.cursor()
        if self._dialect == "sqlite":
            driver.text_factory = bytes  # one badly encoded cell must not stop the rest
        try:
            cursor.execute(query)
            if not cursor.description:
                raise ForensicsError(f"The query on {self._origin.name} returns no rows. Write a SELECT.")
            names = distinct_names(column[0] for column in cursor.description)
            table.columns[:] = names
            kinds = [column[1] if self._dialect == "mysql" else None for column in cursor.description]
            first = 1
            for rows in _pages(cursor):
                cells = zip(names, kinds, zip(*rows, strict=True), strict=True)
                columns = {name: _column(values, name, kind, table) for name, kind, values in cells}
                yield numbered_batch(columns, range(first, first + len(rows)))
                first += len(rows)
        finally:
            if self._dialect == "mysql" and cursor._result:
                # Otherwise PyMySQL would fetch every remaining row before it lets go.
                cursor._result.unbuffered_active = False

    def _begin(self, connection: sa.Connection) -> None:
        for statement in _SESSION.get(self._dialect, []):
            connection.exec_driver_sql(statement)
        if self._schema:
            connection.exec_driver_sql(f"SET LOCAL search_path = {sql_name(self._schema)}")

    @contextmanager
    def _connect(self) -> Iterator[sa.Connection]:
        driver_error = self._engine.dialect.loaded_dbapi.Error
        connection = None
        try:
            connection = self._engine.connect().execution_options(no_parameters=True)
            self._begin(connection)
            yield connection
        except (sa.exc.SQLAlchemyError, driver_error, UnicodeError, TypeError) as error:
            if connection and isinstance(error, TypeError):  # before that, it is an option that the driver lacks
                raise
            raise self._refusal(error, connected=connection is not None) from None
        finally:
            if connection:
                # Hanging up ends the transaction and any rows still on their way.
                with suppress(sa.exc.SQLAlchemyError):
                    connection.invalidate()
                    connection.close()

    def _refusal(self, error: Exception, connected: bool) -> ForensicsError:
        cause = getattr(error, "orig", None) or error
        message = str(cause.args[-1] if cause.args and isinstance(cause.args[-1], str) else cause)
        message = without_secrets(message, self._engine.url).strip().partition("\n")[0].rstrip(".")
        if getattr(cause, "sqlite_errorname", None) == "SQLITE_TOOBIG":
            return TooLargeError(self._origin.name)
        if not connected and re.search(r"\bSSL\b|\bTLS\b|certificate", message):
            cure = "Check that the server offers TLS, and name its authority's certificate with sslrootcert=FILE."
        elif self._options.query and connected:
            cure = "Check the query: it must be one SELECT, and nothing can be written."
        elif self._dialect == "sqlite":
            cure = "If the file is damaged or in use, copy it again with: sqlite3 FILE '.backup COPY'"
        else:
            cure = "Check that the account may read it." if connected else "Check the host, port, user and password."
        return ForensicsError(f"Cannot read {self._origin.name}: {message}. {cure}")


def _pages(cursor: Any) -> Iterator[list[Any]]:
    held: list[Any] = []
    size = 0
    while rows := cursor.fetchmany(_FETCH_ROWS):
        held += rows
        size += len(rows) * max(_size(row) for row in rows[::25])
        if len(held) >= BATCH_ROWS or size >= BATCH_CHARS:
            yield held
            held, size = [], 0
    if held:
        yield held


def _size(row: Any) -> int:
    return sum(len(cell) for cell in row if isinstance(cell, str | bytes))


def _column(values: tuple[Any, ...], name: str, mysql_type: int | None, table: RawTable) -> pa.Array:
    if mysql_type == _MYSQL_TIMESTAMP:  # unlike a DATETIME it is an instant, which --timezone must not shift
        values = tuple(value and f"{value}+00:00" for value in values)
    elif mysql_type == _MYSQL_BIT:
        values = tuple(value and int.from_bytes(value) for value in values)
    column = text_column(values, name, table)
    if (pc.max(pc.binary_length(column)).as_py() or 0) > MAX_RECORD_BYTES:
        raise TooLargeError(table.label)
    return column
