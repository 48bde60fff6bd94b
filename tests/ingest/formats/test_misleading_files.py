"""Files that can be read wrongly with no error: each loads whole, or says what is wrong."""

import pytest

import forensics
from forensics import ForensicsError
from forensics.ingest.options import LoadOptions


def outcome(source, **options):
    with forensics.load(source, options=LoadOptions(**options)) as case:
        counts = case.info.tables["messages"]
        return counts.loaded, counts.rejected, " ".join(case.info.warnings)


@pytest.mark.parametrize(
    ("name", "loaded"), [("gz-sqlite-wal", 2000), ("pg-atomic-body/dump.sql", 2), ("pg-inserts-generated/dump.sql", 2)]
)
def test_every_row_loads_and_no_other(shared_cases, name, loaded):
    assert outcome(shared_cases / "files" / name)[:2] == (loaded, 0)


def test_an_open_quote_costs_its_own_row(shared_cases):
    assert outcome(shared_cases / "files/open-quote", date_order="day_first")[:2] == (20, 2)


@pytest.mark.parametrize(
    ("name", "warning"),
    [("one-stray-date", "03/14/2026"), ("sqlite-dump-cut-silent", "cut"), ("mysql-two-databases/dump.sql", "staging")],
)
def test_a_doubt_is_said(shared_cases, name, warning):
    assert warning in outcome(shared_cases / "files" / name)[2]


def test_a_database_file_cut_short_is_refused(shared_cases):
    with pytest.raises(ForensicsError, match="cut short"):
        outcome(shared_cases / "files/sqlite-file-cut")
