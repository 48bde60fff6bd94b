import tomllib
from datetime import datetime

import pytest

from forensics.config.paths import sample_folder
from sample_data.generator.log import Log
from sample_data.generator.samples import BUILDERS
from tests.samples.reading import NAMES, table


@pytest.mark.parametrize("name", NAMES)
def test_the_committed_files_are_what_the_generator_writes(name):
    differing = [
        path for path, text in BUILDERS[name]().items() if (sample_folder(name) / path).read_bytes() != text.encode()
    ]
    assert not differing, "run python -m sample_data.generator"


@pytest.mark.parametrize("name", NAMES)
def test_a_sample_says_that_it_is_synthetic(name):
    assert "synthetic" in (sample_folder(name) / "README.md").read_text("utf-8")


@pytest.mark.parametrize("name", NAMES)
def test_each_link_of_a_guide_names_a_row_of_that_user(name):
    rows = {row["id"]: row for row in table(name, "recent_messages.csv" if name == "whitaker" else "messages.csv")}
    links = tomllib.loads((sample_folder(name) / "guide.toml").read_text("utf-8"))["links"]
    assert links
    for link in links:
        assert rows[link["place"]["row"]]["user_id"] == link["place"]["user"]


def test_a_fixed_id_that_leaves_no_room_is_refused():
    log = Log()
    visit = log.visit("ann", datetime(2026, 1, 1))
    visit.user("a", row=10)
    visit.assistant("b")
    visit.user("c", row=11)
    with pytest.raises(ValueError, match="before row 11"):
        log.number()
