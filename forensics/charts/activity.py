"""One stream over time: its sessions as bands, and its rows."""

import plotly.graph_objects as go
import polars as pl

from forensics.charts.theme import (
    CURRENT,
    NEUTRAL,
    ROLE_COLOURS,
    STALE,
    box,
    clickable,
    fixed_axis,
    local,
    new_figure,
    tint,
)
from forensics.charts.time_axis import TimeAxis, spaced


def activity_figure(
    rows: pl.DataFrame, flagged: set[int], shown: range, selected: int | None, *, zone: str
) -> go.Figure:
    """`rows` has key, created_at, session, is_turn and is_assistant. Each point's customdata is its key."""
    axis = TimeAxis(rows["created_at"], compressed=True)
    clocks = [f"{local(time, zone):%d %b %H:%M}" for time in rows["created_at"]]
    rows = rows.with_columns(x=pl.Series([axis(time) for time in rows["created_at"]]), hover=pl.Series(clocks))
    figure = new_figure(height=115)
    sessions = rows.group_by("session", maintain_order=True).agg(
        left=pl.col("x").min(),
        right=pl.col("x").max(),
        start=pl.col("hover").first(),
        is_shown=pl.col("key").is_between(shown.start, shown.stop - 1).any(),
    )
    shapes = [
        box(left - 0.003, right + 0.003, -0.6, 2.6, tint(CURRENT, 0.2) if is_shown else tint(NEUTRAL, 0.14))
        for _, left, right, _, is_shown in sessions.iter_rows()
    ]
    lines = (
        (rows.filter("is_turn"), ROLE_COLOURS["user"], "circle", 6),
        (rows.filter("is_assistant"), ROLE_COLOURS["assistant"], "circle", 6),
        (rows.filter(pl.col("key").is_in(flagged)), STALE, "diamond", 9),
    )
    for y, (points, colour, symbol, size) in enumerate(lines):
        figure.add_trace(clickable(points.with_columns(y=y), colour, symbol, size))
    for x in rows.filter(pl.col("key").eq_missing(selected))["x"]:
        line = {"color": CURRENT, "width": 1.5}
        shapes.append({"type": "line", "x0": x, "x1": x, "y0": -0.7, "y1": 2.7, "line": line, "layer": "below"})
    figure.update_xaxes(fixed_axis(spaced(sessions.select("left", "start").iter_rows(), 0.13), -0.02, 1.02))
    figure.update_yaxes(fixed_axis(enumerate(["User", "Assistant", "Findings"]), 2.7, -0.7))
    return figure.update_layout(shapes=shapes, showlegend=False, margin={"t": 4})
