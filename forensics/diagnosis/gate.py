"""Why a scan should fail a build: findings that matter, or too little evidence for their absence to count."""

from collections.abc import Collection, Iterator

from forensics.case.info import CaseInfo
from forensics.config.settings import Rules
from forensics.config.vocabulary import GRADES
from forensics.diagnosis.coverage import check_outcomes, has_turns
from forensics.review.findings import FindingSet


def failures(findings: FindingSet, rules: Rules, fail_on: str | None, required: Collection[str]) -> list[str]:
    """A sentence for each reason. `fail_on` is a grade, or a severity, which what is only simulated never reaches."""
    reasons = []
    if fail_on and (matched := _matching(findings, fail_on).count()):
        new = "" if findings.baseline is None else "new "
        reasons.append(f"--fail-on {fail_on} matched {matched:,} of the {new}findings.")
    if fail_on and not has_turns(findings, rules):
        reasons.append(
            f"--fail-on {fail_on} had nothing to judge, since no turn is selected. Check that the log holds users' "
            "messages for the dates and the user that were asked for."
        )
    for run in check_outcomes(findings, rules) if required else ():
        if run.kind in required and run.status == "skipped":
            reasons.append(f"--require {run.kind}: the check was skipped, since it {run.reason}.")
        elif run.kind in required and run.status == "ran" and run.reason:
            reasons.append(f"--require {run.kind}: the check {run.reason}.")
    if fail_on or required:
        reasons += _mostly_rejected(findings.case.info)
    return reasons


def _matching(findings: FindingSet, fail_on: str) -> FindingSet:
    counted = findings.where(verdict=[None, "confirmed"])
    counted = counted if findings.baseline is None else counted.where(new=[True])
    if fail_on in GRADES:
        return counted.where(grade=GRADES[: GRADES.index(fail_on) + 1])
    return counted.at_least(fail_on).where(grade=["observed", "suspect"])


def _mostly_rejected(info: CaseInfo) -> Iterator[str]:
    """The latest append counts by itself too, or months of good rows would hide a night of bad ones."""
    for table, counts in info.tables.items():
        shares = [(counts.rejected, counts.loaded, "")]
        if added := info.added.get(table):
            shares.append((added.rejected, added.new + added.known, " by the latest append"))
        for rejected, kept, when in shares:
            if rejected and rejected >= kept:
                yield (
                    f"{rejected:,} of {rejected + kept:,} rows of {table} were rejected{when}, and so never "
                    "checked. The load's warnings give the cause: correct it, and load them again."
                )
                break
