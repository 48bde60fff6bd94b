"""Tells a check that looked and found nothing from one that had nothing to look at."""

from dataclasses import replace

from forensics.checks.registry import all_checks
from forensics.checks.scan import CheckRun
from forensics.config.settings import Rules
from forensics.diagnosis.reach import Reach
from forensics.review.findings import FindingSet


def has_turns(findings: FindingSet, rules: Rules) -> bool:
    everything = findings.unfiltered()
    return bool(everything.query(f"SELECT EXISTS (FROM {Reach(everything, rules).turns})").item())


def check_outcomes(findings: FindingSet, rules: Rules) -> list[CheckRun]:
    """The scan's runs. One that ran has a `reason` if it could not have fired at any selected turn."""
    everything = findings.unfiltered()
    fired = set(everything.query("SELECT DISTINCT kind FROM findings")["kind"])
    silent = {
        run.kind: all_checks()[run.kind].fires_at
        for run in findings.runs
        if run.status == "ran" and run.kind not in fired
    }
    if not silent:
        return findings.runs
    wanted = list(dict.fromkeys(silent.values()))
    tests = (each.where if isinstance(each.where, str) else each.where(findings.case, rules) for each in wanted)
    counts = ", ".join(f"count(*) FILTER ({test})" for test in tests)
    turns, *chances = everything.query(f"SELECT [count(*), {counts}] FROM {Reach(everything, rules).turns}").item()
    reasons = {
        each: f"could not have fired, since {f'it needs {each.needs}' if turns else 'no turn is selected'}"
        for each, count in zip(wanted, chances, strict=True)
        if not count
    }
    return [replace(run, reason=reasons.get(silent[run.kind])) if run.kind in silent else run for run in findings.runs]
