from datetime import timedelta

from forensics import Analysis, Settings
from forensics.case import shards
from tests.cases import START, chat


def stored(*rows, user="ann", **fields):
    return [chat(("user", "x", at), user=user, session_id=name, **fields)[0] for at, name in rows]


def drift(case, **settings):
    return Analysis(case, Settings(**settings)).scan(["session_id_drift"]).frame()


def test_an_id_that_spans_boundaries_is_one_finding(make_case):
    case = make_case(stored((0, "s"), (1800, "s"), (3601, "s"), (3700, "s"), (9000, "s")))
    [finding] = drift(case).to_dicts()
    assert (finding["grade"], finding["message_ids"], finding["count"]) == ("observed", ["2", "3"], 2)
    assert "30 min 01 s" in finding["summary"]
    assert drift(case, gap="2h").is_empty()


def test_an_id_that_comes_back_after_another_is_found(make_case):
    assert drift(make_case(stored((0, "s"), (5000, "t"), (5010, "s"))))["message_ids"].to_list() == [["1", "3"]]


def test_an_id_shared_by_users_or_tenants_is_found_across_shards(make_case, monkeypatch):
    monkeypatch.setattr(shards, "SHARD_ROWS", 1)
    rows = (
        stored((0, "s"), user="zed", tenant_id="a") + stored((5, "s"), tenant_id="a") + stored((9, "s"), tenant_id="b")
    )
    [finding] = drift(make_case(rows)).to_dicts()
    assert (finding["user_id"], finding["message_ids"]) == ("ann", ["1", "2"])
    assert "3 users" in finding["summary"]


def test_early_changes_blanks_and_one_users_conversations_are_no_drift(make_case):
    rows = stored((0, "s"), (10, "t"), (5000, ""), (9000, ""), conversation_id="one") + stored(
        (5, "s"), conversation_id="two"
    )
    assert drift(make_case(rows)).is_empty()


def test_it_is_skipped_without_the_column(make_case):
    [run] = Analysis(make_case(chat(("user", "x")))).scan(["session_id_drift"]).runs
    assert run.status == "skipped" and "which session the app put" in run.reason


def test_a_shared_id_counts_for_as_long_as_it_is_written_under(make_case):
    case = make_case(stored((0, "s"), (900, "s"), (950, "t")) + stored((60, "s"), (70, "s"), user="bob"))
    moment = [START + timedelta(seconds=seconds) for seconds in (60, 900, 901)]
    assert [drift(case, since=since).height for since in moment] == [1, 1, 0]
    assert drift(case, until=moment[0]).is_empty()


def test_dismissing_a_shared_id_leaves_the_boundary_that_it_crosses(make_case):
    analysis = Analysis(make_case(stored((0, "s"), (9000, "s"), (9010, "s")) + stored((60, "s"), user="bob")))
    analysis.verdicts.decide(analysis.scan(["session_id_drift"]).where(user_id=["bob"]), "dismissed")
    [left] = drift(analysis.case)["summary"]
    assert "spans 1 session boundary" in left
