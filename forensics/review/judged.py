"""SQL that gives each finding its verdict: its own, or else its problem's."""

import json
from collections.abc import Mapping
from datetime import datetime
from typing import Any

import polars as pl

_OF_PROBLEMS = {
    **dict.fromkeys(("problem", "ruling", "ruled_grade"), pl.String()),
    "fixed_at": pl.Datetime("us"),
    "after_entry": pl.Int64(),
}
_VERDICT = """CASE
    WHEN ruling = 'fixed' THEN CASE WHEN verdict = 'dismissed' OR NOT coalesce({is_old}, false) THEN verdict
                                    ELSE 'fixed' END
    -- A finding that was judged singly, or left open since, is an exception.
    WHEN verdict IS NOT NULL OR entry > after_entry THEN verdict
    -- Whoever dismissed a simulation has not seen it happen.
    WHEN ruling = 'dismissed' AND ruled_grade = 'simulated' AND grade <> 'simulated' THEN NULL
    ELSE ruling
END"""


def with_verdicts(
    rows: str, filed: str, own: pl.DataFrame, of_problems: Mapping[str, Mapping[str, Any]]
) -> tuple[str, dict[str, object]]:
    """`rows` with verdict and note, and the frames that the SQL reads. `filed` has the same findings, each whole."""
    if own.is_empty() and not of_problems:
        return f"SELECT *, NULL::VARCHAR AS verdict, NULL::VARCHAR AS note FROM {rows}", {}
    joined, inputs = f"{rows} LEFT JOIN verdicts USING (id)", dict[str, object](verdicts=own)
    if not of_problems:
        return f"SELECT * EXCLUDE (entry) FROM {joined}", inputs
    rulings = [
        (problem, row["verdict"], row["grade"], _moment(row["fixed_at"]), row["after_entry"])
        for problem, row in of_problems.items()
    ]
    inputs["rulings"] = pl.DataFrame(rulings, _OF_PROBLEMS, orient="row")
    joined += " LEFT JOIN rulings USING (problem)"
    helpers, is_old = ["entry", "verdict", *list(_OF_PROBLEMS)[1:]], "false"
    if fixes := [row for row in of_problems.values() if row["verdict"] == "fixed"]:
        known = {name: count for row in fixes for name, count in json.loads(row["known"]).items()}
        inputs["known"] = pl.DataFrame(list(known.items()), {"id": pl.String, "known_count": pl.Int64}, orient="row")
        # Keys follow time only within a conversation.
        joined += f""" LEFT JOIN known USING (id) LEFT JOIN (
            SELECT id, max(count) AS whole_count, max(created_at) AS last_at
            FROM (
                SELECT id, count, unnest(covers) AS key FROM {filed}
                WHERE id IN (SELECT id FROM {rows} JOIN rulings USING (problem) WHERE ruling = 'fixed')
            ) JOIN (SELECT key, created_at FROM messages) USING (key) GROUP BY id
        ) USING (id)"""
        helpers += ["known_count", "whole_count", "last_at"]
        is_old = "least(whole_count <= known_count, last_at <= fixed_at)"  # both, or the one that is known
    return f"SELECT * EXCLUDE ({', '.join(helpers)}), {_VERDICT.format(is_old=is_old)} AS verdict FROM {joined}", inputs


def _moment(text: str | None) -> datetime | None:
    return datetime.fromisoformat(text) if text else None
