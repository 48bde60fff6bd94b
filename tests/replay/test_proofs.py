"""Repairs from end to end, against a model that answers well only to the call as it should have been."""

import json

import pytest

from forensics.provenance.reading import Evidence
from forensics.replay.prompt import Change, Item, Prompt
from tests.cases import chat
from tests.provenance.logs import LOST, TALK, items, request
from tests.stand_in_model import stand_in

WHOLE = [1, 2, 3, 4, 5, 6, 7]
RULES = ("system", "You help campers.\nNever promise a delivery date.\nAnswer in one sentence.")
ORDERS = [
    row
    for number in range(100, 125)
    for row in (("user", f"Where is my order number {number}?"), ("assistant", f"Order {number} has left the depot."))
]


@pytest.fixture
def prove(cli):
    def proved(case, kind, sent, right):
        with stand_in(lambda messages: "Done." if messages == items(*right) else "Muddled.") as model:
            endpoint = ("--base-url", model.url, "--model", "m", "--bad", "muddled")
            done = cli("replay", case.folder, "--message", 8, "--cause", kind, *endpoint, "--format", "json")
        assert done.status == 0, done.err
        assert [body["messages"] for body in model.bodies[:2]] == [items(*sent), items(*right)]
        result = json.loads(done.out)
        assert (result["cause"], result["proved"], [arm["repeated"] for arm in result["arms"]]) == (kind, True, [3, 0])

    return proved


def earlier(*opening):
    return [request(turn, *opening, *WHOLE[:turn]) for turn in (1, 3, 5)]


@pytest.mark.parametrize(
    "lost",
    [[RULES], [("developer", RULES[1])], [RULES, ("system", "The shop is called Fellside.")]],
    ids=["one message", "developer", "two messages"],
)
def test_a_lost_system_prompt_is_restored_as_it_was_logged(make_case, prove, lost):
    case = make_case(chat(*TALK), requests=[*earlier(*lost), request(7, *WHOLE)])
    prove(case, "system_prompt_lost", WHOLE, [*lost, *WHOLE])


def test_what_was_retrieved_for_an_earlier_turn_is_not_restored_with_it(make_case, prove):
    calls = [request(turn, RULES, ("system", f"Page {turn} of the manual."), *WHOLE[:turn]) for turn in (1, 3, 5)]
    prove(make_case(chat(*TALK), requests=[*calls, request(7, *WHOLE)]), "system_prompt_lost", WHOLE, [RULES, *WHOLE])


def test_lines_of_a_system_prompt_are_restored_in_their_order():
    lines = [Evidence(text=text, origin="app", role="system") for text in RULES[1].splitlines()]
    prompt = Prompt((Item.of("system", lines[0].text), Item.of(*TALK[0], key=0)), turn_key=0)
    restored = prompt.changed(Change("restore", line) for line in lines[1:])
    assert restored.messages == items(*(("system", line.text) for line in lines), 1)


@pytest.mark.parametrize(
    ("tied", "sent"),
    [([4], [1, 2, 4, 3, 5, 6, 7]), ([2], [2, 1, 3, 4, 5, 6, 7]), ([2, 4, 6], [2, 1, 4, 3, 6, 5, 7])],
    ids=str,
)
def test_a_swapped_tie_is_put_in_order(make_case, prove, tied, sent):
    rows = chat(*((*row, 10 * (number - 1 - (number in tied))) for number, row in enumerate(TALK, 1)))
    case = make_case(rows, requests=[request(7, RULES, *sent)])
    prove(case, "tie_inversion", [RULES, *sent], [RULES, *WHOLE])


@pytest.mark.parametrize("copies", [1, 2])
def test_a_turn_that_was_stored_again_is_sent_once(make_case, prove, copies):
    again = [row | {"id": f"copy {nth}"} for nth in range(1, copies + 1) for row in chat((*TALK[6], 60 + nth))]
    sent = [RULES, *WHOLE, *[7] * copies]
    case = make_case(chat(*TALK) + again, requests=[request(7, *sent) | {"message_id": again[-1]["id"]}])
    prove(case, "duplicate_write", sent, [RULES, *WHOLE])


def test_what_the_user_really_said_twice_stays_when_a_copy_goes(make_case, prove):
    rows = chat(*TALK[:2], TALK[6], *TALK[3:]) + [row | {"id": "copy"} for row in chat((*TALK[6], 61))]
    right = [RULES, 1, 2, 7, 4, 5, 6, 7]
    case = make_case(rows, requests=[request(7, *right, 7) | {"message_id": "copy"}])
    prove(case, "duplicate_write", [*right, 7], right)


HEADING = f"{RULES[1]}\n\nSummary of the conversation so far:"
REMEMBERING = ("system", f"{RULES[1]}\n\nMemories:\n- {LOST[0][1]}")


@pytest.mark.parametrize(
    ("sent", "opening"),
    [
        ([RULES, *LOST, *WHOLE], RULES),
        ([RULES, 1, 2, *LOST, *WHOLE[2:]], RULES),
        ([RULES, *LOST, *ORDERS, *WHOLE], RULES),
        ([REMEMBERING, *ORDERS[:4], *WHOLE], REMEMBERING),
        ([("system", f"{HEADING}\n- {LOST[0][1]}\n- {LOST[1][1]}"), *WHOLE], ("system", HEADING)),
    ],
    ids=["first", "within", "long", "beside a memory", "summary"],
)
def test_another_conversation_is_taken_out(make_case, prove, sent, opening):
    rows = chat(*TALK, conversation_id="tent")
    rows += chat(*((*row, 10 * nth - 900) for nth, row in enumerate([*LOST, *ORDERS])), conversation_id="stove")
    case = make_case(rows, requests=[*earlier(RULES), request(7, *sent)])
    prove(case, "other_conversation_sent", sent, [opening, *WHOLE])


def test_a_long_history_that_was_sent_twice_is_sent_once(make_case, prove):
    rows = chat(*TALK) + chat(*((*row, 10 * nth - 900) for nth, row in enumerate(ORDERS)))
    sent = [RULES, *ORDERS, *WHOLE[:6], *ORDERS, *WHOLE]
    prove(make_case(rows, requests=[request(7, *sent)]), "history_duplicated", sent, [RULES, *ORDERS, *WHOLE])
