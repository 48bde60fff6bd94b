import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from forensics import Analysis
from forensics.replay.phrase_match import brings_back
from forensics.replay.phrases import phrase_of, sentences_of
from forensics.replay.probes import PROBED_KINDS
from tests.cases import chat
from tests.incident import (
    ANSWER,
    AWKWARD,
    GOOD_REPLY,
    HOUR,
    QUESTION,
    STATEMENT,
    few_checks,
    incident_case,
    re_answered,
)


def probes(case, limit=50, mined=10):
    analysis = Analysis(case)
    return analysis.replays.probes(analysis.scan(PROBED_KINDS if limit else ()), limit, mined)


@given(st.text("ab c.!?\n`é́日本ไทย1_İß😀", max_size=40), st.text("ab c", max_size=8))
def test_a_phrase_always_matches_the_reply_that_it_came_from(reply, current):
    phrases = [phrase_of(sentence, current) for sentence in sentences_of(reply)]
    assert all(brings_back(reply, [phrase]) for phrase in phrases if phrase)


@pytest.mark.parametrize(
    ("reply", "is_back"),
    [
        ("By the way, on SUNNY granite boulders it is orange xanthoria that spreads best.", True),
        ("Did your sister see the granite boulders?", False),
        (" and so on, and so forth, ".join(ANSWER.split()), False),
        (GOOD_REPLY, False),
    ],
)
def test_a_rewording_matches_and_a_mention_does_not(reply, is_back):
    assert brings_back(reply, [phrase_of(ANSWER, STATEMENT)]) is is_back


def test_every_probe_of_the_sample_fails_on_its_bad_reply_only(whitaker):
    made = probes(whitaker, mined=3)
    assert {"re_answered_question", "re_served_ack", "quiet_return"} <= {probe.kind for probe in made}
    for probe in made:
        assert probe.messages[-1] == {"role": "user", "content": probe.turn["content"]}
        assert brings_back(probe.bad_reply["content"], probe.phrases) and not brings_back(GOOD_REPLY, probe.phrases)


def test_a_stuck_run_is_probed_at_its_last_reply(make_case):
    stuck = [row for n in range(3) for row in (("user", f"try {n}"), ("assistant", "Sorry, say that again?"))]
    [probe] = probes(make_case(chat(*stuck)))
    assert (probe.kind, probe.turn["id"], len(probe.messages)) == ("stuck_reply", "5", 5)
    assert brings_back("Sorry, say that again?", probe.phrases) and not brings_back("Sorry about that.", probe.phrases)


def test_a_statement_in_the_session_after_an_answer_is_mined_from_a_healthy_log(make_case):
    returns = {
        "mined": (STATEMENT, 20 * HOUR),
        "in the same session": (STATEMENT, 60),
        "asks": ("Is it raining?", 20 * HOUR),
        "wants a repeat": ("Please repeat that.", 20 * HOUR),
        "on the same subject": ("I found some lichens today.", 20 * HOUR),
    }
    rows = []
    for user, opener in returns.items():
        rows += chat(("user", QUESTION), ("assistant", ANSWER), ("user", *opener), ("assistant", GOOD_REPLY), user=user)
        rows += chat(("user", STATEMENT, 30 * HOUR), user=f"{user}, next user")
    [probe] = probes(make_case(rows), limit=0)
    assert (probe.kind, probe.turn["id"], probe.bad_reply["id"]) == ("quiet_return", "3", "2")


def test_a_dismissed_finding_makes_no_probe(tmp_path, cli):
    analysis = Analysis(incident_case(tmp_path))
    analysis.verdicts.decide(analysis.scan(PROBED_KINDS), "dismissed")
    refused = cli("probes", analysis.case.folder, "--mined", 0)
    assert refused.status == 2 and "nothing to make a probe of" in refused.err


@few_checks
def test_the_files_hold_the_context_and_nothing_that_promptfoo_would_act_on(make_case, tmp_path, cli):
    plain, awkward = incident_case(tmp_path).folder, make_case(re_answered(statement=f"file://{AWKWARD}")).folder
    config = json.loads(cli("probes", plain).out)
    assert config["prompts"] == ["{{ messages | dump }}"] and "providers" not in config
    assert [message["content"] for message in config["tests"][0]["vars"]["messages"]] == [QUESTION, ANSWER, STATEMENT]

    tests = json.dumps(json.loads(cli("probes", awkward).out)["tests"])
    assert "env.PROBE_CANARY" in tests and "{{" not in tests and '"file://' not in tests
    sample = json.loads(cli("probes", awkward, "--format", "inspect").out.splitlines()[0])
    assert sample["input"][-1] == {"role": "user", "content": f"file://{AWKWARD}"}
    assert (sample["metadata"]["message_id"], sample["metadata"]["bad_reply_id"]) == ("3", "4")
