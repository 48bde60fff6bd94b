"""A page of findings to tick or open."""

import math
from collections.abc import Mapping
from typing import Any

import streamlit as st
from markupsafe import Markup

from forensics.analysis import Analysis
from forensics.config.wording import counted
from forensics.results import FindingSet
from forensics.ui.findings.verdict_forms import verdict_badge, verdict_form, verdict_round
from forensics.ui.shell.address import parameter, set_parameters
from forensics.ui.widgets.finding_card import MOST_CITED, cited_links
from forensics.ui.widgets.markup import excerpt, grade_badge, muted, show, user_link, when

PAGE_SIZE = 20


def finding_list(analysis: Analysis, findings: FindingSet, total: int) -> None:
    pages = math.ceil(total / PAGE_SIZE)
    page = min(_page_in_address(), pages)
    rows = findings.frame(PAGE_SIZE, (page - 1) * PAGE_SIZE).to_dicts()
    # A tick must not outlive the list that it was made on.
    view = hash((analysis.case.folder, repr(analysis.settings), findings.filters, total, verdict_round()))
    bulk = st.container(horizontal=True, vertical_alignment="center")
    everything = bulk.checkbox(f"Select all {total:,}", key=f"tick_all_{view}")
    links = cited_links(analysis, rows)
    with st.container(gap=None):
        ticked = [row["id"] for row in rows if _line(analysis, row, links, view, everything)]
    count = total if everything else len(ticked)
    # A popover, so that the list does not move under the pointer at the first tick.
    with bulk.popover("Decide the selected", disabled=not count, key=f"bulk_{view}"):
        chosen = findings if everything else findings.where(id=ticked)
        verdict_form(analysis, chosen, "bulk", f" {counted(count, 'finding')}")
    if pages > 1:
        pager = st.container(horizontal=True, vertical_alignment="center", horizontal_alignment="center")
        pager.button("Previous", disabled=page == 1, on_click=set_parameters, kwargs={"part": str(page - 1)})
        pager.caption(f"Page {page:,} of {pages:,}", width="content")
        pager.button("Next", disabled=page == pages, on_click=set_parameters, kwargs={"part": str(page + 1)})


def _page_in_address() -> int:
    text = parameter("part") or ""
    return max(int(text), 1) if text.isdecimal() and len(text) < 10 else 1


def _line(
    analysis: Analysis, finding: Mapping[str, Any], links: Mapping[int, Markup], view: int, everything: bool
) -> bool:
    """Draws one finding, and tells whether it is ticked."""
    line = st.container(horizontal=True, vertical_alignment="center", key=f"listed_{finding['id']}")
    ticked = line.checkbox(
        "Select",
        value=everything,
        disabled=everything,
        key=f"tick_{finding['id']}_{view}_{everything}",
        label_visibility="collapsed",
    )
    facts = (
        Markup("<b>{}</b>").format(analysis.kinds[finding["kind"]].title),
        grade_badge(finding["grade"]),
        verdict_badge(finding["verdict"]),
        user_link(finding),
        muted(when(finding["at"])),
        *(links[key] for key in finding["message_keys"][:MOST_CITED]),
        muted(f"and {more:,} more") if (more := len(finding["message_keys"]) - MOST_CITED) > 0 else "",
    )
    with line:
        show(
            Markup("<div class='cf-facts'>{}</div>{}").format(Markup(" ").join(facts), finding["summary"]),
            Markup("<br>{}").format(muted("Note: " + excerpt(finding["note"]))) if finding["note"] else "",
        )
    line.button("Review", key=f"open_{finding['id']}", on_click=set_parameters, kwargs={"finding": finding["id"]})
    return ticked
