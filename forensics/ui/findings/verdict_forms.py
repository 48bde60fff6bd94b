"""Giving verdicts, and showing those given."""

from datetime import datetime
from typing import Any

import polars as pl
import streamlit as st
from markupsafe import Markup

from forensics.analysis import Analysis
from forensics.config.durations import in_words
from forensics.config.wording import counted
from forensics.results import FindingSet, Verdict
from forensics.ui.shell import linked
from forensics.ui.widgets.markup import badge, excerpt, muted, row_links, show, table, user_link, verbatim, when

_MOST_LISTED = 200
_ROUND = "verdict_round"
_JUST_DONE = "verdict_just_done"


def verdict_badge(verdict: str | None) -> Markup:
    return badge(verdict, "stale" if verdict == "confirmed" else "neutral") if verdict else Markup()


def verdict_round() -> int:
    """Goes into the keys of widgets that should be emptied once a verdict is stored."""
    return int(st.session_state.get(_ROUND, 0))


def announce_verdict() -> None:
    if done := st.session_state.pop(_JUST_DONE, None):
        st.toast(done, icon=":material/check:")


def verdict_form(analysis: Analysis, findings: FindingSet, key: str, suffix: str = "") -> None:
    """A note and three buttons that act on all of `findings`."""
    with st.form(f"verdict_{key}_{verdict_round()}", border=False, enter_to_submit=False):
        hint = "Why? Whoever reads the report will want to know."
        note = st.text_area("Note", placeholder=hint, height=80, **linked.draft(f"note_{key}_{verdict_round()}"))
        buttons = st.container(horizontal=True)
        pressed: dict[Verdict | None, bool] = {
            "confirmed": buttons.form_submit_button(f"Confirm{suffix}", type="primary", icon=":material/check:"),
            "dismissed": buttons.form_submit_button(f"Dismiss{suffix}", icon=":material/close:"),
            None: buttons.form_submit_button(
                "Leave open", type="tertiary", help="Keeps the note, and withdraws any verdict."
            ),
        }
    for verdict, is_pressed in pressed.items():
        if is_pressed:
            count = analysis.verdicts.decide(findings, verdict, note)
            st.session_state[_JUST_DONE] = f"{counted(count, 'finding')} {verdict or 'left open'}."
            st.session_state[_ROUND] = verdict_round() + 1
            st.rerun()


def verdict_history(analysis: Analysis, finding: dict[str, Any]) -> None:
    """Every decision, so that one person's note is not lost under another's."""
    if decisions := analysis.verdicts.history(finding):
        rows = (
            [verdict_badge(row["verdict"]) or badge("open"), _written(row), verbatim(row["note"])]
            for row in reversed(decisions[-_MOST_LISTED:])
        )
        show(table(["Verdict", "Given", "Note"], rows))
    elif finding["verdict"]:
        reason = muted(" Some of its turns were confirmed as another finding, under other settings.")
        show(verdict_badge(finding["verdict"]), reason, verbatim(finding["note"] or ""))


def gone_verdicts(analysis: Analysis, gone: pl.DataFrame) -> None:
    if gone.is_empty():
        return
    with st.expander(f"Verdicts whose finding has gone ({gone.height:,})"):
        st.caption("They are kept, and apply again under settings or an export that gives their finding.")
        rows = (
            [
                verdict_badge(row["verdict"]) or badge("open"),
                check.title if (check := analysis.kinds.get(row["kind"])) else row["kind"],
                user_link(row) + " " + row_links(row["message_ids"][:4], row),
                excerpt(f"{row['profile']}, {in_words(row['gap_s'])}"),
                verbatim(row["note"] or ""),
            ]
            for row in gone.tail(_MOST_LISTED).reverse().iter_rows(named=True)
        )
        show(table(["Verdict", "Finding", "User and rows", "Given under", "Note"], rows))
        if gone.height > _MOST_LISTED:
            st.caption(f"These are the latest {_MOST_LISTED}. The JSON and Markdown exports list them all.")


def _written(decision: dict[str, Any]) -> Markup:
    return muted(when(datetime.fromisoformat(decision["written_at"]).replace(tzinfo=None)))
