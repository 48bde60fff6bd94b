"""What is loaded from each provider's and framework's calls. The people in them are invented."""

import gzip
import json
from pathlib import Path

import pytest

import forensics
from forensics.ingest.load import load_case
from tests.ingest.loading import Loaded, load, load_log

FOLDER = Path(__file__).parent / "traffic"
COMPACTED, DROPPED, CUT = "an encrypted compaction item", "messages that the tracer dropped", "text cut by the logger"
# Calls, turns and replies; then how many calls are or have something more.
EXPECTED = {
    "adk_compaction.jsonl": (9, 7, 7, {"summary": 2}),
    "adk_transfer.jsonl": (8, 7, 7, {"started": 1}),
    "agent-requests-examples-and-reminders.jsonl": (9, 3, 3, {}),
    "agents-nested-handoff.jsonl": (24, 19, 19, {"started": 2}),
    "agents_compaction.jsonl": (13, 13, 13, {COMPACTED: 3}),
    "anthropic_clear_tool_uses.jsonl": (10, 10, 10, {"tool results that the provider may have cleared": 5}),
    "anthropic_compaction.jsonl": (10, 10, 10, {"compacted": 5}),
    "anthropic_compaction_kept.jsonl": (10, 10, 10, {"compacted": 4}),
    "anthropic_thread.jsonl": (10, 10, 10, {"held": 9, "chained": 9}),
    "bedrock_guard_content.jsonl": (10, 10, 10, {}),
    "bedrock_invocation_log.jsonl": (10, 10, 10, {}),
    "claude-trace.jsonl": (12, 3, 3, {"other": 9}),
    "gemini_cached_content.jsonl": (10, 10, 10, {"a cached prefix": 10}),
    "gemini_interactions_chained.jsonl": (10, 10, 10, {"held": 9, "chained": 9}),
    "gemini_interactions_steps.jsonl": (10, 10, 10, {}),
    "langchain-summary.jsonl": (29, 19, 19, {"summary": 3, "started": 1}),
    "langfuse_responses_chain.jsonl": (8, 8, 8, {"held": 8, "a chain of responses that the tracer does not log": 8}),
    "litellm_cut_strings.jsonl": (8, 8, 8, {CUT: 6}),
    "litellm_latest_turn.jsonl": (8, 8, 8, {"held": 8, "all but the latest message, which the gateway left out": 8}),
    "lmcache-flat-prompts.jsonl": (6, 3, 3, {}),
    "ollama_generate_context.jsonl": (10, 10, 10, {"held": 9, "history kept in Ollama's context tokens": 9}),
    "one-trace-mid-conversation.json": (1, 1, 1, {"turns from before the first trace": 1}),
    "openai_background.jsonl": (10, 10, 0, {"held": 9, "chained": 9}),
    "openai_commentary.jsonl": (10, 10, 10, {}),
    "openai_compact.jsonl": (10, 10, 10, {COMPACTED: 5}),
    "openai_conversation_object.jsonl": (10, 10, 10, {"held": 10, "conversations": 2}),
    "openai_conversation_string.jsonl": (10, 10, 10, {"held": 10, "conversations": 2}),
    "openai_item_reference_untyped.jsonl": (10, 10, 10, {"held": 9, "an item reference": 9}),
    "openinference_128_attributes.jsonl": (36, 36, 36, {"truncated": 9, DROPPED: 9}),
    "otel_length_limit.jsonl": (8, 8, 8, {"truncated": 5, DROPPED: 5, CUT: 5}),
    "otel_previous_response.jsonl": (8, 8, 8, {"held": 7, "chained": 7}),
    "phoenix-pipeline.db": (6, 3, 3, {"conversations": 3, "other": 3}),
    "vercel-edit.jsonl": (23, 20, 20, {"started": 1}),
}
FACTS = """SELECT fact, count(*) FROM (
    SELECT unnest(list_concat(unseen, [purpose, if(parent_id IN (SELECT id FROM requests), 'started', NULL),
        if(provider_history, 'held', NULL), if(may_be_truncated, 'truncated', NULL),
        if(previous_id IN (SELECT response_id FROM requests), 'chained', NULL),
        if(list_has_any(items, (SELECT list(item) FROM request_items WHERE compacts)), 'compacted', NULL),
        if(person IS NULL, 'unowned', NULL)])) AS fact FROM requests
    UNION ALL SELECT 'conversations' FROM streams WHERE (SELECT count(*) FROM streams) > 1
    UNION ALL SELECT 'rejected' FROM rejected
) WHERE fact IS NOT NULL GROUP BY fact"""


def loaded_file(path, folder):
    return Loaded(folder / "case", load_case([path], folder / "case"))


@pytest.mark.parametrize("name", EXPECTED)
def test_calls_turns_and_what_is_unseen(tmp_path, name):
    loaded = loaded_file(FOLDER / f"{name}.gz", tmp_path)
    roles, facts = loaded.messages("role"), dict(loaded.rows(FACTS))
    assert (loaded.counts("requests")[1], roles.count("user"), roles.count("assistant"), facts) == EXPECTED[name]
    assert all(what in loaded.warnings for what in facts if " " in what)
    if name != "phoenix-pipeline.db":  # whose model answers in JSON
        spoken = [text for role, text in loaded.messages("role, content") if role != "tool"]
        assert not [text for text in spoken if text.startswith(("{", "[", "event:", "I will look at"))]


@pytest.mark.parametrize("name", ["langchain-summary.jsonl", "anthropic_compaction_kept.jsonl", "adk_transfer.jsonl"])
def test_an_invented_part_item_and_field_change_no_turn(tmp_path, name):
    calls = [json.loads(line) for line in gzip.decompress((FOLDER / f"{name}.gz").read_bytes()).splitlines()]
    for call in calls:
        items = call["request"].get("messages") or call["request"]["contents"]
        key = "parts" if "parts" in items[-1] else "content"
        parts = items[-1][key] if isinstance(items[-1][key], list) else [{"type": "text", "text": items[-1][key]}]
        items[-1][key] = [*parts, {"type": "scent", "note": "cedar"}] if items[-1]["role"] == "user" else parts
        items.insert(-1, {"type": "daydream", "content": "Of boats"})
        call["request"]["mood"] = {"level": 2}
    loaded = load_log(tmp_path / "changed", calls)
    assert loaded.messages("role, content") == loaded_file(FOLDER / f"{name}.gz", tmp_path).messages("role, content")
    assert all(f"({word})" in loaded.warnings for word in ("scent", "daydream", "mood"))


@pytest.mark.parametrize(
    "response", [{"utterance": {"v": "Hi"}}, 'event: puff\ndata: {"p": "Hi"}\n\n', '{"choices": [{"m']
)
def test_a_response_of_unknown_shape_is_nobodys_words(tmp_path, response):
    loaded = load_log(
        tmp_path, [{"request": {"messages": [{"role": "user", "content": "Hello"}]}, "response": response}]
    )
    assert loaded.messages("content") == ["Hello"] and "a response of unknown shape" in loaded.warnings


def test_history_from_before_the_first_trace_accuses_nobody():
    with forensics.load(FOLDER / "one-trace-mid-conversation.json.gz") as case:
        assert forensics.Analysis(case).findings().is_empty()


def test_json_among_plain_replies_is_a_reply(tmp_path):
    replies = ["Good morning.", '{"open": true}', "Good night."]
    calls = [
        {"messages": [{"role": "user", "content": f"Try {n}"}], "response": text} for n, text in enumerate(replies)
    ]
    assert load_log(tmp_path, calls).rows("SELECT reply_text FROM requests ORDER BY id") == [
        (each,) for each in replies
    ]


def test_a_log_of_questions_and_answers_is_no_log_of_prompts(tmp_path):
    asked = [
        ("Hi", "Hello"),
        ("Is it open?", ""),
        ("Is it open?", "Yes"),
        ("Is it open?\nOn Sunday", "No"),
        ("Why?", "Rest"),
    ]
    rows = [
        {"timestamp": 1_784_000_000 + n, "input": q, "output": a, "session_id": "s"} for n, (q, a) in enumerate(asked)
    ]
    assert list(load(tmp_path, {"log.json": json.dumps(rows)}).info.tables) == ["messages"]


def test_real_calls_of_an_agent_are_one_turn(real_data, tmp_path):
    loaded = loaded_file(real_data / "agent-traces" / "openhands", tmp_path)
    assert loaded.rows("SELECT count(*), count(DISTINCT message_id), count(tools_item) FROM requests") == [(6, 1, 6)]


def test_real_calls_of_a_simulated_customer_are_side_calls(real_data, tmp_path):
    folder = real_data / "agent-traces" / "lmcache"
    calls = [json.loads(line) for path in folder.iterdir() for line in path.read_text("utf-8").splitlines()]
    of_agent = [(call["session_id"], call["input"]) for call in calls if not call["input"].startswith("Hi! How can I")]
    loaded = loaded_file(folder, tmp_path)
    assert loaded.rows("SELECT count(*), count(purpose) FROM requests") == [(len(calls), len(calls) - len(of_agent))]
    assert loaded.messages("role").count("user") == len(set(of_agent))


def test_a_real_trace_keeps_its_sub_agents(real_data, tmp_path):
    [path] = real_data.rglob("openai_agents_genai_live_spans.json")
    assert loaded_file(path, tmp_path).rows(
        "SELECT r.agent, caller.agent, count(*) FROM requests r LEFT JOIN requests caller ON caller.id = r.parent_id "
        "WHERE r.unseen IS NULL AND NOT r.may_be_truncated GROUP BY ALL ORDER BY ALL"
    ) == [("coordinator", None, 3), ("math_specialist", "coordinator", 3), ("research_specialist", "coordinator", 2)]


@pytest.mark.parametrize("key", ["text", "outputText"])
def test_the_first_of_a_list_of_results_is_the_reply(tmp_path, key):
    call = {"request": {"prompt": "Hello"}, "response": {"results": [{key: "Good day."}, {key: "Hi."}]}}
    assert load_log(tmp_path, [call]).messages("content") == ["Hello", "Good day."]


def test_a_dropped_chain_that_names_no_conversation_is_like_a_new_one_and_is_not_cleared(tmp_path):
    calls = [
        {"user_id": "ann", "response": {"id": f"p{n}", "output": [{"role": "assistant", "content": f"Pier {n}."}]}}
        | {"request": {"input": f"Where is boat {n}?", "previous_response_id": f"p{n - 1}" if n % 3 else None}}
        for n in range(6)
    ]
    assert load_log(tmp_path, calls).rows("SELECT count(*) FROM messages GROUP BY stream") == [(6,), (6,)]
    with forensics.load(next(tmp_path.rglob("requests.jsonl"))) as case:
        assert forensics.Analysis(case).explain("r4:q")["verdict"] == "unknown"
