"""A verdict on a whole problem. It covers the problem's later findings too, apart from those judged singly."""

import json
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from sqlalchemy import func, select

from forensics.case.case import Case
from forensics.config.selection import EVERYTHING, naive_utc
from forensics.review.findings import FindingSet
from forensics.review.grouping import GRADE_ORDER, STATED_USERS
from forensics.review.store import PROBLEM_VERDICTS, VERDICTS, Receipt, added, read, writing

ProblemVerdict = Literal["confirmed", "dismissed", "fixed"]


def standing_problem_verdicts(case: Case) -> dict[str, dict[str, Any]]:
    """By problem, the latest decision, with the latest note that is not empty."""
    standing: dict[str, dict[str, Any]] = {}
    for row in read(case.folder, PROBLEM_VERDICTS.select().order_by("entry")):
        standing[row["problem"]] = row | {"note": row["note"] or standing.get(row["problem"], {}).get("note")}
    return standing


@dataclass(frozen=True)
class ProblemVerdicts:
    case: Case

    def decide(
        self,
        findings: FindingSet,
        problem: str,
        verdict: ProblemVerdict | None,
        note: str = "",
        fixed_at: datetime | None = None,
    ) -> Receipt:
        """`findings` are a whole scan's. A fix dates from `fixed_at`, by default the case's last message."""
        own = findings.unfiltered(EVERYTHING).where(problem=[problem])
        surest = f"SELECT arg_min(grade, {GRADE_ORDER}) FROM findings"
        decision = {"problem": problem, "verdict": verdict, "note": note.strip(), "grade": own.query(surest).item()}
        if verdict == "fixed":
            moment = naive_utc(fixed_at) if fixed_at else self.case.db.value("SELECT max(created_at) FROM messages")
            # Where no time tells an old finding from a new one, its size does.
            undated = own.query(f'SELECT id, count FROM findings WHERE "at" IS NULL OR {STATED_USERS} > 0')
            decision |= {"fixed_at": moment and moment.isoformat(), "known": json.dumps(dict(undated.iter_rows()))}
        with writing(self.case.folder) as store:
            latest = store.execute(select(func.coalesce(func.max(VERDICTS.c.entry), 0))).scalar_one()
            return added(store, PROBLEM_VERDICTS, [[decision | {"after_entry": latest}]])

    def history(self, problem: str) -> list[dict[str, Any]]:
        """Every decision, oldest first."""
        return read(self.case.folder, PROBLEM_VERDICTS.select().filter_by(problem=problem).order_by("entry"))
