"""Why a scan should fail a build: findings that matter, or a check that had nothing to look at."""

from collections.abc import Collection

from forensics.checks.registry import all_checks
from forensics.config.vocabulary import GRADES
from forensics.diagnosis.problems import Problems


def failures(problems: Problems, fail_on: str | None, required: Collection[str]) -> list[str]:
    """A sentence for each reason. `fail_on` is a grade, or a severity, which what is only simulated never reaches."""
    findings, reasons = problems.findings, []
    if fail_on:
        counted = findings.where(verdict=[None, "confirmed"])
        counted = counted if findings.baseline is None else counted.where(new=[True])
        if fail_on in GRADES:
            counted = counted.where(grade=GRADES[: GRADES.index(fail_on) + 1])
        else:
            counted = counted.at_least(fail_on).where(grade=["observed", "suspect"])
        if matched := counted.count():
            new = "" if findings.baseline is None else "new "
            reasons.append(f"--fail-on {fail_on} matched {matched:,} of the {new}findings.")
    if required:
        turns, requests = findings.query(f"SELECT count(*), count_if(has_request) FROM {problems.reach.turns}").row(0)
        for run in (run for run in findings.runs if run.kind in required):
            if run.status == "skipped":
                reasons.append(f"--require {run.kind}: the check was skipped, since it {run.reason}.")
            elif not turns:
                reasons.append(f"--require {run.kind}: no turn is selected, so there was nothing to check.")
            elif not requests and all_checks()[run.kind].family == "requests":
                reasons.append(f"--require {run.kind}: no selected turn has a request, so there was nothing to check.")
    return reasons
