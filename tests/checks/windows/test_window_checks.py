import pytest

from forensics import Analysis, Settings
from forensics.config.profile_files import load_profile
from tests.cases import chat

HOUR = 3600
SNACKS = "Roasted chickpeas travel well and hold no nuts"


def found(case, kind, **chosen):
    scan = Analysis(case, Settings(**chosen)).scan([kind])
    assert scan.runs[0].status == "ran", scan.runs[0].reason
    return scan.frame().to_dicts()


def suggestion(at, **fields):
    return {"user_id": "ann", "kind": "suggestion", "content": SNACKS, "created_at": at, **fields}


def two_visits(make_case, ledger):
    rows = chat(("user", "Snacks?", 0), ("assistant", "Here are some.", 5), ("user", "Back again", 2 * HOUR))
    sent = [{"role": "system", "content": f"Already said: {SNACKS}"}, {"role": "user", "content": "Back again"}]
    request = {"user_id": "ann", "created_at": 2 * HOUR, "message_id": 3, "messages": sent}
    return make_case(rows, ledger=ledger, requests=[request])


@pytest.mark.parametrize("profile", ["legacy", "fixed"])
def test_stale_text_in_a_request_is_observed_whatever_the_profile_says(make_case, profile):
    findings = found(two_visits(make_case, [suggestion(5)]), "stale_context", profile=profile)
    [finding] = [row for row in findings if row["definition"] == "session_suggestions"]
    assert (finding["grade"], finding["message_ids"], finding["ledger_ids"]) == ("observed", ["3"], ["1"])


def test_without_a_ledger_or_a_profile_nothing_is_claimed_of_the_app(make_case):
    case = make_case(chat(("user", "a", 0), ("user", "b", 2 * HOUR)))
    runs = Analysis(case).scan(["stale_context", "depth_misfire", "user_race"]).runs
    assert [run.status for run in runs] == ["skipped"] * 3
    assert [row["definition"] for row in found(case, "stale_context", profile="legacy")] == ["history_fetch"]


def test_a_findings_id_does_not_depend_on_the_gap(make_case):
    case = make_case(chat(("user", "a", 0), ("user", "b", 2 * HOUR), ("user", "c", 2 * HOUR + 600)))
    at_30, at_5 = (found(case, "stale_context", profile="legacy", gap=gap) for gap in ("30m", "5m"))
    assert [(row["message_ids"], row["count"]) for row in at_30] == [(["2"], 2)]
    assert at_30[0]["id"] == at_5[0]["id"] != at_5[1]["id"]


def test_an_entry_from_another_tenants_message_is_a_leak(make_case):
    rows = [*chat(("user", "No nuts", 0), tenant_id="north"), *chat(("user", "Hello", 1), tenant_id="south")]
    ledger = [suggestion(2, tenant_id="south", message_id=message_id) for message_id in (1, 2, 99)]
    [leak] = found(make_case(rows, ledger=ledger), "cross_user_leak")
    assert (leak["grade"], leak["tenant_id"], leak["message_ids"], leak["ledger_ids"]) == (
        "observed",
        "south",
        ["1"],
        ["1"],
    )


def test_an_id_that_the_owner_also_has_is_no_leak(make_case):
    rows = [*chat(("user", "No nuts", 0), id=1), *chat(("user", "Hello", 1), user="bob", id=1)]
    assert found(make_case(rows, ledger=[suggestion(2, message_id=1)]), "cross_user_leak") == []


def test_an_id_that_several_other_users_have_names_none_of_them(make_case):
    rows = [
        row
        for user, number in (("ann", 30), ("bob", 1), ("cy", 1))
        for row in chat(("user", "Hi"), user=user, id=number)
    ]
    assert found(make_case(rows, ledger=[suggestion(2, message_id=1)]), "cross_user_leak") == []


def test_one_users_scan_equals_their_part_of_the_whole(make_case, whitaker):
    user = "loop0_whitaker_4"
    alone = Analysis(whitaker, Settings(user=user, gap="29m")).scan().frame()
    assert alone.height > 10
    whole = Analysis(whitaker, Settings(gap="29m")).scan().frame()
    filed_here = whole.filter(user_id=user)
    assert alone.join(filed_here, on="id", how="semi", maintain_order="left").equals(filed_here)
    shares = alone.join(filed_here, on="id", how="anti").join(whole, on="id", suffix="_whole")
    assert shares.select("kind", "user_id").rows() == [("role_stripped", user)]
    assert alone.height == filed_here.height + 1 and shares["count"].item() < shares["count_whole"].item()


def test_a_profile_that_knows_nothing_does_not_pass_for_a_clean_result(whitaker):
    [run] = Analysis(whitaker, Settings(profile=load_profile("legacy").undescribed())).scan(["stale_context"]).runs
    assert run.status == "skipped"
