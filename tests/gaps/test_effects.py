from forensics import Analysis, Settings
from forensics.config.profile_files import parse_profile, profile_toml
from forensics.gaps.policy import Policy
from forensics.gaps.scope import Segment
from tests.cases import chat

HOUR = 3600


def suggestion(user, at):
    return {"user_id": user, "kind": "suggestion", "content": f"said at {at}", "created_at": at}


def test_findings_and_definitions_that_change_are_counted_by_segment(make_case):
    rows = chat(("user", "a", 0), ("user", "b", 2000), user="ann", channel="web")
    rows += chat(("user", "c", 0), ("user", "d", 5000), user="bo", channel="app")
    whole = Analysis(make_case(rows, ledger=[suggestion("ann", 5), suggestion("bo", 5)])).gaps

    def changes(study):
        stale = study.finding_changes(2700).by_kind.filter(kind="stale_context")
        listed = study.definition_changes(2700).filter(name="session_suggestions")
        return stale.select("before", "after", "gone", "added").row(0), listed.select("before", "after").row(0)

    # Each returning turn has stale history and a stale suggestion.
    assert changes(whole) == ((4, 2, 2, 0), (2, 1))
    assert changes(whole.using(Segment("channel", "app"))) == ((2, 2, 0, 0), (1, 1))


def test_each_policy_carries_its_own_entries(make_case):
    rows = chat(("user", "a", 0), ("user", "b", 3 * HOUR), ("user", "c", 6 * HOUR), ("user", "d", 6 * HOUR + 60))
    study = Analysis(make_case(rows, ledger=[suggestion("ann", hours * HOUR + 5) for hours in (0, 3, 6)])).gaps
    options = study.policy_options("suggestion", 1800, 4 * HOUR)
    assert options.select("name", "holding", "disagreeing", "items").rows() == [
        ("session", 1, 0, 1),
        ("envelope", 3, 3, 6),
        ("ttl", 3, 3, 4),
    ]
    example = study.policy_example("suggestion", 1800, 4 * HOUR)
    assert example.turn["content"] == "d"
    assert example.entries.select("session", "envelope", "ttl").rows() == [
        (False, True, False),
        (False, True, True),
        (True, True, True),
    ]
    assert study.policy_example("suggestion", 1800, 10) is None


def test_the_choices_and_the_gap_make_a_profile(make_case):
    rows = chat(("user", "a", 0), ("user", "b", 5000))
    case = make_case(rows, ledger=[suggestion("ann", 5), suggestion("ann", 6) | {"kind": "mood"}])
    choices = {"suggestion": Policy("session", HOUR), "mood": Policy("ttl", 2 * HOUR)}
    profile = parse_profile(profile_toml(Analysis(case).gaps.tuned_profile("ours", 2700, choices)), "ours.toml")
    tuned = Analysis(case, Settings(profile=profile))
    assert tuned.rules.gap_s == 2700
    assert (profile.side_lists["mood_list"].window, profile.side_lists["mood_list"].duration) == ("ttl", 2 * HOUR)
    assert tuned.scan(["stale_context"]).frame()["definition"].to_list() == ["history_fetch"]


def test_saving_a_gap_does_not_adopt_the_example_app(make_case):
    case = make_case(chat(("user", "a", 0), ("user", "b", 5000)))
    profile = Analysis(case).gaps.tuned_profile("ours", 2700, {})
    assert Analysis(case, Settings(profile=profile)).scan().count() == 0
