"""The eight lanes: how far back each definition reaches at one turn, under the true session."""

from collections.abc import Collection
from datetime import datetime

import plotly.graph_objects as go

from forensics.charts import theme
from forensics.charts.theme import ASSISTANT, CURRENT, INTENDED, NEUTRAL, STALE, box, fixed_axis, plain, tint
from forensics.charts.time_axis import TimeAxis, spaced
from forensics.config.durations import in_words
from forensics.windows.comparison import TurnView
from forensics.windows.lanes import Lane
from forensics.windows.ranges import DISAGREES, NO_EVIDENCE

REPEATED = "The reply repeats this row"
_LANE_PX = 50
_SESSION_SHARE = (0.13, 0.4)  # of the width, so that neither a new session nor a long one hides the other side
_BAR = 0.16  # how far below a lane's middle its bar runs; the sentence stands above it


class _Scale:
    """Earlier sessions lie left of `boundary` and this one right of it, up to the turn at 1."""

    def __init__(self, view: TurnView, compressed: bool) -> None:
        self.now: datetime = view.turn["created_at"]
        self.start: datetime = view.session_start or self.now
        times = [time for lane in view.lanes for time in lane.items["created_at"] if time <= self.now]
        self.oldest = min([*times, self.start])
        edges = [max(time, self.oldest) for column in view.earlier_sessions for time in column]
        moments = [*times, *edges, self.start, self.now]
        self._whole = None if compressed else TimeAxis(moments, compressed=False)
        self._before = TimeAxis((time for time in moments if time <= self.start), compressed=True)
        self._within = TimeAxis((time for time in moments if time >= self.start), compressed=True)
        if self._whole:
            self.boundary = self._whole(self.start)
        else:
            share = sum(time >= self.start for time in set(moments)) / len(set(moments))
            self.boundary = (
                1 - min(max(share, _SESSION_SHARE[0]), _SESSION_SHARE[1]) if self.oldest < self.start else 0.1
            )

    def __call__(self, time: datetime) -> float:
        if self._whole:
            return self._whole(time)
        if time < self.start:
            return self._before(time) * self.boundary
        inside = self.boundary + 0.015
        return inside + self._within(time) * (1 - inside)


def lanes_figure(
    view: TurnView, repeated: Collection[tuple[str, str]] = (), *, compressed: bool = True, zone: str = "UTC"
) -> go.Figure:
    """Needs a case with times. `repeated` names the items to ring, each by its lane and the id of its row."""
    scale, count = _Scale(view, compressed), len(view.lanes)
    figure = theme.new_figure(height=_LANE_PX * (count + 1) + 70)
    _draw_sessions(figure, view, scale)
    for row, lane in enumerate(view.lanes, 1):
        _draw_lane(figure, lane, row, scale, zone)
    _draw_legend(figure, view)
    _draw_rings(figure, view, repeated, scale)
    ages = [(scale(time), time) for time in (scale.oldest, *view.earlier_sessions["start"]) if time >= scale.oldest]
    labels = [(place, f"{in_words((scale.now - time).total_seconds())} earlier") for place, time in ages]
    ticks = spaced([(1.0, "<b>this turn</b>"), *labels], 0.15)
    figure.update_xaxes(fixed_axis(ticks, -0.015, 1.035), ticks="outside")
    names = ["<b>True sessions</b>", *map(_label, view.lanes)]
    return figure.update_yaxes(fixed_axis(enumerate(names), count + 0.5, -0.4), tickfont={"size": 13})


def lane_colour(lane: Lane) -> str:
    if lane.status == DISAGREES:
        return INTENDED if lane.definition.intended else STALE
    return NEUTRAL if lane.status == NO_EVIDENCE else CURRENT


def _label(lane: Lane) -> str:
    basis = " · modelled" if lane.basis == "modelled" else ""
    name = f"<span style='color:{lane_colour(lane)}'><b>{plain(lane.title, 30)}</b></span>"
    return f"{name}{basis}<br><span style='font-size:11px'>{plain(lane.rule, 48)}</span>"


def _draw_sessions(figure: go.Figure, view: TurnView, scale: _Scale) -> None:
    bottom = len(view.lanes) + 0.5
    shapes = [
        box(scale.boundary, 1.035, -0.4, bottom, tint(CURRENT, 0.1)),
        box(scale.boundary, 1.035, -0.25, 0.25, CURRENT),
    ]
    for start, end in view.earlier_sessions.iter_rows():
        shapes.append(
            box(scale(max(start, scale.oldest)) - 0.004, scale(end) + 0.004, -0.25, 0.25, tint(NEUTRAL, 0.45))
        )
    shapes += [box(-0.015, 1.035, row - 0.51, row - 0.49, tint(NEUTRAL, 0.2)) for row in range(1, len(view.lanes) + 1)]
    figure.update_layout(shapes=shapes)
    if scale.boundary < 0.9:
        middle = (scale.boundary + 1.035) / 2
        figure.add_annotation(x=middle, y=0, text="<b>This session</b>", showarrow=False, font={"color": "white"})


def _draw_lane(figure: go.Figure, lane: Lane, row: int, scale: _Scale, zone: str) -> None:
    is_wrong, wrong_colour = lane.status == DISAGREES, INTENDED if lane.definition.intended else STALE
    sentence = plain(lane.sentence, 130)
    font = {"size": 13} | ({} if is_wrong else {"color": NEUTRAL})
    figure.add_annotation(x=-0.01, y=row - 0.22, text=sentence, showarrow=False, xanchor="left", font=font)
    if lane.items.is_empty():
        return
    y, items = row + _BAR, lane.items.to_dicts()
    places = [scale(item["created_at"]) if item["created_at"] <= scale.now else 1.02 for item in items]
    wholly_wrong = is_wrong and lane.definition.type.is_race
    stretches = [(max(places[0], scale.boundary), 1.0, wrong_colour if wholly_wrong else CURRENT)]
    if places[0] < scale.boundary:
        stretches.append((places[0], scale.boundary, wrong_colour))
    for left, right, colour in stretches:
        line = {"color": tint(colour, 0.42), "width": 12}
        figure.add_scatter(x=[left, right], y=[y, y], mode="lines", line=line, hoverinfo="skip", showlegend=False)
    marked = [item["stale"] or wholly_wrong for item in items]
    figure.add_scatter(
        x=places,
        y=[y] * len(items),
        mode="markers",
        marker={
            "color": [wrong_colour if mark else CURRENT for mark in marked],
            "symbol": ["diamond" if mark else "circle" for mark in marked],
            "size": 11,
        },
        hovertext=[
            f"<b>{plain(item['id'], 40)}</b> · {theme.local(item['created_at'], zone):%d %b %H:%M:%S}"
            f"{'' if item['time_basis'] == 'recorded' else ' (' + item['time_basis'] + ')'}"
            f"<br>{plain(item['content'] or '')}"
            for item in items
        ],
        hoverinfo="text",
        showlegend=False,
    )


def _draw_rings(figure: go.Figure, view: TurnView, repeated: Collection[tuple[str, str]], scale: _Scale) -> None:
    points = [
        (scale(item["created_at"]), row + _BAR)
        for row, lane in enumerate(view.lanes, 1)
        for item in lane.items.to_dicts()
        if (lane.name, item["message_id"]) in repeated and item["created_at"] <= scale.now
    ]
    if points:
        x, y = zip(*points, strict=True)
        marker = {"color": ASSISTANT, "symbol": "circle-open", "size": 19, "line": {"width": 2.5}}
        figure.add_scatter(x=x, y=y, mode="markers", marker=marker, name=REPEATED, hoverinfo="skip")


def _draw_legend(figure: go.Figure, view: TurnView) -> None:
    keys = [("Wrongly treated as current", STALE, "diamond"), ("From this session", CURRENT, "circle")]
    if any(lane_colour(lane) == INTENDED for lane in view.lanes):
        keys.append(("Old, and kept on purpose", INTENDED, "diamond"))
    for name, colour, symbol in [*keys, ("An earlier session", tint(NEUTRAL, 0.45), "square")]:
        marker = {"color": colour, "symbol": symbol, "size": 11}
        figure.add_scatter(x=[None], y=[None], mode="markers", marker=marker, name=name)
    figure.update_layout(legend={"itemclick": False, "itemdoubleclick": False})
