import pytest

from forensics import Analysis
from tests.cases import chat


def exchanges(*seconds, **fields):
    """Alternate turns and replies, written in this order at these times."""
    return chat(*((("user", "assistant")[nth % 2], f"row {nth}", at) for nth, at in enumerate(seconds)), **fields)


def linked(rows):
    return [row | {"id": f"m-{nth}", "parent_id": f"m-{nth - 1}" if nth else None} for nth, row in enumerate(rows)]


def scanned(case):
    findings = Analysis(case).scan(["clock_skew"])
    return findings.runs[0].status, findings.frame().sort("key")["message_ids"].to_list()


def test_ids_that_otherwise_follow_time_show_an_early_reply(make_case):
    case = make_case(exchanges(1, 5, 60, 57, 90, 95))
    [finding] = Analysis(case).scan(["clock_skew"]).frame().to_dicts()
    assert (finding["message_ids"], finding["grade"]) == (["3", "4"], "observed")
    assert "3 s before" in finding["summary"]


def test_replies_written_in_another_time_zone_are_all_found(make_case):
    rows = exchanges(3601, 5, 3660, 65, 3700, 105)
    assert scanned(make_case(rows)) == ("ran", [["1", "2"], ["3", "4"], ["5", "6"]])


def test_a_parent_link_shows_it_with_random_ids(make_case):
    assert scanned(make_case(linked(exchanges(1, 5, 60, 57, 90, 95)))) == ("ran", [["m-2", "m-3"]])


def test_a_parent_link_outranks_the_order_of_ids(make_case):
    rows = exchanges(1, 5, 60, 57, 90, 95)
    rows[3]["parent_id"] = 1
    assert scanned(make_case(rows)) == ("ran", [])


@pytest.mark.parametrize("prepare", [list, linked])
def test_a_reply_in_the_same_second_is_not_early(make_case, prepare):
    assert scanned(make_case(prepare(exchanges(1, 1, 60, 60)))) == ("ran", [])


def test_an_older_conversation_imported_later_is_not_skew(make_case):
    healthy = exchanges(*range(1, 500, 2), user="bob")
    assert scanned(make_case(healthy + exchanges(900, 905, 960, 20, 30, 35))) == ("ran", [])


def test_ids_that_do_not_follow_time_are_no_evidence(make_case):
    assert scanned(make_case(exchanges(900, 905, 500, 490, 100, 105))) == ("skipped", [])


def test_random_ids_without_links_are_no_evidence(make_case):
    rows = [row | {"parent_id": None} for row in linked(exchanges(1, 5, 60, 57))]
    unlinked = [{name: value for name, value in row.items() if name != "parent_id"} for row in rows]
    assert scanned(make_case(unlinked)) == ("skipped", [])


@pytest.mark.parametrize(("name", "status"), [("ethikchat", "ran"), ("dbdc3", "skipped"), ("star", "skipped")])
def test_the_public_logs_show_no_skew(real_case, name, status):
    assert scanned(real_case(name)) == (status, [])


def test_another_users_random_ids_hide_nothing(make_case):
    others = [row | {"id": f"m-{nth}"} for nth, row in enumerate(exchanges(1, 5, user="bob"))]
    assert scanned(make_case(exchanges(1, 5, 60, 57, 90, 95) + others)) == ("ran", [["3", "4"]])
