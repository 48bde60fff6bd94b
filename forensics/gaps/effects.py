"""What else moves with the gap: the findings, and what each definition carries."""

from dataclasses import dataclass, replace

import polars as pl

from forensics.checks.registry import all_checks
from forensics.config.selection import EVERYTHING
from forensics.gaps.scope import Scope
from forensics.review.findings import scan


@dataclass(frozen=True)
class FindingChanges:
    # kind, title, before, after, gone and added, for each kind that has findings at either gap.
    by_kind: pl.DataFrame
    failed: list[str]  # the titles of checks that crashed at either gap, which are left out


def finding_changes(scope: Scope, to_s: float) -> FindingChanges:
    gaps_s = (scope.rules.gap_s, to_s)
    before, after = (scan(scope.case, replace(scope.rules, gap_s=gap_s), scope.selection) for gap_s in gaps_s)
    failed = {run.kind for run in (*before.runs, *after.runs) if run.status == "failed"}
    condition, inputs = replace(scope, selection=EVERYTHING).condition(on_messages=False)
    rows = []
    # Kind by kind, and as hashes, so that millions of findings fit.
    for kind, check in all_checks().items():
        if kind not in failed:
            sql = f"SELECT hash(id) FROM findings WHERE {condition}"
            old, new = (findings.where(kind=[kind]).query(sql, **inputs).to_series() for findings in (before, after))
            kept = int(old.is_in(new.implode()).sum())
            rows.append((kind, check.title, len(old), len(new), len(old) - kept, len(new) - kept))
    by_kind = pl.DataFrame(rows, ["kind", "title", "before", "after", "gone", "added"], orient="row")
    titles = [all_checks()[kind].title for kind in sorted(failed)]
    return FindingChanges(by_kind.filter(pl.col("before") + pl.col("after") > 0), titles)


def definition_changes(scope: Scope, to_s: float) -> pl.DataFrame:
    """name, basis, turns, and the turns at which it disagrees `before` and `after`, for those with evidence."""
    before, after = scope.window_totals(), scope.window_totals(gap_s=to_s)
    changes = before.select("name", "basis", "turns", before="disagreeing", after=after["disagreeing"])
    return changes.filter(pl.col("basis") != "none", pl.col("name").is_in(list(scope.rules.profile.definitions)))
