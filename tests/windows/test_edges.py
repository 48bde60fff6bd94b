import pytest

import forensics
from forensics import Analysis, Settings
from forensics.config.profile_files import load_profile, parse_profile
from tests.cases import chat, write_rows

HOUR = 3600


def cells(analysis, name):
    return [
        next(cell for cell in turn["definitions"] if cell["name"] == name) for turn in analysis.definitions.reports()
    ]


def entry(at, kind="suggestion", **fields):
    return {"user_id": "ann", "kind": kind, "content": "note", "created_at": at, **fields}


def test_each_write_renews_the_whole_envelope(make_case):
    turns = chat(("user", "a", 12 * HOUR), ("user", "b", 12 * HOUR + 1))
    case = make_case(turns, ledger=[entry(-4 * HOUR - 1), entry(0), entry(4 * HOUR), entry(8 * HOUR)])
    held = cells(Analysis(case), "session_suggestions")
    assert [(cell["items"], cell["value"]) for cell in held] == [(["2", "3", "4"], 4 * HOUR), ([], None)]


def test_an_exchange_is_a_turn_and_all_that_follows_it(make_case):
    roles = ["user", "assistant", "user", "tool", "assistant", "user", "assistant", "user"]
    profile = load_profile("legacy").with_definition("history_fetch", size=2, unit="exchanges")
    analysis = Analysis(make_case(chat(*((role, "x") for role in roles))), Settings(profile=profile))
    assert ["".join(cell["items"]) for cell in cells(analysis, "history_fetch")] == ["", "12", "12345", "34567"]


@pytest.mark.parametrize(("other_worker", "status"), [("w1", "disagrees"), ("w2", "agrees")])
def test_the_slot_is_shared_only_within_a_worker(make_case, other_worker, status):
    rows = [*chat(("user", "a", 0), worker="w1"), *chat(("assistant", "b", 4))]
    rows += chat(("user", "c", 2), user="bob", worker=other_worker)
    assert cells(Analysis(make_case(rows)), "current_user")[0]["status"] == status


def test_a_snapshot_claims_no_more_than_it_shows(tmp_path):
    rows = chat(
        ("user", "hi", 0),
        ("assistant", "Try the lake path today.", 10),
        ("user", "thanks", 20),
        ("user", "back", 2 * HOUR),
    )
    rows += chat(("user", "hello", 0), ("user", "again", 100), user="bob")
    write_rows(tmp_path / "messages.csv", [{"id": n, **row} for n, row in enumerate(rows, 1)])
    lists = [
        {"user_id": "ann", "items": ["Try the lake path today."], "updated_at": 10},
        {"user_id": "bob", "items": ["Never said in any message"], "updated_at": 50},
    ]
    write_rows(tmp_path / "session_suggestions.csv", lists)
    statuses = [cell["status"] for cell in cells(Analysis(forensics.load(tmp_path)), "session_suggestions")]
    assert statuses == ["no_evidence", "agrees", "disagrees", "no_evidence", "no_evidence"]


def test_without_times_no_definition_agrees(make_case):
    case = make_case([{"user_id": "ann", "role": role, "content": "x"} for role in ("user", "assistant", "user")])
    turns = list(Analysis(case).definitions.reports())
    assert {cell["status"] for turn in turns for cell in turn["definitions"]} == {"no_evidence"}


def test_jobs_without_a_delivery_time_are_no_evidence(make_case):
    case = make_case(chat(("user", "a", 10)), ledger=[entry(0, "job")])
    assert cells(Analysis(case), "bridge_jobs")[0]["status"] == "no_evidence"


def test_a_team_can_add_a_definition_over_its_own_kind(make_case):
    profile = parse_profile(
        'extends = "fixed"\n[definitions.cart]\nwindow = "ttl"\nreads = "cart_item"\nduration = "2h"', "shop.toml"
    )
    case = make_case(chat(("user", "a", 2 * HOUR)), ledger=[entry(0, "cart_item"), entry(-1, "cart_item")])
    [finding] = Analysis(case, Settings(profile=profile)).scan(["stale_context"]).frame().to_dicts()
    assert (finding["definition"], finding["ledger_ids"]) == ("cart", ["1"])


def test_a_filter_narrows_the_turns_but_not_their_history(whitaker):
    whole = {
        turn["message_id"]: turn for turn in Analysis(whitaker, Settings(user="loop0_whitaker_4")).definitions.reports()
    }
    since = whole["22916"]["at"]
    narrowed = list(Analysis(whitaker, Settings(user="loop0_whitaker_4", since=since)).definitions.reports())
    assert narrowed == [turn for turn in whole.values() if turn["at"] >= since]
    assert 0 < len(narrowed) < len(whole)
