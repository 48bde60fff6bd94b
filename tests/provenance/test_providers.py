"""What is found in each provider's and framework's calls, also once they hold something that we do not know."""

import gzip
import json
from pathlib import Path

import pytest

import forensics
from tests.ingest.loading import load_log
from tests.provenance.logs import CALL, RESULT, TALK, items

TESTS = Path(__file__).parent.parent
FOLDERS = [TESTS / name for name in ("provenance/providers", "ingest/store/traffic", "ingest/products/agents")]
# Each log, and the store that it is read with.
HEALTHY = {
    "langchain-summary": None,
    "vercel-edit": None,
    "agents-nested-handoff": None,
    "agents_compaction": None,
    "openai_compact": None,
    "anthropic_compaction": "store_fact.csv",
    "adk_transfer": "adk_transfer.json",
    "adk_compaction": None,
    "langfuse_responses_chain": None,
    "otel_previous_response": None,
    "openinference_128_attributes": None,
    "otel_length_limit": None,
    "server_search_tokens": "store_long.csv",
    "anthropic_clear_tool_uses": "store_long.csv",
    "langgraph_undo": "langgraph_undo.db",
    "openai_commentary": None,
    "openai_background": None,
    "bedrock_guard_content": "store.csv",
    "openai_item_reference_untyped": "store.csv",
    "anthropic_thread": "store.csv",
    "ollama_generate_context": "store.csv",
    "litellm_latest_turn": None,
    "gemini_interactions_chained": None,
    "gemini_interactions_steps": None,
    "bedrock_invocation_log": None,
    "openai_conversation_string": None,
    "litellm_cut_strings": "store_2500.csv",
}
PART, ITEM = {"type": "scent", "note": "cedar"}, {"type": "daydream", "content": "Of boats"}


def file_of(name):
    return next(path for folder in FOLDERS for path in (folder / f"{name}.gz", folder / name) if path.exists())


def analysed(log, store=None):
    if store:
        return forensics.Analysis(forensics.load(file_of(store), options=forensics.LoadOptions(requests=[log])))
    return forensics.Analysis(forensics.load(log))


def alarms(analysis):
    assert "failed" not in analysis.checks()["status"]
    return {kind for kind, severity in analysis.findings()["kind", "severity"].rows() if severity != "low"}


def add_to_messages(items):
    users = (item for item in reversed(items) if item.get("role") == "user" or item.get("type") == "user_input")
    asked = next(users, items[0])
    key = "parts" if "parts" in asked else "content"
    parts = asked[key] if isinstance(asked[key], list) else [{"type": "text", "text": asked[key]}]
    asked[key] = [*parts, PART]
    items.insert(len(items) - 1, ITEM)


def add_to_span(attributes):
    attributes["gen_ai.request.mood"] = 2
    if not (logged := attributes.get("gen_ai.input.messages")):
        last = max(int(key.split(".")[2]) for key in attributes if key.startswith("llm.input_messages."))
        attributes[f"llm.input_messages.{last}.message.contents.0.message_content.type"] = PART["type"]
        attributes[f"llm.input_messages.{last + 1}.message.type"] = ITEM["type"]
    elif logged.endswith("}]"):  # and not cut short
        add_to_messages(items := json.loads(logged))
        attributes["gen_ai.input.messages"] = json.dumps(items)


def with_inventions(call):
    if "attributes" in call:
        add_to_span(call["attributes"])
        return call
    body = call.get("request") or call.get("proxy_server_request") or call
    body = call["input"]["inputBodyJson"] if "schemaType" in call else body
    call.get("modelParameters", body)["mood"] = {"level": 2}
    for key in ("messages", "contents", "input"):
        if isinstance(body.get(key), str):
            body[key] = [{"role": "user", "content": body[key]}]
        if body.get(key):
            add_to_messages(body[key])
    return call


@pytest.mark.parametrize("name", HEALTHY)
def test_a_healthy_app_raises_no_alarm(name):
    assert alarms(analysed(file_of(f"{name}.jsonl"), HEALTHY[name])) == set()


@pytest.mark.parametrize("name", HEALTHY)
def test_an_invented_part_item_and_field_raise_no_alarm(tmp_path, name):
    lines = gzip.decompress(file_of(f"{name}.jsonl").read_bytes()).splitlines()
    log = tmp_path / "requests.jsonl"
    log.write_text("".join(json.dumps(with_inventions(json.loads(line))) + "\n" for line in lines), "utf-8")
    assert alarms(analysed(log, HEALTHY[name])) == set()


@pytest.mark.parametrize(
    ("name", "store", "kind", "row"),
    [
        ("openai_broken_chain", "store.csv", "split_brain", "12"),
        ("openai_instructions_lost", "store.csv", "system_prompt_lost", "4"),
        ("anthropic_compaction_kept", "store_fact_long.csv", "forgotten_fact", "18"),
        ("gemini_cached_content", "store.csv", "role_stripped", "20"),
        ("gemini_cached_content_control", "store.csv", "role_stripped", "20"),
    ],
)
def test_a_fault_is_found_alone_and_explains_its_reply(name, store, kind, row):
    analysis = analysed(file_of(f"{name}.jsonl"), store)
    assert alarms(analysis) == {kind}
    assert analysis.explain(row)["causes"][0]["kind"] == kind


def test_a_log_alone_does_not_rule_out_a_dropped_chain_where_a_conversation_seems_to_start():
    analysis = analysed(file_of("openai_broken_chain.jsonl"), None)
    turn = analysis.case.db.value("SELECT arg_max(id, created_at) FROM messages WHERE pause_us IS NULL")
    explained = analysis.explain(turn)
    assert explained["verdict"] == "unknown"
    assert "split_brain" in [each["kind"] for each in explained["not_checked"]]


@pytest.mark.parametrize("name", ["litellm_cut_strings", "litellm_cut_strings_control"])
def test_text_that_the_logger_cut_is_no_window(name):
    assert analysed(file_of(f"{name}.jsonl"), "store_2500.csv").measure()["history"]["window"] == "all"


@pytest.mark.parametrize(
    "name", ["langgraph_edit.db", "langgraph_delta_string.db", "agno_regenerate.db", "pydantic_ai_output_type.json"]
)
def test_a_store_with_edits_and_reruns_raises_no_alarm(name):
    assert alarms(analysed(file_of(name))) == set()


@pytest.mark.parametrize(("prompt", "kinds"), [("You mend tents.", set()), ("Direct each enquiry.", {"rows_not_sent"})])
def test_only_the_agent_that_was_given_a_result_is_owed_it(tmp_path, prompt, kinds):
    first, passed = ("system", "Direct each enquiry."), ("assistant", "The workshop will take this on.")
    steps = [
        ([first, 1], CALL),
        ([first, 1, CALL, RESULT], passed),
        ([("system", prompt), 1, passed], 2),
        ([("system", prompt), 1, passed, 2, 3], 4),
    ]
    calls = [{"user_id": "ann", "messages": items(*sent), "response": items(reply)[0]} for sent, reply in steps]
    load_log(tmp_path, calls)
    assert alarms(analysed(tmp_path / "export")) == kinds


def test_a_short_turn_between_replies_that_come_back_with_their_reasoning(tmp_path):
    def thought(number):
        return ("assistant", f"The customer is to be told this, in plain words.{TALK[number - 1][1]}")

    asked, looking = ("user", "When?"), CALL | {"content": "I had better look that up in the diary."}
    steps = [
        ([1], 2),
        ([1, 2, asked], CALL),
        ([1, 2, asked, CALL, RESULT], 4),
        ([1, thought(2), asked, looking, RESULT, thought(4), 5], 6),
    ]
    load_log(tmp_path, [{"messages": items(*sent), "response": items(reply)[0]} for sent, reply in steps])
    assert alarms(analysed(tmp_path / "export")) == set()
