"""Conversations from a log alone."""

import random

import pytest

from tests.ingest.loading import load_log

PROMPT = "You are the guide of a small harbour town. Answer briefly."
PLACES = ("lighthouse", "fish market", "chapel", "ferry", "boat yard", "museum")


def said(role, text):
    return {"role": role, "content": text}


def exchange(user, number):
    place = PLACES[number]
    return [
        said("user", f"How does {user} get to the {place} from here?"),
        said("assistant", f"The {place} is {number + 2} minutes from where {user} is standing."),
    ]


def call(messages, reply, user="ann", prompt=PROMPT, **fields):
    sent = [said("system", prompt)] * bool(prompt) + messages
    response = reply if isinstance(reply, dict | None) else said("assistant", reply)
    return {"user_id": user, "request": {"messages": sent}, "response": response, **fields}


def chat(user, turns=5, **fields):
    rows = [row for number in range(turns) for row in exchange(user, number)]
    return [call(rows[: at + 1], rows[at + 1], user, **fields) for at in range(0, len(rows), 2)]


def texts(user, turns=5):
    return [row["content"] for number in range(turns) for row in exchange(user, number)]


def conversations(loaded):
    rows = loaded.rows("SELECT list(content ORDER BY key) FROM messages WHERE role <> 'tool' GROUP BY stream")
    return sorted(row[0] for row in rows)


def purposes(loaded):
    return dict(loaded.rows("SELECT id, purpose FROM requests WHERE purpose IS NOT NULL AND person IS NOT NULL"))


def at_once(calls):
    return [each | {"created_at": f"2026-07-14T09:00:{number:02}Z"} for number, each in enumerate(calls)]


def tool_call(name, arguments):
    calls = [{"id": f"call_{name}", "type": "function", "function": {"name": name, "arguments": arguments}}]
    return {"role": "assistant", "content": None, "tool_calls": calls}


def tool_result(name, text):
    return {"role": "tool", "tool_call_id": f"call_{name}", "content": text}


def edited(messages, edit, at, rng):
    """`messages` are the system prompt, the history and the question."""
    rows, row = list(messages), messages[at]
    if edit == "move":
        rows.insert(rng.choice([place for place in range(1, len(rows) + 1) if place != at]), rows.pop(at))
        return rows
    rows[at : at + 1] = {
        "drop": [],
        "repeat": [row, row],
        "cut": [row | {"content": row["content"][:22]}],
        "change": [row | {"content": row["content"].replace("the", "a new").replace("is", "was")}],
        "add": [row, said(rng.choice(["user", "assistant"]), "Nobody here ever said this sentence.")],
        "stranger": [row, *exchange("stranger", 0)[rng.randrange(2) :]],
    }[edit]
    return rows


@pytest.mark.parametrize("named", ["user", "conversation", "nothing"])
def test_no_edit_to_one_history_changes_what_was_said(tmp_path, named):
    rng, calls, users = random.Random(0), chat("stranger", 1), []
    for edit in ("drop", "repeat", "cut", "change", "add", "stranger", "move"):
        for turn in range(1, 5):
            for at in range(1, 2 * turn + 1):
                users.append(f"u{len(users)}")
                own = chat(users[-1])
                own[turn]["request"]["messages"] = edited(own[turn]["request"]["messages"], edit, at, rng)
                calls += own
    for number, each in enumerate(calls):
        each |= {"id": f"r{number}", "created_at": 1_784_000_000 + 40 * number}
        each |= {"user": {}, "conversation": {"conversation_id": each["user_id"]}, "nothing": {"user_id": None}}[named]
    loaded = load_log(tmp_path, calls)
    assert conversations(loaded) == sorted([texts("stranger", 1), *map(texts, users)])
    assert loaded.rows("SELECT id FROM requests WHERE message_id IS DISTINCT FROM id || ':q'") == []


@pytest.mark.parametrize(("turn", "fields"), [(1, {}), (3, {}), (4, {"conversation_id": "c"})])
def test_a_call_without_history_joins_if_its_name_or_the_next_call_says_so(tmp_path, turn, fields):
    calls = chat("ann", **fields)
    del calls[turn]["request"]["messages"][1:-1]
    assert conversations(load_log(tmp_path, calls)) == [texts("ann")]


def test_a_call_that_shares_no_history_opens_a_conversation(tmp_path):
    calls = chat("ann", 2) + [each | {"user_id": "ann"} for each in chat("her friend", 2)]
    assert conversations(load_log(tmp_path, calls)) == sorted([texts("ann", 2), texts("her friend", 2)])


def test_an_edited_turn_stays_and_a_retry_keeps_its_last_response(tmp_path):
    first = exchange("ann", 0)
    calls = [
        call(first[:1], first[1]),
        call([*first, said("user", "Is it open at 6?")], "Not at 6."),
        call([*first, said("user", "Is it open at 9?")], None, status=500),
        call([*first, said("user", "Is it open at 9?")], "Perhaps."),
        call([*first, said("user", "Is it open at 9?")], "Yes, from 9."),
    ]
    loaded = load_log(tmp_path, calls)
    assert conversations(loaded) == [
        [*texts("ann", 1), "Is it open at 6?", "Not at 6.", "Is it open at 9?", "Yes, from 9."]
    ]
    assert loaded.rows("SELECT message_id FROM requests") == [("r1:q",), ("r2:q",), ("r3:q",), ("r3:q",), ("r3:q",)]


def test_a_user_who_says_the_same_again_opens_a_turn_each_time(tmp_path):
    rows = [said(role, text) for n in range(4) for role, text in (("user", "Go on"), ("assistant", f"Part {n}."))]
    calls = [call(rows[max(0, at - 2) : at + 1], rows[at + 1]) for at in range(0, 8, 2)]
    assert conversations(load_log(tmp_path, calls)) == [[row["content"] for row in rows]]


def test_history_gives_rows_only_where_the_log_lacks_them_and_they_are_nobody_elses(tmp_path):
    unanswered = [each | {"response": None} for each in chat("bob", 4)[2:]]
    leaking = call([*exchange("ann", 0), exchange("cy", 1)[0]], "Downhill.", "cy")
    assert conversations(load_log(tmp_path, [*chat("ann", 1), *unanswered, leaking])) == [
        texts("ann", 1),
        texts("bob", 4)[:-1],
        [exchange("cy", 1)[0]["content"], "Downhill."],
    ]


def test_examples_are_no_turns(tmp_path):
    shots = exchange("a visitor", 5)
    calls = [call([*shots, exchange(user, 0)[0]], exchange(user, 0)[1], user) for user in ("ann", "bob")]
    calls += chat("cy", 2, prompt="Answer like this.\nUser: Where is the pier?\nAssistant: To your left.")
    assert conversations(load_log(tmp_path, calls)) == [texts("ann", 1), texts("bob", 1), texts("cy", 2)]


def test_a_question_in_a_template_is_the_turn(tmp_path):
    calls = chat("ann", 3)
    for number, each in enumerate(calls):
        asked = each["request"]["messages"].pop()["content"]
        each["request"]["messages"].append(said("user", f"Unterlagen:\nBlatt {number}.\n\nFrage: {asked}"))
    assert conversations(load_log(tmp_path, calls)) == [texts("ann", 3)]


@pytest.mark.parametrize(
    "note", ["<editor-note>\nA file has changed.\n</editor-note>", "Antworte immer in zwei Sätzen."]
)
def test_what_the_app_adds_after_the_message_is_no_turn(tmp_path, note):
    calls = chat("ann", 3)
    for each in calls:
        each["request"]["messages"].append(said("user", note))
    assert conversations(load_log(tmp_path, calls)) == [texts("ann", 3)]


@pytest.mark.parametrize("has_store", [False, True])
@pytest.mark.parametrize("helper", ["ann", None])
def test_side_calls_are_told_by_what_becomes_of_them(tmp_path, helper, has_store):
    rows, summary, fact = texts("ann", 4), "Ann sucht Leuchtturm und Markt.", "Geht gern zu Fuß ans Meer"
    first, second, third, _ = chat("ann", 4)
    calls = [
        call([said("user", rows[0])], "wege", helper, "Wähle eine Abteilung."),
        first,
        call([said("user", f"Titel für: {rows[0]}")], "Zum Turm", helper, None),
        second,
        call([said("user", "\n".join(rows[2:4]))], f'{{"fakten": ["{fact}"]}}', helper, "Sammle Fakten."),
        third | {"request": {"messages": [said("system", f"{PROMPT}\n- {fact}"), *third["request"]["messages"][1:]]}},
        call([said("user", "Fasse zusammen:\n" + "\n".join(rows[:6]))], summary, helper, None),
        call([said("user", rows[6])], rows[7], prompt=f"{PROMPT}\nBisher: {summary}"),
    ]
    store = "user_id,role,content,created_at\n" + "".join(
        f"ann,{('user', 'assistant')[n % 2]},{text},2026-07-14 09:00:0{n}\n" for n, text in enumerate(rows)
    )
    loaded = load_log(tmp_path, at_once(calls), store if has_store else None)
    assert conversations(loaded) == [rows]
    assert purposes(loaded) == {"r1": "other", "r3": "other", "r5": "memory", "r7": "summary"}
    assert "Side calls (4) are kept and open no turn: 1 for a summary, 1 for memories, 2 for" in loaded.warnings


def test_a_summariser_that_is_sent_the_history_and_an_order(tmp_path):
    rows, summary = [row for number in range(3) for row in exchange("ann", number)], "Ann asked for two ways."
    calls = [
        *chat("ann", 2),
        call([*rows[:4], said("user", "Résume ce qui précède.")], summary),
        call([said("user", f"Résumé : {summary}"), rows[4]], rows[5]),
    ]
    loaded = load_log(tmp_path, calls)
    assert conversations(loaded) == [texts("ann", 3)] and purposes(loaded) == {"r3": "summary"}


def test_an_order_that_follows_every_turn_and_never_comes_back(tmp_path):
    calls = []
    for each in chat("ann", 3):
        history = [*each["request"]["messages"][1:], each["response"]]
        calls += [
            each,
            call([*history, said("user", "Propón tres preguntas para seguir.")], f"¿Y luego, {len(calls)}?"),
        ]
    loaded = load_log(tmp_path, at_once(calls))
    assert conversations(loaded) == [texts("ann", 3)] and list(purposes(loaded)) == ["r2", "r4", "r6"]


def test_a_response_that_was_logged_without_its_tool_call_is_one_row(tmp_path):
    (asked, reply), looking = exchange("ann", 0), tool_call("map", "{}") | {"content": "Let me look."}
    calls = [call([asked], "Let me look.", None), call([asked, looking, tool_result("map", "North")], reply, None)]
    assert conversations(load_log(tmp_path, calls)) == [[asked["content"], "Let me look.", reply["content"]]]


def test_a_guard_that_is_sent_the_same_history_is_no_retry(tmp_path):
    calls = chat("ann", 3)
    calls.insert(2, call(calls[1]["request"]["messages"][1:], "safe", prompt="Judge whether this may be sent."))
    loaded = load_log(tmp_path, at_once(calls))
    assert conversations(loaded) == [texts("ann", 3)] and purposes(loaded) == {"r3": "other"}


@pytest.mark.parametrize("helper", ["ann", None])
def test_a_sub_agent_and_a_hand_off_belong_to_their_callers_turn(tmp_path, helper):
    (asked, reply), task = exchange("ann", 0), "List the ways up to the lighthouse"
    research, transfer = tool_call("research", f'{{"task": "{task}"}}'), tool_call("to_booking", "{}")
    calls = [
        call([asked], research),
        call([said("user", task)], "There are two paths.", helper, "You look things up."),
        call([asked, research, tool_result("research", "There are two paths.")], transfer),
        call([asked], reply, prompt="You sell tickets."),
    ]
    loaded = load_log(tmp_path, at_once(calls))
    assert conversations(loaded) == [texts("ann", 1)]
    assert loaded.rows("SELECT message_id, parent_id FROM requests") == [
        ("r1:q", parent) for parent in (None, "r1", None, "r3")
    ]


def test_a_reply_that_is_passed_to_the_next_agent_as_user_text_is_no_turn(tmp_path):
    asked, reply = exchange("ann", 0)
    calls = [
        call([asked], reply),
        call([asked, said("user", f"[guide]: {reply['content']}")], "Mind the steps.", prompt="Add a warning."),
    ]
    assert conversations(load_log(tmp_path, at_once(calls))) == [[*texts("ann", 1), "Mind the steps."]]


def test_a_session_that_users_share_is_linked_to_a_store_that_names_no_user(tmp_path):
    store = "session_id,role,content,created_at\n" + "".join(f"{name},user,Hi,2026-07-14 09:00:00\n" for name in "st")
    calls = [call([said("user", "Hi")], None, user, conversation_id="t") for user in ("ann", "bob")]
    assert load_log(tmp_path, calls, store).rows("SELECT user_id, conversation_id, stream FROM requests") == [
        ("ann", "t", 1),
        ("bob", "t", 1),
    ]


def test_a_summary_that_replaces_the_question_in_mid_loop_opens_no_turn(tmp_path):
    question, reply = exchange("ann", 0)
    asking, summary = tool_call("map", "{}"), "Ann wants the way to the lighthouse."
    calls = [
        call([question], asking),
        call([said("user", f"Sum this up: {question['content']}")], summary, prompt=None),
        call([said("user", f"So far: {summary}"), asking, tool_result("map", "2 minutes")], reply),
    ]
    loaded = load_log(tmp_path, at_once(calls))
    assert (conversations(loaded), list(purposes(loaded).values())) == ([texts("ann", 1)], ["summary"])


def test_a_tool_call_whose_id_the_client_made_up_is_one_row(tmp_path):
    (asked, reply), named = exchange("ann", 0), tool_call("map", "{}")
    bare = named | {"tool_calls": [named["tool_calls"][0] | {"id": ""}]}
    loaded = load_log(tmp_path, [call([asked], bare), call([asked, named, tool_result("map", "North")], reply)])
    assert loaded.messages("role") == ["user", "tool", "tool", "assistant"]


def test_a_title_for_a_short_message_and_a_note_in_capitals_are_no_turns(tmp_path):
    title = call([said("user", "Name this chat:\nhey")], "Greeting", None, "You write titles.")
    answer = call([said("user", "<HOUSE_RULES>\nBe kind.\n</HOUSE_RULES>\nhey")], "Good morning to you.", None)
    assert conversations(load_log(tmp_path, at_once([title, answer]))) == [["hey", "Good morning to you."]]


def test_the_same_question_to_another_agent_with_tools_is_a_turn(tmp_path):
    (asked, _), looking = exchange("ann", 0), tool_call("map", "{}")
    steps = [([asked], looking), ([asked, looking, tool_result("map", "North")], "North")]
    calls = [*(each | {"user_id": None} for each in chat("ann", 2)), *(call(*s, None, "Be terse.") for s in steps)]
    assert conversations(load_log(tmp_path, at_once(calls))) == [[asked["content"], "North"], texts("ann", 2)]


def test_two_calls_alike_in_words_and_time_are_two_conversations(tmp_path):
    calls = [chat("ann", 1)[0] | {"user_id": None, "created_at": "2026-07-14T09:00:00Z"}] * 2
    assert conversations(load_log(tmp_path, calls)) == [texts("ann", 1)] * 2


def test_two_agents_that_speak_in_one_turn_both_reply(tmp_path):
    (asked, reply), later, passed = exchange("ann", 0), exchange("ann", 1), said("assistant", "I will fetch the guide.")
    calls = [
        call([asked], passed, prompt="You direct enquiries."),
        call([asked, passed], reply),
        call([asked, passed, reply, later[0]], later[1]),
    ]
    loaded = load_log(tmp_path, at_once(calls))
    assert conversations(loaded) == [[row["content"] for row in (asked, passed, reply, *later)]]


def test_a_summariser_in_a_log_without_responses(tmp_path):
    rows = [row for number in range(3) for row in exchange("ann", number)]
    calls = [
        *(call(rows[:end], None) for end in (1, 3)),
        call([*rows[:4], said("user", "Sum that up.")], None, prompt=None),
        call([said("system", "So far: ann asked the way twice."), rows[4]], None),
    ]
    loaded = load_log(tmp_path, at_once(calls))
    assert conversations(loaded) == [texts("ann", 3)[:5]] and purposes(loaded) == {"r3": "summary"}


def test_a_note_inside_a_note_is_not_the_persons(tmp_path):
    nested = (
        "<app-note>Hook:\n<app-note>Update the app.</app-note>\n</app-note>\n<app-note>Tags: <app-note>.</app-note>"
    )
    assert conversations(load_log(tmp_path, [call([said("user", f"{nested}\nHello")], "Hi")])) == [["Hello", "Hi"]]


def test_a_speaker_in_a_documents_example_is_not_the_question(tmp_path):
    text = "Follow this guide.\n```\nUser: Any boats?\n```\nThen answer: where is the ferry?"
    assert conversations(load_log(tmp_path, [call([said("user", text)], "Ahead.")])) == [[text, "Ahead."]]


@pytest.mark.parametrize(
    "response",
    [
        {"choices": [{"message": said("assistant", "Ahead.")}]},
        'data: {"choices": [{"index": 0, "delta": {"role": "assistant", "content": "Ahead."}}]}\n\ndata: [DONE]\n\n',
    ],
)
def test_a_gateway_that_names_each_sides_request_and_response(tmp_path, response):
    line = {"clientRequest": {"messages": [said("user", "Where is the ferry?")]}, "upstreamResponse": response}
    assert conversations(load_log(tmp_path, [line, line])) == [["Where is the ferry?", "Ahead."]] * 2


def test_a_log_whose_only_response_calls_a_tool_has_no_column_to_correct(tmp_path):
    assert "--map" not in load_log(tmp_path, [call([said("user", "Add 5 and 3")], tool_call("add", "{}"))]).warnings


@pytest.mark.parametrize(("added", "turns"), [(True, 1), (False, 2)])
def test_what_follows_a_call_that_the_app_wrote_into_the_reply_is_its_result(tmp_path, added, turns):
    (question, reply), thought = exchange("ann", 0), "I will look at the map."
    written = f"{thought}\n[{{'id': 'c1', 'function': {{'name': 'map', 'arguments': 'north'}}}}]"
    calls = [
        call([question], thought if added else written),
        call([question, said("assistant", written), said("user", "Seen: 2 minutes")], reply),
    ]
    loaded = load_log(tmp_path, calls)
    assert loaded.messages("role").count("user") == turns
    assert loaded.messages("content") == [
        question["content"],
        calls[0]["response"]["content"],
        "Seen: 2 minutes",
        reply["content"],
    ]


def test_a_tool_call_that_is_sent_back_under_another_id_is_one_call(tmp_path):
    (question, reply), made = exchange("ann", 0), tool_call("map", "{}")
    sent = [made | {"tool_calls": [made["tool_calls"][0] | {"id": "call_item"}]}, tool_result("item", "North")]
    loaded = load_log(tmp_path, [call([question], made), call([question, *sent], reply)])
    assert loaded.messages("tool_call_ids") == [None, '["call_item"]', '["call_item"]', None]
