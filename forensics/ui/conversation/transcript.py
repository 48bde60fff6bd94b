"""A page of one conversation, with its pauses, ledger writes and findings in place."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import streamlit as st
from markupsafe import Markup

from forensics.analysis import Analysis
from forensics.config.durations import MICROS, MINUTE, in_words
from forensics.results import FindingSet, Transcript
from forensics.ui.shell import linked
from forensics.ui.shell.address import place
from forensics.ui.shell.place import go_to
from forensics.ui.widgets.bubbles import bubble, rule
from forensics.ui.widgets.finding_card import MOST_CITED, cited_links, finding_line
from forensics.ui.widgets.markup import badge, excerpt, explain_link, link, muted, show, when

_NOTABLE_PAUSE_S = 5 * MINUTE


def show_transcript(
    analysis: Analysis, transcript: Transcript, findings: FindingSet | None, selected: int | None
) -> None:
    page, first, end = transcript.keys, transcript.stream["first_key"], transcript.stream["end_key"]
    with st.container(horizontal=True, vertical_alignment="center"):
        for label, icon, key in (("Earlier", "upward", transcript.earlier), ("Later", "downward", transcript.later)):
            st.button(
                label, icon=f":material/arrow_{icon}:", disabled=key is None, on_click=go_to, args=(analysis, key)
            )
        st.caption(f"Rows {page.start - first + 1:,} to {page.stop - first:,} of {end - first:,}")
        if findings and not linked.switch("Also show what the profile simulates", "simulated"):
            findings = findings.where(grade=["observed", "suspect"])
    found = _finding_lines(analysis, findings.where(key=page)) if findings else {}
    _show_rows(transcript, found, selected, analysis.case.info.has_times)
    if transcript.later is not None:
        following = analysis.row(transcript.later)
        show(link("Later rows", "conversation", **place(following, following["id"])))
    if transcript.branches.height:
        with st.expander(f"Rows on other branches ({transcript.branches.height}), which no check reads"):
            show(*(bubble(branch, linked=False) for branch in transcript.branches.to_dicts()))


def _finding_lines(analysis: Analysis, findings: FindingSet) -> dict[int, Markup]:
    """What goes under each row: its findings, with links to the other rows that they cite."""
    listed = findings.frame().to_dicts()
    links = cited_links(analysis, listed)
    lines: dict[int, Markup] = defaultdict(Markup)
    for finding in listed:
        others = [links[key] for key in finding["message_keys"][:MOST_CITED] if key != finding["key"]]
        lines[finding["key"]] += finding_line(analysis, finding, others)
    return lines


def _show_rows(transcript: Transcript, found: Mapping[int, Markup], selected: int | None, has_times: bool) -> None:
    written = transcript.ledger.partition_by("after", as_dict=True)
    parts = []
    for row in transcript.rows.to_dicts():
        if has_times:
            parts.append(_pause(row, transcript.session_count))
        footer = found.get(row["key"], "")
        parts.append(bubble(row, tags=_actions(row, has_times), footer=footer, selected=row["key"] == selected))
        parts += [_ledger_write(entry) for entry in written.get((row["key"],), transcript.ledger.clear()).to_dicts()]
    show(Markup("<div class='cf-chat'>{}</div>").format(Markup("").join(parts)))


def _pause(row: Mapping[str, Any], session_count: int) -> Markup:
    pause_s = (row["pause_us"] or 0) / MICROS
    if row["starts_session"]:
        idle = f", after {in_words(pause_s)} of silence" if pause_s else ""
        return rule(
            Markup("<b>Session {:,} of {:,}</b>{}").format(row["session_number"], session_count, idle), "current"
        )
    return rule(muted(f"{in_words(pause_s)} idle")) if pause_s >= _NOTABLE_PAUSE_S else Markup()


def _actions(row: Mapping[str, Any], has_times: bool) -> Markup:
    here = place(row, row["id"])
    if row["role"] == "assistant":
        return explain_link(row) + link("Where did this come from?", "conversation", view="origins", **here)
    if row["role"] != "user":
        return Markup()
    model = explain_link(row) + link("What the model saw", "conversation", view="model", **here)
    if not has_times:
        return model
    return muted(f"turn {row['session_turn']}") + model + link("Definitions", "definitions", **here)


def _ledger_write(entry: Mapping[str, Any]) -> Markup:
    notes = [f"time {entry['time_basis']}"] if entry["time_basis"] != "recorded" else []
    if entry["delivered_at"]:
        notes.append(f"delivered {when(entry['delivered_at'])}")
    return Markup("<div class='cf-aside'>{} {} {}</div>").format(
        badge(f"ledger: {entry['kind'][:30].replace('_', ' ')}"),
        muted(excerpt(entry["content"] or "", 300)),
        muted(", ".join(notes)),
    )
