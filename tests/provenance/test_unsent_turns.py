"""From a log alone, a message that its own call lacked is known only from a later call's history."""

import json
from datetime import datetime, timedelta

import pytest

from forensics import Analysis, load
from tests.ingest.store.test_rebuilt import call, exchange, said, texts

ROWS = [row for number in range(5) for row in exchange("ann", number)]
DROPPED = "Here is a first attempt, which the visitor did not care for."


def whole(turn):
    return ROWS[: 2 * turn + 1]


def as_before(turn):
    return whole(turn - 1)


def before_the_save(turn):
    return ROWS[: 2 * turn]


def answering(turn, sent=whole, reply=None):
    return call(sent(turn), reply or ROWS[2 * turn + 1])


@pytest.fixture(params=[(), ("conversation_id",)], ids=["unnamed", "named"])
def examine(request, tmp_path):
    def run(calls, *, has_router=False):
        logged = []
        for number, each in enumerate(calls):
            at = datetime(2026, 7, 14, 9) + timedelta(minutes=2 * number)
            asked = [row for row in each["request"]["messages"] if row["role"] == "user"][-1:]
            routing = call(asked, "DIRECTIONS", prompt="Classify it as DIRECTIONS, FOOD or OTHER.")
            logged += [routing | {"created_at": at}] * has_router + [each | {"created_at": at + timedelta(seconds=1)}]
        lines = (json.dumps(each | {name: each["user_id"] for name in request.param}, default=str) for each in logged)
        (tmp_path / "requests.jsonl").write_text("\n".join(lines))
        with load(tmp_path) as case:
            analysis = Analysis(case)
            rows = [text for (text,) in case.db.rows("SELECT content FROM messages ORDER BY key")]
            alarms = {kind for kind, severity in analysis.findings()["kind", "severity"].rows() if severity != "low"}
            return (
                rows,
                alarms,
                {n: analysis.explain(text=text) for n, text in enumerate(texts("ann")[1::2]) if text in rows},
            )

    return run


def first_cause(explanation):
    return next((cause["kind"] for cause in explanation["causes"]), explanation["verdict"])


@pytest.mark.parametrize("has_router", [False, True])
@pytest.mark.parametrize("turn", [1, 3])
@pytest.mark.parametrize("sent", [as_before, before_the_save])
def test_a_call_that_lacked_its_message_is_no_retry(examine, sent, turn, has_router):
    calls = [answering(n, sent if n == turn else whole) for n in range(5)]
    rows, alarms, explained = examine(calls, has_router=has_router)
    assert rows == texts("ann")
    assert alarms == {"turn_not_sent"}
    assert first_cause(explained[turn]) == "turn_not_sent"
    assert explained[turn]["causes"][0]["evidence"][0]["text"] == ROWS[2 * turn]["content"]


def test_an_app_that_is_always_a_message_behind(examine):
    _, alarms, explained = examine([answering(n, before_the_save) for n in range(5)])
    assert alarms == {"turn_not_sent"}
    assert [first_cause(explained[n]) for n in range(3)] == ["turn_not_sent"] * 3
    assert "context_intact" not in {each["verdict"] for each in explained.values()}


def test_a_repeated_request_at_the_end_of_the_log_is_not_cleared(examine):
    _, alarms, explained = examine([*map(answering, range(4)), answering(4, as_before)])
    assert not alarms
    assert explained[4]["verdict"] == "unknown"
    assert "turn_not_sent" not in explained[4]["ruled_out"]
    assert "second answer" in explained[4]["missing_evidence"][0]


@pytest.mark.parametrize("has_router", [False, True])
@pytest.mark.parametrize("keeps_the_first", [False, True])
def test_a_regenerated_reply_is_no_fault(examine, keeps_the_first, has_router):
    tries = [answering(2, reply=DROPPED), answering(2)][:: -1 if keeps_the_first else 1]
    _, alarms, explained = examine([*map(answering, (0, 1)), *tries, *map(answering, (3, 4))], has_router=has_router)
    assert alarms.isdisjoint({"turn_not_sent", "handoff_lost_history", "history_reordered"})
    assert keeps_the_first or {each["verdict"] for each in explained.values()} == {"context_intact"}


def test_a_made_up_message_that_opens_every_conversation_is_no_unsent_turn(examine):
    """In a log of one conversation it could not be told from a user's first message."""
    calls = []
    for user in ("ann", "bob"):
        rows = [said("user", "(the visitor opens the chat)"), said("assistant", f"Welcome to the harbour, {user}!")]
        rows += [row for number in range(3) for row in exchange(user, number)]
        calls += [call([], rows[1], user), *(call(rows[:n], rows[n], user) for n in (3, 5, 7))]
    assert "turn_not_sent" not in examine(calls)[1]
