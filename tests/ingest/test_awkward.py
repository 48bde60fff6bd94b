"""To add a case, add a file. One in `same` must load as clean.csv does; one in `refused` is named after its error."""

import re
from pathlib import Path

import pytest

from forensics.config.errors import ForensicsError
from forensics.ingest.load import load_case
from tests.ingest.loading import Loaded

AWKWARD = Path(__file__).parent / "awkward"
COLUMNS = "id, user_id, role, content, created_at::VARCHAR, pause_us"


def files_in(folder):
    return pytest.mark.parametrize("path", sorted((AWKWARD / folder).iterdir()), ids=lambda path: path.name)


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clean")
    return Loaded(folder, load_case([AWKWARD / "clean.csv"], folder)).messages(COLUMNS)


def test_the_clean_file_is_read_exactly(clean):
    assert clean == [
        ("22899", "ann", "user", "Any nut-free snacks, for the café?", "2026-07-07 09:15:02", None),
        ("22900", "ann", "assistant", 'Try "rice cakes" – they’re 2 € each.', "2026-07-07 09:15:02", 0),
        ("22901", "bob", "user", " #1: two\nlines; one | bar ", "2026-07-14 00:01:09", None),
        ("22902", "bob", "assistant", "", "2026-07-14 13:20:44", 47_975_000_000),
    ]


@files_in("same")
def test_gives_the_same_rows_as_the_clean_file(path, clean, tmp_path):
    loaded = Loaded(tmp_path, load_case([path], tmp_path))
    assert loaded.messages(COLUMNS) == clean
    assert loaded.info.tables["messages"].rejected == 0


@files_in("refused")
def test_is_refused_with_its_name_and_the_cause(path, tmp_path):
    with pytest.raises(ForensicsError) as refusal:
        load_case([path], tmp_path / "case")
    message = str(refusal.value)
    assert path.name in message
    assert path.stem in re.sub(r"\W+", "_", message.replace(path.name, ""))
    assert not (tmp_path / "case").exists()
