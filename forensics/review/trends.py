"""A scan in brief: each kind's size, reach and trend."""

from datetime import datetime

import polars as pl

from forensics.review.findings import FindingSet

TREND_STEPS = 24


def kinds_with_trend(findings: FindingSet, first: datetime | None, last: datetime | None) -> pl.DataFrame:
    """FindingSet.by_kind, with each kind's findings counted in equal steps of time."""
    share = 'epoch("at" - $first::TIMESTAMP) / greatest($span, 1)'
    steps = findings.query(
        f"""SELECT kind, grade, count(*), least(floor({TREND_STEPS} * {share}), {TREND_STEPS - 1})::INT AS step
        FROM findings WHERE "at" IS NOT NULL GROUP BY ALL""",
        first=first,
        span=(last - first).total_seconds() if first and last else 0,
    )
    counts = {(kind, grade, step): count for kind, grade, count, step in steps.iter_rows()}
    kinds = findings.by_kind()
    trends = [
        [counts.get((kind, grade, step), 0) for step in range(TREND_STEPS)]
        for kind, grade in kinds.select("kind", "grade").iter_rows()
    ]
    return kinds.with_columns(trend=pl.Series(trends, dtype=pl.List(pl.Int64)))
