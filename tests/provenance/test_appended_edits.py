"""An app that appends an edit or a regeneration leaves the same log as a user who writes the message again."""

import pytest

from forensics import Analysis, load
from tests.cases import chat, write_rows
from tests.provenance.logs import TALK, items

FIRST = [("user", "My budget is 1400 euros a night."), ("assistant", "With 1400 you can have a suite on the canal.")]
VERSIONS = {
    "regenerated": FIRST[0][1],
    "a number": "My budget is 140 euros a night.",
    "a denial": "My budget is not 1400 euros a night!",
    "a detail": "My budget is 1400 euros a night, with breakfast.",
}
NEW_REPLY = "Understood, I shall search accordingly."


@pytest.fixture
def explain(tmp_path):
    def run(again, *later, with_store=False, **options):
        talk = [*TALK[:2], *FIRST, ("user", again), ("assistant", NEW_REPLY), *later]
        calls = [
            {"user_id": "ann", "created_at": 10 * n - 10, "messages": items(*talk[:n]), "response": talk[n][1]}
            for n in range(1, len(talk), 2)
        ]
        write_rows(tmp_path / "requests.csv", calls)
        if with_store:
            write_rows(tmp_path / "messages.csv", chat(*talk))
        with load(tmp_path) as case:
            return Analysis(case).explain(text=talk[-1][1], **options)

    return run


@pytest.mark.parametrize("about", [None, "broken pole"])
@pytest.mark.parametrize("version", VERSIONS)
def test_a_log_alone_does_not_clear_a_turn_that_may_replace_the_one_before(explain, version, about):
    explanation = explain(VERSIONS[version], about=about)
    assert explanation["verdict"] == "unknown"
    assert "edited or regenerated" in explanation["summary"]


@pytest.mark.parametrize(
    ("reply", "verdict"),
    [("I have booked the suite on the canal for 1400.", "unknown"), ("Trams run until midnight.", "context_intact")],
)
def test_a_later_turn_is_in_doubt_only_if_its_reply_draws_on_the_first_version(explain, reply, verdict):
    assert explain(VERSIONS["a number"], ("user", "What comes next?"), ("assistant", reply))["verdict"] == verdict


@pytest.mark.parametrize("again", ["My budget is 1400 pounds a week.", "Yes, 1400 euros a night is the budget."])
def test_the_same_subject_in_other_words_is_a_new_message(explain, again):
    assert explain(again)["verdict"] == "context_intact"


def test_a_store_that_holds_both_messages_settles_it(explain):
    assert explain(VERSIONS["a number"], with_store=True)["verdict"] == "context_intact"
