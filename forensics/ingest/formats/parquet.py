"""Parquet, read by DuckDB. Nested objects become dotted columns, and lists become JSON."""

from collections.abc import Iterator
from pathlib import Path

import duckdb
import pyarrow as pa
from duckdb.sqltypes import DuckDBPyType

from forensics.case.database import sql_files
from forensics.config.errors import ForensicsError
from forensics.ingest.formats.headers import column_names, sql_name
from forensics.ingest.formats.raw_table import ROW, LoadContext, Origin, RawTable

_USUAL_COMPRESSION = 2
_BATCH_ROWS = 10_000


def read_parquet(path: Path, origin: Origin, context: LoadContext) -> RawTable:
    file = sql_files([path.resolve()])
    try:
        with context.db.cursor() as cursor:
            relation = cursor.sql(f"FROM {file}")
            fields = zip(relation.columns, relation.types, strict=True)
            leaves = [leaf for name, kind in fields for leaf in _leaves(name, sql_name(name), kind)]
    except (duckdb.Error, UnicodeError) as error:
        raise _damaged(origin, error) from None
    columns = column_names([name for name, _ in leaves])
    scan = f"SELECT {', '.join(f'{sql} AS c{index}' for index, (_, sql) in enumerate(leaves))} FROM {file}"

    def batches() -> Iterator[pa.RecordBatch]:
        try:
            with context.db.cursor() as cursor:
                for batch in cursor.sql(f"SELECT *, row_number() OVER () FROM ({scan})").to_arrow_reader(_BATCH_ROWS):
                    yield batch.rename_columns([*columns, ROW])
        except (duckdb.Error, pa.ArrowException, OSError, UnicodeError) as error:
            raise _damaged(origin, error) from None

    size = _USUAL_COMPRESSION * path.stat().st_size
    return RawTable(origin=origin, columns=columns, scan=scan, scan_bytes=size, batches=batches())


def _leaves(name: str, sql: str, kind: DuckDBPyType) -> Iterator[tuple[str, str]]:
    if kind.id == "struct":
        for key, child in kind.children:
            if isinstance(child, DuckDBPyType):
                yield from _leaves(f"{name}.{key}", f"({sql}).{sql_name(key)}", child)
    elif kind.id in ("list", "array", "map", "variant"):
        yield name, f"to_json({sql})::VARCHAR"
    elif kind.id == "blob":  # some writers do not mark text as text
        yield name, f"coalesce(try(decode({sql})), hex({sql}))"
    else:
        yield name, f"{sql}::VARCHAR"


def _damaged(origin: Origin, error: Exception) -> ForensicsError:
    cause = str(error).splitlines()[0].rstrip(".")
    return ForensicsError(f"{origin.name} cannot be read as Parquet: {cause}. It may be cut short; export it again.")
