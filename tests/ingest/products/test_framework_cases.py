"""Stores that the frameworks themselves wrote, and files as people bring them."""

import pytest

import forensics

TURNS = {
    "frameworks/adk-healthy/adk.db": 40,
    "frameworks/agents-healthy/sessions.db": 40,
    "frameworks/agno-healthy/agno.db": 40,
    "frameworks/langgraph-healthy/checkpoints.sqlite.gz": 40,
    "frameworks/langgraph-summary-loses-fact/checkpoints.sqlite.gz": 40,
    "frameworks/litellm-healthy/standard_logging.jsonl.gz": 40,
    "frameworks/litellm-folded-history/standard_logging.jsonl.gz": 40,
    "frameworks/llamaindex-healthy/chat_store.json": 40,
    "frameworks/openinference-healthy/spans.jsonl": 40,
    "frameworks/openinference-healthy/spans_console.json": 40,
    "frameworks/pydanticai-healthy/history": 40,
    "files/adk-older": 4,
    "files/agents-branches": 2,
    "files/agno-older": 4,
    "files/chainlit-steps": 4,
    "files/chainlit-steps-in-a-column": 4,
    "files/chatwoot-supabase-senders": 4,
    "files/dify-edited-first-question": 1,
    "files/flowise-export/mixed-Message.json": 6,
    "files/n8n-calling-rows": 4,
    "files/open-webui-tool-markup": 4,
    "files/openwebui-internal-chats": 4,
    "files/openwebui-reasoning-details": 3,
    "files/phoenix-spans-csv": 4,
    "files/rasa-x-database": 4,
}


@pytest.mark.parametrize("name", TURNS)
def test_a_store_loads_whole_and_quiet_with_no_options(shared_cases, name):
    case = forensics.load(shared_cases / name)
    roles = dict(case.db.rows("SELECT role::VARCHAR, count(*) FROM messages GROUP BY 1"))
    assert (roles["user"], roles["assistant"]) == (TURNS[name], TURNS[name])
    loud = {
        kind
        for kind, severity in forensics.Analysis(case).scan().frame()["kind", "severity"].rows()
        if severity != "low"
    }
    assert loud <= ({"forgotten_fact"} if "loses-fact" in name else set())
