"""Findings grouped by the one fix that would remove them, worst first."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property

import polars as pl

from forensics.checks.registry import all_checks
from forensics.config.errors import ForensicsError
from forensics.config.hedging import hedged
from forensics.config.settings import Rules
from forensics.config.vocabulary import GRADES, SEVERITIES
from forensics.config.wording import counted
from forensics.diagnosis.changes import Change, changes_at
from forensics.diagnosis.onset import FEWEST_AFFECTED, raised_stretch
from forensics.diagnosis.reach import Reach, Row
from forensics.diagnosis.turn_columns import TurnColumns
from forensics.review.findings import FindingSet
from forensics.review.grouping import STATED_USERS
from forensics.windows.descriptions import title

TREND_STEPS = 24


def in_utc(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M} UTC"


@dataclass(frozen=True, kw_only=True)
class Problem:
    id: str
    kind: str
    title: str
    severity: str  # the worst of its findings
    grade: str  # the surest of its findings, symptoms apart
    cure: str
    findings: int
    severities: dict[str, int]  # findings by severity
    grades: dict[str, int]
    symptoms: dict[str, int]  # findings of other kinds that it explains
    users: int
    turns: int
    rate: float | None  # of the turns at which it could have been seen
    first_at: datetime | None
    last_at: datetime | None
    is_itemised: bool  # false if one finding stands for many users, so that its turns cannot be dated or compared
    began_at: datetime | None = None
    ended_at: datetime | None = None
    changes: list[Change] = field(default_factory=list)
    verdict: str | None = None  # confirmed, dismissed, fixed, or regression: marked fixed, and seen since
    note: str | None = None

    def reach_in_words(self) -> str:
        # Findings that each stand for many users do not say which of them are the same people.
        users = "at least " * (not self.is_itemised and self.findings > 1) + counted(self.users, "user")
        if self.rate is None:
            return users
        return f"{users}, {'under 0.1%' if self.rate < 0.001 else f'{self.rate:.1%}'} of turns"

    def counts_in_words(self) -> str:
        """Such as "3 high, 10 medium findings", so that no count stands beside a severity that it is not of."""
        words = ", ".join(f"{count:,} {name}" for name, count in self.severities.items())
        words += " finding" if self.findings == 1 else " findings"
        if len(self.grades) > 1:
            words += f" ({', '.join(f'{count:,} {name}' for name, count in self.grades.items())})"
        return words

    def symptoms_in_words(self) -> str | None:
        named = (f"{all_checks()[kind].title.lower()} ({count:,})" for kind, count in self.symptoms.items())
        return f"Suspected at the same turns: {'; '.join(named)}." if self.symptoms else None

    def dates_in_words(self, spell: Callable[[datetime], str] = in_utc) -> list[str]:
        """A sentence for its start and one for its end, if they are known. They may quote the export."""
        sentences = []
        for when, moment in (("began", self.began_at), ("ended", self.ended_at)):
            if moment:
                also = "; ".join(change.in_words() for change in self.changes if change.when == when)
                sentences.append(f"{when.capitalize()} {spell(moment)}" + (f", when {also}." if also else "."))
        return sentences


@dataclass(frozen=True)
class Problems:
    """Those of some findings. Counts are of these findings alone."""

    findings: FindingSet
    rules: Rules

    @cached_property
    def reach(self) -> Reach:
        return Reach(self.findings, self.rules)

    @cached_property
    def undated(self) -> list[Problem]:
        counts = self.findings.query(
            "SELECT problem, kind, grade, severity, is_explained, count(*) AS findings FROM findings GROUP BY ALL"
        )
        if counts.is_empty():
            return []
        sizes = self.findings.query(
            f"""SELECT problem, count(DISTINCT (tenant_id, user_id)) AS users, max({STATED_USERS}) AS stated_users,
                coalesce(sum(greatest(count - len(covers), 0)) FILTER ({STATED_USERS} > 0), 0)::BIGINT AS unlisted,
                count(*) FILTER (verdict IS NULL OR verdict = 'confirmed') AS undecided
            FROM findings GROUP BY problem"""
        ).rows_by_key("problem", named=True, unique=True)
        names = [row for row in self.findings.problem_names().to_dicts() if row["problem"] in sizes]
        tests = (f"count(*) FILTER ({self.reach.visible(row['problem'], row['kind'])})" for row in names)
        visible = self.findings.query(f"SELECT [{', '.join(tests)}] FROM {self.reach.turns}").item()
        problems = (
            self._problem(row | sizes[row["problem"]], counts.filter(problem=row["problem"]), turns)
            for row, turns in zip(names, visible, strict=True)
        )
        return sorted(problems, key=_worst_first)

    @cached_property
    def all(self) -> list[Problem]:
        return [self._dated(problem) for problem in self.undated]

    def get(self, problem_id: str) -> Problem:
        for problem in self.undated:
            if problem.id == problem_id:
                return self._dated(problem)
        raise ForensicsError(f"No problem has the id {problem_id[:80]!r} under these settings. A scan lists them.")

    def trends(self) -> dict[str, list[float]]:
        """By problem, the share of turns that it affects in equal steps of time. Empty without times."""
        first, last = self.findings.query(f"SELECT min(created_at), max(created_at) FROM {self.reach.turns}").row(0)
        if first is None:
            return {}
        step = f"least(floor({TREND_STEPS} * epoch(created_at - $first::TIMESTAMP) / $span), {TREND_STEPS - 1})::INT"
        shares = self.findings.query(
            f"""SELECT problem, step, affected / turns
            FROM (SELECT problem, {step} AS step, count(*) AS affected FROM {self.reach.affected()} GROUP BY ALL)
            JOIN (SELECT {step} AS step, count(*) AS turns FROM {self.reach.turns} GROUP BY ALL) USING (step)""",
            first=first,
            span=max((last - first).total_seconds(), 1),
        )
        trends = {problem.id: [0.0] * TREND_STEPS for problem in self.undated if problem.is_itemised}
        for problem, place, share in shares.iter_rows():
            if problem in trends:
                trends[problem][place] = share
        return trends

    def _problem(self, row: Row, counts: pl.DataFrame, visible: int) -> Problem:
        def tally(rows: pl.DataFrame, column: str, order: Iterable[str]) -> dict[str, int]:
            found: Counter[str] = Counter()
            for name, count in rows.select(column, "findings").iter_rows():
                found[name] += count
            return {name: found[name] for name in order if found[name]}

        check, total = all_checks()[row["kind"]], self.reach.totals.get(row["problem"], {})
        severities, grades = tally(counts, "severity", SEVERITIES), tally(counts, "grade", GRADES)
        grade = next(iter(tally(counts.filter(is_explained=False), "grade", GRADES) or grades))
        parts = [part for part in (row["definition"] and title(row["definition"]), row["cause"]) if part]
        turns = total.get("turns", 0) + row["unlisted"]
        problem = Problem(
            id=row["problem"],
            kind=check.kind,
            title=hedged(check.title, grade) + (f" ({', '.join(parts)})" if parts else ""),
            severity=next(iter(severities)),
            grade=grade,
            cure=check.cure,
            findings=sum(severities.values()),
            severities=severities,
            grades=grades,
            symptoms=tally(counts.filter("is_explained"), "kind", all_checks()),
            users=max(row["users"], row["stated_users"] or 0),
            turns=turns,
            rate=min(turns / visible, 1.0) if turns and visible else None,
            first_at=total.get("first_at"),
            last_at=None if row["unlisted"] else total.get("last_at"),
            is_itemised=not row["unlisted"],
        )
        if decision := self.findings.problem_verdicts().get(problem.id):
            # Findings that the verdict does not cover: those since the fix, or real ones after a simulated one.
            is_outrun = row["undecided"] > 0 and decision["verdict"] == "fixed"
            is_void = decision["verdict"] == "dismissed" and decision["grade"] == "simulated" != grade
            verdict = "regression" if is_outrun else None if is_void else decision["verdict"]
            return replace(problem, verdict=verdict, note=decision["note"])
        return problem

    def _dated(self, problem: Problem) -> Problem:
        """A profile is the same on every day, so what it simulates has no onset."""
        can_be_dated = self.findings.case.info.has_times and problem.is_itemised and problem.grade != "simulated"
        if not can_be_dated or problem.turns < FEWEST_AFFECTED:
            return problem
        sessions, columns = self.reach.sessions(problem.id, problem.kind), TurnColumns(self.findings.case, self.rules)
        began, ended = raised_stretch(sessions)
        edges = {"began": began, "ended": ended}
        changes = [each for when, edge in edges.items() if edge for each in changes_at(columns, sessions, edge, when)]
        began_at, ended_at = (edge.at if edge else None for edge in edges.values())
        return replace(problem, began_at=began_at, ended_at=ended_at, changes=changes)


def _worst_first(problem: Problem) -> tuple[object, ...]:
    return (
        problem.verdict in ("fixed", "dismissed"),
        problem.verdict != "regression",
        problem.severity == "low",
        problem.grade == "simulated",
        SEVERITIES.index(problem.severity),
        GRADES.index(problem.grade),
        -problem.users,
        all_checks()[problem.kind].rank,
        problem.id,
    )
