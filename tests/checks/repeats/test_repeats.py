import json
from datetime import timedelta
from itertools import groupby

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.planting import Planter
from benchmarks.real_logs_accuracy import is_found, originals
from forensics.analysis import Analysis
from forensics.checks.repeats.repeated_sentences import REPEAT_KINDS
from forensics.config.profile_files import load_profile
from forensics.config.settings import Settings
from forensics.config.thresholds import Thresholds
from forensics.text import matches
from tests.cases import START, build_case, chat

KINDS = [*REPEAT_KINDS, "stuck_reply", "template_repeat"]
DAY = 86_400
SNACKS = "Roasted chickpeas and apple slices travel well."
QUESTION = "Which snacks could I send to school?"
SHARING = "The show was lovely today."
FALLBACK = "Sorry, I did not understand that."
DRAFT = "Dear Sam,\nThank you for the lovely evening last week.\n{}\nBest wishes"


def found(case, **settings):
    findings = Analysis(case, Settings(**settings)).scan(KINDS)
    assert [run.reason for run in findings.runs if run.status != "ran"] == []
    return findings.frame().sort("key")


def cited(case, **settings):
    return found(case, **settings).select("kind", "message_ids").rows()


def talk(*texts, **fields):
    """User and assistant in turn."""
    return chat(*(("assistant" if number % 2 else "user", text) for number, text in enumerate(texts)), **fields)


@pytest.mark.parametrize(
    ("prompt", "reply", "expected"),
    [
        (QUESTION, f"Good idea. {SNACKS}", ("re_answered_question", ["1", "2", "4"])),
        ("what should i send to school", SNACKS, ("re_answered_question", ["1", "2", "4"])),
        ("What a week for packed lunches.", f"{SNACKS} Enjoy.", ("re_served_ack", ["2", "4"])),
        ("I pack her lunch.", f"Good idea. {SNACKS}", ("re_served_content", ["2", "4"])),
    ],
)
def test_the_kind_follows_what_prompted_the_original(make_case, prompt, reply, expected):
    assert cited(make_case(talk(prompt, reply, SHARING, SNACKS.replace("well", "nicely")))) == [expected]


def test_details_say_how_far_back_and_whether_the_model_could_see_it(make_case):
    case = make_case(
        chat(("user", QUESTION), ("assistant", f"Yes. {SNACKS}"), ("user", SHARING, DAY), ("assistant", SNACKS))
    )
    details = json.loads(found(case, profile="legacy")["details"].item())
    assert details | {"story": None} == {
        **{"distance_s": DAY, "replies_back": 1, "crossed_boundary": True, "could_see": False, "seen_basis": "profile"},
        **{"method": "words", "score": 1, "sentence": 0, "original_sentence": 1, "story": None},
        **{"ranked_by": "replaces_answer", "raised_by": None},
    }
    assert json.loads(found(case, profile="fixed")["details"].item())["could_see"] is True
    assert json.loads(found(case)["details"].item())["seen_basis"] == "unknown"
    assert found(case, profile="legacy")["summary"].item().endswith("could not see the original (simulated).")
    assert found(case)["summary"].item().endswith("in another session.")


def test_a_new_gap_only_relabels(make_case, monkeypatch):
    case = make_case(chat(("user", QUESTION), ("assistant", SNACKS), ("user", SHARING, 3600), ("assistant", SNACKS)))
    assert "in another session" in found(case)["summary"].item()
    monkeypatch.delattr(matches, "nearest_earlier")
    assert "in the same session" in found(case, gap="2h")["summary"].item()


INNOCENT = {
    "asks again": talk(QUESTION, SNACKS, QUESTION, SNACKS),
    "asks again in other words": talk(QUESTION, SNACKS, "Any good school snacks?", SNACKS),
    "asks about the answer": talk(QUESTION, SNACKS, "Do the chickpeas travel well?", SNACKS),
    "asks for a repeat": talk(QUESTION, SNACKS, "Sorry, say that again", SNACKS, "Please repeat it.", SNACKS),
    "asks for a repeat in Japanese": talk(
        "おやつは？", "林檎と豆は持ち運びに便利です。", "もう一度お願い", "林檎と豆は持ち運びに便利です。"
    ),
    "short": talk("Hi", "Glad to hear that. Bye.", SHARING, "Glad to hear that. Well done."),
    "short in Japanese": talk("暑い", "そうですね。", "眠い", "そうですね。"),
    "other numbers": talk(
        "Hi", "Your order 4417 will arrive on the usual day.", "Ok", "Your order 4418 will arrive on the usual day."
    ),
    "code": talk("Hi", f"One.\n```\n{SNACKS}\n```", SHARING, f"Two.\n```\n{SNACKS}\n```"),
    "quoted": talk(SNACKS, f'You wrote "{SNACKS}"', "Hm", "Fine.", "Go on", f"> {SNACKS}\nI agree."),
    "echoed": talk(
        "Hi",
        "So the boiler is leaking into the cellar.",
        "Yes, boiler leaking into cellar",
        "So the boiler is leaking into the cellar.",
    ),
    "draft": talk(
        "A note to Sam",
        DRAFT.format("See you."),
        "Make it warmer",
        DRAFT.format("Hugs."),
        "Now add a wink",
        DRAFT.format("Hugs ;)"),
    ),
    "list in Finnish": talk(
        "Lista",
        "Osta kaupasta kaksi isoa leipää\nmaito\nvoi",
        "ja juusto",
        "Osta kaupasta kaksi isoa leipää\nmaito\nvoi\njuusto",
    ),
    "regenerated": chat(("user", QUESTION), *[("assistant", SNACKS)] * 3),
    "siblings": chat(("user", QUESTION)) + chat(("assistant", SNACKS, 10), ("assistant", SNACKS, DAY), parent_id=1),
    "other conversation": talk(QUESTION, SNACKS, conversation_id="a") + talk(SHARING, SNACKS, conversation_id="b"),
}
GUILTY = {
    "complains": talk(QUESTION, SNACKS, "Don't repeat yourself.", SNACKS),
    "another question": talk(
        "What is the capital of Peru?",
        "The capital is Lima, on the coast.",
        "What is the capital of Chad?",
        "The capital is Lima, on the coast.",
    ),
    "thanks twice": talk("Thanks", SNACKS, "Thanks", SNACKS),
    "edit ignored": talk("A note to Sam", DRAFT.format("See you."), "Make it warmer", DRAFT.format("See you.")),
    "own words in quotes": talk("Hi", f'"{SNACKS}"', SHARING, f'"{SNACKS}"'),
    "unprompted": chat(
        ("user", "Hi"),
        ("assistant", "Have you taken the pills with your lunch?"),
        ("assistant", "Have you taken the pills with your lunch?", DAY),
    ),
    "Chinese": talk("你好", "周末可以带孩子去公园放风筝。", "下雨了", "周末可以带孩子去海边放风筝。"),
    "Russian": talk(
        "Привет", "Возьмите с собой яблоки, сыр и воду.", "Идёт дождь", "Возьмите с собой груши, сыр и воду."
    ),
    "Thai": talk("สวัสดี", "พรุ่งนี้ควรพาเด็กไปเล่นที่สวนสาธารณะ", "ฝนตก", "พรุ่งนี้ควรพาลูกไปเล่นที่สวนสาธารณะ"),
}


def by_user(make_case, scenes):
    """Scenes share their sentences, which must not turn into stock phrases."""
    profile = load_profile("legacy").model_copy(update={"thresholds": Thresholds(stock_phrase_users=99)})
    rows = [row | {"user_id": name} for name, scene in scenes.items() for row in scene]
    return sorted(found(make_case(rows), profile=profile)["user_id"])


def test_innocent_repeats_are_exempt(make_case):
    assert by_user(make_case, INNOCENT) == []


def test_exemptions_do_not_hide_real_repeats(make_case):
    assert by_user(make_case, GUILTY) == sorted(GUILTY)


def test_asking_again_is_exempt_after_an_unasked_repeat(make_case):
    case = make_case(talk(QUESTION, SNACKS, SHARING, SNACKS, "Hm", "Well.", QUESTION, SNACKS))
    assert cited(case) == [("re_answered_question", ["1", "2", "4"])]


def test_a_stock_phrase_gives_one_finding_for_the_whole_case(make_case):
    rows = [row for user in "abc" for row in talk("Hi", FALLBACK, "Eh", "Yes.", "Oh", FALLBACK, user=user)]
    rows += chat(("user", "Hi"), ("assistant", FALLBACK), ("user", "Oh", DAY), ("assistant", FALLBACK), user="d")
    case = make_case(rows)
    assert found(case).select("kind", "count", "message_ids").rows() == [("template_repeat", 3, ["6", "12", "18"])]
    assert found(case, gap="2d")["count"].to_list() == [4]


def test_a_stock_phrase_counts_on_every_date_at_which_it_is_repeated(make_case):
    rows = [
        row | {"created_at": row["created_at"] + day * DAY}
        for day, user in enumerate("cab")
        for row in talk("Hi", FALLBACK, "Eh", "Yes.", "Oh", FALLBACK, user=user)
    ]
    case = make_case(rows)
    assert [found(case, since=START + timedelta(days=day)).height for day in (1, 2, 3)] == [1, 1, 0]


def test_a_form_that_many_users_receive_is_no_repeat_with_other_names(make_case):
    form = "It will be sunny all day on {} in the north.".format
    rows = talk("Hi", form("Monday"), "Ok", form("Friday"))
    assert len(cited(make_case(rows))) == 1
    assert cited(make_case(rows + talk("Hi", form("Sunday"), user="b") + talk("Hi", form("Tuesday"), user="c"))) == []


def test_a_run_is_one_finding_and_its_rows_raise_no_other(make_case):
    rows = talk(*(text for word in ("Red", "Blue", "Green", "Pink") for text in (word, f"{FALLBACK} Try {word}.")))
    expected = [("stuck_reply", "high", 4, ["2", "4", "6", "8"])]
    assert found(make_case(rows)).select("kind", "severity", "count", "message_ids").rows() == expected


def test_a_sign_off_ranks_lower_and_hides_no_repeat(make_case):
    closing = " Is there anything else to do?"
    rows = talk(QUESTION, SNACKS + closing, "Hm", "Rain is due by late afternoon." + closing, SHARING, SNACKS + closing)
    assert found(make_case(rows)).select("kind", "severity").rows() == [
        ("stuck_reply", "low"),
        ("re_answered_question", "medium"),
    ]


@settings(max_examples=5)
@given(
    st.lists(st.tuples(st.sampled_from(["What?", "👍"]), st.sampled_from([5, 5, 5, 60, 61])), min_size=20, max_size=40)
)
def test_runs_equal_the_obvious_grouping(tmp_path_factory, replies):
    rows, marked, at, session = [], [], 0, 0
    for text, pause in replies:
        at, session = at + pause, session + (pause > 60)
        rows += [("user", "Hm", at), ("assistant", text, at)]
        marked.append((session, text, str(len(rows))))
    runs = [[row[2] for row in run] for _, run in groupby(marked, lambda row: row[:2])]
    case = build_case(tmp_path_factory.mktemp("runs"), chat(*rows))
    assert cited(case, gap=60) == [("stuck_reply", run) for run in runs if len(run) >= 3]


def test_a_log_without_times_or_without_replies(make_case):
    timeless = [
        {name: row[name] for name in ("user_id", "role", "content")} for row in talk(QUESTION, SNACKS, SHARING, SNACKS)
    ]
    assert found(make_case(timeless))["summary"].item().endswith("again, 1 reply later.")
    assert cited(make_case(chat(("user", "Hello?")))) == []


def test_the_sample(whitaker):
    expected = [("re_served_ack", ["22900", "22902"]), ("re_answered_question", ["22916", "22917", "22973"])]
    assert cited(whitaker) == cited(whitaker, profile="fixed", user="loop0_whitaker_4") == expected


@pytest.mark.parametrize(("log", "most_flagged"), [("star", 0.02), ("ethikchat", 0.05)])
def test_real_logs_raise_few_alarms_and_planted_repeats_are_found(real_case, tmp_path, log, most_flagged):
    planter = Planter(real_case(log))
    assert len(originals(real_case(log), Settings())) / planter.replies.height < most_flagged
    planter.own_sentences("changed", 300, change_a_word=True)
    planted, plants = planter.build(tmp_path / "planted")
    flagged = originals(planted, Settings())
    assert sum(is_found(plant, flagged) for plant in plants) >= 0.95 * len(plants)


def test_the_longest_stuck_run_of_ethikchat_comes_first(real_case):
    assert Analysis(real_case("ethikchat")).scan().frame(1).select("kind", "count").row(0) == ("stuck_reply", 12)
