import random

import pytest

from forensics import Analysis
from tests.cases import chat

HOUR = 3600
STEPS = ["Which day?", "Which venue?", "How many guests?", "Any music?"]


def log(is_canned):
    """Sixty visits of four exchanges. `is_canned(visit, turn)` says which replies are the one sentence."""
    rows = []
    for visit in range(60):
        talk = []
        for turn in range(4):
            at, own = visit * HOUR + turn * 20, f"Answer {'xyzw'[turn]} on {chr(0x4E00 + visit)}."
            reply = f"Fehler {visit}{turn}: bitte erneut versuchen." if is_canned(visit, turn) else own
            talk += [("user", f"Question {turn}", at), ("assistant", reply, at + 5)]
        rows += chat(*talk, user=f"u{visit}")
    return rows


def by_chance(visit, turn):
    return random.Random(f"{visit} {turn}").random() < 0.4


@pytest.mark.parametrize(
    ("is_canned", "is_found"),
    [
        pytest.param(lambda visit, turn: visit >= 30 and by_chance(visit, turn), True, id="an outage"),
        pytest.param(by_chance, False, id="a steady fallback"),
        pytest.param(lambda visit, turn: visit >= 30 and turn == 0, False, id="a new greeting"),
        pytest.param(lambda visit, turn: visit >= 30 and turn == 3, False, id="a new sign-off"),
    ],
)
def test_only_a_reply_that_rises_at_any_turn_surges(make_case, is_canned, is_found):
    rows = log(is_canned)
    findings = Analysis(make_case(rows)).scan(["reply_surge"])
    assert findings.runs[0].status == "ran", findings.runs[0].reason
    assert findings.frame()["count"].sum() == is_found * sum("Fehler" in row["content"] for row in rows)


@pytest.mark.parametrize(("new_replies", "is_surge"), [(["Something went wrong."], True), (STEPS, False)])
def test_an_error_surges_and_the_steps_of_a_new_script_do_not(make_case, new_replies, is_surge):
    rows = []
    for user in range(120):
        replies = [f"About {chr(97 + user % 26)}{chr(97 + user // 26)}{letter}." for letter in "abcd"]
        if user >= 60:
            replies[: len(new_replies)] = new_replies
        replies = replies[user % 4 :] + replies[: user % 4]
        talk = [row for reply in replies for row in (("user", "Tell me."), ("assistant", reply))]
        rows += chat((*talk[0], user * 3600), *talk[1:], user=f"u{user}")
    findings = Analysis(make_case(rows)).scan(["reply_surge"])
    assert (findings.runs[0].status, findings.frame().height) == ("ran", 60 * is_surge)


@pytest.mark.parametrize(("steps", "is_surge"), [(STEPS[1:], False), ([], True)])
def test_a_script_that_few_have_begun_and_whose_steps_they_skip(make_case, steps, is_surge):
    rows = []
    for user in range(80):
        replies = [f"About {chr(97 + user % 26)}{chr(97 + user // 26)}{letter}." for letter in "abcd"]
        if user >= 62:
            taken = [STEPS[0], *(step for number, step in enumerate(steps) if number != user % 3)]
            replies[: len(taken)] = taken
        replies = replies[user % 4 :] + replies[: user % 4]
        talk = [row for reply in replies for row in (("user", "Tell me."), ("assistant", reply))]
        rows += chat((*talk[0], user * HOUR), *talk[1:], user=f"u{user}")
    assert Analysis(make_case(rows)).scan(["reply_surge"]).frame().height == 18 * is_surge
