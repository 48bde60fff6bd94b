"""Workbooks (xlsx, xls and ods): a table for each sheet that has any rows."""

import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path

import fastexcel
import pyarrow as pa
import pyarrow.compute as pc

from forensics.config.errors import ForensicsError
from forensics.ingest.formats.headers import SEARCHED_ROWS, column_names, find_header
from forensics.ingest.formats.limits import MAX_SHEET_CELLS, MAX_WORKBOOK_BYTES
from forensics.ingest.formats.raw_table import LoadContext, Origin, RawTable, numbered_batch

_LONGEST_CELL = 32_767
_MOST_ROWS = (65_536, 1_048_576)  # of xls and of xlsx


def read_excel(path: Path, origin: Origin, context: LoadContext) -> Iterator[RawTable]:
    try:
        _refuse_too_large(path, origin)
        # Given bytes, the library goes by the content and not by the file's name.
        workbook = fastexcel.read_excel(path.read_bytes())
        wanted = context.options.table
        names = [name for name in workbook.sheet_names if wanted is None or name.casefold() == wanted.casefold()]
        if not names:
            choices = ", ".join(map(repr, workbook.sheet_names))
            raise ForensicsError(f"{origin.name} has no sheet {wanted!r}. Choose from {choices} with --table.")
        # As text throughout: guessing a column's type would drop the cells that do not fit it.
        sheets = {
            name: workbook.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_arrow() for name in names
        }
    except (fastexcel.FastExcelError, zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, OSError) as error:
        cause = str(error).splitlines()[0].rstrip(".")
        raise ForensicsError(
            f"{origin.name} cannot be read as a workbook: {cause}. Save it again without a password, or as CSV."
        ) from None
    if not any(cells.num_rows for cells in sheets.values()):
        raise ForensicsError(f"{origin.name} is empty. Export it again.")
    for name, cells in sheets.items():
        if cells.num_rows:
            table = _table(cells, origin, name, context)
            table.table_choices = workbook.sheet_names
            yield table


def _table(cells: pa.RecordBatch, origin: Origin, sheet: str, context: LoadContext) -> RawTable:
    top = [[cell or "" for cell in row.values()] for row in cells.slice(0, SEARCHED_ROWS).to_pylist()]
    header = find_header(top, context.options)
    names = column_names(top[header])
    body = [column.cast(pa.string()) for column in cells.slice(header + 1).columns]
    table = RawTable(origin=origin, source_table=sheet, columns=names, row_offset=header + 1, spells_nulls=True)
    table.batches = [numbered_batch(dict(zip(names, body, strict=True)), range(1, cells.num_rows - header))]
    if cells.num_rows in _MOST_ROWS:
        table.warnings.append(f"{table.label} has as many rows as a sheet can hold, so the export may be cut short.")
    if any(pc.max(pc.utf8_length(column)).as_py() == _LONGEST_CELL for column in body):
        table.warnings.append(f"{table.label} has a cell as long as a cell can be, so its text may be cut short.")
    return table


def _refuse_too_large(path: Path, origin: Origin) -> None:
    """A workbook is unpacked whole, and a sheet takes memory for every cell of its range, however empty."""
    size, cells = path.stat().st_size, 0
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
            for member in archive.namelist():
                if member.startswith("xl/worksheets/") and member.endswith(".xml"):
                    with archive.open(member) as sheet:
                        cells = max(cells, _cells_in_range(sheet.read(4096)))
    if size > MAX_WORKBOOK_BYTES or cells > MAX_SHEET_CELLS:
        raise ForensicsError(
            f"{origin.name} is over the limit for workbooks ({MAX_WORKBOOK_BYTES // 2**30} GB unpacked, and "
            f"{MAX_SHEET_CELLS:,} cells in a sheet's range). Save the sheet as CSV."
        )


def _cells_in_range(start: bytes) -> int:
    if not (corner := re.search(rb'<dimension ref="[A-Z]+\d+:([A-Z]{1,3})(\d{1,9})"', start)):
        return 0
    width = sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(corner[1])))
    return int(width * int(corner[2]))
