"""Which problem a finding belongs to: its own kind's, or for a symptom, that of a fault found at the same turn."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from forensics.case.case import Case
from forensics.case.database import sql_files
from forensics.case.shards import Shard
from forensics.case.steps import case_step, step
from forensics.checks.registry import all_checks
from forensics.config.selection import Selection
from forensics.config.vocabulary import GRADES, SEVERITIES
from forensics.timeline.sessions import timeline

# A kind that has several fixes names the one at hand in its details.
CAUSE = """CASE WHEN contains(details, '"cause"') THEN details ->> 'cause' END"""
# Verdicts are stored under this id, so it must never change. Low findings stand apart, so that dismissing a habit
# never hides the fault that looks like it.
OWN_PROBLEM = f"concat_ws(':', kind, definition, {CAUSE}, CASE WHEN severity = 'low' THEN 'low' END)"
# A finding that stands for many users, such as a stock phrase, gives their number in its details.
STATED_USERS = """CASE WHEN contains(details, '"users"') THEN TRY_CAST(details ->> 'users' AS BIGINT) END"""
SEVERITY_ORDER = f"list_position({list(SEVERITIES)}, severity)"
GRADE_ORDER = f"list_position({list(GRADES)}, grade)"


@step(
    version=1,
    columns={
        **dict.fromkeys(("key", "turn", "stream", "session", "depth"), pl.Int64),
        "created_at": pl.Datetime("us"),
        "is_return": pl.Boolean,
    },
    doing="Numbering the turns",
)
def row_turns(shard: Shard, gap_s: float) -> pl.DataFrame:
    """Each row with its turn's facts. `depth` counts a conversation's turns; `is_return` is past its first session."""
    rows = timeline(shard, gap_s)
    turns = rows.filter("is_turn").select(
        *("stream", "session", "created_at"),
        turn="key",
        depth=pl.int_range(1, pl.len() + 1).over("stream"),
        is_return=pl.col("session") != pl.col("session").first().over("stream"),
    )
    own = pl.when("is_turn").then("key")
    # A greeting goes with the turn that follows it.
    turn = pl.coalesce(own.forward_fill().over("stream"), own.backward_fill().over("stream"))
    return rows.select("key", turn=turn).join(turns, on="turn", maintain_order="left")


def _symptom_kinds() -> list[str]:
    return [kind for kind, check in all_checks().items() if check.is_symptom]


@case_step(
    version=2,
    columns={"id": pl.String, "cause_problem": pl.String},
    reads=lambda given: ([file.name for file in given[0]], *given[1:], _symptom_kinds()),
    doing="Grouping the findings",
)
def explained_symptoms(case: Case, given: tuple[Sequence[Path], float, str | None]) -> pl.DataFrame:
    """Given the checks' files, the gap and perhaps one user. What is only simulated is everywhere, and no cause."""
    files, gap_s, user = given
    selection = Selection(user=user)
    owner, inputs = selection.condition()
    found = f"{sql_files(list(files))} WHERE {owner} AND grade <> 'simulated' AND severity <> 'low'"
    inputs["symptoms"] = _symptom_kinds()
    sides = case.db.value(f"SELECT count(DISTINCT list_contains($symptoms::VARCHAR[], kind)) FROM {found}", **inputs)
    if sides < 2:
        return pl.DataFrame(schema=explained_symptoms.columns)
    return case.db.frame(
        f"""
        WITH turns AS NOT MATERIALIZED (FROM {row_turns.table(case, gap_s, selection)}), causes AS (
            SELECT {OWN_PROBLEM} AS problem, ({GRADE_ORDER}, {SEVERITY_ORDER}, list_position($kinds, kind)) AS rank,
                   unnest(covers) AS key
            FROM {found} AND kind NOT IN $symptoms
        ), own AS (
            SELECT id, key, turn, depth FROM (SELECT id, unnest(covers) AS key FROM {found} AND kind IN $symptoms)
            JOIN turns USING (key)
        ), symptoms AS (
            -- A symptom in the user's own message, such as a protest, is about the reply before it.
            SELECT id, 0 AS distance, turn FROM own
            UNION ALL
            SELECT id, -1, turns.turn FROM own JOIN turns ON turns.key = own.key - 1
            WHERE own.key = own.turn AND own.depth > 1
        )
        SELECT id, min_by(problem, (distance, rank, problem)) AS cause_problem
        FROM causes JOIN turns USING (key) JOIN symptoms USING (turn) GROUP BY id
        """,
        kinds=list(all_checks()),
        **inputs,
    )
