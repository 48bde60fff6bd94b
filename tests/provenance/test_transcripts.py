"""A history that is written into one prompt, under the speakers' own names."""

import pytest

from tests.cases import chat
from tests.checks.requests.test_everyday_bugs import raised
from tests.provenance.logs import TALK, analysed, request

LINES = ["{}: {}", "[12:00] <{}> {}", "<{0}>{1}</{0}>", "**{}:** {}"]
SHORT = ["Why?", "ok", "?", "👍"]


def transcript(talk, line, rows, opening="# Recent talk"):
    lines = [line.format("Mira" if talk[n - 1][0] == "user" else "Tom", talk[n - 1][1]) for n in rows]
    return ("user", "\n".join([opening, *lines, "", "Write the next line."]))


def folded(rows):
    return "user", "\n".join(["Continue this chat.", *(f"{role.title()}: {text}" for role, text in rows)])


def alarms(make_case, short, line, last, **options):
    talk = [("user", "hi"), *TALK[1:4], ("user", short), *TALK[5:6], ("user", "Thanks"), TALK[7]]
    log = [request(n, transcript(talk, line, range(1, n + 1), **options)) for n in (1, 3, 5)]
    return raised(analysed(make_case, [*log, request(7, transcript(talk, line, last, **options))], chat(*talk)))


@pytest.mark.parametrize("short", SHORT)
@pytest.mark.parametrize("line", LINES)
def test_a_short_turn_that_has_its_line_was_sent(make_case, line, short):
    assert alarms(make_case, short, line, range(1, 8)) == []


@pytest.mark.parametrize("short", SHORT)
@pytest.mark.parametrize(
    ("last", "expected"),
    [((1, 2, 3, 4, 5, 6), ("turn_not_sent", ["7"])), ((1, 2, 3, 4, 6, 7), ("rows_not_sent", ["7", "5"]))],
)
def test_a_short_turn_that_lacks_its_line_was_not(make_case, short, last, expected):
    assert alarms(make_case, short, LINES[0], last) == [expected]


def test_a_setting_with_the_words_of_a_short_turn_is_not_that_turn(make_case):
    opening = "Closing word: Thanks\n# Recent talk"
    assert alarms(make_case, "ok", LINES[0], range(1, 7), opening=opening) == [("turn_not_sent", ["7"])]


def test_a_request_that_ends_with_an_answered_turn_belongs_to_the_turn_whose_reply_it_returned(make_case):
    sent = {1: [1], 3: [1, 2, 3], 5: [1, 2, 3]}
    log = [request(turn, *rows, response=TALK[turn][1]) | {"message_id": None} for turn, rows in sent.items()]
    assert analysed(make_case, log).explain("5")["causes"][0]["kind"] == "turn_not_sent"


def test_a_short_turn_that_was_said_before_is_not_found_in_the_closing_instruction(make_case):
    talk = [*TALK[:2], ("user", "ok"), *TALK[3:6], ("user", "ok"), TALK[7]]
    lines = [f"{role}: {text}" for role, text in talk]
    prompts = {n: "\n".join([*lines[: min(n, 6)], "", "It is ok to be brief."]) for n in (1, 3, 5, 7)}
    analysis = analysed(make_case, [request(n, ("user", text)) for n, text in prompts.items()], chat(*talk))
    assert [cause["kind"] for cause in analysis.explain("7")["causes"]] == ["turn_not_sent"]


def test_a_changed_row_that_quotes_a_reply_is_no_second_copy_of_it(make_case):
    opening = "The last ferry had left the harbour an hour before the storm came in."
    talk = [("user", f"Write a gloomy story that begins: {opening} Keep it short, please."), *TALK[2:6]]
    talk.insert(1, ("assistant", f"{opening} Nobody on the quay had seen its lights since."))
    changed = [("user", talk[0][1].replace("gloomy", "cheerful")), *talk[1:5]]
    log = [request(1, folded(talk[:1])), request(3, folded(talk[:3])), request(5, folded(changed))]
    assert [kind for kind, _ in raised(analysed(make_case, log, chat(*talk)))] == ["row_altered"]


FLIGHTS = "Hi, I need to cancel one of my flights in May. I have two that day, and mean the one from Atlanta."


def first_cause(make_case, written, sent):
    talk = [("user", written), *TALK[1:6]]
    log = [request(n, folded(talk[:n])) for n in (1, 3)] + [request(5, folded([("user", sent), *talk[1:5]]))]
    cause = analysed(make_case, log, chat(*talk)).explain("6")["causes"][0]
    assert cause["kind"] == "row_altered"
    return cause["summary"], " ".join(line["text"] for line in cause["evidence"])


@pytest.mark.parametrize(("old", "new"), [("cancel", "keep"), ("Atlanta", "Denver")])
def test_a_row_with_one_sentence_changed_shows_that_sentence(make_case, old, new):
    summary, shown = first_cause(make_case, FLIGHTS, FLIGHTS.replace(old, new))
    assert "other words" in summary and new in shown


def test_a_row_shows_what_took_the_place_of_its_end(make_case):
    _, shown = first_cause(
        make_case, "Can both flights be moved? Be quick.", "Can both flights be moved? Zebras sleep."
    )
    assert "Zebras sleep." in shown


def test_a_row_that_lost_its_start_within_a_word_was_cut(make_case):
    assert "cut short" in first_cause(make_case, FLIGHTS, FLIGHTS[17:])[0]


@pytest.mark.parametrize("mark", ["", "…", " [truncated]"])
def test_a_row_that_lost_its_end_within_a_word_was_cut(make_case, mark):
    assert "cut short" in first_cause(make_case, FLIGHTS, FLIGHTS[:-4] + mark)[0]


@pytest.mark.parametrize("place", [1, 3, 5])
def test_the_start_of_a_row_on_a_line_of_its_own_is_a_second_copy(make_case, place):
    talk = [("user", FLIGHTS), *TALK[1:6]]
    lines = folded(talk[:5])[1].splitlines()
    lines.insert(place, FLIGHTS[:46])
    log = [request(n, folded(talk[:n])) for n in (1, 3)] + [request(5, ("user", "\n".join(lines)))]
    assert analysed(make_case, log, chat(*talk)).explain("6")["causes"][0]["kind"] == "history_duplicated"
