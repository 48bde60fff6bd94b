"""What is known of a product: which rows are bookkeeping, where its branches and users are, how it orders rows."""

import json

import pytest

import forensics
from forensics.config.errors import ForensicsError
from tests.ingest.containers import read, transcript, write_sqlite, written
from tests.ingest.products.test_products import PROMPT, rows_of


def loaded(folder, rows):
    return forensics.load(written(folder, "array.json", rows))


@pytest.mark.parametrize("name", ["openai_agents", "agno", "agno_memory"])
def test_equal_times_are_no_fault_where_rows_are_not_read_by_time(tmp_path, name):
    rows = [row | {"created_at": "2026-03-01 10:00:00"} for row in rows_of(name)]
    case = loaded(tmp_path, rows)
    assert len(set(transcript(case, "created_at"))) == 1
    assert forensics.Analysis(case).scan(["tie_inversion"]).frame().is_empty()


def test_chainlit_finds_the_user_in_its_threads(tmp_path):
    write_sqlite(tmp_path / "app.db", rows_of("chainlit"), "steps")
    write_sqlite(tmp_path / "app.db", [{"id": "c1", "userId": "u1", "userIdentifier": "ann"}], "threads")
    assert transcript(forensics.load(tmp_path / "app.db"), "user_id", "conversation_id") == [("ann", "c1")] * 2


@pytest.mark.parametrize("name", ["chainlit", "pydantic_ai"])
def test_a_products_rows_may_be_a_list_in_a_column(tmp_path, name):
    write_sqlite(tmp_path / "app.db", [{"id": 1, "user_id": "ann", "saved": rows_of(name)}], "chats")
    rows = transcript(forensics.load(tmp_path / "app.db"), "user_id", "role", "content")
    assert (rows[0], rows[-1]) == (("ann", "user", "Is it raining?"), ("ann", "assistant", "Yes."))


def test_the_agents_sdk_branch_that_was_written_last_is_active(tmp_path):
    items = [
        {"id": id, "session_id": "s", "message_data": {"role": "user", "content": f"Try {id}"}} for id in (1, 2, 3)
    ]
    branches = [(8, 1, "main"), (9, 2, "main"), (10, 1, "retry"), (11, 3, "retry")]
    structure = [{"id": id, "session_id": "s", "message_id": of, "branch_id": name} for id, of, name in branches]
    write_sqlite(tmp_path / "app.db", items, "agent_messages")
    write_sqlite(tmp_path / "app.db", structure, "message_structure")
    case = forensics.load(tmp_path / "app.db")
    assert (transcript(case, "id"), transcript(case, "id", table="branches")) == (["1", "3"], ["2"])


@pytest.mark.parametrize(("source", "active"), [("web-app", 2), ("service-api", 4)])
def test_dify_rows_without_a_parent(tmp_path, source, active):
    first = rows_of("dify")[0] | {"parent_message_id": None, "invoke_from": source}
    rows = [first, first | {"id": "m9", "query": "Is it snowing?", "created_at": "2026-03-01 10:05:00"}]
    assert loaded(tmp_path, rows).info.message_count == active


def test_open_webui_markup_and_internal_chats_are_left_out(tmp_path):
    folded = '<details type="reasoning" done="true">\n<summary>Thought</summary>\nHm.</details>\n'
    messages = {"a": {"role": "user", "content": folded}, "b": {"role": "assistant", "content": f"{folded}Yes."}}
    chat = {"id": "c1", "user_id": "ann", "chat": {"history": {"messages": messages}}, "meta": {}}
    case = loaded(tmp_path, [chat, chat | {"id": "c2", "meta": {"internal": True}}])
    assert transcript(case, "content") == [folded, "Yes."]


def test_a_flowise_chat_without_a_session_is_a_stream_of_its_own(tmp_path):
    chat = {"source": "UI", "memoryType": None, "messages": [{"role": "user", "content": "Hi", "time": "2026-03-01"}]}
    rows = [chat | {"id": id, "sessionId": session} for id, session in (("c1", "s1"), ("c2", None), ("c3", None))]
    assert sorted(transcript(loaded(tmp_path, rows), "user_id")) == ["c2", "c3", "s1"]


def test_litellm_keeps_the_prompt_but_no_headers_and_no_made_up_session(tmp_path):
    (requests,) = read(written(tmp_path, "app.sqlite", rows_of("litellm")))
    [request] = requests.rows
    assert json.loads(request["messages"]) == {"messages": PROMPT}
    assert (request["user_id"], request.get("conversation_id"), requests.raw.skipped) == ("ann", None, 1)


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("litellm", {"proxy_server_request": {}}, "from LiteLLM.*store_prompts_in_spend_logs"),
        ("litellm", {"messages": [{"role": "user", "content": "redacted-by-litellm"}]}, "item 1: its text is redacted"),
        ("google_adk", {"event_data": '{"content'}, "from Google ADK.*item 1: event_data is not valid JSON. Export"),
        ("agno", {"run_data": {"version": 9}}, "from Agno.*item 1.*layout is not known.*newer version"),
    ],
)
def test_a_product_that_cannot_be_read_is_named_with_the_cure(tmp_path, name, change, cause):
    with pytest.raises(ForensicsError, match=cause):
        loaded(tmp_path, [row | change for row in rows_of(name)])


def test_model_calls_that_name_nobody_are_joined_by_their_history(tmp_path):
    def call(number, reply, *dialogue):
        sent = [{"role": ("user", "assistant")[place % 2], "content": text} for place, text in enumerate(dialogue)]
        attributes = {"gen_ai.input.messages": sent, "output.value": reply}
        return {"trace_id": f"t{number}", "span_id": f"s{number}", "start_time": 1772359200 + number} | {
            "attributes": attributes
        }

    calls = [call(1, "Hello.", "Hi"), call(2, "Welcome.", "Hi"), call(3, "Yes.", "Hi", "Hello.", "Is it raining?")]
    assert transcript(loaded(tmp_path, calls), "user_id") == ["t1"] * 4 + ["t2"] * 2


def test_a_history_of_user_and_bot_pairs(tmp_path):
    history = [{"user": "Is it raining?", "bot": "Yes, a little."}, {"user": "And tomorrow?", "bot": "It will be dry."}]
    case = loaded(tmp_path, [{"user_id": "ann", "history": history}])
    assert transcript(case, "user_id", "role") == [("ann", "user"), ("ann", "assistant")] * 2
