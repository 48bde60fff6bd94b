"""The checks, run on the samples, against what was planted."""

import csv
from datetime import timedelta

import polars as pl
import pytest

import forensics
from forensics.config.paths import sample_folder
from tests.samples.reading import NAMES, moment, planted, table


def scan(case, **settings):
    found = forensics.Analysis(case, forensics.Settings(**settings)).scan()
    assert [run for run in found.runs if run.status == "failed"] == []
    return found.frame()


@pytest.fixture(scope="module")
def findings(whitaker):
    found = {"whitaker": scan(whitaker)}
    for name in NAMES[1:]:
        profile = next(sample_folder(name).glob("profile.toml"), None)
        found[name] = scan(forensics.load(sample_folder(name)), profile=profile)
    return found


@pytest.mark.parametrize(
    ("name", "fault"),
    [
        pytest.param(name, fault, id=f"{name}-{fault['kind']}-{fault['user_id']}")
        for name in NAMES
        for fault in planted(name)["faults"]
    ],
)
def test_a_planted_fault_is_found_with_its_rows(findings, name, fault):
    candidates = findings[name].filter(kind=fault["kind"], user_id=fault["user_id"]).to_dicts()
    assert [fault["grade"]] == [
        found["grade"]
        for found in candidates
        if found["definition"] == fault["definition"] or fault["definition"] is None
        if set(found["message_ids"]) >= set(fault["message_ids"])
        and set(found["ledger_ids"] or []) >= set(fault["ledger_ids"])
    ], candidates


@pytest.mark.parametrize("name", ["whitaker", "split_brain", "memory_loop", "trip_planner"])
def test_nothing_but_the_planted_faults_is_observed_or_suspect(findings, name):
    found = findings[name].filter(pl.col("grade") != "simulated").select("kind", "user_id").rows()
    expected = [(fault["kind"], fault["user_id"]) for fault in planted(name)["faults"] if fault["grade"] != "simulated"]
    assert sorted(found) == sorted(expected)


def test_window_units_blames_only_the_leak_and_the_oversized_requests(findings):
    found = findings["window_units"].filter(pl.col("grade") != "simulated")
    oversized = set(planted("window_units")["oversized_turns"])
    assert found.filter(pl.col("kind") != "window_mismatch")["kind"].to_list() == ["cross_user_leak"]
    assert all(oversized.intersection(cited) for cited in found.filter(kind="window_mismatch")["message_ids"])


@pytest.mark.parametrize("name", [name for name in NAMES[1:] if "cured_at" in planted(name)])
def test_nothing_is_observed_after_the_cure(findings, name):
    times = findings[name].filter(grade="observed")["at"].dt.replace_time_zone(None)
    assert times.max() < moment(planted(name)["cured_at"])


def test_fixed_removes_every_simulated_finding_and_no_other(findings, whitaker):
    legacy = findings["whitaker"]
    assert set(legacy["grade"]) == {"observed", "suspect", "simulated"}
    assert set(scan(whitaker, profile="fixed")["id"]) == set(legacy.filter(pl.col("grade") != "simulated")["id"])


def test_the_same_findings_appear_under_other_ids_names_and_dates(findings, tmp_path):
    shift = timedelta(days=-431, hours=5, seconds=17)
    users = sorted({row["user_id"] for row in table("whitaker", "recent_messages.csv")}, reverse=True)
    user_ids = {user: f"person{number}" for number, user in enumerate(users)}

    def new_id(old):
        return str(int(old) * 3 + 500_000)

    def later(old):
        return old and moment(old) + shift

    def renamed(text):
        return text.replace("Wren", "Maple").replace("Dana", "Ines").replace("Otto", "Bram").replace("Gio", "Lev")

    changes = {"id": new_id, "message_id": new_id, "user_id": user_ids.get, "content": renamed}
    changes |= {"created_at": later, "delivered_at": later}
    for name in ("recent_messages.csv", "ledger.csv"):
        rows = [
            {column: changes.get(column, str)(value) for column, value in row.items() if column != "at"}
            for row in table("whitaker", name)
        ]
        with (tmp_path / name).open("w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, rows[0])
            writer.writeheader()
            writer.writerows(rows)

    def essence(frame, user_of=str, id_of=str, moved=timedelta()):
        return sorted(
            (
                *(row["kind"], row["grade"], row["definition"] or "", row["count"], user_of(row["user_id"])),
                *(row["at"] + moved, [*map(id_of, row["message_ids"])], [*map(id_of, row["ledger_ids"] or [])]),
            )
            for row in frame.to_dicts()
        )

    assert essence(scan(forensics.load(tmp_path))) == essence(findings["whitaker"], user_ids.get, new_id, shift)


def test_an_agent_that_takes_over_after_a_summary_has_lost_no_instructions():
    with forensics.load(sample_folder("trip_planner")) as case:
        analysis = forensics.Analysis(case)
        turns = case.db.rows("SELECT message_id FROM requests WHERE agent = 'booking'")
        kinds = {cause["kind"] for (turn,) in turns for cause in analysis.explain(turn)["causes"]}
    assert "handoff_lost_history" in kinds and "system_prompt_lost" not in kinds
