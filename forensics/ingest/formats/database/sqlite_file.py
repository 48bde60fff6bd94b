"""SQLite files, opened read-only."""

import sqlite3
from pathlib import Path

import sqlalchemy as sa

from forensics.config.errors import ForensicsError
from forensics.ingest.formats.database.reader import SourceDatabase
from forensics.ingest.formats.limits import MAX_RECORD_BYTES
from forensics.ingest.formats.raw_table import LoadContext, Origin, RawTable


def read_sqlite(path: Path, origin: Origin, context: LoadContext) -> list[RawTable]:
    with path.open("rb") as file:
        header = file.read(100)
    has_log = Path(f"{path.resolve()}-wal").exists()
    if _is_cut_short(header, path.stat().st_size, has_log):
        raise ForensicsError(f"{origin.name} is cut short. Copy it again with: sqlite3 FILE '.backup COPY'")
    # Even to read it, SQLite would leave two new files beside a database that keeps a log and has been closed.
    closed = header[18:20] == b"\2\2" and not has_log

    def connect() -> sqlite3.Connection:
        address = f"{path.resolve().as_uri()}?mode=ro&immutable={int(closed)}"
        connection = sqlite3.connect(address, uri=True, check_same_thread=False)
        connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
        connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MAX_RECORD_BYTES)
        return connection

    engine = sa.create_engine("sqlite://", creator=connect, poolclass=sa.NullPool)
    return SourceDatabase(engine, origin, context).tables()


def _is_cut_short(header: bytes, size: int, has_log: bool) -> bool:
    """SQLite itself would fill the rest of a page with zeros, and read them as text."""
    page_size = int.from_bytes(header[16:18])
    page_size = 65_536 if page_size == 1 else page_size or 1
    # The count of pages holds only if it was written with the last change, and no log has later pages.
    if header[24:28] == header[92:96] and not has_log:
        return size < max(int.from_bytes(header[28:32]), 1) * page_size
    return size % page_size > 0
