"""Each problem's rate on two sides of a moment, or under two values of a column."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime

import polars as pl

from forensics.config.errors import ForensicsError, NoEvidenceError
from forensics.config.selection import naive_utc
from forensics.config.wording import counted
from forensics.diagnosis.problems import Problem, Problems, in_utc
from forensics.diagnosis.turn_columns import TurnColumns
from forensics.review.rates import Rate, change, paired_rates

OUTCOMES = {
    "new": "new",
    "worse": "worse",
    "better": "better",
    "gone": "gone",
    "same": "about the same",
    "too_few": "too few to tell",
}
MOST_VALUES = 200

# Two rates are about the same if they surely differ by less than this share of the larger.
_SAME_WITHIN = 0.35


@dataclass(frozen=True)
class Shift:
    problem: Problem
    outcome: str  # one of OUTCOMES
    before: Rate | None  # None if it could be seen at no turn of that side
    after: Rate | None

    def outcome_in_words(self) -> str:
        return OUTCOMES[self.outcome]

    def rates_in_words(self) -> list[str]:
        return [
            f"{rate.share:.1%} ({rate.low:.1%} to {rate.high:.1%}; {rate.found:,} of {counted(rate.trials, 'turn')})"
            if rate
            else "no evidence"
            for rate in (self.before, self.after)
        ]


@dataclass(frozen=True)
class ProblemComparison:
    before: str  # the side in words, which may quote the export
    after: str
    turns_before: int
    turns_after: int
    shifts: list[Shift]
    not_compared: list[Problem]  # one finding stands for all of its users
    dismissed: int  # findings, which are left out
    moment: datetime | None  # if it is divided by time

    caveat = (
        "A rate is the share of the turns at which the problem could have been seen. Its range is a 95% interval, "
        "widened where findings bunch in a few users. A difference does not prove its cause."
    )

    def sides_in_words(self) -> str:
        before, after = counted(self.turns_before, "turn"), counted(self.turns_after, "turn")
        return f"Before: {before} {self.before}. After: {after} {self.after}."

    def nothing_in_words(self, *, with_low: bool) -> str:
        left = "is left" if self.dismissed else "was found"
        but = ", but for what is simulated" * any(shift.problem.grade == "simulated" for shift in self.shifts)
        return f"No problem{'' if with_low else ' above low severity'} {left} on either side{but}."

    def dismissed_in_words(self) -> str | None:
        return f"Left out as dismissed: {counted(self.dismissed, 'finding')}." if self.dismissed else None


@dataclass(frozen=True)
class BeforeAfter:
    problems: Problems

    @property
    def columns(self) -> TurnColumns:
        return TurnColumns(self.problems.findings.case, self.problems.rules)

    def values(self, column: str) -> dict[str, int]:
        """The turns under each of a column's commonest values, in the order in which the values first appear."""
        counts = self.problems.findings.query(
            f"""SELECT value, turns FROM (
                SELECT value, count(*) AS turns, min(created_at) AS first_at
                FROM {self.problems.reach.turns} JOIN {self.columns.values(column)} USING (turn)
                GROUP BY value ORDER BY turns DESC, value LIMIT {MOST_VALUES}
            ) ORDER BY first_at, value"""
        )
        return dict(counts.iter_rows())

    def at(self, moment: datetime, spell: Callable[[datetime], str] = in_utc) -> ProblemComparison:
        self.problems.findings.case.require_times()
        moment = naive_utc(moment)
        words = f"until {spell(moment)}", f"from {spell(moment)}"
        compared = self._compared("created_at >= $moment", "", *words, moment=moment)
        return replace(compared, moment=moment)

    def by(self, column: str, before: str | None = None, after: str | None = None) -> ProblemComparison:
        """By default the value that appeared last, against the one before it."""
        values = list(self.values(column))
        if after is None:
            after = next((value for value in reversed(values) if value != before), None)
        if before is None:
            earlier = values[: values.index(after)] if after in values else []
            before = next((value for value in reversed(earlier or values) if value != after), None)
        if before is None or after is None or before == after:
            raise ForensicsError(f"Comparing needs two different values. {column} has: {', '.join(values) or 'none'}.")
        both = [before, after]
        valued = f"JOIN {self.columns.values(column)} USING (turn) WHERE value IN $both"
        was, now = (f"with {column} {value}" for value in both)
        return self._compared("value = $after", valued, was, now, after=after, both=both)

    def _compared(self, is_after: str, joined: str, was: str, now: str, /, **inputs: object) -> ProblemComparison:
        """`is_after` is SQL over a table of turns and what `joined` adds to it."""
        reach, query = self.problems.reach, self.problems.findings.kept
        compared = [problem for problem in self.problems.undated if problem.is_itemised]
        tests = {problem.id: reach.visible(problem.id, problem.kind) for problem in compared}
        distinct = sorted(set(tests.values()))  # most problems can be seen at the same turns
        counts = "".join(f', count(*) FILTER ({test}) AS "{number}"' for number, test in enumerate(distinct))
        visible = query(
            f"""SELECT person, {is_after} AS is_after, count(*) AS turns{counts}
            FROM {reach.turns} {joined} GROUP BY ALL""",
            **inputs,
        )
        totals = [int(visible.filter(is_after=side)["turns"].sum()) for side in (False, True)]
        for name, total in zip((was, now), totals, strict=True):
            if not total:
                raise NoEvidenceError(f"There is no turn {name}, so nothing can be compared.")
        affected = query(
            f"""SELECT problem, person, {is_after} AS is_after, count(*) AS affected
            FROM {reach.affected()} {joined} GROUP BY ALL""",
            **inputs,
        )
        shifts = []
        for problem in compared:
            users = visible.join(affected.filter(problem=problem.id), on=["person", "is_after"], how="left")
            trials = str(distinct.index(tests[problem.id]))
            users = users.select("is_after", found=pl.col("affected").fill_null(0), trials=trials)
            if users["found"].sum():
                shifts.append(_shift(problem, users.with_columns(trials=pl.max_horizontal("found", "trials"))))
        shifts.sort(key=lambda shift: list(OUTCOMES).index(shift.outcome))
        others = [problem for problem in self.problems.undated if not problem.is_itemised]
        dismissed = self.problems.findings.including_dismissed().where(verdict=["dismissed"]).count()
        return ProblemComparison(was, now, totals[0], totals[1], shifts, others, dismissed, None)


def _shift(problem: Problem, users: pl.DataFrame) -> Shift:
    before, after = paired_rates(users.filter(is_after=False), users.filter(is_after=True))
    if before is None or after is None:
        return Shift(problem, "too_few", before, after)
    moved = change(before, after)
    if moved.direction == "rose":
        outcome = "worse" if before.found else "new"
    elif moved.direction == "fell":
        outcome = "better" if after.found else "gone"
    else:
        is_close = max(moved.high, -moved.low) < _SAME_WITHIN * max(before.share, after.share)
        outcome = "same" if is_close else "too_few"
    return Shift(problem, outcome, before, after)
