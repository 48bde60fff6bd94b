"""A request that is true to the record clears nobody where the record itself is in doubt."""

import pytest

from tests.cases import chat
from tests.provenance.logs import TALK, analysed, request


@pytest.mark.parametrize(
    ("following", "verdict"),
    [
        ("How do you know that? I had cleared the chat.", "unknown"),
        ("You never told me about Thursday.", "unknown"),
        ("I attached a photo of it.", "unknown"),
        ("I didn't hear that part.", "unknown"),
        ("I already told you that it is the grey one.", "context_intact"),
        ("I press flowers, so the tent must stay dry.", "context_intact"),
    ],
)
def test_what_the_user_did_or_saw_in_the_app_is_on_no_record(make_case, following, verdict):
    analysis = analysed(make_case, [request(3, 1, 2, 3, response=TALK[3][1])], chat(*TALK[:4], ("user", following)))
    assert analysis.explain("4")["verdict"] == verdict


@pytest.mark.parametrize(
    ("reply", "verdict"), [("We do, in small tubes.", "unknown"), ("Both parcels go to your office in Leeds.", "fault")]
)
def test_a_row_that_was_stored_twice_and_is_sent_twice(make_case, reply, verdict):
    rows = chat(*TALK[:3], *TALK[2:5], ("assistant", reply))
    rows[3]["created_at"] = rows[2]["created_at"]
    explained = analysed(make_case, [request(6, 1, 2, 3, 3, 4, 5, response=reply)], rows).explain("7")
    assert explained["verdict"].endswith(verdict)
    assert [cause["kind"] for cause in explained["causes"]] == ["duplicate_write"] * (verdict == "fault")


@pytest.mark.parametrize(("following", "is_named"), [("No, that is not what I wanted.", True), (TALK[4][1], False)])
def test_a_last_message_that_the_app_wrote(make_case, following, is_named):
    order, more = "Carry on from where you stopped.", "And the courier rings twice."
    requests = [request(3, 1, 2, 3, response=TALK[3][1]), request(3, 1, 2, 3, 4, ("user", order), response=more)]
    explained = analysed(make_case, requests, chat(*TALK[:4], ("assistant", more), ("user", following))).explain("5")
    assert [line["text"] for cause in explained["causes"] for line in cause["evidence"]] == [order] * is_named
    assert explained["verdict"] != "context_intact"
