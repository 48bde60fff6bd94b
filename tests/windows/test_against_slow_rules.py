from collections import Counter
from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from forensics import Analysis, Settings
from forensics.case import shards
from forensics.charts.lanes import lanes_figure
from forensics.config.profile_files import load_profile
from tests.cases import START, build_case
from tests.windows import slow


@pytest.fixture(autouse=True)
def several_shards(monkeypatch):
    monkeypatch.setattr(shards, "SHARD_ROWS", 40)


HISTORY_SIZES = st.permutations([3, 24, 0])


@settings(max_examples=13)
@given(slow.logs(), HISTORY_SIZES)
def test_logs_with_a_ledger(tmp_path_factory, log, sizes):
    assert_every_rule(tmp_path_factory.mktemp("case"), *log, sizes)


@settings(max_examples=6)
@given(slow.logs(with_ledger=False), HISTORY_SIZES)
def test_logs_of_messages_alone(tmp_path_factory, log, sizes):
    assert_every_rule(tmp_path_factory.mktemp("case"), *log, sizes)


def assert_every_rule(folder, messages, ledger, sizes):
    """Building a case costs far more than a row does, so each has many users and meets every rule and profile."""
    case = build_case(folder, messages, ledger=ledger)
    for gap in (1, slow.THREAD, slow.GAP, slow.ENVELOPE):
        assert_sessions(Analysis(case, Settings(gap=gap)), messages, gap)

    turns = {str(turn["id"]): turn for turn in slow.turns_in(slow.in_order(messages))}
    for name, history in zip(("legacy", "fixed"), sizes, strict=False):
        profile = load_profile(name).with_definition("history_fetch", size=history)
        analysis = Analysis(case, Settings(profile=profile))
        expected = {
            message_id: slow.definitions_at(messages, ledger, turn, name == "fixed", history)
            for message_id, turn in turns.items()
        }
        assert_reports(analysis, expected)
        assert_totals_and_findings(analysis, expected, messages, turns)
        if turns and name == "legacy":
            assert_view(analysis, *list(expected.items())[-1])


def assert_sessions(analysis, messages, gap):
    sessions = [slow.session_of(messages, row, gap) for row in messages]
    expected = {
        (
            str(rows[0]["id"]),
            str(rows[-1]["id"]),
            START + timedelta(seconds=rows[0]["created_at"]),
            len(rows),
            len(slow.turns_in(rows)),
        )
        for rows in sessions
    }
    assert sorted(analysis.sessions().select("first_id", "last_id", "start", "messages", "turns").rows()) == sorted(
        expected
    )
    assert analysis.session_count() == len(expected)


def assert_reports(analysis, expected):
    reported = {
        turn["message_id"]: {
            cell.pop("name"): {k: v for k, v in cell.items() if k != "intended"} for cell in turn["definitions"]
        }
        for turn in analysis.definitions.reports()
    }
    assert reported == expected


def assert_totals_and_findings(analysis, expected, messages, turns):
    profile = analysis.rules.profile
    disagreeing = [
        (turn, name)
        for turn, cells in expected.items()
        for name, cell in cells.items()
        if cell["status"] == "disagrees"
    ]
    totals = analysis.definitions.totals().filter(is_side_list=False)
    assert +Counter(dict(totals.select("name", "disagreeing").rows())) == Counter(name for _, name in disagreeing)

    first_in_session = {}
    for turn, name in disagreeing:
        cell = expected[turn][name]
        kind = {"conversation_depth": "depth_misfire", "current_user": "user_race"}.get(name, "stale_context")
        is_harmless = kind == "depth_misfire" and not cell["value"] - cell["stale"] < 8 <= cell["value"]
        if cell["basis"] == "recorded" and not profile.definitions[name].intended and not is_harmless:
            first_in_session.setdefault((kind, name, slow.session_of(messages, turns[turn])[0]["id"]), turn)
    scan = analysis.scan(["stale_context", "depth_misfire", "user_race"])
    assert [run.status for run in scan.runs] == ["ran"] * 3
    found = [(row["kind"], row["definition"], row["message_ids"][0]) for row in scan.frame().to_dicts()]
    assert sorted(found) == sorted((kind, name, turn) for (kind, name, _), turn in first_in_session.items())


def assert_view(analysis, message_id, cells):
    view = analysis.definitions.at_turn(analysis.message(message_id)["key"])
    shown = {lane.name: (lane.status, lane.items["id"].to_list(), lane.value) for lane in view.lanes}
    assert shown == {name: (cell["status"], cell["items"], cell["value"]) for name, cell in cells.items()}
    for compressed in (True, False):
        assert len(lanes_figure(view, compressed=compressed).layout.yaxis.ticktext) == 9
