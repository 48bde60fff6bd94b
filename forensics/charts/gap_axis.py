"""What the charts of Gap tuning share, on the page and in the memo: colours, and a logarithmic axis of durations."""

import math

import plotly.graph_objects as go

from forensics.charts import theme
from forensics.config.durations import in_words, parse_duration

READING_TONES = {"continued": "current", "new": "stale", "unclear": "neutral"}
# Each cost has the colour of the pauses that it counts.
COSTS = {"cut_too_soon": ("Cut too soon", theme.CURRENT), "held_too_long": ("Held too long", theme.STALE)}
COMPONENTS = {"within": ("Fit: shorter pauses", theme.CURRENT), "between": ("Fit: longer pauses", theme.STALE)}

_TICKS_S = tuple(map(parse_duration, ("1s", "10s", "1m", "10m", "1h", "6h", "1d", "7d", "30d", "365d")))


def duration_ticks(low_s: float, high_s: float) -> dict[float, str]:
    return {seconds: in_words(seconds) for seconds in _TICKS_S if low_s <= seconds <= high_s}


def duration_figure(low_s: float, high_s: float, x_title: str, y_title: str, height: int = 300) -> go.Figure:
    figure, ticks = theme.new_figure(height), duration_ticks(low_s, high_s)
    figure.update_xaxes(
        type="log", tickvals=list(ticks), ticktext=list(ticks.values()), tickangle=0, title=x_title, fixedrange=True
    )
    figure.update_yaxes(title=y_title, rangemode="tozero", fixedrange=True)
    return figure


def mark_gaps(figure: go.Figure, now_s: float, proposed_s: float) -> None:
    """Two lines, labelled on their outer sides so that the labels cannot overlap."""
    for label, gap_s, dash in (("Now", now_s, "solid"), ("Proposed", proposed_s, "dot")):
        figure.add_vline(gap_s, line={"color": theme.NEUTRAL, "dash": dash, "width": 1.5}, exclude_empty_subplots=False)
        side = "right" if gap_s == min(now_s, proposed_s) else "left"
        figure.add_annotation(
            x=math.log10(gap_s), y=1, yref="paper", text=label, showarrow=False, xanchor=side, yanchor="top"
        )


def with_own_gap(figure: go.Figure, bounds_s: tuple[float, float] | None) -> go.Figure:
    """Shades the pauses between which the app itself starts afresh."""
    if bounds_s:
        shade = {"fillcolor": theme.tint(theme.NEUTRAL, 0.15), "line_width": 0, "layer": "below"}
        figure.add_vrect(max(bounds_s[0], 1), bounds_s[1], name="The app's own gap", showlegend=True, **shade)
    return figure
