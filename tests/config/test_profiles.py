import pytest

from forensics import ForensicsError
from forensics.config.fixes import CLOSING_FIXES, with_fixes
from forensics.config.profile_files import load_profile, parse_profile, profile_toml
from forensics.config.questionnaire import DONT_KNOW, QUESTIONS, Answer, answer_in, profile_from_answers


def behaviour(profile):
    return profile.model_dump(exclude={"name", "description"})


def test_legacy_with_every_fix_is_fixed_and_needs_each_of_them():
    names, legacy, fixed = [fix.name for fix in CLOSING_FIXES], load_profile("legacy"), behaviour(load_profile("fixed"))
    assert behaviour(with_fixes(legacy, names)) == fixed
    for left_out in names:
        assert behaviour(with_fixes(legacy, set(names) - {left_out})) != fixed


@pytest.mark.parametrize("name", ["legacy", "fixed"])
def test_a_saved_profile_reads_back_the_same(name):
    assert parse_profile(profile_toml(load_profile(name)), "saved.toml") == load_profile(name)


def test_extending_changes_only_what_is_named():
    profile = parse_profile('extends = "legacy"\n[definitions.history_fetch]\nsize = 10', "ours.toml")
    assert profile.name == "ours"
    assert behaviour(profile) == behaviour(load_profile("legacy").with_definition("history_fetch", size=10))


@pytest.mark.parametrize(
    ("content", "named"),
    [
        ("gap = ", "not TOML"),
        (b"\xff\xfe", "not TOML"),
        ('extends = "legacy"\ngap = 30', "At gap"),
        ('extends = "legacy"\ngapp = "30m"', "check the spelling"),
        ('extends = "other"', "extends"),
        ('extends = "legacy"\n[definitions.cart]\nwindow = "ttl"', "needs a duration"),
        ('extends = "legacy"\n[definitions.history_fetch]\nsize = -1', "history_fetch.size"),
        ('[definitions.history_fetch]\nwindow = "sliding"', '"sliding" is not known. Choose from .*envelope'),
        ("[definitions]", "history_fetch"),
        ("format = 2", "Upgrade"),
    ],
)
def test_a_bad_profile_is_refused_with_its_file_and_place(content, named):
    with pytest.raises(ForensicsError, match=rf"ours\.toml.*{named}"):
        parse_profile(content, "ours.toml")


@pytest.mark.parametrize("name", ["legacy", "fixed"])
def test_the_form_can_describe_each_shipped_profile(name):
    shipped = load_profile(name)
    described = profile_from_answers(
        "mine", {part: answer_in(shipped, part) for part in QUESTIONS}, True, True, 60, None
    )
    assert described.definitions == shipped.with_definition("history_fetch", intended=False).definitions


def test_not_knowing_makes_a_profile_that_can_be_saved():
    profile = profile_from_answers("mine", dict.fromkeys(QUESTIONS, Answer(DONT_KNOW)), None, None, 1800, None)
    saved = parse_profile(profile_toml(profile), "mine.toml")
    assert {definition.window for definition in saved.definitions.values()} == {"unknown"}
    assert saved.sends_assistant_turns is None
