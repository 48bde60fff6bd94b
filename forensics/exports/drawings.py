"""The geometry of the report's two figures. Positions are percentages, so they scale to screen and paper."""

import math
from datetime import datetime
from typing import Any

from forensics.charts.time_axis import TimeAxis, spaced
from forensics.config.durations import in_words
from forensics.config.vocabulary import GRADES
from forensics.review.findings import FindingSet
from forensics.windows.comparison import TurnView
from forensics.windows.lanes import Lane
from forensics.windows.ranges import DISAGREES, NO_EVIDENCE

_LEFT, _RIGHT = 2.0, 98.0
_LEAST_SESSION_WIDTH = 12.0
_LABEL_SPACING = 19.0
_MOST_BARS = 60


def lanes_drawing(view: TurnView) -> dict[str, Any]:
    """Lanes on one axis. It holds no text or id of the export."""
    now, start = view.turn["created_at"], view.session_start
    assert start is not None
    earlier = view.earlier_sessions.rows()
    moments = {moment for lane in view.lanes for moment in lane.items["created_at"].drop_nulls()}
    moments |= {now, start, *(moment for session in earlier for moment in session)}
    x = _places({moment for moment in moments if moment <= now}, start)
    marked = sorted({min(x), *(first for first, _ in earlier)})
    ages = [(x[moment], f"{in_words((now - moment).total_seconds())} earlier") for moment in marked if moment < start]
    return {
        "now": _RIGHT,
        "session": x[start],
        "earlier": [(x[first], round(x[last] - x[first], 2)) for first, last in earlier],
        "ticks": spaced(
            [age for age in ages if age[0] + _LABEL_SPACING < _RIGHT - _LEAST_SESSION_WIDTH], _LABEL_SPACING
        ),
        "lanes": [_lane(lane, x, start) for lane in view.lanes],
    }


def trend_drawing(findings: FindingSet) -> dict[str, Any] | None:
    """A row of bars for each grade, each to its own scale, since simulated findings often swamp the others."""
    days = findings.query('SELECT "at"::DATE AS day, grade, count(*) FROM findings WHERE "at" IS NOT NULL GROUP BY ALL')
    if days["day"].n_unique() < 2:
        return None
    first, last = min(days["day"]), max(days["day"])
    span = (last - first).days + 1
    step = math.ceil(span / _MOST_BARS)
    counts = {grade: [0] * math.ceil(span / step) for grade in GRADES}
    for day, grade, count in days.iter_rows():
        counts[grade][(day - first).days // step] += count
    return {
        "first": first,
        "last": last,
        "step_days": step,
        "rows": [{"grade": grade, "bars": bars, "most": max(bars)} for grade, bars in counts.items() if any(bars)],
    }


def _places(moments: set[datetime], session_start: datetime) -> dict[datetime, float]:
    """The compressed axis, with room kept for a session that has only just begun."""
    axis = TimeAxis(moments, compressed=True)
    before = axis(session_start) if len(moments) > 1 else 0.0
    boundary = min(_LEFT + (_RIGHT - _LEFT) * before, _RIGHT - _LEAST_SESSION_WIDTH)

    def placed(moment: datetime) -> float:
        if moment <= session_start:
            return _LEFT + (boundary - _LEFT) * axis(moment) / before if before else _LEFT
        return boundary + (_RIGHT - boundary) * (axis(moment) - before) / (1 - before)

    return {moment: round(placed(moment), 2) for moment in moments}


def _lane(lane: Lane, x: dict[datetime, float], session_start: datetime) -> dict[str, Any]:
    wrong = "intended" if lane.definition.intended else "stale"
    tone = "neutral" if lane.status == NO_EVIDENCE else wrong if lane.status == DISAGREES else "current"
    # A job or another user's turn is wrong without being old.
    by_age = lane.stale > 0
    marks = {
        x.get(moment, _RIGHT): "current" if by_age and moment >= session_start else tone
        for moment in lane.items["created_at"].drop_nulls()
    }
    return {
        "title": lane.title,
        "rule": lane.rule,
        "sentence": lane.sentence,
        "modelled": lane.basis == "modelled",
        "tone": tone,
        "reach": min(marks, default=None),
        "marks": list(marks.items()),
    }
