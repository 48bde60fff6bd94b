"""The statements of a load that pass over every row: with progress, and within the memory limit."""

import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait

import duckdb

from forensics.case.database import Database, logged_sql, sql_text
from forensics.config.progress import report_progress
from forensics.ingest.formats.raw_table import ScanPieces

# Below this, handing rows from one thread to another costs more than it gains.
RELAY_BYTES = 2**24
_ROW_GROUP, _VECTOR = 122_880, 2048  # DuckDB's
_BATCH_BYTES = 24 * 2**20
_PIECE_BYTES = 2**27
_ON_DISK = "on_disk"
# Sorting takes about twice the room of its input.
_SHARE_OF_MEMORY = 0.35
_SHARE_POOLED = 0.9
# Each part scans all rows again, so beyond this many it is cheaper to let the sort spill.
_MOST_PARTS = 16
_WITH_PROGRESS = "SET enable_progress_bar = true; SET enable_progress_bar_print = false"


def copy_scan(
    db: Database,
    scan: str,
    name: str,
    text_bytes: int,
    row_bytes: int,
    step: str,
    *,
    is_serial: bool,
    pieces: ScanPieces | None = None,
) -> str:
    """Copy a scan into a new table, and return the table's name.

    A table that DuckDB spills is compressed and written again at every pass, so one too large for memory goes into a
    plain file, where a pass only reads.
    """
    # Several batches and row groups are held at once, outside the limit, so they are sized by their text.
    rows = min(_ROW_GROUP, max(1, _BATCH_BYTES // max(row_bytes, 1) // _VECTOR) * _VECTOR)
    in_use = db.value("SELECT sum(memory_usage_bytes) FROM duckdb_memory() WHERE tag = 'IN_MEMORY_TABLE'")
    # In memory, a table takes about twice the room of its text.
    if in_use + 2 * text_bytes > db.memory_limit_bytes() * _SHARE_OF_MEMORY:
        file = sql_text(db.scratch.with_suffix(".duckdb"))
        db.rows(f"ATTACH IF NOT EXISTS {file} AS {_ON_DISK} (RECOVERY_MODE no_wal_writes, ROW_GROUP_SIZE {rows})")
        # Blocks now come and go all the time, and reusing their memory is far cheaper than asking the system anew.
        db.rows(f"SET block_allocator_memory = '{int(db.memory_limit_bytes() * _SHARE_POOLED)} bytes'")
        name = f"{_ON_DISK}.{name}"
    else:
        pieces = None
    db.rows("SET force_compression = 'uncompressed'")
    try:
        if not (is_serial and text_bytes > RELAY_BYTES and _relay(db, scan, name, rows, step, pieces)):
            _run_long(db, f"CREATE TABLE {name} AS {scan}", step)
        if name.startswith(_ON_DISK):
            db.rows(f"CHECKPOINT {_ON_DISK}")
    finally:
        db.rows("RESET force_compression")
    return name


def store_in_order(db: Database, table: str, rows: str, places: str, columns: list[str], step: str) -> None:
    """Fill a table of the evidence from `rows`, in the order of the `key` that the query `places` gives each `seq`.

    Numbering rows takes one thread, so `places` does it apart from their text, and then every thread stores them.
    """
    _run_long(db, f"CREATE TABLE places AS {places}", step)
    placed = {name for name, *_ in db.rows("DESCRIBE places")}
    listed = ", ".join(f'{"places" if name in placed else "unplaced"}."{name}"' for name in columns)
    total = db.value("SELECT count(*) FROM places")
    parts = _sorting_parts(db, total)
    for part in range(parts):
        _run_long(
            db,
            f"""INSERT INTO evidence.{table} BY NAME SELECT {listed} FROM {rows} unplaced JOIN places USING (seq)
            WHERE key >= {total * part // parts} AND key < {total * (part + 1) // parts} ORDER BY key""",
            step,
            part,
            parts,
        )
    db.rows("DROP TABLE places")


def _sorting_parts(db: Database, rows: int) -> int:
    """In how many parts so many of the rows on disk must be sorted for each part to fit in memory."""
    row_bytes = db.value(
        f"""SELECT any_value(used_blocks * block_size) / nullif(sum(estimated_size), 0)
        FROM pragma_database_size() JOIN duckdb_tables() USING (database_name) WHERE database_name = '{_ON_DISK}'"""
    )
    room = db.memory_limit_bytes() * _SHARE_OF_MEMORY
    return max(1, min(_MOST_PARTS, math.ceil(rows * (row_bytes or 0) / room)))


def _run_long(db: Database, sql: str, step: str, part: int = 0, parts: int = 1) -> None:
    with db.cursor() as cursor:
        cursor.execute(_WITH_PROGRESS)
        _watch(cursor, sql, step, lambda: (part + max(cursor.query_progress(), 0) / 100) / parts)


def _relay(db: Database, scan: str, name: str, rows: int, step: str, pieces: ScanPieces | None) -> bool:
    """A serial scan would also store its rows in one thread. Passed on as Arrow batches, they are stored by all.

    False if the batches did not fit in memory, as when a file's later rows are far longer than its first.
    """
    import pyarrow as pa

    done = 0.0

    def batches(scans: Iterator[tuple[str, float]]) -> Iterator[pa.RecordBatch]:
        nonlocal done
        for piece, before in scans:
            done = before
            yield from reader.sql(piece).to_arrow_reader(rows)

    with db.cursor() as reader, db.cursor() as writer:
        reader.execute(_WITH_PROGRESS)
        try:
            if pieces:
                schema = reader.sql(f"FROM ({scan}) LIMIT 0").to_arrow_table().schema
                scans = pieces(db.scratch.with_suffix(".piece"), min(_PIECE_BYTES, db.memory_limit_bytes() // 8))
                writer.register("relayed", pa.RecordBatchReader.from_batches(schema, batches(scans)))
            else:
                writer.register("relayed", reader.sql(scan).to_arrow_reader(rows))
            sql = f"CREATE TABLE {name} AS FROM relayed"
            _watch(writer, sql, step, lambda: done if pieces else reader.query_progress() / 100)
        except duckdb.Error as error:
            # The reader's errors come through Arrow, which keeps only their text.
            if "Out of Memory Error" not in str(error).partition("\n")[0]:
                raise
            return False
    return True


def _watch(cursor: duckdb.DuckDBPyConnection, sql: str, step: str, done: Callable[[], float]) -> None:
    """Run a statement with progress, and stop it if the listener raises."""
    with logged_sql(sql), ThreadPoolExecutor(1) as pool:
        running = pool.submit(cursor.execute, sql)
        try:
            while True:
                share = done()
                report_progress(step, min(share, 1) if share > 0 else None)
                if wait([running], timeout=0.25).done:
                    break
        except BaseException:
            while wait([running], timeout=0.02).not_done:
                cursor.interrupt()
            raise
        running.result()
