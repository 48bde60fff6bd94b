import pytest

from forensics import Analysis, Settings
from forensics.config.profile_files import load_profile
from tests.cases import chat

ASK, ANSWER = ("user", "Where is my parcel right now?"), ("assistant", "It left the depot.")
THANKS, WELCOME = ("user", "Thanks"), ("assistant", "You are welcome.")
YES, SORRY = ("user", "yes"), ("assistant", "Sorry, I did not understand that at all.")


def at(*pairs):
    return chat(*((*row, second) for row, second in pairs))


def found(case, **settings):
    findings = Analysis(case, Settings(**settings)).scan(["duplicate_write"])
    assert [run.status for run in findings.runs] == ["ran"]
    return [(row["message_ids"], row["count"]) for row in findings.frame().sort("key").to_dicts()]


@pytest.mark.parametrize(
    ("rows", "cited", "copies"),
    [
        pytest.param(at((ASK, 1), (ASK, 6), (ANSWER, 9)), "12", 1, id="a retry exactly at the limit"),
        pytest.param(at((ASK, 1), (ANSWER, 3), (ANSWER, 3), (ANSWER, 4)), "234", 2, id="a reply stored three times"),
        pytest.param(at((ASK, 1), (ANSWER, 2), (ASK, 4), (SORRY, 8)), "13", 1, id="a retry answered differently"),
        pytest.param(at((YES, 1), (ANSWER, 2), (YES, 3), (ANSWER, 4)), "1234", 2, id="a whole exchange"),
        pytest.param(
            at((ASK, 1), (ANSWER, 9), (THANKS, 70), (ASK, 1), (ANSWER, 9), (THANKS, 70)),
            "142536",
            3,
            id="history saved twice with its own times",
        ),
        pytest.param(
            at(
                *((ASK, 1), (ANSWER, 9), (THANKS, 70), (WELCOME, 75)),
                *((ASK, 200), (ANSWER, 200), (THANKS, 200), (WELCOME, 201), (YES, 201)),
            ),
            "12345678",
            4,
            id="history saved again later in one burst",
        ),
    ],
)
def test_copies_are_one_finding_that_cites_their_originals_too(make_case, rows, cited, copies):
    assert found(make_case(rows)) == [(list(cited), copies)]


@pytest.mark.parametrize(
    "rows",
    [
        pytest.param(at((ASK, 1), (ASK, 7)), id="sent again after the limit"),
        pytest.param(at((YES, 1), (ANSWER, 2), (YES, 3), (WELCOME, 4)), id="yes to two questions"),
        pytest.param(at((YES, 1), (SORRY, 1), (THANKS, 3), (SORRY, 3)), id="one fallback for two messages"),
        pytest.param(at((ASK, 1), (ANSWER, 1), (ASK, 61), (ANSWER, 61)), id="asked again, answered alike"),
        pytest.param(at((YES, 1), (("assistant", "yes"), 2)), id="another role"),
        pytest.param(at((ASK, 1), (("assistant", ""), 2), (("assistant", ""), 2)), id="rows with no text"),
        pytest.param(at((ANSWER, 1), (YES, 20), (ANSWER, 3), (THANKS, 30)), id="two conversations side by side"),
        pytest.param(at((ASK, 1)) + chat((*ASK, 1), user="bob"), id="another user"),
        pytest.param(
            at(*((row, 1 + 20 * nth) for nth, row in enumerate([ASK, ANSWER, THANKS, WELCOME] * 2))),
            id="the same talk again at a person's pace",
        ),
    ],
)
def test_ordinary_talk_is_not_a_duplicate(make_case, rows):
    assert found(make_case(rows)) == []


def test_distant_copies_are_separate_findings(make_case):
    rows = at((ASK, 1), (ASK, 2), (ANSWER, 9), (YES, 30), (THANKS, 70), (THANKS, 71))
    assert found(make_case(rows)) == [(["1", "2"], 1), (["5", "6"], 1)]


def test_the_profile_sets_the_limit(make_case):
    case, legacy = make_case(at((ASK, 1), (ASK, 21))), load_profile("legacy")
    patient = legacy.model_copy(update={"thresholds": legacy.thresholds.model_copy(update={"duplicate_within_s": 30})})
    assert (found(case), found(case, profile=patient)) == ([], [(["1", "2"], 1)])


@pytest.mark.parametrize("name", ["ethikchat", "dbdc3", "star"])
def test_the_public_logs_have_hardly_any_copies(real_case, name):
    case = real_case(name)
    assert sum(copies for _, copies in found(case)) < case.info.message_count / 100


def test_times_in_whole_minutes_are_no_evidence(make_case):
    [run] = Analysis(make_case(at((ASK, 60), (ASK, 60)))).scan(["duplicate_write"]).runs
    assert run.status == "skipped"
    assert "whole minutes" in run.reason
