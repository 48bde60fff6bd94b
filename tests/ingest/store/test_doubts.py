"""Turns that an app may have written are counted and named, and ordinary ones are not."""

import json

import pytest

from tests.ingest.loading import load, load_log
from tests.ingest.store.test_compaction import NOTE, ROWS, parts
from tests.ingest.store.test_rebuilt import at_once, call, chat, conversations, said, tool_call, tool_result

LONG = "Go through the harbour's timetable line by line, and note each boat that leaves after dusk. " * 3
LOOP = [tool_call("map", "{}"), tool_result("map", "North")]


def doubts(loaded):
    return "".join(warning for warning in loaded.info.warnings if warning.startswith("Turns in doubt"))


def then(text, reply="Done.", **fields):
    return [*chat("ann", 2), call([*ROWS[:4], said("user", text)], reply, **fields)]


def steps(*texts):
    rows = [
        row for number, text in enumerate(texts) for row in (said("user", text), said("assistant", f"Step {number}"))
    ]
    return [call(rows[: at + 1], rows[at + 1]) for at in range(0, len(rows), 2)]


def commanded(*between):
    return [call([parts(NOTE, "<command-name>/tour</command-name>", *between, LONG)], "Done.")]


@pytest.mark.parametrize(
    ("calls", "expected"),
    [
        (then(f"Write a summary of our talk. {LONG}"), "1 left out of every later call"),
        (then(LONG, f"1. {ROWS[0]['content']}\n2. {ROWS[2]['content']}"), "1 left out of every later call"),
        (
            [call(ROWS[:1], LOOP[0]), call([ROWS[0], *LOOP, said("user", LONG)], "So far, a map.")],
            "1 left out of every later call",
        ),
        (then(LONG, prompt="Plan what comes next."), "1 going on from a reply under another system prompt (r3:q "),
        (at_once(steps("Find a boat.", LONG, "exit 0\nNo boats")), "2 sent too soon"),
        (
            at_once([call(ROWS[:1], ROWS[1]), call([said("user", f"Shorten: {ROWS[1]['content']}")], "Near.", "bob")]),
            "",
        ),
        (steps("Find a boat.", *(f"Seen: {number} boats" for number in range(4))), "4 starting with a label"),
        (commanded(), "1 following a slash command"),
        (
            [
                call(ROWS[:1], LOOP[0], None),
                call([said("user", "ls -l")], "Safe.", None, "Judge each shell command."),
                call([ROWS[0], *LOOP], ROWS[1], None),
            ],
            "1 sent alone under another system prompt, while another turn was at work (r2:q 'ls -l')",
        ),
        (
            [call([said("user", LONG)], "Done.", user) for user in ("ann", "bob", "cy")],
            "3 long, and sent word for word",
        ),
        (chat("ann") + chat("bob"), ""),
        (at_once(chat("ann")), ""),
        (then(LONG), ""),
        (then("Give me a summary, please."), ""),
        (steps(*(f"Question: is boat {number} in?" for number in range(4))), ""),
        (commanded("<command-output>On</command-output>"), ""),
        ([call([said("user", "What can you do?")], "Guide.", user) for user in ("ann", "bob", "cy")], ""),
    ],
)
def test_a_turn_is_in_doubt_only_for_a_reason(tmp_path, calls, expected):
    said_of_them = doubts(load_log(tmp_path, calls))
    assert expected in said_of_them if expected else not said_of_them


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize(
    ("sent", "returned"),
    [
        ("clientRequest", "upstreamResponse"),
        ("request", "response"),
        ("request_body", "response_body"),
        ("body", "response"),
    ],
)
def test_a_log_of_one_call_keeps_its_response(tmp_path, sent, returned, indent):
    line = {
        "timestamp": "2026-07-14T09:00:00Z",
        sent: {"messages": ROWS[:1]},
        returned: {"choices": [{"message": ROWS[1]}]},
    }
    line["upstreamRequest"] = line[sent]
    loaded = load(tmp_path, {"traffic.json": json.dumps(line, indent=indent)})
    assert conversations(loaded) == [[row["content"] for row in ROWS[:2]]]
    assert loaded.counts("requests") == (1, 1, 0, 0)


def test_messages_inside_a_saved_response_are_no_call(tmp_path):
    loaded = load(tmp_path, {"saved.json": json.dumps({"response": {"body": {"messages": ROWS[:2]}}})})
    assert conversations(loaded) == [[row["content"] for row in ROWS[:2]]]


def test_an_output_that_is_at_once_the_next_prompt_is_in_doubt(tmp_path):
    calls = [call(ROWS[:1], ROWS[1]), call([said("user", f"Shorten: {ROWS[1]['content']}")], "Near.")]
    assert "1 sent too soon" in doubts(load_log(tmp_path, at_once(calls)))


def test_what_introduces_a_local_command_is_no_part_of_the_turn(tmp_path):
    command = ["<command-name>/tour</command-name>", "<command-output>On</command-output>"]
    loaded = load_log(tmp_path, [call([parts(NOTE, "Local commands follow.", *command, ROWS[0]["content"])], ROWS[1])])
    assert (conversations(loaded), doubts(loaded)) == ([[row["content"] for row in ROWS[:2]]], "")
