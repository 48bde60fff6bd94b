"""From a log alone, a message that its own call lacked is known only from a later call's history."""

import json
from datetime import datetime, timedelta

import pytest

from forensics import Analysis, load
from tests.ingest.loading import load_log
from tests.ingest.store.test_rebuilt import call, conversations, exchange, said, texts, tool_call, tool_result

ROWS = [row for number in range(5) for row in exchange("ann", number)]
DROPPED = "Here is a first attempt, which the visitor did not care for."


def whole(turn):
    return ROWS[: 2 * turn + 1]


def as_before(turn):
    return whole(turn - 1)


def before_the_save(turn):
    return ROWS[: 2 * turn]


def with_the_old_input(turn):
    return [*ROWS[: 2 * turn], ROWS[2 * turn - 2]]


def a_message_behind(turn):
    return ROWS[: max(0, 2 * turn - 1)]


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
        lines = (json.dumps(each | dict.fromkeys(request.param, each["user_id"]), default=str) for each in logged)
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


def test_a_call_that_was_given_the_old_question_again(examine):
    rows, _, explained = examine([answering(n, with_the_old_input if n == 2 else whole) for n in range(5)])
    assert rows == texts("ann")
    assert first_cause(explained[2]) == "turn_not_sent"


def test_a_stale_call_that_goes_on_to_a_tool(examine):
    steps = [tool_call("route", '{"to": "there"}'), tool_result("route", "300 metres")]
    loop = [call(as_before(2), steps[0]), call([*as_before(2), *steps], ROWS[5])]
    _, alarms, explained = examine([*map(answering, (0, 1)), *loop, *map(answering, (3, 4))])
    assert alarms == {"turn_not_sent"}
    assert first_cause(explained[2]) == "turn_not_sent"


def test_two_in_a_row_behind_a_short_window(examine):
    def windowed(turn):
        return before_the_save(turn)[-4:] if turn in (2, 3) else whole(turn)[-3:]

    explained = examine([answering(n, windowed) for n in range(5)])[2]
    assert [first_cause(explained[n]) for n in (2, 3)] == ["turn_not_sent"] * 2


@pytest.mark.parametrize("sent", [before_the_save, a_message_behind])
def test_an_app_that_is_always_a_message_behind(examine, sent):
    """The last two replies never come back behind their messages."""
    _, alarms, explained = examine([answering(n, sent) for n in range(5)])
    assert "turn_not_sent" in alarms
    assert [first_cause(explained[n]) for n in range(3)] == ["turn_not_sent"] * 3
    assert "context_intact" not in {each["verdict"] for each in explained.values()}


def test_a_repeated_request_at_the_end_of_the_log_is_not_cleared(examine):
    _, alarms, explained = examine([*map(answering, range(4)), answering(4, as_before)])
    assert not alarms
    assert explained[4]["verdict"] == "unknown"
    assert "turn_not_sent" not in explained[4]["ruled_out"]
    assert "answered twice" in explained[4]["missing_evidence"][0]


def test_a_last_call_that_ends_with_a_reply_may_lack_a_message_whatever_its_cause(examine):
    last = examine([*map(answering, range(4)), answering(4, before_the_save)])[2][4]
    assert "answered twice" in last["missing_evidence"][0]
    assert "turn_not_sent" in [each["kind"] for each in last["not_checked"]]


@pytest.mark.parametrize("sent", [as_before, before_the_save])
@pytest.mark.parametrize("turn", [2, 4])
def test_a_log_without_responses_clears_no_turn_after_the_first(tmp_path, sent, turn):
    calls = [
        answering(n, sent if n == turn else whole) | {"response": None, "created_at": f"2026-07-14T09:0{n}:00Z"}
        for n in range(5)
    ]
    (tmp_path / "requests.jsonl").write_text("\n".join(map(json.dumps, calls)))
    with load(tmp_path) as case:
        _, *later = case.db.rows("SELECT id FROM messages WHERE role = 'user' ORDER BY key")
        verdicts = [Analysis(case).explain(each)["verdict"] for (each,) in later]
    assert verdicts and "context_intact" not in verdicts


@pytest.mark.parametrize("has_router", [False, True])
@pytest.mark.parametrize("keeps_the_first", [False, True])
def test_a_regenerated_reply_is_no_fault(examine, keeps_the_first, has_router):
    tries = [answering(2, reply=DROPPED), answering(2)][:: -1 if keeps_the_first else 1]
    _, alarms, explained = examine([*map(answering, (0, 1)), *tries, *map(answering, (3, 4))], has_router=has_router)
    assert alarms.isdisjoint({"turn_not_sent", "handoff_lost_history", "history_reordered"})
    assert keeps_the_first or {each["verdict"] for each in explained.values()} == {"context_intact"}


def test_a_reply_that_the_log_says_was_cut_off_may_be_continued(examine):
    start = said("assistant", "You walk along the quay until")
    cut = call(whole(2), start["content"], finish_reason="length")
    explained = examine([*map(answering, (0, 1)), cut, call([*whole(2), start], ROWS[5]["content"])])[2]
    assert not explained[2]["causes"]


def test_of_two_answers_asked_for_at_once_the_kept_one_is_the_reply(tmp_path):
    calls = [
        each | {"created_at": f"2026-07-14T09:0{n}:00.{place}Z", "conversation_id": "c"}
        for n in range(5)
        for place, each in enumerate([answering(n), answering(n, reply=f"{DROPPED} ({n})")][:: 1 if n % 2 else -1])
    ]
    assert conversations(load_log(tmp_path, calls)) == [texts("ann")]


def test_a_routers_json_is_its_answer_in_a_log_of_bare_replies(tmp_path):
    calls = [each | {"response": text} for n in range(5) for each, text in routed(n)]
    assert load_log(tmp_path, calls).rows("SELECT count(reply_text) FROM requests") == [(10,)]


def routed(turn):
    yield call([ROWS[2 * turn]], None, prompt="Classify it, in JSON."), '{"route": "directions"}'
    yield answering(turn), ROWS[2 * turn + 1]["content"]


def test_a_made_up_message_before_a_greeting_raises_no_alarm(examine):
    calls = []
    for user in ("ann", "bob"):
        rows = [said("user", "(the visitor opens the chat)"), said("assistant", f"Welcome to the harbour, {user}!")]
        rows += [row for number in range(3) for row in exchange(user, number)]
        calls += [call([], rows[1], user), *(call(rows[:n], rows[n], user) for n in (3, 5, 7))]
    assert "turn_not_sent" not in examine(calls)[1]
