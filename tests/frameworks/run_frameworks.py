"""The real frameworks talk to a stand-in model, and what they stored is loaded. See `make test-frameworks`.

FRAMEWORKS_PYTHON names the Python that has them.
"""

import json
import os
import subprocess
import uuid
from pathlib import Path

import pytest

import forensics
from tests.ingest.containers import transcript
from tests.requests.logs import TALK
from tests.servers import new_database
from tests.stand_in_model import Raw, completion, stand_in

QUESTIONS = [text for role, text in TALK if role == "user"]
REPLIES = dict(zip(QUESTIONS, (text for role, text in TALK if role == "assistant"), strict=True))
OFFLINE = {
    "OPENAI_API_KEY": "stand-in",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LANGSMITH_TRACING": "false",
}


def answer(messages):
    """The third question needs the tool."""
    if messages[-1]["content"] != QUESTIONS[2]:
        return REPLIES[QUESTIONS[2] if messages[-1]["role"] == "tool" else messages[-1]["content"]]
    body = json.loads(completion(None, "tool_calls"))
    function = {"name": "stock", "arguments": '{"item": "sealant"}'}
    body["choices"][0]["message"]["tool_calls"] = [{"id": uuid.uuid4().hex, "type": "function", "function": function}]
    return Raw(body=json.dumps(body).encode())


def run_and_check(app, store):
    with stand_in(answer) as model:
        command = [os.environ["FRAMEWORKS_PYTHON"], Path(__file__).with_name("apps.py"), app, store, *QUESTIONS]
        environment = {"PATH": os.environ["PATH"], "OPENAI_BASE_URL": model.url, **OFFLINE}
        subprocess.run(command, env=environment, check=True, timeout=600)
    case = forensics.load(store)
    rows = transcript(case, "role", "content")
    assert [row for row in rows if row[0] in ("user", "assistant")] == TALK * 2
    assert [role for role, _ in rows].count("tool") == 4
    assert len(set(transcript(case, "user_id"))) == 2
    assert forensics.Analysis(case).scan().frame()["severity"].is_in(["low"]).all()
    assert case.info.warnings == []


@pytest.mark.parametrize("app", ["langgraph", "langgraph_trimmed", "openai_agents", "google_adk", "pydantic_ai"])
def test_what_a_framework_stored_loads_whole_and_quiet(app, tmp_path):
    run_and_check(app, tmp_path / "store")


def test_langgraph_on_postgresql(postgresql_url):
    run_and_check("langgraph_trimmed", new_database(postgresql_url).replace("+psycopg", ""))
