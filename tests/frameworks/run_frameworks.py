"""The real frameworks talk to a stand-in model, and what they stored is loaded. See `make test-frameworks`.

FRAMEWORKS_PYTHON names the Python that has them.
"""

import json
import os
import subprocess
from datetime import UTC, datetime
from pathlib import Path

import pytest

import forensics
from forensics.ingest.options import LoadOptions
from tests.frameworks.model import QUESTIONS, SUMMARY, respond
from tests.ingest.containers import transcript, write_json_lines
from tests.provenance.logs import TALK
from tests.servers import new_database
from tests.stand_in_model import Raw, stand_in

OFFLINE = {
    "OPENAI_API_KEY": "stand-in",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LANGSMITH_TRACING": "false",
}


def run(app, store):
    """Returns the log of what the app sent."""
    calls = []

    def answer(_):
        body, started = model.bodies[-1], datetime.now(UTC).isoformat()
        calls.append({"created_at": started, "request": body, "response": respond(body)})
        return Raw(body=json.dumps(calls[-1]["response"]).encode())

    with stand_in(answer) as model:
        command = [os.environ["FRAMEWORKS_PYTHON"], Path(__file__).with_name("apps.py"), app, store, *QUESTIONS]
        environment = {"PATH": os.environ["PATH"], "OPENAI_BASE_URL": model.url, **OFFLINE}
        subprocess.run(command, env=environment, check=True, timeout=600)
    return calls


def assert_quiet(case):
    scan = forensics.Analysis(case).scan()
    assert [each.kind for each in scan.runs if each.status == "failed"] == []
    assert [row for row in scan.frame().select("severity", "kind", "summary").rows() if row[0] != "low"] == []


def dialogue(case):
    return [row for row in transcript(case, "role", "content") if row[0] in ("user", "assistant")]


def run_and_check(app, store):
    run(app, store)
    case = forensics.load(store)
    assert dialogue(case) == TALK * 2
    assert transcript(case, "role").count("tool") == 4
    assert len(set(transcript(case, "user_id"))) == 2
    assert_quiet(case)
    assert case.info.warnings == []


@pytest.mark.parametrize("app", ["langgraph", "langgraph_trimmed", "openai_agents", "google_adk", "pydantic_ai"])
def test_what_a_framework_stored_loads_whole_and_quiet(app, tmp_path):
    run_and_check(app, tmp_path / "store")


def test_langgraph_on_postgresql(postgresql_url):
    run_and_check("langgraph_trimmed", new_database(postgresql_url).replace("+psycopg", ""))


# What shows in an app's requests that its feature was used.
FEATURES = {
    "langchain_summary": SUMMARY,
    "openai_agents_handoff": '"name": "transfer_to_shop", "type": "function_call"',
    "openai_agents_compaction": '"type": "compaction"',
    "strands": '"role": "tool"',
    "strands_snapshots": '"role": "tool"',
}


@pytest.fixture(scope="module", params=FEATURES)
def ran(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    calls = run(request.param, folder / "store")
    assert FEATURES[request.param] in json.dumps(calls[-1]["request"], sort_keys=True)
    write_json_lines(folder / "requests.jsonl", calls)
    return request.param, folder / "store", folder / "requests.jsonl"


@pytest.mark.parametrize("evidence", ["store", "log", "both"])
def test_summaries_hand_offs_and_compaction_are_quiet(ran, evidence):
    app, store, log = ran
    options = LoadOptions(requests=[log] if evidence == "both" else [])
    case = forensics.load(log if evidence == "log" else store, options=options)
    has_lost_replies = app == "openai_agents_compaction" and evidence != "log"
    assert dialogue(case) == ([TALK[0], TALK[2], *TALK[4:]] if has_lost_replies else TALK) * 2
    assert_quiet(case)
