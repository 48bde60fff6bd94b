"""Which replies the Repeats page covers, and whether it also compares them by meaning."""

import streamlit as st

from forensics.analysis import Analysis
from forensics.ui.shell import linked
from forensics.ui.shell.address import parameter, set_parameters
from forensics.ui.widgets.markup import notice


def choose_scope(analysis: Analysis) -> Analysis:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        user = _choose_user(analysis)
        span, has_times = analysis.reader.time_span(), analysis.case.info.has_times
        since, until = linked.days("Dates", "dates", span, disabled=not has_times, width=220)
        linked.switch(
            "Reworded repeats",
            "semantic",
            help="Also compares sentences by meaning, with a model on this machine. It is slow on a large case, so "
            "choose a user or dates first. It stays on for the other pages, which cover the whole case.",
        )
    scoped = analysis.changed(user=user, since=since, until=until)
    for warning in scoped.repeats.warnings():
        notice(warning, "warning")
        st.button("Try again", on_click=scoped.repeats.retry_model)
    return scoped


def _choose_user(analysis: Analysis) -> str | None:
    """None is everyone. A search leads to its best match."""

    def matching(text: str) -> list[str]:
        return analysis.reader.users(text)["user_id"].to_list()

    text = linked.text("Find a user", "find", placeholder="Part of an id", type="search", width=160)
    found = matching(text)
    if text != st.session_state.get("searched_repeats", text):
        set_parameters(of=found[0] if text and found else None)
    st.session_state["searched_repeats"] = text
    # A link to one user must not cost a scan of everyone.
    if "of" not in st.query_params and parameter("user") and not analysis.is_quick_to_scan():
        set_parameters(of=parameter("user"))
    named = [user for user in matching(parameter("of") or "")[:1] if user == parameter("of")]
    users = {"": "Everyone"} | {user: user for user in (*named, *found)}
    return linked.choice("User" if found else "User (none matches)", "of", users, "") or None
