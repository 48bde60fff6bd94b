"""What else moves with the gap: the findings, and what each definition carries."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import polars as pl

from forensics.case.shards import each_shard
from forensics.checks.registry import all_checks
from forensics.config.selection import EVERYTHING
from forensics.config.settings import Rules
from forensics.gaps.scope import Scope
from forensics.review.findings import scan
from forensics.timeline.sessions import turns
from forensics.windows.ranges import DISAGREES, NO_EVIDENCE, holding


@dataclass(frozen=True)
class FindingChanges:
    # kind, title, before, after, gone and added, for each kind that has findings at either gap.
    by_kind: pl.DataFrame
    failed: list[str]  # the titles of checks that crashed at either gap, which are left out


def finding_changes(scope: Scope, rules: Rules, to_s: float) -> FindingChanges:
    before, after = (scan(scope.case, replace(rules, gap_s=gap_s), scope.selection) for gap_s in (rules.gap_s, to_s))
    failed = {run.kind for run in (*before.runs, *after.runs) if run.status == "failed"}
    condition, inputs = Scope(scope.case, EVERYTHING, scope.segment).condition(on_messages=False)
    rows = []
    # Kind by kind, and as hashes, so that millions of findings fit.
    for kind, check in all_checks().items():
        if kind not in failed:
            old, new = (
                findings.where(kind=[kind])
                .query(f"SELECT hash(id) FROM findings WHERE {condition}", **inputs)
                .to_series()
                for findings in (before, after)
            )
            kept = int(old.is_in(new.implode()).sum())
            rows.append((kind, check.title, len(old), len(new), len(old) - kept, len(new) - kept))
    by_kind = pl.DataFrame(rows, ["kind", "title", "before", "after", "gone", "added"], orient="row")
    return FindingChanges(
        by_kind.filter(pl.col("before") + pl.col("after") > 0), [all_checks()[kind].title for kind in sorted(failed)]
    )


def definition_changes(scope: Scope, rules: Rules, to_s: float) -> pl.DataFrame:
    """name, basis, turns, and the turns at which it disagrees `before` and `after`, for those with evidence."""
    names = list(rules.profile.definitions)
    before, after = (carried(scope, replace(rules, gap_s=gap_s), names) for gap_s in (rules.gap_s, to_s))
    changes = before.select("name", "basis", "turns", before="disagreeing", after=after["disagreeing"])
    return changes.filter(pl.col("basis") != "none")


def carried(scope: Scope, rules: Rules, names: Sequence[str]) -> pl.DataFrame:
    """For each name: basis, turns, holding (turns with an item), disagreeing, no_evidence, items, and the
    longest reach as farthest_s and farthest_turn (a key)."""

    def build() -> pl.DataFrame:
        parts = []
        for shard in each_shard(scope.case, "Trying the windows", scope.selection):
            in_scope = scope.mask(shard).gather(turns(shard, rules.gap_s)["key"] - shard.keys.start)
            for name in names:
                held = holding(shard, rules, name)
                totals = held.turns.filter(in_scope).select(
                    turns=pl.len(),
                    holding=(pl.col("items") > 0).sum(),
                    disagreeing=(pl.col("status") == DISAGREES).sum(),
                    no_evidence=(pl.col("status") == NO_EVIDENCE).sum(),
                    items=pl.col("items").cast(pl.Int64).sum(),
                    farthest_s=pl.col("reach_s").max(),
                    farthest_turn=_farthest("key", "reach_s"),
                )
                parts.append(totals.with_columns(name=pl.lit(name), basis=pl.lit(held.basis)))
        by_name = pl.concat(parts).group_by("name", "basis", maintain_order=True)
        return by_name.agg(
            pl.exclude("farthest_s", "farthest_turn").sum(),
            pl.col("farthest_s").max(),
            _farthest("farthest_turn", "farthest_s"),
        )

    reads = (scope.reads, rules.gap_s, rules.profile.all_definitions, names)
    return scope.case.cache.frame("carried", 2, reads, build)


def _farthest(key: str, reach: str) -> pl.Expr:
    return pl.col(key).filter(pl.col(reach) == pl.col(reach).max()).first()
