"""The costs and the sessions at each gap, and the histogram of pauses."""

import plotly.graph_objects as go
import polars as pl

from forensics.charts import theme
from forensics.charts.gap_axis import COMPONENTS, COSTS, duration_figure, mark_gaps
from forensics.config.durations import in_words
from forensics.gaps.fit import Fit, roughly


def costs_figure(gaps: pl.DataFrame, now_s: float, proposed_s: float) -> go.Figure:
    """A point's customdata is its gap in words and the name of its cost."""
    figure = _by_gap(gaps, "Pauses (estimated)", now_s, proposed_s)
    for name, (title, colour) in COSTS.items():
        _add_line(figure, gaps, name, title, colour)
    return figure


def sessions_figure(gaps: pl.DataFrame, now_s: float, proposed_s: float) -> go.Figure:
    figure = _by_gap(gaps, "Sessions", now_s, proposed_s)
    _add_line(figure, gaps, "sessions", "Sessions", theme.NEUTRAL)
    return figure.update_layout(showlegend=True)


def histogram_figure(fit: Fit, now_s: float, proposed_s: float) -> go.Figure:
    bars = fit.histogram
    starts, ends = bars["from_s"].to_list(), bars["to_s"].to_list()
    figure = duration_figure(starts[0], ends[-1], "Pause between a user's own messages", "Pauses", 320)
    centres = bars["centre_s"].to_list()
    figure.add_bar(
        x=centres,
        y=bars["pauses"].to_list(),
        # On a logarithmic axis Plotly still takes a bar's width in plain units.
        offset=[start - centre for start, centre in zip(starts, centres, strict=True)],
        width=[(end - start) * 0.9 for start, end in zip(starts, ends, strict=True)],
        name="Pauses",
        marker_color=theme.tint(theme.NEUTRAL, 0.5),
        customdata=[f"{roughly(start)} to {roughly(end)}" for start, end in zip(starts, ends, strict=True)],
        hovertemplate="%{customdata}: %{y:,} pauses<extra></extra>",
    )
    for name, (title, colour) in COMPONENTS.items():
        if name in bars.columns:
            line = {"color": colour, "shape": "spline"}
            figure.add_scatter(x=centres, y=bars[name].to_list(), name=title, mode="lines", line=line, hoverinfo="skip")
    if fit.threshold_s:
        low, high = fit.interval_s or (fit.threshold_s, fit.threshold_s)
        figure.add_scatter(
            x=[fit.threshold_s],
            y=[bars.select(pl.col("pauses").max()).item() / 2],
            error_x={"array": [high - fit.threshold_s], "arrayminus": [fit.threshold_s - low], "color": theme.NEUTRAL},
            name=f"Cut: {roughly(fit.threshold_s)}" + ("" if fit.recommended_s else " (not reliable)"),
            mode="markers",
            marker={"color": theme.NEUTRAL, "size": 9, "symbol": "diamond" if fit.recommended_s else "diamond-open"},
            hoverinfo="name",
        )
    mark_gaps(figure, now_s, proposed_s)
    return figure


def _by_gap(gaps: pl.DataFrame, y_title: str, now_s: float, proposed_s: float) -> go.Figure:
    figure = duration_figure(gaps["gap_s"][0], gaps["gap_s"][-1], "Gap", y_title)
    mark_gaps(figure, now_s, proposed_s)
    return figure


def _add_line(figure: go.Figure, gaps: pl.DataFrame, name: str, title: str, colour: str) -> None:
    figure.add_scatter(
        x=gaps["gap_s"].to_list(),
        y=gaps[name].to_list(),
        name=title,
        mode="lines+markers",
        line={"color": colour},
        marker={"size": 7},
        cliponaxis=False,
        unselected={"marker": {"opacity": 1}},
        customdata=[[in_words(gap_s), name] for gap_s in gaps["gap_s"]],
        hovertemplate=f"{title} at %{{customdata[0]}}: %{{y:,}}<extra></extra>",
    )
