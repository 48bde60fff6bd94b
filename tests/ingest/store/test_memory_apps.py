"""Logs of apps with memory: their extractors open no turn, and what they recall is not the person's words."""

import pytest

import forensics
from tests.ingest.loading import load_log
from tests.ingest.store.test_rebuilt import (
    PROMPT,
    at_once,
    call,
    chat,
    conversations,
    exchange,
    purposes,
    said,
    texts,
    tool_call,
    tool_result,
)

ROWS = [row for number in range(4) for row in exchange("ann", number)]
SUMMARY = "Ann is finding her way around the town on foot. She was directed to the lighthouse and the fish market."
LONG = "The ferry leaves from the east quay every half hour, and the ticket office stands right beside the gangway."


def test_an_extractor_that_reads_a_long_reply_is_no_compaction(tmp_path):
    asked = "Where does the ferry leave from?"
    extractor = call([said("user", f"{asked}\n{LONG}")], "[]", prompt="List lasting facts as JSON.")
    loaded = load_log(tmp_path, at_once([*chat("ann", 2), call([*ROWS[:4], said("user", asked)], LONG), extractor]))
    assert (conversations(loaded), purposes(loaded)) == ([[*texts("ann", 2), asked, LONG]], {"r4": "other"})


def test_an_extractor_that_gets_the_bare_message_and_the_same_memories(tmp_path):
    known = "\nKnown: " + " ".join(f"walks{letter}" for letter in "abcdefghijklmnopqrstuvwxyz")
    prompt = f"{PROMPT} Never guess a distance, and send people to the tourist office when in doubt.{known}"
    manager = (
        f"Decide whether this message calls for adding, updating or deleting one stored memory, then say which.{known}"
    )
    calls = [
        each
        for at in range(0, 8, 2)
        for each in (
            call(ROWS[: at + 1], ROWS[at + 1], prompt=prompt, conversation_id="c"),
            call([ROWS[at]], "No change is needed.", prompt=manager, conversation_id="c"),
        )
    ]
    assert conversations(load_log(tmp_path, at_once(calls))) == [texts("ann", 4)]


def test_a_summary_that_comes_back_in_the_assistants_name(tmp_path):
    order = call([*ROWS[:4], said("user", "Sum it all up now.")], SUMMARY, prompt="Write notes for a colleague.")
    later = [call([ROWS[0], said("assistant", SUMMARY), *ROWS[4:at]], ROWS[at]) for at in (5, 7)]
    loaded = load_log(tmp_path, [*chat("ann", 2), order, *later])
    assert (conversations(loaded), list(purposes(loaded))) == ([texts("ann", 4)], ["r3"])


def test_a_message_that_went_into_the_summary_is_still_the_turn(tmp_path):
    order = call([*ROWS[:5], said("user", "Sum it all up now.")], SUMMARY, prompt=None)
    loaded = load_log(tmp_path, [*chat("ann", 2), order, call([], ROWS[5], prompt=f"{PROMPT}\n{SUMMARY}")])
    assert (conversations(loaded), purposes(loaded)) == ([texts("ann", 3)], {"r3": "summary"})


@pytest.mark.parametrize(("item", "is_recalled"), [(ROWS[1]["content"], True), ("Postcards and stamps", False)])
def test_a_list_ahead_of_the_question_is_the_apps_if_it_quotes_another_conversation(tmp_path, item, is_recalled):
    asked = "What should I do first?"
    sent = f"[Notes]\n- {item}\n\n{asked}"
    log = [*chat("ann", 2, conversation_id="a"), call([said("user", sent)], "Go north.", conversation_id="b")]
    assert [asked if is_recalled else sent, "Go north."] in conversations(load_log(tmp_path, log))


def test_a_template_with_named_speakers(tmp_path):
    lines = [f"{'Ann' if row['role'] == 'user' else 'Skipper'}: {row['content']}" for row in ROWS]
    prompts = {at: "\n".join(["# Recent talk", *lines[: at + 1], "", "Write the next line."]) for at in range(0, 8, 2)}
    log = [call([said("user", text)], ROWS[at + 1], conversation_id="c") for at, text in prompts.items()]
    assert conversations(load_log(tmp_path, log)) == [texts("ann", 4)]


@pytest.mark.parametrize("kept", [[ROWS[0]], [ROWS[0], ROWS[2], ROWS[4]]], ids=["the first message", "all the user's"])
def test_messages_that_are_kept_ahead_of_a_summary_raise_no_alarm(tmp_path, kept):
    order = call([said("user", "\n".join(row["content"] for row in ROWS[:6]))], SUMMARY, prompt="Condense this.")
    load_log(tmp_path, [*chat("ann", 3), order, call([*kept, said("user", SUMMARY), ROWS[6]], ROWS[7])])
    with forensics.load(next(tmp_path.rglob("requests.jsonl"))) as case:
        assert set(forensics.Analysis(case).findings()["severity"]) <= {"low"}


def test_a_compaction_in_the_middle_of_a_turn_is_no_alarm_and_no_all_clear(tmp_path):
    step, result = tool_call("route", "{}"), tool_result("route", "4 minutes")
    order = call([said("user", "\n".join(row["content"] for row in ROWS[:5]))], SUMMARY, prompt="Condense this.")
    summary = said("user", f"Here is a summary of the conversation: {SUMMARY}")
    log = [*chat("ann", 2), call(ROWS[:5], step), order, call([summary, step, result], "It is four minutes.")]
    load_log(tmp_path, log)
    with forensics.load(next(tmp_path.rglob("requests.jsonl"))) as case:
        analysis = forensics.Analysis(case)
        assert set(analysis.findings()["severity"]) <= {"low"}
        assert analysis.explain(text="It is four minutes.")["verdict"] != "context_intact"
