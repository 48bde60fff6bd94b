"""Turns by definitions: where each one disagrees."""

import plotly.graph_objects as go
import polars as pl

from forensics.charts.theme import CURRENT, INTENDED, NEUTRAL, STALE, clickable, fixed_axis, new_figure, plain, tint
from forensics.config.profile import Profile
from forensics.windows.descriptions import title
from forensics.windows.ranges import DISAGREES, NO_EVIDENCE

_LOOKS = {
    "Disagrees": (STALE, "diamond"),
    "Disagrees on purpose": (INTENDED, "diamond"),
    "Agrees": (tint(CURRENT, 0.5), "circle"),
    "No evidence": (NEUTRAL, "circle-open"),
}


def turn_grid_figure(cells: pl.DataFrame, profile: Profile, selected_key: int) -> go.Figure:
    """`cells` is from Comparison.around. Each point's customdata is its turn's key."""
    names = list(profile.definitions)
    intended = [name for name in names if profile.definitions[name].intended]
    status = pl.col("status")
    cells = cells.with_columns(
        x=pl.col("key").rank("dense"),
        y=pl.col("name").replace_strict(names, range(len(names))),
        look=pl.when(status == NO_EVIDENCE)
        .then(pl.lit("No evidence"))
        .when(status != DISAGREES)
        .then(pl.lit("Agrees"))
        .when(pl.col("name").is_in(intended))
        .then(pl.lit("Disagrees on purpose"))
        .otherwise(pl.lit("Disagrees")),
    )
    figure = new_figure(height=28 * len(names) + 90)
    for look, (colour, symbol) in _LOOKS.items():
        if (points := cells.filter(look=look)).height:
            hover = pl.Series([f"Row {plain(row_id, 40)}: {look.lower()}" for row_id in points["id"]])
            figure.add_trace(clickable(points.with_columns(hover=hover), colour, symbol, 11).update(name=look))
    for x in cells.filter(y=0, session_turn=1)["x"]:
        figure.add_vline(x - 0.5, line_color=tint(NEUTRAL, 0.5), line_width=1)
    chosen = cells.filter(key=selected_key)["x"][0]
    figure.add_vrect(x0=chosen - 0.5, x1=chosen + 0.5, fillcolor=tint(CURRENT, 0.18), line_width=0, layer="below")
    caption = "Turns in order; a line starts a session. Click a point to go to its turn."
    figure.update_xaxes(showticklabels=False, showgrid=False, fixedrange=True, title=caption)
    return figure.update_yaxes(fixed_axis(enumerate(plain(title(name), 30) for name in names), len(names) - 0.5, -0.5))
