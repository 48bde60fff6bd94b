"""The gap study as the document that `forensics sweep` prints."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import polars as pl

from forensics.gaps.study import GapStudy, Sweep


def sweep_document(study: GapStudy, gaps_s: Sequence[float], to_s: float | None = None) -> dict[str, Any]:
    change = None if to_s is None else _change(study, to_s)
    sweep, fit, steadiest, labels = study.sweep(gaps_s), study.fit, study.steadiest_s(), study.label_scores([])
    return {
        "gaps": gap_rows(study, sweep),
        "unclear_share": sweep.unclear_share,
        "cheapest_s": sweep.cheapest_s,
        "remark": sweep.remark,
        "fit": {
            "threshold_s": fit.threshold_s,
            "interval_s": fit.interval_s,
            "pauses": fit.pauses,
            "users": fit.users,
            "within": fit.within and asdict(fit.within),
            "between": fit.between and asdict(fit.between),
        },
        "recommended_s": fit.recommended_s,
        "reason": fit.reason,
        "steadiest_s": steadiest and steadiest[:2],
        "labels": labels and {"column": labels.column, "caveat": labels.caveat},
        "weight": study.weight,
        "segment": study.description() or None,
        "sample_share": study.case.info.sample_share,
        "change": change,
    }


def gap_rows(study: GapStudy, sweep: Sweep) -> pl.DataFrame:
    """The sweep with each gap's scores, which are null where there are no marks or no labels."""
    gaps_s = sweep.gaps["gap_s"].to_list()
    labels, marks = study.label_scores(gaps_s), study.mark_scores(gaps_s)

    def column(scores: Sequence[object] | None, name: str, kind: type[pl.DataType]) -> pl.Series:
        return pl.Series([getattr(score, name) for score in scores] if scores else [None] * len(gaps_s), dtype=kind)

    return sweep.gaps.with_columns(
        marks=column(marks, "known", pl.Int64),
        marks_right=column(marks, "right", pl.Int64),
        **{name: column(labels.scores if labels else None, name, pl.Float64) for name in ("precision", "recall", "f1")},
    )


def _change(study: GapStudy, to_s: float) -> dict[str, Any]:
    change = study.change(to_s)
    tally, findings = change.tally, study.finding_changes(to_s)
    return {
        "from_s": change.from_s,
        "to_s": change.to_s,
        **asdict(change.verdict),
        **{name: getattr(tally, name) for name in ("pauses", "continued", "new", "unclear", "marked", "users")},
        "sessions_before": change.sessions_before,
        "sessions_after": change.sessions_after,
        "findings": findings.by_kind,
        "failed_checks": findings.failed,
        "definitions": study.definition_changes(to_s),
    }
