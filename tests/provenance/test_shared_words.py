"""What one model and its tools say to everyone is nobody's own."""

import pytest

import forensics
from tests.cases import chat
from tests.provenance.logs import request


def lookup(order, result, said=None):
    call = {"id": "c1", "type": "function", "function": {"name": "find", "arguments": f'{{"order": "{order}"}}'}}
    return [
        {"role": "assistant", "content": said, "tool_calls": [call]},
        {"role": "tool", "content": result, "tool_call_id": "c1"},
    ]


def alarms(make_case, messages, requests):
    return forensics.Analysis(make_case(messages, requests=requests)).scan(["cross_user_leak", "row_altered"]).count()


def test_data_and_turns_of_phrase_that_another_user_was_given_first(make_case):
    earlier = chat(
        ("user", "When does my parcel leave?", -500),
        ("assistant", "Please hold on for a moment.\n- Delivery route: RT4410", -490),
        user="bo",
    )
    own = [("user", "Where is order 77?"), ("assistant", "It leaves tonight.")]
    traffic = lookup(77, '{"delivery_route": "RT4410", "found": true}', "Please hold on for a moment while I look.")
    assert alarms(make_case, chat(*own) + earlier, [request(1, own[0], *traffic)]) == 0


def test_an_id_that_is_given_again_to_another_call(make_case):
    rows = [
        (role, f"{words} {number}.")
        for number in (71, 72, 73)
        for role, words in (("user", "Look up order"), ("assistant", "That is all about order"))
    ]
    first, second = lookup(71, "Packed, and waiting for the van."), lookup(72, "Delivered to a neighbour on Friday.")
    requests = [request(3, rows[0], *first, *rows[1:3]), request(5, rows[2], *second, *rows[3:5])]
    assert alarms(make_case, chat(*rows), requests) == 0


@pytest.mark.parametrize(
    ("sent", "found"),
    [
        (("user", "Could the green lantern be swapped for the cheapest brass one?"), 0),
        (("user", "I want my green lantern swapped for the cheapest brass one."), 0),
        (("system", "## Memories\n- Wants the green lantern swapped for the cheapest brass one."), 1),
    ],
)
def test_only_a_note_can_be_another_users_message_in_other_words(make_case, sent, found):
    earlier = chat(("user", "Swap that green lantern for brass, whichever is cheapest.", -500), user="bo")
    own = [("user", "Where is order 77?"), ("assistant", "It leaves tonight.")]
    assert alarms(make_case, chat(*own) + earlier, [request(1, sent, own[0])]) == found
