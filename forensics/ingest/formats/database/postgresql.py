"""Rows from PostgreSQL through COPY, several times faster than fetching them, and as the server itself spells them."""

import re
import selectors
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from threading import Event
from typing import Any

import pyarrow as pa
import sqlalchemy as sa
from psycopg import errors, pq

from forensics.ingest.formats.limits import MAX_RECORD_BYTES
from forensics.ingest.formats.raw_table import RawTable
from forensics.ingest.formats.sql_dump.copy_text import copy_batches
from forensics.ingest.formats.text_window import TooLargeError

_BLOCK_BYTES = 4 * 2**20
_PATIENCE_S = 0.25


def hidden_rows(connection: sa.Connection, query: str, quoted: str | None, label: str) -> list[str]:
    """A warning if row-level security decides what this account sees of the table, or of one that the query names."""
    guarded = connection.execute(
        sa.text(
            """SELECT relname, oid = to_regclass(:quoted) FROM pg_class
            WHERE CASE WHEN relrowsecurity THEN row_security_active(oid) END"""
        ),
        {"quoted": quoted},
    )
    return [
        f"{label}: row-level security on {name!r} may hide rows from this account, and missing rows can look like "
        "faults. Read it as the table's owner, or with an account that has BYPASSRLS."
        for name, is_it in guarded
        if (is_it if quoted else re.search(rf"\b{re.escape(name)}\b", query, re.IGNORECASE))
    ]


def copied_batches(
    connection: Any, query: str, table: RawTable, waiting: Callable[[], None]
) -> Generator[pa.RecordBatch]:
    """The next rows arrive while the last are stored. `waiting` is called meanwhile, and may cancel by raising."""
    stopped = Event()
    # The line break ends any comment at the end of the query.
    batches = _batches(connection.pgconn, f"COPY ({query}\n) TO STDOUT", table, stopped)
    with ThreadPoolExecutor(1) as pool:
        try:
            coming = pool.submit(next, batches, None)
            while True:
                while wait([coming], timeout=_PATIENCE_S).not_done:
                    waiting()
                if (batch := coming.result()) is None:
                    return
                coming = pool.submit(next, batches, None)
                yield batch
        finally:
            stopped.set()


def _batches(server: "pq.abc.PGconn", statement: str, table: RawTable, stopped: Event) -> Iterator[pa.RecordBatch]:
    columns = table.columns.copy()
    first = 1
    for block, count in _blocks(server, statement, stopped):
        if len(block) > _BLOCK_BYTES + MAX_RECORD_BYTES:
            raise TooLargeError(table.label)
        yield from copy_batches(block, range(first, first + count), table, columns)
        first += count


def _blocks(server: "pq.abc.PGconn", statement: str, stopped: Event) -> Iterator[tuple[bytes, int]]:
    """Lines and how many they are, straight from libpq: psycopg's own COPY spends several times as long on each."""
    with selectors.DefaultSelector() as selector:
        selector.register(server.socket, selectors.EVENT_READ)

        def receive() -> None:
            while not stopped.is_set():
                if not server.flush() and selector.select(_PATIENCE_S):
                    return server.consume_input()
            raise InterruptedError

        def check_result() -> None:
            while server.is_busy():
                receive()
            result = server.get_result()
            if result and result.status == pq.ExecStatus.FATAL_ERROR:
                raise errors.error_from_result(result)

        server.send_query_params(statement.encode(), [])  # which takes one statement and no more
        check_result()
        block, count = bytearray(), 0
        next_row = server.get_copy_data
        while True:
            size, line = next_row(1)
            if size > 0:
                block += line
                count += 1
                continue
            if block and (size < 0 or len(block) >= _BLOCK_BYTES):
                yield bytes(block), count
                block, count = bytearray(), 0
            if size < 0:
                return check_result()
            receive()
