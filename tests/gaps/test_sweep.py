import tempfile
from datetime import timedelta
from pathlib import Path
from statistics import median_low

import pytest
from hypothesis import given, settings

from forensics import Analysis, ForensicsError, Settings
from forensics.case import shards
from forensics.config.durations import in_words
from forensics.config.errors import NoEvidenceError
from forensics.gaps.scope import Segment
from tests.cases import START, build_case, chat
from tests.gaps.logs import GAPS, random_logs


@settings(max_examples=8)
@given(random_logs())
def test_the_sweep_agrees_with_the_listed_sessions(rows):
    with tempfile.TemporaryDirectory() as folder:
        analysis = Analysis(build_case(Path(folder), rows))
        counts, sweep = analysis.gaps.session_counts(GAPS[::-1])[::-1], analysis.gaps.sweep(GAPS).gaps
        for gap, count, row in zip(GAPS, counts, sweep.to_dicts(), strict=True):
            sessions = analysis.changed(gap=gap).sessions().to_dicts()
            assert count == row["sessions"] == len(sessions)
            assert row["median_turns"] == median_low(session["turns"] for session in sessions)
            lengths = [(session["end"] - session["start"]).total_seconds() for session in sessions]
            assert in_words(row["median_duration_s"]) == in_words(median_low(lengths))

        change = analysis.gaps.change(2700)
        assert change.tally.pauses == change.sessions_before - change.sessions_after
        parts = [analysis.gaps.using(Segment("channel", value)) for value in {row["channel"] for row in rows}]
        assert [sum(column) for column in zip(*(part.session_counts(GAPS) for part in parts), strict=True)] == counts
        assert all(part.sweep(GAPS).gaps["sessions"].to_list() == part.session_counts(GAPS) for part in parts)


def test_shards_do_not_change_the_results(whitaker, monkeypatch, tmp_path):
    whole = Analysis(whitaker).gaps
    expected = whole.sweep().gaps, whole.fit.interval_s, whole.policy_options("suggestion", 1800, 14400)
    monkeypatch.setattr(shards, "SHARD_ROWS", 1500)
    monkeypatch.setattr(whitaker.cache, "folder", tmp_path / "cache")
    study = Analysis(whitaker).gaps
    assert study.sweep().gaps.equals(expected[0])
    assert study.fit.interval_s == expected[1]
    assert study.policy_options("suggestion", 1800, 14400).equals(expected[2])


def test_dates_and_tenants_narrow_the_report_and_not_the_history(make_case):
    rows = [("user", "a", 0), ("user", "b", 1000), ("user", "c", 3000), ("user", "d", 9000)]
    case = make_case(chat(*rows, tenant_id="north") + chat(*rows, tenant_id="south"))
    study = Analysis(case, Settings(tenant="north", since=START + timedelta(seconds=500))).gaps
    # The row at 1000 s still continues the session that began before the dates.
    assert study.session_counts([1800, 2700]) == [2, 1]
    assert study.change(2700).tally.pauses == 1
    with pytest.raises(NoEvidenceError, match="No session starts"):
        Analysis(case, Settings(since=START + timedelta(days=1))).gaps.change(2700)


def test_only_columns_with_a_few_values_are_offered_as_segments(make_case):
    rows = [chat(("user", "hi", n), channel="web" if n else "", trace=f"t{n}", app="one")[0] for n in range(60)]
    study = Analysis(make_case(rows)).gaps
    assert study.segment_values() == {"channel": ["web", ""]}
    assert study.using(Segment("channel", "")).session_counts([60]) == [1]
    with pytest.raises(ForensicsError, match="Choose from: 'web', ''"):
        study.using(Segment("channel", "wbe"))


def test_too_few_pauses_give_no_costs(make_case):
    study = Analysis(make_case(chat(("user", "a"), ("assistant", "b", 2000)))).gaps
    sweep = study.sweep([1800])
    assert sweep.gaps.row(0, named=True) | {"gap_s": 0} == {
        **{"gap_s": 0, "sessions": 2, "median_turns": 0, "median_duration_s": 0},
        **dict.fromkeys(["cut_too_soon", "held_too_long", "unclear_split", "cost"]),
    }
    assert "With 1 pause of" in sweep.remark
    assert (sweep.cheapest_s, study.steadiest_s(), study.fit.threshold_s) == (None, None, None)


def test_weighing_cuts_more_heavily_favours_a_longer_gap(whitaker):
    cheapest = [Analysis(whitaker).gaps.using(weight=weight).sweep().cheapest_s for weight in (0.05, 5)]
    assert cheapest[0] < cheapest[1]
