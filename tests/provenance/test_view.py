import json

import polars as pl
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from forensics.analysis import Analysis
from forensics.case.shards import shard_of_message
from forensics.config.paths import sample_folder
from forensics.config.settings import Settings
from forensics.provenance import batches
from forensics.provenance.visibility import could_see
from tests.cases import chat
from tests.provenance.logs import CALL, LOST, RESULT, TALK, analysed, found, items, request
from tests.provenance.simulated_app import KINDS

CAPTURED = sample_folder("whitaker") / "captured" / "day10_prompt.json"


def marks(view):
    return [(message.id, *message.marks) for message in view.messages]


@pytest.fixture
def saved(tmp_path):
    def prompt(*sent):
        (path := tmp_path / "prompt.json").write_text(json.dumps(items(*sent)))
        return path

    return prompt


@pytest.fixture(scope="module")
def day_ten(whitaker):
    planted = json.loads((sample_folder("whitaker") / "answers" / "planted.json").read_text())
    analysis = Analysis(whitaker)
    return analysis, analysis.message(planted["rows"]["day_10"])["key"]


def test_the_legacy_profile_rebuilds_the_captured_history(day_ten):
    analysis, key = day_ten
    rebuilt, captured = analysis.sent.at_turn(key + 1), json.loads(CAPTURED.read_text())
    blocks = {block.name: block for block in rebuilt.blocks}
    assert rebuilt.basis == "rebuilt"
    assert rebuilt.as_sent()[1:] == captured[1:]
    assert "22917" in analysis.rows(rebuilt.missing_keys())["id"]
    assert any("nut-free" in item.content and item.stale for item in blocks["session_suggestions"].items)
    assert (blocks["conversation_depth"].value, bool(blocks["conversation_depth"].instruction)) == (21, True)


def test_each_fix_changes_its_part_of_the_view(day_ten):
    analysis, key = day_ten

    def under(*fixes):
        return analysis.changed(fixes=fixes).sent.at_turn(key)

    assert [message.id for message in under("send_replies").messages if "swapped" in message.marks] == [
        "22917",
        "22916",
    ]
    assert under("send_replies", "order_by_id").counts() == {
        "missing": 0,
        "extra": 0,
        "swapped": 0,
        "stale": 20,
        "orphan": 0,
    }
    assert [(block.name, block.value) for block in under("drop_stale_lists", "count_in_session").blocks] == [
        ("conversation_depth", 1)
    ]
    assert not any(block.instruction for block in under("instructions_on_topic").blocks)
    shortened = [sent for sent in under("send_replies", "shorten_earlier_replies").messages if "altered" in sent.marks]
    assert {(sent.role, len(sent.content) <= 120) for sent in shortened} == {("assistant", True)}


def test_a_captured_prompt_is_that_turns_request(day_ten):
    analysis, key = day_ten
    analysis = analysis.changed(user="loop0_whitaker_4").with_prompt(key, CAPTURED)
    view = analysis.sent.at_turn(key)
    assert (view.basis, view.request_id, view.as_sent()) == ("recorded", "captured", json.loads(CAPTURED.read_text()))
    assert [item["role"] for item in view.with_replies()] == ["system", *["user", "assistant"] * 10, "user"]
    assert {block.name for block in view.blocks if block.stale} >= {"session_suggestions", "topic_cache"}
    assert ("role_stripped", "observed") in found(analysis, "role_stripped", columns=("kind", "grade"))


def test_a_request_is_marked_against_the_store(make_case):
    messages = chat(*TALK[:2], (*TALK[2], 9000), *TALK[3:])
    sent = [("system", "Be brief."), *LOST, 1, 2, 5, 3, 4, ("user", f"Question: {TALK[6][1]}")]
    view = analysed(make_case, [request(7, *sent)], messages).sent.at_turn(6)
    assert marks(view) == [
        *[(None,), (None, "extra"), (None, "extra"), ("1", "stale"), ("2", "stale")],
        *[("5", "swapped"), ("3", "swapped"), ("4", "swapped"), ("7", "altered")],
    ]
    assert view.missing_keys() == [5]


def test_a_captured_prompt_outranks_the_log_and_a_request_needs_no_message_id(make_case, saved):
    analysis = analysed(make_case, [request(5, 1, 3, ("user", f"Q: {TALK[4][1]}")) | {"message_id": None}])
    assert analysis.sent.at_turn(4).missing_keys() == [1, 3]
    assert found(analysis.with_prompt(4, saved(3, 4, 5)), "role_stripped") == []


def test_one_persons_requests_are_judged_together_however_small_the_batches(make_case, monkeypatch):
    monkeypatch.setattr(batches, "BATCH_ITEMS", 2)
    analysis = analysed(make_case, [request(3, 1, 3), request(5, 3, 5), request(7, 5, 7)])
    assert found(analysis, "role_stripped", columns=["count"]) == [(3,)]


def test_without_a_profile_the_view_is_an_example(make_case):
    assert Analysis(make_case(chat(*TALK))).sent.at_turn(2).basis == "example"


def test_what_the_model_could_see_comes_from_the_request_then_the_profile(make_case):
    case = make_case(chat(*TALK), requests=[request(5, 3, 4, 5)])

    def seen(**settings):
        pairs = pl.DataFrame({"key": [5, 5, 7, 7], "earlier": [3, 1, 5, 4]})
        rules = Analysis(case, Settings(**settings)).rules
        return could_see(shard_of_message(case, 0), rules, pairs).select("could_see", "seen_basis").rows()

    recorded = [(True, "request"), (False, "request")]
    assert seen() == [*recorded, (None, "unknown"), (None, "unknown")]
    assert seen(profile="legacy") == [*recorded, (False, "profile"), (True, "profile")]
    narrow = Analysis(case, Settings(profile="fixed")).rules.profile.with_definition("history_fetch", size=1)
    assert seen(profile=narrow) == [*recorded, (True, "profile"), (False, "profile")]


def test_a_case_without_times_still_takes_a_prompt(make_case, saved):
    case = make_case([{"user_id": "ann", "role": role, "content": text} for role, text in TALK])
    analysis = Analysis(case, Settings(profile="legacy")).with_prompt(4, saved(*LOST, 3, 1, 5))
    assert analysis.sent.at_turn(4).counts() == {"missing": 2, "extra": 2, "swapped": 2, "stale": 0, "orphan": 0}
    assert analysis.sent.at_turn(6).counts()["missing"] == 3
    assert found(analysis, "split_brain") == [("suspect", ["5"])]


ROLES = st.sampled_from(["user", "assistant", "tool", "system"])
SAID = st.tuples(ROLES, st.sampled_from(["", "?", "yes", "Q: yes", "Summary: yes", TALK[0][1], TALK[0][1][:20] + "…"]))


@settings(max_examples=6, phases=[Phase.generate])
@given(st.lists(st.tuples(st.lists(SAID, max_size=8), st.lists(SAID, max_size=8)), min_size=8, max_size=8))
def test_any_request_is_shown_whole_and_no_check_crashes(make_case, talks):
    messages, requests = [], []
    for user, (stored, sent) in enumerate(talks):
        messages += chat(*stored, ("user", "yes"), user=f"u{user}")
        requests.append(request(len(messages), *sent, user=f"u{user}"))
    analysis = analysed(make_case, requests, messages, size=2)
    found(analysis, *KINDS)
    for logged in requests:
        view = analysis.sent.recorded(logged["message_id"] - 1)
        assert ([message.raw for message in view.messages] if view else []) == logged["messages"]
        keys = [message.key for message in view.messages if message.key is not None] if view else []
        assert len(keys) == len(set(keys))


@pytest.mark.parametrize(("is_returned", "origin"), [(True, "this_conversation"), (False, "unknown")])
def test_the_text_beside_a_tool_call_goes_back_to_the_call_that_returned_it(make_case, is_returned, origin):
    narrated = CALL | {"content": "One moment while I look into the warehouse."}
    step = request(3, 1, 2, 3, response={"choices": [{"message": narrated if is_returned else CALL}]})
    analysis = analysed(make_case, [step, request(3, 1, 2, 3, narrated, RESULT, response=TALK[3][1])])
    lines = analysis.sent.at_turn(2).account.lines
    assert [line.origin for line in lines if "warehouse" in line.text] == [origin]
