import pytest

from forensics.analysis import Analysis
from tests.cases import chat
from tests.requests.logs import TALK

GARDEN = {
    "When should I sow broad beans?": "Sow broad beans in late February.",
    "How far apart do leeks go?": "Set leeks fifteen centimetres apart.",
    "Can I compost citrus peel?": "Citrus peel makes slow compost.",
    "Why are my onions bolting?": "Cold makes onions start bolting.",
}


def talk(*texts, **fields):
    return chat(*((("user", "assistant")[n % 2], text) for n, text in enumerate(texts)), **fields)


def found(make_case, kind, rows):
    findings = Analysis(make_case(rows)).scan([kind])
    assert findings.runs[0].status == "ran", findings.runs[0].reason
    return findings.frame().sort("key")["severity", "message_ids"].rows()


def test_a_conversation_that_two_users_share(make_case):
    rows = [
        row
        for user, name in zip("abcd", "xyzz", strict=True)
        for row in chat(*TALK[:2], user=user, conversation_id=name)
    ]
    assert found(make_case, "shared_conversation", rows) == [("high", ["5", "7"])]


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([*TALK[:3], (*TALK[4], 600), *TALK[5:]], [("medium", ["3"])]),
        ([*TALK[:3], ("assistant", " "), *TALK[4:]], [("medium", ["3", "4"])]),
        ([*TALK[:7], ("tool", "Transfer successful")], [("low", ["7"])]),
        (TALK, []),
    ],
)
def test_a_turn_without_a_reply(make_case, rows, expected):
    later = [row | {"created_at": row["created_at"] + 9000} for user in "xyz" for row in chat(*TALK, user=user)]
    assert found(make_case, "unanswered_turn", [*chat(*rows), *later]) == expected


@pytest.mark.parametrize(("turns", "late", "count"), [(4, 1, 1), (2, 1, 1), (4, 0, 0)])
def test_replies_one_turn_behind(make_case, turns, late, count):
    replies = ["Hello!"] * late + list(GARDEN.values())
    rows = talk(*(text for pair in list(zip(GARDEN, replies, strict=False))[:turns] for text in pair))
    assert len(found(make_case, "lagging_reply", rows)) == count


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["Hi", "What do you do for work?", "I am a nurse.", "Nice. What do you do for work?"], ["2", "3", "4"]),
        (["My order number is 4417.", "Thanks.", "Where is it?", "What is your order number?"], ["1", "4"]),
        (["Hi", "What do you do for work?", "Why do you ask?", "What do you do for work?"], None),
        (["Hi", "Can I help with anything else?", "A map.", "Sent. Can I help with anything else?"], None),
    ],
)
def test_a_question_that_was_answered_counts_even_as_a_stock_phrase(make_case, texts, expected):
    others = [row for user in "xyz" for row in talk("Hi", texts[-1], user=user)]
    assert found(make_case, "asked_again", [*talk(*texts), *others]) == ([("medium", expected)] if expected else [])


@pytest.mark.parametrize(
    ("text", "is_protest"),
    [
        ("I already told you that.", True),
        ("Das habe ich dir schon gesagt.", True),
        ('How do I translate "I already told you"?', False),
        ("I told my sister already.", False),
    ],
)
def test_a_protest(make_case, text, is_protest):
    assert found(make_case, "user_protest", talk("Hi", "Which size?", text)) == [("medium", ["2", "3"])] * is_protest
