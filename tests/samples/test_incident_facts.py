"""The facts of each incident, read straight from the files."""

import json
import re
from collections import Counter
from datetime import datetime, timedelta
from itertools import groupby, pairwise

import pytest

from forensics.config.paths import sample_folder
from tests.samples.reading import moment, planted, table

PERSONA = "loop0_whitaker_4"
GAP, ENVELOPE = timedelta(minutes=30), timedelta(hours=4)


@pytest.fixture(scope="module")
def messages():
    return table("whitaker", "recent_messages.csv")


@pytest.fixture(scope="module")
def by_id(messages):
    return {row["id"]: row for row in messages}


@pytest.fixture(scope="module")
def ledger():
    return table("whitaker", "ledger.csv")


@pytest.fixture(scope="module")
def days(messages):
    """The persona's rows by day, from 1."""
    days, previous = {}, None
    for row in (row for row in messages if row["user_id"] == PERSONA):
        if previous is None or row["at"] - previous["at"] > GAP:
            days[len(days) + 1] = []
        days[len(days)].append(previous := row)
    return days


def opening_words(row):
    return set(re.findall(r"\w+", row["content"].split(". ")[0].lower()))


def test_ten_days_fit_in_one_real_day_and_one_window(days):
    assert len(days) == 10
    assert sum(map(len, days.values())) <= 24
    assert days[10][-1]["at"] - days[1][0]["at"] < timedelta(days=1)
    assert all(GAP < later[0]["at"] - earlier[-1]["at"] < ENVELOPE for earlier, later in pairwise(days.values()))


def test_an_opening_message_that_asks_nothing_has_eight_rows_before_it(days):
    assert sum(len(days[day]) for day in range(1, 5)) == 8
    assert "?" not in days[5][0]["content"]


def test_day_7_opens_with_day_6s_acknowledgment_of_the_users_own_detail(days):
    detail, acknowledgment = days[6]
    assert (detail["id"], detail["role"], acknowledgment["id"]) == ("22899", "user", "22900")
    assert "only read your reply once before turning to Wren's lunch" in detail["content"]
    first, again = opening_words(acknowledgment), opening_words(days[7][1])
    assert 0.8 < len(first & again) / len(first | again) < 1


def test_the_snack_question_and_its_answer_share_a_second(days):
    question, answer = days[7][2:]
    assert [(row["id"], row["role"]) for row in (question, answer)] == [("22916", "user"), ("22917", "assistant")]
    assert question["at"] == answer["at"]
    assert "nut-free" in question["content"]


def test_the_envelope_never_lapses_and_is_2_h_02_min_old_on_day_10(days, ledger, by_id):
    writes = [entry for entry in ledger if (entry["user_id"], entry["kind"]) == (PERSONA, "suggestion")]
    assert all(later["at"] - earlier["at"] < ENVELOPE for earlier, later in pairwise(writes))
    assert any(by_id["22917"]["content"].endswith(entry["content"]) for entry in writes)
    assert writes[-1]["at"] == days[9][-1]["at"] == datetime(2026, 7, 10, 21, 37)
    shared, reply = days[10][:2]
    assert shared["at"] == datetime(2026, 7, 10, 23, 39)
    assert "?" not in shared["content"] and "nut-free" in reply["content"]


def test_the_assistant_apologises_for_a_detail_that_it_did_not_invent(by_id):
    assert (by_id["23070"]["user_id"], by_id["23070"]["role"]) == (PERSONA, "assistant")
    assert "made up" in by_id["23070"]["content"] and "Wren's lunch" in by_id["23070"]["content"]


def test_the_captured_prompt_has_the_snack_line_and_no_assistant_turn(days, by_id):
    system, *sent = json.loads((sample_folder("whitaker") / "captured" / "day10_prompt.json").read_text("utf-8"))
    rows = [row for day in range(1, 10) for row in days[day]] + days[10][:1]
    assert sent == [{"role": "user", "content": row["content"]} for row in rows if row["role"] == "user"]
    assert by_id["22917"]["content"].split(". ")[-1] in system["content"]


def test_the_persona_is_one_of_many_in_a_file_in_id_order(messages, ledger):
    assert len(messages) >= 5000 and len({row["user_id"] for row in messages}) > 40
    assert messages[-1]["at"] - messages[0]["at"] > timedelta(days=20)
    assert all(int(a["id"]) < int(b["id"]) and a["at"] <= b["at"] for a, b in pairwise(messages))
    assert not any(row["at"].microsecond for row in messages)
    assert sum(count > 1 for count in Counter((row["user_id"], row["at"]) for row in messages).values()) > 20
    kinds = {"suggestion", "constraint", "do_not_suggest", "opening", "topic", "job", "thread"}
    assert {entry["kind"] for entry in ledger} == kinds


@pytest.mark.parametrize("kind", ["mid_topic_pauses", "quick_returns"])
def test_the_planted_pauses_last_30_to_45_minutes(by_id, kind):
    pauses = [by_id[after]["at"] - by_id[before]["at"] for before, after in planted("whitaker")[kind]]
    assert len(pauses) >= 5
    assert all(GAP < pause < timedelta(minutes=45) for pause in pauses)


def test_only_the_request_shows_where_order_4417_came_from():
    [turn] = planted("split_brain")["faults"][0]["message_ids"]
    requests = table("split_brain", "requests.jsonl")
    [request] = [request for request in requests if request["message_id"] == turn]
    stored = {row["content"] for row in table("split_brain", "messages.csv")}
    history = [item["content"] for item in request["messages"][1:-1]]
    assert "4417" in history[0] and stored.isdisjoint(history)
    cured_at = moment(planted("split_brain")["cured_at"])
    assert {(row["at"] >= cured_at, row["epoch"] is not None) for row in requests} == {(False, False), (True, True)}


def test_a_memory_is_renewed_by_each_retrieval_until_the_cure():
    [fault] = planted("memory_loop")["faults"]
    rows = [row for row in table("memory_loop", "retrievals.csv") if row["user_id"] == fault["user_id"]]
    winners = [row for row in rows if row["selected"] == "true"]
    loop, *after = [list(run) for _, run in groupby(winners, lambda row: (row["memory_id"], row["at"].date()))]
    assert [row["message_id"] for row in loop] == fault["message_ids"]
    assert all(later["recency_at"] == earlier["created_at"] for earlier, later in pairwise(loop))
    assert {len(run) for run in after} == {1}
    assert len(rows) > len(winners)


def test_the_window_is_twice_its_setting_until_the_cure():
    cured_at = moment(planted("window_units")["cured_at"])
    longest = Counter()
    for request in table("window_units", "requests.jsonl"):
        cured = request["at"] >= cured_at
        longest[cured] = max(longest[cured], len(request["messages"]) - 2)
    assert longest == {False: 12, True: 6}
