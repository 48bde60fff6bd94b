"""One colour per meaning. All are mid-tones that read on light and dark, and differ for colour-blind readers."""

import html
from collections.abc import Iterable
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import plotly.graph_objects as go
import polars as pl

CURRENT = "#2F86C9"  # inside the session; agrees; healthy
STALE = "#E2620F"  # from before the session; disagrees; a fault
INTENDED = "#C9A227"  # reaches back on purpose
NEUTRAL = "#8A909A"  # no evidence; unclear; context
USER = "#17A08A"
ASSISTANT = "#9570D6"

GRADE_COLOURS = {"observed": "#D1457F", "suspect": "#B58A3C", "simulated": "#7387A8"}
ROLE_COLOURS = {"user": USER, "assistant": ASSISTANT, "system": NEUTRAL, "tool": NEUTRAL}


def tint(colour: str, opacity: float) -> str:
    red, green, blue = bytes.fromhex(colour.removeprefix("#"))
    return f"rgba({red},{green},{blue},{opacity})"


def plain(text: str, limit: int = 90) -> str:
    """The user's text for a label or hover, where Plotly would act on tags and on %{...}."""
    line = " ".join(text.split())
    shown = line if len(line) <= limit else line[: limit - 1] + "…"
    return html.escape(shown, quote=False).replace("%{", "&#37;{")


def local(moment: datetime, zone: str) -> datetime:
    """A stored time as the clock showed it in a zone."""
    return moment.replace(tzinfo=UTC).astimezone(ZoneInfo(zone)).replace(tzinfo=None)


def new_figure(height: int = 300) -> go.Figure:
    figure = go.Figure()
    figure.update_layout(
        height=height,
        margin={"l": 8, "r": 8, "t": 28, "b": 8},
        paper_bgcolor="rgba(0,0,0,0)",
        plot_bgcolor="rgba(0,0,0,0)",
        legend={"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom", "title": None},
        hoverlabel={"align": "left"},
    )
    figure.update_xaxes(gridcolor=tint(NEUTRAL, 0.18), zeroline=False, automargin=True)
    figure.update_yaxes(gridcolor=tint(NEUTRAL, 0.18), zeroline=False, automargin=True)
    return figure


def fixed_axis(labels: Iterable[tuple[float, str]], low: float, high: float) -> dict[str, object]:
    """An axis that has these labels, at their places, and no grid or zoom."""
    ticks = dict(labels)
    placed = {"tickvals": list(ticks), "ticktext": list(ticks.values())}
    return placed | {"range": [low, high], "showgrid": False, "fixedrange": True}


def box(left: float, right: float, top: float, bottom: float, colour: str) -> dict[str, object]:
    """A shape behind the points. Shapes are set all at once, since adding each is slow."""
    corners = {"x0": left, "x1": right, "y0": top, "y1": bottom}
    return {"type": "rect", **corners, "fillcolor": colour, "line_width": 0, "layer": "below"}


def clickable(points: pl.DataFrame, colour: str, symbol: str, size: int) -> go.Scatter:
    """`points` has x, y, hover and key, which a click hands back as customdata."""
    return go.Scatter(
        x=points["x"].to_list(),
        y=points["y"].to_list(),
        customdata=points["key"].to_list(),
        hovertext=points["hover"].to_list(),
        hoverinfo="text",
        mode="markers",
        marker={"color": colour, "symbol": symbol, "size": size},
        unselected={"marker": {"opacity": 1}},
    )
