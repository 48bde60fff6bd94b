from datetime import datetime

import duckdb
import pytest
import xlsxwriter

from forensics.config.errors import ForensicsError
from tests.ingest.loading import load

MOMENT = datetime(2026, 7, 14, 9, 15, 2, 250_000)


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd hh:mm:ss"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return {path.name: path.read_bytes()}


def test_a_workbook_gives_every_sheet_that_fits(tmp_path):
    chat = [["Export of July"], [], ["ID", "User", "Role", "Text", "Date", "Time"]]
    chat += [[22899 + n, "ann", "user", n, MOMENT.date(), MOMENT.time()] for n in range(1200)]
    chat += [[], ["x1", "ann", "bot", " words ", MOMENT.date(), MOMENT.time()], [5, "ann", "bot", "x", "?", "?"]]
    topics = [["user", "topic", "created_at"], ["ann", "snacks", MOMENT]]
    loaded = load(tmp_path, workbook(tmp_path / "a.xlsx", Chat=chat, Empty=[], topic_cache=topics))
    rows = loaded.messages("id, content, created_at")
    assert (rows[0], rows[-1]) == (("22899", "0", MOMENT), ("x1", " words ", MOMENT))
    assert loaded.counts() == (1203, 1201, 1, 1)
    assert loaded.rows("SELECT place FROM rejected") == [("row 1206",)]
    assert loaded.rows("SELECT kind, created_at FROM ledger") == [("topic", MOMENT)]


def test_a_sheet_can_be_chosen(tmp_path):
    sheets = {name: [["role", "text"], ["user", name]] for name in ("June", "July")}
    files = workbook(tmp_path / "a.xlsx", **sheets)
    assert load(tmp_path, files, table="july").messages("content") == ["July"]
    with pytest.raises(ForensicsError, match=r"no sheet 'May'\. Choose from 'June', 'July'"):
        load(tmp_path, files, table="May")


def test_a_sheet_with_a_vast_range_is_refused_before_it_is_read(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "role")
        sheet.write("ZZ100000", "x")
    with pytest.raises(ForensicsError, match="over the limit for workbooks"):
        load(tmp_path, {"a.xlsx": (tmp_path / "a.xlsx").read_bytes()})


@pytest.fixture
def parquet(tmp_path):
    duckdb.execute(
        f"""COPY (SELECT 7.0::DOUBLE AS id, {{'id': 'ann', 'tags': [1, 2]}} AS "user", false AS is_bot,
        'NULL' AS content, TIMESTAMPTZ '2026-07-14 11:15:02.25+02' AS created_at) TO '{tmp_path / "a.parquet"}'"""
    )
    return (tmp_path / "a.parquet").read_bytes()


def test_parquet_keeps_its_types_and_nesting(tmp_path, parquet):
    loaded = load(tmp_path, {"a.parquet": parquet}, timezone="Asia/Tokyo")
    assert loaded.messages("id, user_id, role, content, created_at, extra_0") == [
        ("7", "ann", "user", "NULL", MOMENT, "[1,2]")
    ]


def test_files_that_were_cut_short_are_refused(tmp_path, parquet):
    with pytest.raises(ForensicsError, match=r"a\.parquet cannot be read as Parquet"):
        load(tmp_path / "p", {"a.parquet": parquet[:-20]})
    [book] = workbook(tmp_path / "a.xlsx", Chat=[["role", "text"]]).values()
    with pytest.raises(ForensicsError, match=r"a\.xlsx"):
        load(tmp_path / "x", {"a.xlsx": book[:-200]})
