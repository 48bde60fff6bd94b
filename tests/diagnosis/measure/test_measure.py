import pytest

from forensics.config.profile_files import load_profile
from tests.cases import build_case
from tests.diagnosis.measure import apps

TALKS = apps.invented_conversations()


@pytest.mark.parametrize(
    ("window", "expected"),
    [
        (apps.everything, ("all", None, True)),
        (apps.last(6), ("last", 6, True)),
        (apps.last(0), ("nothing", None, None)),
        (apps.budget(1500), ("budget", None, True)),
        (apps.without_replies(apps.everything), ("all", None, False)),
    ],
)
def test_the_window_is_read_off_the_requests(tmp_path, window, expected):
    history = apps.measured(tmp_path, *apps.run(TALKS[:10], window)).document()["history"]
    assert (history["window"], history["rows"], history["sends_assistant_turns"]) == expected
    assert history["basis"] == "requests" and history["resets_after_s"] is None


def test_the_apps_own_gap_lies_between_two_pauses(tmp_path):
    rows, requests = apps.run(TALKS[:10], apps.everything, reset_s=900, pauses=(20, 600, 1200))
    assert apps.measured(tmp_path, rows, requests).document()["history"]["resets_after_s"] == [600, 1200]


def test_a_changed_window_gives_two_periods(tmp_path):
    document = apps.measured(tmp_path, *apps.run(TALKS[:20], [apps.last(8), apps.last(2)])).document()
    assert [period["rows"] for period in document["periods"]] == [8, 2]


@pytest.mark.parametrize("size", [2, 4, 10])
def test_the_window_is_read_off_noisy_token_counts_and_not_off_shuffled_ones(tmp_path, size):
    rows = apps.with_counts(*apps.run(TALKS, apps.last(size)))
    history = apps.measured(tmp_path / "true", rows).document()["history"]
    assert (history["window"], history["rows"], history["basis"]) == ("last", size, "token_counts")
    assert apps.measured(tmp_path / "shuffled", apps.shuffled(rows)).history.window == "unknown"


def test_it_becomes_a_profile_and_contradicts_a_wrong_one(tmp_path, cli):
    rows, requests = apps.run(TALKS[:10], apps.last(6))
    case = build_case(tmp_path, rows, requests=requests)
    assert cli("measure", case.folder, "-o", tmp_path / "app.toml").status == 0
    history = load_profile(tmp_path / "app.toml").history
    assert (history.size, history.unit) in [(6, "rows"), (3, "exchanges")]
    assert (
        '"disagreements": []' in cli("measure", case.folder, "--profile", tmp_path / "app.toml", "--format", "json").out
    )
    assert "The profile" in cli("measure", case.folder, "--profile", "legacy").out
