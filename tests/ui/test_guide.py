import pytest

from forensics.config.paths import sample_folder
from forensics.ui.overview.guide import read_guide
from tests.cases import chat, page_text
from tests.samples.reading import NAMES, table


@pytest.mark.parametrize("name", NAMES)
def test_each_step_opens_a_page_that_shows_its_row(open_page, name):
    rows = {row["id"]: row for row in table(name, "recent_messages.csv" if name == "whitaker" else "messages.csv")}
    page = open_page("load")
    for step in read_guide(sample_folder(name)).steps:
        page.switch_page(f"pages/{step.page}.py")
        page.query_params = {"case": f"sample-{name}", **step.query}
        assert not page.run().exception, step
        assert rows[step.query["row"]]["content"][:15] in page_text(page), step


def test_a_case_of_ones_own_has_no_guide(open_page, make_case):
    assert "From the complaint to the cause" not in page_text(open_page("overview", make_case(chat(("user", "Hi")))))
