"""An agent's compaction, as a proxy sees it."""

import pytest

import forensics
from tests.ingest.loading import load_log
from tests.ingest.store.test_rebuilt import (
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

ORDER = "Fasse das bisherige Gespräch ausführlich zusammen, und denke zuerst nach."
POINTS = "1. Anliegen: Ann sucht Wege durch die Hafenstadt.\n2. Stand: Leuchtturm und Fischmarkt sind erklärt worden."
OUTPUT = f"<gedanken>\nIch gehe das Gespräch durch, Frage für Frage.\n</gedanken>\n\n<kurz>{POINTS}</kurz>"
SUMMARY = f"Dies setzt ein früheres Gespräch fort.\nZusammenfassung:\n{POINTS}\n\nMach dort weiter."
NOTE = "<app-note>Es ist Dienstag.</app-note>"
ROWS = [row for number in range(5) for row in exchange("ann", number)]
ASKED = ROWS[4]["content"]


def parts(*texts):
    return said("user", [{"type": "text", "text": text} for text in texts])


def going_on(start, **fields):
    """The third turn's call, and two more."""
    return [call([*start, *ROWS[5:at]], ROWS[at], **fields) for at in (5, 7, 9)]


@pytest.mark.parametrize("fields", [{}, {"user_id": None}, {"conversation_id": "c"}])
@pytest.mark.parametrize("prompt", [{}, {"prompt": "Du fasst Gespräche zusammen."}])
@pytest.mark.parametrize(
    "start",
    [
        [parts(NOTE, SUMMARY, "Achtung: Es folgen lokale Befehle.", "<command-name>/kurz</command-name>", ASKED, NOTE)],
        [said("user", f"<earlier-talk>{SUMMARY}</earlier-talk>\n{ASKED}")],
        [said("user", SUMMARY), ROWS[4]],
        [ROWS[0], ROWS[2], said("user", SUMMARY), ROWS[4]],
    ],
    ids=["parts", "tagged", "apart", "after the user's messages"],
)
def test_neither_the_order_nor_the_summary_is_a_turn(tmp_path, start, prompt, fields):
    order = call([*ROWS[:4], said("user", ORDER)], OUTPUT, **prompt, **fields)
    loaded = load_log(tmp_path, [*chat("ann", 2, **fields), order, *going_on(start, **fields)])
    assert (conversations(loaded), purposes(loaded)) == ([texts("ann")], {"r3": "summary"})


@pytest.mark.parametrize("asked", ["Is it going to rain tonight?", ASKED])
def test_a_compaction_raises_no_alarm(tmp_path, asked):
    start = [parts(SUMMARY, asked)]
    load_log(tmp_path, [*chat("ann", 2), call([*ROWS[:4], said("user", ORDER)], OUTPUT), *going_on(start)])
    with forensics.load(next(tmp_path.rglob("requests.jsonl"))) as case:
        assert set(forensics.Analysis(case).findings()["severity"]) <= {"low"}


@pytest.mark.parametrize("start", [[parts(NOTE, SUMMARY)], [ROWS[0], ROWS[2], ROWS[4], said("user", SUMMARY)]])
@pytest.mark.parametrize("fields", [{}, {"user_id": None}])
def test_a_compaction_in_mid_loop_goes_on_with_its_turn(tmp_path, start, fields):
    first, second = (
        [tool_call("map", "{}"), tool_result("map", "North")],
        [tool_call("clock", "{}"), tool_result("clock", "9")],
    )
    calls = [
        *chat("ann", 2, **fields),
        call(ROWS[:5], first[0], **fields),
        call([*ROWS[:5], *first, said("user", ORDER)], OUTPUT, **fields),
        call(start, second[0], **fields),
        *going_on([*start, *second], **fields),
    ]
    loaded = load_log(tmp_path, calls)
    assert (conversations(loaded), purposes(loaded)) == ([texts("ann")], {"r4": "summary"})
    assert loaded.messages("role").count("tool") == 4


@pytest.mark.parametrize("end", [[parts(ASKED, ORDER)], [ROWS[4], said("user", ORDER)]])
def test_a_message_that_only_the_compaction_was_sent_opens_its_turn(tmp_path, end):
    loaded = load_log(tmp_path, [*chat("ann", 2), call([*ROWS[:4], *end], OUTPUT), *going_on([parts(NOTE, SUMMARY)])])
    assert (conversations(loaded), purposes(loaded)) == ([texts("ann")], {"r3": "summary"})


def test_an_order_is_known_again_at_the_end_of_the_log(tmp_path):
    start = [parts(SUMMARY, ASKED)]
    calls = [*chat("ann", 2), call([*ROWS[:4], said("user", ORDER)], OUTPUT), *going_on(start)]
    loaded = load_log(tmp_path, [*calls, call([*start, *ROWS[5:], said("user", ORDER)], "Fünf Wege.")])
    assert (conversations(loaded), purposes(loaded)) == ([texts("ann")], {"r3": "summary", "r7": "summary"})


@pytest.mark.parametrize("history", [[], [*ROWS[:4], said("user", ORDER), said("assistant", OUTPUT)]])
def test_a_reply_that_a_person_quotes_stays_a_reply(tmp_path, history):
    quoting = f"Übersetze das:\n{POINTS}"
    calls = [
        *chat("ann", 2),
        call([*ROWS[:4], said("user", ORDER)], OUTPUT),
        call([*history, said("user", quoting)], "Voilà."),
    ]
    loaded = load_log(tmp_path, calls)
    assert sorted(loaded.messages("content")) == sorted([*texts("ann", 2), ORDER, OUTPUT, quoting, "Voilà."])


@pytest.mark.parametrize("count", [10, 60])
def test_side_calls_between_the_order_and_its_summary_do_not_hide_it(tmp_path, count):
    typed = [
        call([said("user", ASKED[: 12 + at % 30] + " " * at)], "Sailing", prompt="Say one verb.") for at in range(count)
    ]
    order = call([*ROWS[:4], said("user", ORDER)], OUTPUT)
    calls = [*chat("ann", 2), order, *typed, *going_on([parts(SUMMARY, ASKED)])]
    timed = [each | {"created_at": f"2026-07-14T09:00:{at / 10:04.1f}Z"} for at, each in enumerate(calls)]
    loaded = load_log(tmp_path, timed)
    assert texts("ann") in conversations(loaded)
    assert purposes(loaded)["r3"] == "summary"
