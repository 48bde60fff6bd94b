"""How often replies repeat, by whether the model could see the original."""

from datetime import datetime

import plotly.graph_objects as go
import polars as pl

from forensics.charts import theme

CAUSE_NAMES = {"unseen": "Could not see the original", "seen": "Could see it", "unknown": "Visibility unknown"}
CAUSE_COLOURS = {"unseen": theme.STALE, "seen": theme.ASSISTANT, "unknown": theme.NEUTRAL}


def rates_figure(periods: pl.DataFrame, unit: str, divide: datetime | None) -> go.Figure:
    """`periods` is RepeatStudy.over_time's frame."""
    figure = theme.new_figure(260)
    for cause, name in CAUSE_NAMES.items():
        if periods[cause].sum():
            figure.add_bar(
                x=periods["start"].to_list(),
                y=(periods[cause] / periods["replies"]).to_list(),
                customdata=periods.select(cause, "replies").rows(),
                name=name,
                marker_color=CAUSE_COLOURS[cause],
                hovertemplate="%{x}<br>%{customdata[0]:,} of %{customdata[1]:,} replies (%{y:.2%})",
            )
    if divide:
        figure.add_vline(divide, line={"color": theme.NEUTRAL, "dash": "dash"})
    figure.update_layout(barmode="stack", showlegend=True)
    figure.update_yaxes(title=f"Share of each {unit}'s replies", tickformat=".2~%", rangemode="tozero")
    return figure
