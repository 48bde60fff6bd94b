"""Neither the cache nor the way a case is cut into shards may show in any result."""

import csv
import shutil
from dataclasses import fields, replace

import pytest

import forensics
from forensics.case import shards
from forensics.case.cache import Cache
from forensics.config.paths import sample_folder
from forensics.config.profile import Profile
from forensics.config.profile_files import load_profile
from forensics.config.settings import CapturedPrompt, Rules
from forensics.config.thresholds import Thresholds
from tests.cases import write_rows

LEGACY = load_profile("legacy")
PROMPT = "User: Nothing like this was ever stored.\nAssistant: Nor this.\nUser: "


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    """Messages, a ledger, requests and retrievals in one case, so that every check has work."""
    folder = tmp_path_factory.mktemp("mixed")
    sources = [shutil.copytree(sample_folder(name), folder / name) for name in ("split_brain", "memory_loop")]
    (folder / "whitaker").mkdir()
    for name in ("recent_messages.csv", "ledger.csv"):
        with (sample_folder("whitaker") / name).open(newline="", encoding="utf-8") as file:
            rows = [row for row in csv.DictReader(file) if row["user_id"] == "loop0_whitaker_4"]
        sources.append(write_rows(folder / "whitaker" / name, rows))
    return forensics.load(*sources, case=folder / "case")


def results(case, cache_folder, change=lambda rules: rules):
    case.cache = Cache(cache_folder / "cache")
    analysis = forensics.Analysis(case, forensics.Settings(profile=LEGACY))
    analysis.rules = change(analysis.rules)
    assert "failed" not in analysis.checks()["status"]
    frames = (
        analysis.findings(),
        analysis.checks(),
        analysis.compare(),
        analysis.sessions(),
        analysis.memory.streaks(),
    )
    return [frame.rows() for frame in frames], analysis.gaps.session_counts([60, 3600])


@pytest.fixture(scope="module")
def warm(case, tmp_path_factory):
    folder = tmp_path_factory.mktemp("warm")
    return folder, results(case, folder)


def in_profile(**changes):
    return lambda rules: replace(rules, profile=rules.profile.model_copy(update=changes))


def another(name):
    """A threshold well away from its default."""
    default = getattr(Thresholds(), name)
    return 0.4 if 0 < default < 1 else 2 if default > 100 else default * 4


CHANGES = {
    "gap_s": lambda rules: replace(rules, gap_s=20.0),
    "profile_applies": lambda rules: replace(rules, profile_applies=False),
    "as_fetched": lambda rules: replace(rules, as_fetched=True),
    "prompts": lambda rules: replace(rules, prompts=(CapturedPrompt(4, PROMPT),)),
    "sends_assistant_turns": in_profile(sends_assistant_turns=True),
    "ties_broken_by_id": in_profile(ties_broken_by_id=True),
    "instructions_follow_topic": in_profile(instructions_follow_topic=True),
    "earlier_replies_max_chars": in_profile(earlier_replies_max_chars=10),
    "definitions": in_profile(definitions=load_profile("fixed").definitions),
    "side_lists": in_profile(side_lists=load_profile("fixed").side_lists),
    **{name: in_profile(thresholds=Thresholds(**{name: another(name)})) for name in Thresholds.model_fields},
}


def test_every_setting_is_tried():
    labels, parts = {"name", "description"}, {"profile", "thresholds", "gap"}
    needs_a_model = {"semantic_model", "semantic_selection"}  # tests/text changes these
    assert {field.name for field in fields(Rules)} | set(Profile.model_fields) <= {
        *CHANGES,
        *labels,
        *parts,
        *needs_a_model,
    }


@pytest.mark.parametrize("setting", CHANGES)
def test_a_changed_setting_never_serves_a_cached_result(case, warm, tmp_path, setting):
    folder, before = warm
    after_warm = results(case, shutil.copytree(folder, tmp_path / "warm"), CHANGES[setting])
    assert after_warm == results(case, tmp_path, CHANGES[setting])
    if setting in ("gap_s", "definitions", "repeat_min_words", "memory_loop_turns"):
        assert after_warm != before


@pytest.mark.parametrize("shard_count", [2, 5])
def test_the_number_of_shards_changes_nothing(case, warm, tmp_path, monkeypatch, shard_count):
    monkeypatch.setattr(shards, "SHARD_ROWS", case.info.message_count // shard_count)
    assert len(shards.shards_of(case)) > 1
    assert results(case, tmp_path) == warm[1]
