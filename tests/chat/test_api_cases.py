"""Logs and traces of each API, from load to findings."""

import json

import pytest

import forensics
from forensics import Analysis
from forensics.ingest.options import LoadOptions


@pytest.fixture
def apis(real_data):
    if not (folder := real_data.parent / "cases" / "apis").is_dir():
        pytest.skip("the cases are not beside the public data")
    return folder


def logged(log):
    return Analysis(forensics.load(log.parent / "messages.csv", options=LoadOptions(requests=[log])))


@pytest.mark.parametrize(
    ("logs", "kinds"),
    [
        ("request-system-dropped/requests*", []),
        ("orphan-bedrock-gemini/requests*", ["orphan_tool_message"]),
        ("responses-previous-id/requests.jsonl", []),
        ("responses-previous-id/requests-mixed.jsonl", []),
        ("responses-hosted-items/requests*", ["role_stripped"]),
        ("responses-item-reference/requests*", []),
        ("langchain-js-request/requests*", []),
    ],
)
def test_a_log_gives_its_findings(apis, logs, kinds):
    found = {log.name: logged(log).scan().frame()["kind"].to_list() for log in apis.glob(logs)}
    assert found and found == dict.fromkeys(found, kinds)


@pytest.mark.parametrize("shape", ["flat", "nested", "responses", "string"])
def test_a_system_prompt_is_the_first_item(apis, shape):
    analysis = logged(apis / "request-system-dropped" / f"requests-{shape}.jsonl")
    for prompt in analysis.replays.plan(analysis.message("7")["key"]).arms.values():
        assert prompt[0] == {"role": "system", "content": "You help shoppers. Never repeat an earlier suggestion."}


@pytest.mark.parametrize(
    ("name", "turns", "requests"),
    [
        ("trace-bedrock-toolresult/observations.jsonl", 1, 2),
        ("openinference-previous-id/spans.jsonl", 4, 8),
        ("otel-tool-loop-no-parent/spans.jsonl", 4, 8),
    ],
)
def test_a_tool_loop_is_one_turn(apis, name, turns, requests):
    case = forensics.load(apis / name)
    rows = case.db.rows("SELECT role::VARCHAR FROM messages WHERE content != '' ORDER BY key")
    assert rows == [("user",), ("assistant",)] * turns
    assert (case.info.message_count, case.db.value("SELECT count(*) FROM requests")) == (2 * turns, requests)
    assert Analysis(case).scan().frame()["kind"].to_list() == []


@pytest.mark.parametrize("api", ["anthropic", "bedrock", "gemini", "responses"])
def test_a_replay_sends_chat_completions(apis, cli, tmp_path, api):
    folder = apis / "replay-foreign-parts"
    options = ("--base-url", "http://127.0.0.1:9/v1", "--model", "m", "--dry-run", "--format", "json")
    done = cli("replay", folder / "messages.csv", "--message", 3, "--prompt", folder / f"{api}.json", *options)
    without, sent = (arm["body"]["messages"] for arm in json.loads(done.out)["arms"])
    roles = (
        ["system"] * (api != "gemini") + ["user"] + ["assistant", "tool"] * (api != "bedrock") + ["assistant", "user"]
    )
    assert [message["role"] for message in sent] == roles
    parts = [part for message in without + sent if isinstance(message["content"], list) for part in message["content"]]
    assert all(part.keys() == {"type", "text"} and part["type"] == "text" for part in parts)
    calls = [call["id"] for message in sent for call in message.get("tool_calls", ())]
    assert calls == [message["tool_call_id"] for message in sent if message["role"] == "tool"]
