"""A request that is true to the record clears nobody where the record itself is in doubt."""

import pytest

from forensics.config.errors import ForensicsError
from tests.cases import chat
from tests.provenance.logs import CALL, RESULT, TALK, analysed, items, request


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


@pytest.mark.parametrize(("pause", "kinds"), [(2, ["duplicate_write"]), (60, [])])
def test_a_turn_that_comes_again_sooner_than_it_could_be_typed(make_case, pause, kinds):
    rows = chat(*TALK[:4], (*TALK[2], 30 + pause), ("assistant", "A second one is on its way.", 35 + pause))
    explained = analysed(make_case, [request(5, 1, 2, 3, 4, 3) | {"created_at": 30 + pause}], rows).explain("6")
    assert [cause["kind"] for cause in explained["causes"]] == kinds


def test_a_reply_that_only_the_log_holds_is_said_to_be_there(make_case):
    unstored = "A courier takes the pole to the office by bicycle."
    analysis = analysed(make_case, [request(3, 1, 2, 3, response=unstored, id="call-9")])
    with pytest.raises(ForensicsError, match="returned these words in request call-9"):
        analysis.explain(text="takes the pole to the office")


def test_the_tools_definitions_are_not_lost_where_the_call_has_them(make_case):
    tools = [{"type": "function", "function": {"name": "stock", "description": "Lists tubes with sizes and prices"}}]
    reply = "I can't find the sizes and prices of the tubes, and have no record of lists."
    bodies = [(1, items(1)), (3, items(1, 2, 3)), (5, items(1, 2, 3, 4, 5))]
    requests = [request(turn) | {"messages": {"messages": sent, "tools": tools}} for turn, sent in bodies]
    assert analysed(make_case, requests, chat(*TALK[:5], ("assistant", reply))).explain("6")["causes"] == []


@pytest.mark.parametrize(
    ("reply", "verdict"), [("There are tubes, but I cannot name them.", "unknown"), ("In stock.", "context_intact")]
)
def test_a_reply_that_lacks_what_a_tool_may_have_returned(make_case, reply, verdict):
    requests = [request(1, 5, CALL, RESULT, response=reply)]
    assert analysed(make_case, requests, chat(TALK[4], ("assistant", reply))).explain("2")["verdict"] == verdict


@pytest.mark.parametrize(("instructed", "verdict"), [(0, "context_intact"), (1, "unknown"), (3, "context_fault")])
def test_a_conversation_that_never_had_the_system_prompt_that_others_get(make_case, instructed, verdict):
    prompt, rows, requests = "You sell camping gear, and never quote prices.", chat(*TALK[:2]), [request(1, 1)]
    for number in range(3):
        asked = ("user", f"Is stove number {number} in stock?")
        rows += chat(asked, ("assistant", f"Number {number} is."), user=f"u{number}")
        sent = [("system", prompt)] * (number < instructed)
        requests += [request(1, *sent, asked, user=f"u{number}") | {"message_id": None}]
    explained = analysed(make_case, requests, rows).explain("2")
    assert explained["verdict"] == verdict
    assert [line["text"] for cause in explained["causes"] for line in cause["evidence"]] == [prompt] * (instructed == 3)


@pytest.mark.parametrize(("reply", "kinds"), [("I never looked anything up.", ["rows_not_sent"]), (TALK[5][1], [])])
def test_a_reply_that_disowns_a_tool_call_which_is_no_longer_sent(make_case, reply, kinds):
    requests = [request(1, 1, CALL, RESULT, response=TALK[1][1]), request(3, 1, 2, 5, response=reply)]
    explained = analysed(make_case, requests, chat(*TALK[:2], TALK[4], ("assistant", reply))).explain("4")
    assert [cause["kind"] for cause in explained["causes"]] == kinds
