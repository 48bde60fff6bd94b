"""A finding that spans users belongs to every selection of which it covers a row."""

import json
from datetime import timedelta

import pytest

from forensics import Analysis, Settings
from forensics.config.profile_files import load_profile
from tests.cases import START, chat, page_text

DAY = 86_400
STOCK = "Sorry, I could not find anything about that in our catalogue."
KINDS = ["shared_conversation", "session_id_drift", "template_repeat", "role_stripped"]


def visit(user, day, *, opening="", **fields):
    texts = (f"Secret of {user}", STOCK, "Eh", "Yes.", "Oh", opening + STOCK)
    rows = ((("user", "assistant")[n % 2], text, day * DAY + 10 * n) for n, text in enumerate(texts))
    return chat(*rows, user=user, **{"conversation_id": f"{user}{day}", "session_id": f"{user}{day}", **fields})


@pytest.fixture
def case(make_case):
    """Zed is the second to write under each shared id, so that is where they are filed. Ann goes on after him."""
    shared = {"conversation_id": "shared", "session_id": "shared"}
    rows = visit("mia", 0, **shared) + visit("zed", 1, **shared) + visit("ann", 3, **shared, opening="Well now. ")
    return make_case(rows + visit("ann", 5) + [row for user in "bcd" for row in visit(user, 2)])


@pytest.fixture
def analyse(case):
    """With a profile that sends no replies."""
    profile = load_profile("legacy").model_copy(update={"sends_assistant_turns": False, "name": "app"})
    return lambda **settings: Analysis(case, Settings(profile=profile, **settings))


def ids(findings):
    return sorted(findings.frame()["id"])


@pytest.mark.parametrize("is_scanned", [False, True])
@pytest.mark.parametrize("selection", [{"user": "ann"}, {"conversation": "shared", "user": "ann"}])
def test_it_is_found_under_the_same_id_and_cites_only_selected_rows(analyse, selection, is_scanned):
    if is_scanned:
        analyse().scan(KINDS)
    own = analyse(**selection).scan(KINDS).frame()
    assert sorted(own["kind"]) == sorted(KINDS) and sorted(own["id"]) == ids(analyse().scan(KINDS))
    assert set(own["user_id"]) == {"ann"} and set(own["message_ids"].explode().cast(int)) <= set(range(13, 25))


def test_it_is_not_found_where_it_covers_no_selected_row(analyse):
    def kinds(**selection):
        return sorted(analyse(**selection).scan(KINDS).frame()["kind"])

    assert kinds(user="b") == kinds(conversation="ann5") == ["role_stripped", "template_repeat"]
    # Others' rows within the dates do not count.
    assert kinds(user="zed", since=START + timedelta(days=2)) == []
    assert kinds(user="ann", until=START + timedelta(days=2)) == []


def test_the_gate_fails_and_the_export_holds_nobody_else(case, cli):
    done = cli("scan", case.folder, "--user", "ann", "--fail-on", "observed", "--format", "markdown")
    assert done.status == 1 and "Several users in one conversation" in done.out and "Secret of ann" in done.out
    assert "zed" not in done.out and "mia" not in done.out


def test_a_problem_counts_the_selected_users_and_turns(analyse):
    analysis = analyse(user="ann")
    problems = {each.kind: (each.users, each.turns) for each in analysis.problems(analysis.scan(KINDS)).undated}
    assert (problems["template_repeat"], problems["role_stripped"]) == ((1, 2), (1, 4))


def test_a_turn_is_explained_by_it(case, cli):
    causes = json.loads(cli("explain", case.folder, "--message", "15", "--format", "json").out)["causes"]
    assert "shared_conversation" in [cause["kind"] for cause in causes]


def test_each_conversation_that_it_covers_has_it(analyse, case):
    streams = case.db.frame("FROM streams WHERE user_id = 'ann'").to_dicts()
    found = [analyse().findings_of_stream(each).where(kind=["template_repeat"]).frame() for each in streams]
    assert sorted(each["message_ids"].item().to_list() for each in found) == [["18"], ["24"]]


def test_the_repeats_page_shows_the_phrase_from_the_users_own_reply(case, open_page):
    text = page_text(open_page("repeats", case, user="ann", view="stock"))
    assert STOCK in text and "Well now" not in text


def test_a_verdict_from_a_selection_is_on_the_whole_finding(analyse):
    own, whole = analyse(user="ann"), analyse()
    assert own.verdicts.decide(own.scan(KINDS), "confirmed") == 4
    filed = whole.scan(KINDS).frame()
    assert set(filed["verdict"]) == {"confirmed"}
    assert all(
        len(own.verdicts.history(each)) == 1 for each in (*filed.to_dicts(), *own.scan(KINDS).frame().to_dicts())
    )
    gone = Analysis(whole.case).verdicts.gone(Analysis(whole.case).scan())  # without the profile
    assert gone.select("kind", "user_id", "count").rows() == [("role_stripped", "mia", 14)]


def test_a_simulated_stripped_role_lasts_until_its_last_turn(analyse):
    found = [analyse(since=START + timedelta(days=day)).scan(["role_stripped"]).frame() for day in (0, 3, 5, 6)]
    assert [each["count"].to_list() for each in found] == [[14], [4], [2], []]


@pytest.mark.parametrize("kind", KINDS[:3])
def test_a_fix_does_not_hide_a_later_row_of_another_user(analyse, kind):
    analysis, verdicts = analyse(), []
    for day in (2.5, 6):
        [problem] = analysis.scan([kind]).frame()["problem"]
        analysis.problem_verdicts.decide(analysis.scan(), problem, "fixed", fixed_at=START + timedelta(days=day))
        verdicts += analysis.scan([kind]).frame()["verdict"].to_list()
    assert verdicts == [None, "fixed"]
