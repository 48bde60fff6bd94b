"""The turns that a problem affects, beside those at which it could have been seen."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from forensics.checks.registry import all_checks
from forensics.config.settings import Rules
from forensics.requests.alignment import all_aligned, has_requests
from forensics.review.findings import FindingSet
from forensics.review.grouping import row_turns

Row = dict[str, Any]

# Beyond this, a stable share of users dates a problem as well as all of them would.
_MOST_TURNS_DATED = 2_000_000


@dataclass(frozen=True)
class Reach:
    findings: FindingSet
    rules: Rules

    @cached_property
    def turns(self) -> str:
        """SQL for the selected turns, to be run through `findings.query`, which binds the selection."""
        case = self.findings.case
        has_request = "false"
        if has_requests(case, self.rules):
            has_request = f"turn IN (SELECT key FROM {all_aligned(case, self.rules)} WHERE key IS NOT NULL)"
        return f"""(SELECT turn, person, session, created_at, depth, is_return, {has_request} AS has_request
            FROM {self._rows} JOIN streams USING (stream)
            WHERE key = turn AND {self.findings.selection.condition("created_at")[0]})"""

    def affected(self, where: str = "true") -> str:
        """SQL for those of `turns` that the findings cover, once for each problem."""
        return f"""(SELECT * FROM (
            SELECT problem, turn, bool_or(is_own) AS is_own
            FROM (SELECT problem, NOT is_explained AS is_own, unnest(covers) AS key FROM findings WHERE {where})
            JOIN {self._rows} USING (key) GROUP BY ALL
        ) JOIN {self.turns} USING (turn))"""

    @cached_property
    def totals(self) -> dict[str, Row]:
        """By problem: its `turns`, their first_at and last_at, and where they lie."""
        return self.findings.query(
            f"""SELECT problem, count(*) AS turns, min(created_at) AS first_at, max(created_at) AS last_at,
                min(depth) AS depth, bool_and(is_return) AS only_returns,
                bool_and(has_request) FILTER (is_own) AS only_requests
            FROM {self.affected()} GROUP BY problem"""
        ).rows_by_key("problem", named=True, unique=True)

    def visible(self, problem: str, kind: str, *, strictly: bool = False) -> str:
        """SQL over `turns` that keeps those at which the problem could have been seen.

        `strictly` also leaves out turns that come earlier in a conversation than it was ever seen. Otherwise a fault
        of long conversations, or of users who return, would seem to begin when the first of those appear.
        """
        check, own = all_checks()[kind], self.totals.get(problem)
        if own is None:
            return "true"
        tests = [f"depth >= {own['depth'] if strictly else min(own['depth'], 2)}"]
        if strictly and own["only_returns"]:
            tests.append("is_return")
        if own["only_requests"] and not check.is_symptom and check.family != "storage":
            tests.append("has_request")
        if check.family == "memory" and self._retrievals_span:
            tests.append(self._retrievals_span)
        return " AND ".join(tests)

    def sessions(self, problem: str, kind: str) -> pl.DataFrame:
        """session, person, turn (the first that counts), is_affected, first_at and last_at, where it could be seen."""
        sampled = f"hash(person) % {self.findings.case.info.message_count // (2 * _MOST_TURNS_DATED) + 1} = 0"
        facts = "session, person, min(turn) AS turn, min(created_at) AS first_at, max(created_at) AS last_at"
        return self.findings.query(
            f"""SELECT * FROM (
                SELECT {facts}, true AS is_affected FROM {self.affected("problem = $problem AND grade <> 'simulated'")}
                GROUP BY ALL
                UNION ALL
                SELECT {facts}, false FROM {self.turns} WHERE {self.visible(problem, kind, strictly=True)} GROUP BY ALL
            ) WHERE {sampled} QUALIFY row_number() OVER (PARTITION BY session ORDER BY is_affected DESC) = 1
            ORDER BY first_at, session""",
            problem=problem,
        )

    @cached_property
    def _rows(self) -> str:
        return row_turns.table(self.findings.case, self.rules.gap_s, self.findings.selection)

    @cached_property
    def _retrievals_span(self) -> str | None:
        """A log of retrievals is often kept for fewer days than the messages."""
        [(first, last)] = self.findings.case.db.rows("SELECT min(created_at), max(created_at) FROM retrievals")
        return first and f"coalesce(created_at::DATE BETWEEN '{first.date()}' AND '{last.date()}', true)"
