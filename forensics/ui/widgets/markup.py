"""Safe ways to put the export's text on a page.

Most Streamlit labels, captions and alerts read Markdown, through which a message could fetch a URL. The export's text
goes only into these functions, st.text, st.code, st.dataframe and the options of a selectbox.
Markup.format escapes its arguments.
"""

from collections.abc import Iterable, Mapping, Sequence
from datetime import date, datetime, time
from pathlib import Path
from typing import Any, Literal
from zoneinfo import ZoneInfo

import plotly.graph_objects as go
import streamlit as st
from markupsafe import Markup, escape

from forensics.charts import theme
from forensics.config.vocabulary import GRADE_MEANINGS
from forensics.config.wording import short_id
from forensics.ui.shell.address import href, parameter, place

_MOST_LINKS = 12


def apply_style() -> None:
    colours = {"current": theme.CURRENT, "stale": theme.STALE, "intended": theme.INTENDED, "neutral": theme.NEUTRAL}
    colours |= theme.ROLE_COLOURS | theme.GRADE_COLOURS
    variables = "".join(f"--cf-{name}:{colour};" for name, colour in colours.items())
    tones = "".join(f".cf-{name}{{--tone:{colour}}}" for name, colour in colours.items())
    rules = (Path(__file__).parent / "style.css").read_text("utf-8")
    st.html(f"<style>:root{{{variables}}}{rules}{tones}</style>")
    with st.container(key="ready_links"):
        script = (Path(__file__).parent / "links.js").read_text("utf-8")
        st.html(f"<script>{script}</script>", unsafe_allow_javascript=True)


def show(*parts: Markup | str) -> None:
    """HTML; a plain string is escaped."""
    st.html(str(Markup("<div class='cf'>{}</div>").format(Markup("").join(parts))))


def heading(title: str, purpose: str) -> None:
    with st.container(gap="xxsmall"):
        st.header(title, anchor=False)
        st.caption(purpose)


def notice(text: Markup | str, level: Literal["info", "warning", "error"] = "info") -> None:
    tone = {"info": "current", "warning": "intended", "error": "stale"}[level]
    role = "status" if level == "info" else "alert"
    show(Markup("<div class='cf-notice cf-{}' role='{}'>{}</div>").format(tone, role, text))


def muted(text: Markup | str) -> Markup:
    return Markup("<span class='cf-muted'>{}</span>").format(text)


def verbatim(text: Markup | str) -> Markup:
    """Message text with its spaces and line breaks, in its own direction."""
    return Markup("<div class='cf-text' dir='auto'>{}</div>").format(text)


def excerpt(text: str, limit: int = 160) -> Markup:
    if not text:  # so that a table knows its cell to be empty
        return Markup()
    return Markup("<bdi>{}</bdi>").format(text if len(text) <= limit else text[: limit - 1] + "…")


def identifier(name: str) -> Markup:
    """An id of the export. A long one is shortened, and shown whole under the pointer."""
    short = short_id(name)
    return excerpt(name) if short == name else Markup("<bdi title='{}'>{}</bdi>").format(name[:300], short)


def badge(text: str, tone: str = "neutral", hint: str = "") -> Markup:
    """`tone` is current, stale, intended, neutral, a role or a grade."""
    return Markup("<span class='cf-badge cf-{}' title='{}'>{}</span>").format(tone, hint, text)


def grade_badge(grade: str) -> Markup:
    return badge(grade, grade, GRADE_MEANINGS[grade])


def share_bar(share: float, tone: str) -> Markup:
    bar = Markup("<span class='cf-share cf-{}'><i style='width:{:.1%}'></i></span>").format(tone, share)
    return nowrap(bar + f"{share:.1%}")


def nowrap(text: Markup | str) -> Markup:
    return Markup("<span style='white-space:nowrap'>{}</span>").format(text)


def link(label: Markup | str, page: str, **parameters: str | None) -> Markup:
    """Leads to a page under the present settings. links.js follows it without loading the app again."""
    return Markup("<a href='{}' target='_self'>{}</a>").format(href(page, **parameters), label)


def row_link(message_id: str, owner: Mapping[str, Any] | None = None, page: str = "conversation") -> Markup:
    """A row's id, leading to it. `owner` is any row with the user_id, tenant_id and conversation_id of its stream."""
    label = Markup("<span class='cf-id'>{}</span>").format(identifier(message_id))
    return link(label, page, **place(owner, message_id))


def explain_link(row: Mapping[str, Any]) -> Markup:
    """Leads to why a turn got its reply. `row` is either, with its id, user_id, tenant_id and conversation_id."""
    return link("Explain", "explain", **place(row, row["id"]))


def row_links(message_ids: Sequence[str], owner: Mapping[str, Any] | None = None) -> Markup:
    links = Markup(" ").join(row_link(message_id, owner) for message_id in message_ids[:_MOST_LINKS])
    more = len(message_ids) - _MOST_LINKS
    return links + muted(f" and {more:,} more") if more > 0 else links


def owned_row_link(row: Mapping[str, Any]) -> Markup:
    return Markup("{}, row {}").format(user_link(row), row_link(row["id"], row))


def user_link(owner: Mapping[str, Any]) -> Markup:
    tenant = "" if owner.get("tenant_id") is None else f" ({short_id(owner['tenant_id'])})"
    return link(identifier(owner["user_id"]) + tenant, "conversation", **place(owner))


def fold(summary: Markup, body: Markup, *, is_open: bool = False) -> Markup:
    """A line that opens on its body, or a plain line if there is none."""
    if not body:
        return Markup("<div class='cf-fold'>{}</div>").format(summary)
    details = Markup("<details class='cf-fold' {}><summary>{}</summary>{}</details>")
    return details.format("open" if is_open else "", summary, body)


def table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> Markup:
    """A short table whose cells may hold links and badges. Whole numbers are aligned and grouped.

    Where three columns or more would be cramped, each row becomes a block whose cells carry their headers.
    """
    labels = [escape(header).striptags() for header in headers]

    def cell(label: str, value: object) -> Markup:
        if isinstance(value, int):
            return Markup("<td class='cf-number' data-label='{}'>{:,}</td>").format(label, value)
        return Markup("<td data-label='{}'>{}</td>").format(label, "" if value is None else value)

    rows = list(rows)
    numeric = [any(isinstance(row[column], int) for row in rows) for column in range(len(headers))]
    head = Markup("").join(
        Markup("<th class='{}'>{}</th>").format("cf-number" if is_number else "", header)
        for header, is_number in zip(headers, numeric, strict=True)
    )
    body = Markup("").join(Markup("<tr>{}</tr>").format(Markup("").join(map(cell, labels, row))) for row in rows)
    whole = Markup("<table class='cf-table'><thead><tr>{}</tr></thead><tbody>{}</tbody></table>").format(head, body)
    return Markup("<div style='overflow-x:auto'>{}</div>").format(whole)


def zone() -> str:
    """The display time zone, which the sidebar has already checked."""
    return parameter("tz") or "UTC"


def midnight(day: date) -> datetime:
    """The start of a day in the display time zone."""
    return datetime.combine(day, time(), ZoneInfo(zone()))


def when(moment: datetime | None) -> str:
    return "no time" if moment is None else theme.local(moment, zone()).strftime("%d %b %Y, %H:%M:%S").lstrip("0")


def chart(figure: go.Figure, alt: str, **options: Any) -> Any:
    return st.plotly_chart(figure, alt=alt, config={"displayModeBar": False}, **options)
