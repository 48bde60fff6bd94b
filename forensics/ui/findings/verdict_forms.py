"""Giving verdicts, and showing those given."""

from datetime import datetime
from functools import partial
from typing import Any

import polars as pl
import streamlit as st
from markupsafe import Markup

from forensics.analysis import Analysis
from forensics.config.durations import in_words
from forensics.config.wording import counted
from forensics.results import FindingSet, Receipt, Verdict
from forensics.ui.shell import linked
from forensics.ui.widgets.markup import badge, excerpt, link, muted, row_links, show, table, user_link, verbatim, when
from forensics.ui.widgets.problem_card import verdict_badge

_MOST_LISTED = 200
_ROUND = "verdict_round"
_JUST_DONE = "verdict_just_done"


def verdict_round() -> int:
    """Goes into the keys of widgets that should be emptied once a verdict is stored."""
    return int(st.session_state.get(_ROUND, 0))


def decided(analysis: Analysis, receipt: Receipt, words: str) -> None:
    st.session_state[_JUST_DONE] = (analysis.case.folder, receipt, words)
    st.session_state[_ROUND] = verdict_round() + 1
    st.rerun()


def offer_undo(analysis: Analysis) -> None:
    """Says what the last decision did. The offer stands until the next one."""
    folder, receipt, words = st.session_state.get(_JUST_DONE, (None, None, ""))
    # Always drawn, so that what follows keeps its place.
    with st.container(horizontal=True, vertical_alignment="center"):
        if folder == analysis.case.folder:
            st.markdown(f":material/check: {words}", width="content")
            if st.button("Undo", icon=":material/undo:", type="tertiary"):
                receipt.undo(folder)
                del st.session_state[_JUST_DONE]
                st.rerun()


def note_field(key: str, label: str = "Note") -> str:
    hint = "Why? Whoever reads the report will want to know."
    note: str = st.text_area(label, placeholder=hint, height=80, **linked.draft(f"note_{key}"))
    return note


def verdict_form(analysis: Analysis, findings: FindingSet, key: str, is_bulk: bool = False) -> None:
    """A note and three buttons. In bulk, a verdict that was given before changes only on request."""
    key, suffix = f"{key}_{verdict_round()}", ""
    if is_bulk:
        judged = {
            name: count for name in ("confirmed", "dismissed") if (count := findings.where(verdict=[name]).count())
        }
        earlier = " and ".join(f"{count:,} {name}" for name, count in judged.items())
        if judged and not st.checkbox(f"Also change the {earlier}", **linked.draft(f"overrule_{key}")):
            findings = findings.where(verdict=[None, "fixed"])
        suffix = f" {counted(findings.count(), 'finding')}"
    with st.form(f"verdict_{key}", border=False, enter_to_submit=False):
        note = note_field(key)
        press = partial(st.container(horizontal=True).form_submit_button, disabled=is_bulk and not findings.count())
        pressed: dict[Verdict | None, bool] = {
            "confirmed": press(f"Confirm{suffix}", type="primary", icon=":material/check:"),
            "dismissed": press(f"Dismiss{suffix}", icon=":material/close:"),
            None: press("Leave open", type="tertiary", help="Withdraws any verdict. Notes stay."),
        }
    for verdict, is_pressed in pressed.items():
        if is_pressed:
            receipt = analysis.verdicts.record(findings, verdict, note)
            decided(analysis, receipt, f"{counted(receipt.count, 'finding')} {verdict or 'left open'}.")


def history_table(decisions: list[dict[str, Any]]) -> None:
    """Every decision, so that one person's note is not lost under another's."""
    rows = [
        [verdict_badge(row["verdict"]) or badge("open"), _written(row), verbatim(row["note"])]
        for row in reversed(decisions[-_MOST_LISTED:])
    ]
    if rows:
        show(table(["Verdict", "Given", "Note"], rows))


def verdict_history(analysis: Analysis, findings: FindingSet, finding: dict[str, Any]) -> None:
    history_table(decisions := analysis.verdicts.history(finding))
    problem = link("its problem", "findings", problem=finding["problem"])
    if finding["verdict"] and not (decisions and decisions[-1]["verdict"] == finding["verdict"]):
        if findings.problem_verdicts().get(finding["problem"], {}).get("verdict") == finding["verdict"]:
            reason = Markup(" with {}. A verdict given here is an exception.").format(problem)
        else:
            reason = Markup(" Some of its turns were confirmed as another finding, under other settings.")
        show(verdict_badge(finding["verdict"]), muted(reason), verbatim(finding["note"] or ""))
    else:
        show(muted(Markup("This is about the one finding. To judge all like it, open {}.").format(problem)))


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
