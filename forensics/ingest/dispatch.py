"""From one file or URL to its tables. What a file is, is told by its first bytes; its name only settles doubts."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from forensics.config.errors import ForensicsError
from forensics.ingest.formats.archives import ArchiveLimitError, Unpacking, is_workbook
from forensics.ingest.formats.csv.reader import read_delimited
from forensics.ingest.formats.raw_table import LoadContext, Origin, RawTable, storable
from forensics.ingest.formats.session_folders import SessionFile, history_led_by, is_bookkeeping, joined, session_file
from forensics.ingest.formats.text_window import UTF8, TextFile
from forensics.ingest.options import Source
from forensics.ingest.reshaping.shapes import reshaped
from forensics.ingest.table_choice import chosen_tables

_START_BYTES = 2**18
_ZIP, _GZIP, _OLD_EXCEL = (b"PK\3\4", b"PK\5\6"), b"\x1f\x8b", b"\xd0\xcf\x11\xe0"
_ZSTD = b"\x28\xb5\x2f\xfd"
_UNREADABLE = {
    rb"PGDMP": "a pg_dump in the custom format. Make it plain with: pg_restore -f dump.sql FILE",
    rb"BZh\d1AY|\xfd7zXZ|7z\xbc\xaf|Rar!\x1a": "an archive other than gzip, zstd or ZIP. Unpack it",
    rb"\x37\x7f\x06[\x82\x83]": "the log of a SQLite database. Unpack it beside its database",
    rb"[>#].{,600}?\n## Metadata\s.{,40}?requestType +:": "Copilot's page about one request, which does not keep its "
    "messages as they were sent. Export the prompt's logs as JSON from the Chat Debug view",
    rb".{257}ustar *\0": "a tar archive. Unpack it",
}
_SQLITE_COMPANION = re.compile(r"(.+)-(wal|shm)\.gz")
_JSON = re.compile(r'\s*(\{\s*["}]|\[\s*[\[{\]])')
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson", ".har")
_CASSETTE = re.compile(r"(---\s+)?((http_)?interactions|requests):\s+- ")
_SQL = re.compile(
    r"^(-- (MySQL|MariaDB|PostgreSQL|phpMyAdmin) |/\*M?!\d|CREATE TABLE\s|INSERT INTO\s|PRAGMA \w+=|COPY .* FROM)",
    re.MULTILINE,
)
_SQL_START = re.compile(r"\s*(--|/\*|mysqldump: |(CREATE|INSERT|DROP|PRAGMA|BEGIN|SET|COPY)\s)")
_DECLARES_UTF8 = re.compile(rb"^(/\*!\d+ )?SET (NAMES '?utf8|client_encoding = 'UTF8')", re.MULTILINE)


def read_source(source: Source, context: LoadContext) -> Iterator[RawTable]:
    """Each reader is imported when it is needed: their libraries take longer to load than a small CSV file does."""
    if isinstance(source, str) and "://" in source:
        yield from _read_url(source, context)
    else:
        yield from _read_path(Path(source), context)


def _read_url(source: str, context: LoadContext) -> Iterator[RawTable]:
    from forensics.ingest.formats.database.reader import read_server
    from forensics.ingest.formats.database.url import parse_url, public_name

    url = parse_url(source)
    if url.get_backend_name() in ("sqlite", "duckdb"):
        yield from _read_path(Path((url.database or "").removeprefix("file:")), context)
    else:
        yield from chosen_tables(read_server(url, context), public_name(url), context)


def _read_path(path: Path, context: LoadContext) -> Iterator[RawTable]:
    if not path.is_file() and path.parts[:1] and path.parts[0].startswith("file:"):  # Prisma's URL of a SQLite file
        path = Path(str(path).removeprefix("file:").partition("?")[0])
    if not path.is_file():
        # A URL that lost a slash is a path, and may still hold a password.
        shown = re.sub(r":.*@", ":***@", str(path))
        raise ForensicsError(f"There is no file or folder {shown}. Check the path.")
    if (companion := _SQLITE_COMPANION.fullmatch(path.name)) and path.with_name(f"{companion[1]}.gz").is_file():
        return  # it is read with its database
    stored = path.resolve()
    if is_bookkeeping(stored.as_posix()):
        return
    if file := session_file(stored.as_posix(), stored):
        yield from _read_session(history_led_by(file), context)
        return
    origin = Origin(context.name_of(path), path)
    yield from _read_file(path, origin, context, Unpacking(path, origin.name, context.scratch), 0)


def _read_session(files: list[SessionFile], context: LoadContext, archive: Origin | None = None) -> Iterator[RawTable]:
    if files:
        path, name = joined(files, context.scratch), storable(f"session {files[0].session}, agent {files[0].agent}")
        origin = Origin(f"{archive.name}/{name}", archive.path) if archive else Origin(name, path)
        yield from _read_text(path, b"", origin, context)


def _read_file(
    path: Path, origin: Origin, context: LoadContext, unpacking: Unpacking, depth: int
) -> Iterator[RawTable]:
    try:
        with path.open("rb") as file:
            start = file.read(_START_BYTES)
    except OSError as error:
        raise ForensicsError(f"Cannot read {origin.name}: {error.strerror}. Check its path and permissions.") from None
    for signature, what in _UNREADABLE.items():
        if re.match(signature, start, re.DOTALL):
            raise ForensicsError(f"{origin.name} is {what}, and load the result.")
    if start.startswith((_GZIP, _ZSTD)):
        unpacking.check_depth(depth)
        unpack = unpacking.gunzip if start.startswith(_GZIP) else unpacking.unzstd
        yield from _read_file(unpack(path, origin.name), origin, context, unpacking, depth + 1)
    elif start.startswith(_ZIP) and not is_workbook(path, origin.name):
        unpacking.check_depth(depth)
        yield from _read_zip(path, origin, context, unpacking, depth + 1)
    elif start.startswith(b"SQLite format 3\0") or (start[8:12] == b"DUCK" and b"\0" in start[12:20]):
        yield from _read_database(path, start, origin, context)
    elif context.options.query:
        raise ForensicsError(f"--query needs a database, and {origin.name} is not one. Leave it out, or use --table.")
    elif start.startswith((*_ZIP, _OLD_EXCEL)):
        from forensics.ingest.formats.excel import read_excel

        for sheet in read_excel(path, origin, context):
            yield from reshaped(sheet, context)
    elif start.startswith(b"PAR1"):
        from forensics.ingest.formats.parquet import read_parquet

        yield from reshaped(read_parquet(path, origin, context), context)
    else:
        yield from _read_text(path, start, origin, context)


def _read_zip(path: Path, origin: Origin, context: LoadContext, unpacking: Unpacking, depth: int) -> Iterator[RawTable]:
    """Like a folder, it may hold files that are no export."""
    tables: list[RawTable] = []
    problems: list[str] = []
    sessions: dict[str, list[SessionFile]] = defaultdict(list)
    for stored, member in unpacking.unzip(path, origin.name):
        if file := session_file(stored, member):
            sessions[file.folder].append(file)
        if file or is_bookkeeping(stored):
            continue
        before = len(tables)
        inner = Origin(f"{origin.name}/{PurePosixPath(stored).name}", origin.path)
        try:
            for table in _read_file(member, inner, context, unpacking, depth):
                tables.append(table)
                yield table
        except ForensicsError as error:
            if isinstance(error, ArchiveLimitError) or len(tables) > before:
                raise
            problems.append(str(error))
    for files in sessions.values():
        for table in _read_session(files, context, origin):
            tables.append(table)
            yield table
    if not tables:
        raise ForensicsError(" ".join(problems[:3]) or f"{origin.name} holds sessions with no messages.")
    for table in tables:
        table.warnings += [f"Not loaded: {problem}" for problem in problems]


def _read_database(path: Path, start: bytes, origin: Origin, context: LoadContext) -> Iterator[RawTable]:
    if start.startswith(b"SQLite"):
        from forensics.ingest.formats.database.sqlite_file import read_sqlite as read
    else:
        from forensics.ingest.formats.database.duckdb_file import read_duckdb as read
    return chosen_tables(read(path, origin, context), origin.name, context)


def _read_text(path: Path, start: bytes, origin: Origin, context: LoadContext) -> Iterator[RawTable]:
    # A dump names its own encoding, and its binary columns are in none.
    file = TextFile(path, origin.name, context.options.encoding or (UTF8 if _DECLARES_UTF8.search(start) else None))
    if not file.start.strip():
        raise ForensicsError(f"{origin.name} is empty. Export it again.")
    suffix = path.suffix.lower()
    if _CASSETTE.match(file.start) or (suffix in (".yaml", ".yml") and not _JSON.match(file.start)):
        from forensics.ingest.formats.cassettes import cassette_as_lines

        file = TextFile(cassette_as_lines(path, origin.name, context.scratch), origin.name, UTF8)
    if _JSON.match(file.start) or suffix in _JSON_SUFFIXES:
        from forensics.ingest.json_tables import JsonFile

        tables = chosen_tables(JsonFile(file, origin, context).tables(), origin.name, context, is_json=True)
    elif suffix == ".sql" or (_SQL_START.match(file.start) and _SQL.search(file.start)):
        from forensics.ingest.formats.sql_dump.reader import read_dump

        tables = chosen_tables(read_dump(file, origin, context), origin.name, context)
    else:
        tables = reshaped(read_delimited(file, origin, context), context)
    for table in tables:
        if not context.options.encoding and not file.encoding.startswith("utf"):
            table.warnings.append(
                f"{origin.name} is not UTF-8, and was read as {file.encoding}. "
                "If its letters look wrong, name the encoding with --encoding."
            )
        yield table
