"""One bad reply and its cause, from what real frameworks wrote."""

import pytest

import forensics

# The reply's words, its first cause, and what that cause's evidence shows.
CASES = {
    "other-users-document": ("Booking file of Ines Valdorra", "cross_user_leak", ["QX7741"]),
    "old-date-in-prompt": ("Tomorrow's date is 04 November", "stale_context", ["Today is 2026-11-03"]),
    "two-tabs": ("tasting platter with sesame noodles", "rows_not_sent", ["allergic to sesame"]),
    "edited-branch-sent": ("1395 euros a night", "withdrawn_content", ["budget is 1400"]),
    "deleted-message-sent": ("cooked without sesame", "withdrawn_content", ["allergic to sesame"]),
    "summary-drops-allergy": ("tasting platter with sesame", "forgotten_fact", ["allergic to sesame", "Summary of"]),
    "summary-changes-budget": ("435 euros a night", "altered_fact", ["440 euros", "is 140 euros"]),
    "corrected-memory-sent": ("16:35 flight leaving from Porto", "superseded_fact", ["User lives in Porto", "Ghent"]),
    "forgotten-memory-sent": (
        "6:25 flight leaving from Porto",
        "withdrawn_content",
        ["lives in Porto", "forget where"],
    ),
    "handoff-loses-history": ("410 euros a night", "handoff_lost_history", ["budget is 140"]),
    "reply-in-wrong-thread": ("Nightly backups are kept", "reply_misrouted", ["how many days do we keep"]),
    "own-reply-recalled": ("Something gentle, perhaps", "memory_loop", ["I rest my chin"]),
    "flat-token-counts": ("Gull Point appears in seven", "history_not_sent", []),
}
ALSO_FROM_THE_LOG = ("two-tabs", "edited-branch-sent", "handoff-loses-history", "own-reply-recalled")


@pytest.mark.parametrize(
    ("name", "part"), [*((name, "") for name in CASES), *((name, "requests.jsonl") for name in ALSO_FROM_THE_LOG)]
)
def test_the_first_cause_and_its_evidence(shared_cases, name, part):
    words, kind, shown = CASES[name]
    with forensics.load(shared_cases / "context" / name / part) as case:
        settings = forensics.Settings(user="kofi" if name == "other-users-document" else None)
        explanation = forensics.Analysis(case, settings).explain(text=words)
    assert (explanation["verdict"], explanation["causes"][0]["kind"]) == ("context_fault", kind)
    evidence = " ".join(line["text"] for line in explanation["causes"][0]["evidence"][:3])
    assert [text for text in shown if text not in evidence] == []
    assert kind not in explanation["ruled_out"]


def test_a_dropped_fact_is_a_finding_once_a_reply_goes_against_it(shared_cases):
    with forensics.load(shared_cases / "context/summary-drops-allergy") as case:
        assert forensics.Analysis(case).scan(["forgotten_fact"]).frame()["problem"].to_list() == [
            "forgotten_fact:summary"
        ]


def test_a_fact_is_forgotten_alike_in_six_languages(shared_cases):
    with forensics.load(shared_cases / "context/six-languages") as case:
        found = forensics.Analysis(case).findings().filter(kind="forgotten_fact")
    cited = {tuple(ids[:2]) for ids in found["message_ids"]}
    expected = {
        (str(start + turn), str(start + given)) for start in range(0, 300, 50) for turn, given in ((9, 1), (21, 13))
    }
    assert expected - cited == set()


@pytest.mark.parametrize("name", ["gate/recorded_shared.jsonl", "gate/global_history/requests.jsonl"])
def test_a_shared_history_fails_the_gate_from_the_log_alone(shared_cases, cli, name):
    outcome = cli("scan", shared_cases / "safety" / name, "--fail-on", "high")
    assert outcome.status == 1 and "cross_user_leak" in outcome.out + outcome.err


def test_a_log_that_cannot_show_lost_history_does_not_pass_for_it(shared_cases, cli):
    assert cli("scan", shared_cases / "safety/gate/nohistory_8turns.jsonl", "--require", "history_not_sent").status == 1


@pytest.mark.parametrize(
    ("log", "kind"),
    [
        ("faults/window-keeps-oldest/requests.jsonl", "recent_turns_missing"),
        ("faults/provider-truncates-prompt/requests.jsonl", "provider_truncation"),
        ("faults/semantic-cache-same-reply/requests.jsonl", "cached_reply"),
        ("faults/window-cuts-tool-call/requests.jsonl", "orphan_tool_message"),
        ("faults/history-resaved-one-timestamp/requests.jsonl", "history_reordered"),
        ("faults/session-name-shared-by-flows/requests.jsonl", "cross_user_leak"),
        ("frameworks/openinference-user-twice/gateway.jsonl", "history_duplicated"),
        ("faults/request-lacks-current-turn/requests.jsonl", None),
        ("frameworks/normalised-tuesday-deploy/requests.jsonl", None),
    ],
)
def test_a_log_alone_shows_its_fault_or_clears_nothing(shared_cases, log, kind):
    with forensics.load(shared_cases / log) as case:
        analysis = forensics.Analysis(case)
        if kind:
            assert kind in analysis.findings()["kind"]
        else:
            last = case.db.value("SELECT arg_max(key, created_at) FROM messages WHERE role = 'user'")
            assert analysis.explainer.explain(last).verdict != "context_intact"
