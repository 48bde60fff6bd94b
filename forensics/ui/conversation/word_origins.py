"""Where a reply's words came from, and who said a phrase first."""

from collections.abc import Mapping
from typing import Any

import streamlit as st
from markupsafe import Markup

from forensics.analysis import Analysis
from forensics.config.durations import in_words
from forensics.config.wording import seen_in_words
from forensics.ui.shell import linked
from forensics.ui.shell.address import parameter
from forensics.ui.widgets.bubbles import bubble, rule
from forensics.ui.widgets.marking import marked
from forensics.ui.widgets.markup import badge, muted, notice, show, user_link

_PER_PAGE = 15


def show_origins(analysis: Analysis, key: int) -> None:
    """The earlier rows that share a reply's rare words."""
    reply = analysis.row(key)
    rows, terms = analysis.provenance.origins(key)
    found = rows.to_dicts()
    shared = [term for term in terms if any(analysis.provenance.word_spans(row["content"], [term]) for row in found)]
    show(_with_terms(analysis, reply, shared, selected=True))
    if not found:
        notice("No earlier row of this user shares two of this reply's rare words.")
        return
    show(
        rule("Earlier rows that share its rare words, oldest first"),
        *(_with_terms(analysis, row, terms, tags=_age(row) + " " + _visibility(row, "it")) for row in found),
    )


def show_trace(analysis: Analysis, user_id: str) -> None:
    """A search for who said a phrase first, in one user's rows or in everyone's."""
    with st.container(horizontal=True, vertical_alignment="bottom"):
        hint = "A few words of the detail, exact or from memory"
        phrase = linked.text("Phrase", "phrase", placeholder=hint, type="search")
        everyone = linked.switch("All users", "everyone")
    if not phrase:
        st.caption("Find out whether the user or the assistant said something first, and where it came up again.")
        return
    scope = analysis if everyone else analysis.changed(user=user_id, tenant=parameter("tenant"))
    found = scope.provenance.trace(phrase)
    if found.verdict == "not_found":
        notice(found.not_found())
        return
    verdict = Markup("<b>The {} said it first.</b> ").format(found.matches["role"][0])
    notice(
        verdict + " ".join(filter(None, [found.afterwards(), found.caveat()])), "warning" if found.is_loose else "info"
    )
    matches = found.matches.slice(linked.offset(found.matches.height, _PER_PAGE), _PER_PAGE)
    rows = analysis.rows_by_key(matches["key"])
    bubbles = []
    for match in matches.to_dicts():
        tags = [user_link(match)] if everyone else []
        tags.append(badge("exact" if match["exact"] else f"{match['score']:.0%} match"))
        if match["is_first"]:
            tags.append(badge("first", "current"))
        elif match["seen_basis"]:
            tags.append(_visibility(match, "the first row"))
        bubbles.append(_with_terms(analysis, rows[match["key"]], found.terms, tags=Markup(" ").join(tags)))
    show(*bubbles)


def _with_terms(analysis: Analysis, row: Mapping[str, Any], terms: list[Any], **looks: Any) -> Markup:
    return bubble(row, text=marked(row["content"], analysis.provenance.word_spans(row["content"], terms)), **looks)


def _age(row: Mapping[str, Any]) -> Markup:
    return Markup() if row["age_s"] is None else badge(f"{in_words(row['age_s'])} earlier")


def _visibility(row: Mapping[str, Any], what: str) -> Markup:
    if row["could_see"] is None:
        return Markup()
    return muted(f"The model {seen_in_words(row['could_see'], row['seen_basis'], what)}")
