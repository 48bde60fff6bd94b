"""Rows written into every container, and read back by the readers alone or by a whole load."""

import csv
import gzip
import json
import sqlite3
import tempfile
import zipfile
from contextlib import closing
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet
import xlsxwriter

from forensics.case.database import Database
from forensics.ingest.dispatch import read_source
from forensics.ingest.formats.raw_table import LoadContext, RawTable
from forensics.ingest.options import LoadOptions


@dataclass
class Read:
    raw: RawTable
    rows: list[dict]

    def column(self, name):
        return [row.get(name) for row in self.rows]

    @property
    def reasons(self):
        return [(rejected.place, rejected.reason) for rejected in self.raw.rejected]


@cache
def _engine():
    return Database(Path(tempfile.gettempdir()) / "forensics-never-spills")


def read(source, expected=None, **options):
    """Each table that the readers find, without the rest of a load."""
    with tempfile.TemporaryDirectory() as scratch:
        reading = LoadContext(LoadOptions(**options), Path(scratch), _engine(), expected)
        return [Read(raw, [record for _, record in raw.records()]) for raw in read_source(source, reading)]


def transcript(case, *fields, table="messages"):
    listed = ", ".join(f"{field}::VARCHAR" for field in fields)
    order = "key" if table == "messages" else "source_row, id"
    rows = case.db.rows(f"SELECT {listed} FROM {table} JOIN streams USING (stream) ORDER BY {order}")
    return [row[0] for row in rows] if len(fields) == 1 else rows


def counts(case, table="messages"):
    counted = case.info.tables[table]
    return counted.loaded, counted.skipped, counted.rejected


def as_cells(rows):
    """As a database holds them: the same columns in every row, and anything nested as JSON text."""
    columns = list(dict.fromkeys(column for row in rows for column in row))

    def cell(value):
        return value if value is None or isinstance(value, str) else json.dumps(value)

    return [{column: cell(row.get(column)) for column in columns} for row in rows]


def write_json(path, rows):
    path.write_text(json.dumps(rows, indent=1))


def write_wrapped_json(path, rows):
    path.write_text(json.dumps({"ok": True, "result": {"data": rows}}, ensure_ascii=False), "utf-8-sig")


def write_json_lines(path, rows, encoding="utf-8"):
    path.write_text("".join(json.dumps(row, ensure_ascii=False) + "\r\n" for row in rows), encoding, newline="")


def write_csv(path, rows):
    cells = as_cells(rows)
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, cells[0])
        writer.writeheader()
        writer.writerows(cells)


def write_excel(path, rows):
    cells = as_cells(rows)
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        for number, values in enumerate([cells[0].keys(), *(row.values() for row in cells)]):
            for column, value in enumerate(values):
                sheet.write_string(number, column, value or "")


def _arrow(rows):
    cells = as_cells(rows)
    return pa.Table.from_pylist(cells, pa.schema(dict.fromkeys(cells[0], pa.string())))


def write_parquet(path, rows):
    pyarrow.parquet.write_table(_arrow(rows), path)


def write_duckdb(path, rows):
    with duckdb.connect(path) as connection:
        connection.from_arrow(_arrow(rows)).create("messages")


def write_sqlite(path, rows, table="messages"):
    cells = as_cells(rows)
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute(f"CREATE TABLE {table} ({', '.join(map(json.dumps, cells[0]))})")
        marks = ", ".join("?" * len(cells[0]))
        connection.executemany(f"INSERT INTO {table} VALUES ({marks})", [list(row.values()) for row in cells])


def write_sqlite_dump(path, rows):
    write_sqlite(path.with_suffix(".source"), rows)
    with closing(sqlite3.connect(path.with_suffix(".source"))) as connection:
        path.write_text("\n".join(connection.iterdump()), "utf-8", newline="")


def write_mysql_dump(path, rows):
    escapes = str.maketrans({"\\": "\\\\", "'": "\\'", '"': '\\"', "\n": "\\n", "\r": "\\r", "\x1a": "\\Z"})
    cells = as_cells(rows)
    columns = ", ".join(f"`{column}` text" for column in cells[0])
    literals = [["NULL" if cell is None else f"'{cell.translate(escapes)}'" for cell in row.values()] for row in cells]
    values = ",".join(f"({','.join(row)})" for row in literals)
    path.write_text(f"CREATE TABLE `messages` ({columns});\nINSERT INTO `messages` VALUES {values};\n", "utf-8")


def write_postgresql_dump(path, rows):
    escapes = str.maketrans({"\\": "\\\\", "\t": "\\t", "\n": "\\n", "\r": "\\r"})
    cells = as_cells(rows)
    lines = ["\t".join("\\N" if cell is None else cell.translate(escapes) for cell in row.values()) for row in cells]
    head = f"COPY public.messages ({', '.join(map(json.dumps, cells[0]))}) FROM stdin;"
    path.write_text(
        "\n".join(["-- PostgreSQL database dump", head, *lines, "\\.", "-- PostgreSQL database dump complete"]), "utf-8"
    )


def write_gzip(path, rows):
    write_json_lines(path, rows)
    path.write_bytes(gzip.compress(path.read_bytes()))


def write_zip(path, rows):
    write_sqlite(path.with_suffix(".source"), rows)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(path.with_suffix(".source"), "backup/app.db")


CONTAINERS = {
    "array.json": write_json,
    "wrapped.json": write_wrapped_json,
    "lines.jsonl": write_json_lines,
    "utf16.jsonl": lambda path, rows: write_json_lines(path, rows, "utf-16"),
    "table.csv": write_csv,
    "book.xlsx": write_excel,
    "table.parquet": write_parquet,
    "app.duckdb": write_duckdb,
    "app.sqlite": write_sqlite,
    "sqlite.sql": write_sqlite_dump,
    "mysql.sql": write_mysql_dump,
    "postgresql.sql": write_postgresql_dump,
    "lines.jsonl.gz": write_gzip,
    "backup.zip": write_zip,
}


def written(folder, container, rows):
    CONTAINERS[container](folder / container, rows)
    return folder / container
