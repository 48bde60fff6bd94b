import json
from dataclasses import replace

import pytest

from forensics import Analysis
from forensics.checks.registry import all_checks
from tests.cases import build_case, chat
from tests.incident import AWKWARD, few_checks, incident_case, re_answered

TIE = chat(("user", "Is it open?", 0), ("assistant", "It is.", 0), user="tia")


def test_the_table_cites_the_samples_faults_and_sets_simulation_apart(whitaker, cli):
    done = cli("scan", whitaker.folder)
    real, _, rest = done.out.partition("Simulated:")
    assert done.status == 0 and "re_answered_question" in real and "stale_context" not in real
    assert "rows 22916, 22917\n" in rest and "rows 22900, " in real
    assert "split_brain" in rest.partition("Checks that could not run")[2]


@pytest.mark.parametrize(
    ("rows", "statuses"), [(TIE, [0, 0, 1]), (re_answered(), [0, 1, 1]), (chat(("user", "hi")), [0, 0, 0])]
)
@few_checks
def test_fail_on_matches_that_grade_or_a_surer_one(make_case, cli, rows, statuses):
    folder = make_case(rows).folder
    assert [
        cli("scan", folder, "--fail-on", grade).status for grade in ("observed", "suspect", "simulated")
    ] == statuses


def test_a_dismissed_finding_never_fails_the_run(tmp_path, cli):
    analysis = Analysis(incident_case(tmp_path))
    analysis.verdicts.decide(analysis.scan(), "dismissed")
    scan = ("scan", analysis.case.folder, "--fail-on", "suspect", "--format", "json")
    hidden, shown = cli(*scan), cli(*scan, "--include-dismissed")
    assert (hidden.status, json.loads(hidden.out)["findings"], json.loads(hidden.out)["dismissed"]) == (0, [], 1)
    assert (shown.status, json.loads(shown.out)["findings"][0]["verdict"]) == (0, "dismissed")


@pytest.mark.parametrize("redact", [(), ("--redact",)])
@few_checks
def test_with_a_baseline_only_what_is_new_fails(tmp_path, cli, redact):
    baseline = tmp_path / "baseline.json"
    folder = build_case(tmp_path, re_answered("ann")).folder
    cli("scan", folder, "-o", baseline, *redact)
    scan = ("scan", folder, "--fail-on", "suspect", "--baseline", baseline)
    assert cli(*scan).status == 0
    assert "another gap or profile" in cli(*scan, "--gap", "45m").err
    assert "another gap or profile" in cli(*scan, "--fix", "send_replies").err

    build_case(tmp_path, [*re_answered("ann"), *re_answered("bob")])
    done = cli(*scan, "--format", "json")
    assert done.status == 1
    assert {row["user_id"]: row["new"] for row in json.loads(done.out)["findings"]} == {"ann": False, "bob": True}
    assert "New since the baseline: 1." in cli(*scan).out
    for format in ("csv", "markdown", "html"):
        assert "new" in cli(*scan, "--format", format).out.lower()


def test_a_known_finding_that_has_become_surer_is_new(tmp_path, cli):
    folder, baseline = incident_case(tmp_path).folder, tmp_path / "baseline.json"
    earlier = cli("scan", folder, "--format", "json").out
    for grade, status in (("observed", 0), ("simulated", 1)):
        baseline.write_text(earlier.replace('"grade":"suspect"', f'"grade":"{grade}"'))
        assert cli("scan", folder, "--fail-on", "suspect", "--baseline", baseline).status == status


def test_a_baseline_redacted_with_another_key_is_refused(tmp_path, cli, monkeypatch):
    folder, baseline = incident_case(tmp_path).folder, tmp_path / "baseline.json"
    cli("scan", folder, "--redact", "-o", baseline)
    monkeypatch.setenv("FORENSICS_REDACT_KEY", "another secret altogether")
    refused = cli("scan", folder, "--baseline", baseline)
    assert refused.status == 2 and "another key" in refused.err


@pytest.mark.parametrize(
    "content",
    [None, b"", b"\xff\x00", b"[]", b'{"schema": 1}', b'{"schema": 2}']
    + [b'{"schema": 1, "settings": {}, "findings": [{"id": "a", "grade": %s}]}' % grade for grade in (b"1", b"null")],
)
def test_a_bad_baseline_is_refused_by_name(whitaker, tmp_path, cli, content):
    if content is not None:
        (tmp_path / "old.json").write_bytes(content)
    refused = cli("scan", whitaker.folder, "--baseline", tmp_path / "old.json")
    assert (refused.status, refused.out) == (2, "") and "old.json" in refused.err


def test_a_crashed_check_outranks_a_match_and_the_others_still_report(tmp_path, cli, monkeypatch):
    def crash(shard, rules):
        raise ValueError("private words")

    monkeypatch.setitem(all_checks(), "tie_inversion", replace(all_checks()["tie_inversion"], find=crash, version=0))
    scan = ("scan", incident_case(tmp_path).folder, "--fail-on", "suspect", "--format", "json")
    done = cli(*scan)
    document = json.loads(done.out)
    assert done.status == 3 and "tie_inversion crashed" in done.err and len(document["findings"]) == 1
    assert [check["reason"] for check in document["checks"] if check["status"] == "failed"] == [
        "ValueError: private words"
    ]
    redacted = cli(*scan, "--redact")
    assert "private words" not in redacted.out + redacted.err


@few_checks
def test_the_format_follows_the_files_ending_and_ids_cannot_act_on_a_terminal(make_case, tmp_path, cli):
    folder = make_case(re_answered(AWKWARD)).folder
    assert "split_brain" in cli("scan", folder, "-o", tmp_path / "report.HTML").err
    assert (tmp_path / "report.HTML").read_text().startswith("<!doctype html>")
    printed = cli("scan", folder).out
    assert "\x1b" not in printed and "\n# big" not in printed and "<script>" in printed
