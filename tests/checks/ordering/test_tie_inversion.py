from itertools import groupby

import pytest
from hypothesis import given, settings

import forensics
from forensics import Analysis, Settings
from tests.cases import build_case, chat, write_rows
from tests.windows import slow

EXCHANGES = chat(("user", "Hi", 0), ("assistant", "Hello", 5), ("user", "Why?", 60), ("assistant", "Because.", 60))


def ties(case, **chosen):
    scan = Analysis(case, Settings(**chosen)).scan(["tie_inversion"])
    assert scan.runs[0].status == "ran", scan.runs[0].reason
    return [(row["grade"], row["message_ids"]) for row in scan.frame().to_dicts()]


def numbered(order):
    return [{**EXCHANGES[number - 1], "id": number} for number in order]


@settings(max_examples=12)
@given(slow.logs(with_ledger=False))
def test_one_finding_per_run_in_which_a_user_row_precedes_an_assistant_row(tmp_path_factory, log):
    messages, _ = log
    expected = set()
    for row in messages:
        for _, run in groupby(slow.stream_of(messages, row), lambda each: each["created_at"]):
            run = list(run)
            roles = [each["role"] for each in run]
            if "user" in roles and "assistant" in roles[roles.index("user") :]:
                expected.add(tuple(str(each["id"]) for each in run))
    found = ties(build_case(tmp_path_factory.mktemp("case"), messages))
    assert sorted(tuple(ids) for _, ids in found) == sorted(expected)


def test_an_id_tiebreak_cures_integer_ids_only(make_case):
    assert ties(make_case(EXCHANGES), profile="fixed") == []
    random_ids = [{**row, "id": name} for row, name in zip(EXCHANGES, ["f3", "c9", "e1", "a7"], strict=True)]
    assert ties(make_case(random_ids), profile="fixed") == [("simulated", ["e1", "a7"])]


@pytest.mark.parametrize(
    ("order", "grades"),
    [([1, 2, 3, 4], []), ([1, 2, 4, 3], ["observed"]), ([4, 3, 2, 1], []), ([3, 4, 2, 1], ["observed"])],
)
def test_a_file_as_fetched_is_read_oldest_first(make_case, order, grades):
    case = make_case(numbered(order))
    assert ties(case, profile="fixed", as_fetched=True) == [(grade, ["3", "4"]) for grade in grades]
    assert ties(case, profile="fixed") == []


def test_a_request_that_shows_the_swap_is_observed_under_any_profile(make_case):
    rows = [*EXCHANGES, *chat(("user", "I see", 90))]
    sent = [{"role": rows[n]["role"], "content": rows[n]["content"]} for n in (0, 1, 3, 2, 4)]
    case = make_case(rows, requests=[{"user_id": "ann", "created_at": 90, "message_id": 5, "messages": sent}])
    assert ties(case, profile="fixed") == [("observed", ["3", "4"])]


def test_a_question_and_answer_from_one_row_are_no_tie(tmp_path):
    rows = [{"id": 1, "user_id": "ann", "question": "Why?", "answer": "Because.", "created_at": 0}]
    case = forensics.load(write_rows(tmp_path / "log.csv", rows))
    assert case.info.message_count == 2
    assert ties(case) == []


@pytest.mark.parametrize(("name", "runs"), [("ethikchat", 2731), ("dbdc3", 2819)])
def test_public_logs(real_case, name, runs):
    assert len(ties(real_case(name))) == runs
