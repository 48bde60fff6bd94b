"""From pasted words to the row that they stand for."""

from collections.abc import Mapping, Sequence
from typing import Any

import streamlit as st
from markupsafe import Markup

from forensics.analysis import Analysis
from forensics.ui.shell.address import parameter, place, set_parameters
from forensics.ui.shell.place import addressed_row, go_to
from forensics.ui.widgets.markup import excerpt, link, muted, notice, nowrap, show, table, user_link, when

_SUGGESTIONS = 6
_SHOWN = "explained_text_and_key"
_OF_ONE_TURN = dict.fromkeys(("call", "against"))


def chosen_row(analysis: Analysis) -> dict[str, Any] | None:
    """The addressed row, unless the pasted text is new. Call it before the box is drawn, which it may empty."""
    text = parameter("text")
    last_text, last_key = st.session_state.get(_SHOWN, (text, None))
    if text and text != last_text:
        set_parameters(row=None, **_OF_ONE_TURN)
    row = addressed_row(analysis)
    if row and last_key not in (None, row["key"]):
        set_parameters(text=None, **_OF_ONE_TURN)
    st.session_state[_SHOWN] = parameter("text"), row and row["key"]
    return row


def found_row(analysis: Analysis, text: str) -> dict[str, Any] | None:
    """The one row that holds the text. Without one, this shows what there is to choose from."""
    if not text:
        _suggest(analysis)
        return None
    rows = analysis.explainer.candidates(text)
    if rows.height == 1:
        go_to(analysis, rows["key"].item())
        st.session_state[_SHOWN] = parameter("text"), rows["key"].item()
        return rows.row(0, named=True)
    if rows.is_empty():
        notice(analysis.explainer.no_match(text), "warning")
    else:
        notice(f"{analysis.explainer.how_many(rows)} Choose one, or paste more of the reply.")
        show(_choices(rows.head(analysis.explainer.MOST_CANDIDATES).to_dicts()))
    return None


def _suggest(analysis: Analysis) -> None:
    if not analysis.is_quick_to_scan():
        show(muted("Or pick a turn on any other page."))
        return
    flagged = analysis.scan().where(grade=["observed", "suspect"], severity=["high", "medium"])
    findings = flagged.examples(1).head(_SUGGESTIONS).to_dicts()
    if not findings:
        show(muted("No check flagged a reply. Paste the one that was complained about, or pick a turn on any page."))
        return
    rows = analysis.rows_by_key(finding["key"] for finding in findings)
    titles = [analysis.kinds[finding["kind"]].title for finding in findings]
    show(Markup("<b>Or start from a flagged turn</b>"), _choices([rows[each["key"]] for each in findings], titles))


def _choices(rows: Sequence[Mapping[str, Any]], titles: Sequence[str] = ()) -> Markup:
    cells = (
        [
            link(excerpt(row["content"].strip() or "(empty)", 140), "explain", **place(row, row["id"]), about=about),
            row["role"],
            nowrap(user_link(row)),
            nowrap(when(row["created_at"])),
            *titles[number : number + 1],
        ]
        for about in [parameter("about")]
        for number, row in enumerate(rows)
    )
    return table(["Text", "Role", "User", "Time", *(["Flagged as"] if titles else [])], cells)
