"""Which replies the Repeats page covers, and whether it also compares them by meaning."""

from datetime import timedelta

import streamlit as st

from forensics.analysis import Analysis
from forensics.ui.shell.address import parameter, set_parameters
from forensics.ui.widgets.markup import midnight, notice


def choose_scope(analysis: Analysis) -> Analysis:
    bar = st.container(horizontal=True, vertical_alignment="bottom")
    addressed = parameter("user")
    text = bar.text_input("Find a user", placeholder="Part of an id", type="search", key="repeats_find", width=160)
    found = analysis.reader.users(text)["user_id"].to_list()
    known = [addressed] if addressed in analysis.reader.users(addressed or "")["user_id"].to_list() else []
    user = bar.selectbox(
        "User",
        list(dict.fromkeys([*known, *found])),
        # A link to one user must not cost a scan of everyone.
        index=0 if known and not analysis.is_quick_to_scan() else None,
        placeholder="Everyone",
        key="repeats_user",
    )
    days = bar.date_input("Dates", [], key="repeats_dates", disabled=not analysis.case.info.has_times, width=220)
    st.session_state["repeats_semantic"] = parameter("semantic") is not None
    bar.toggle(
        "Reworded repeats",
        key="repeats_semantic",
        on_change=lambda: set_parameters(semantic="1" if st.session_state["repeats_semantic"] else None),
        help="Also compares sentences by meaning, with a model on this machine. It is slow on a large case, so choose "
        "a user or dates first. It stays on for the other pages, which cover the whole case.",
    )
    since, until = (midnight(days[0]), midnight(days[-1] + timedelta(days=1))) if days else (None, None)
    scoped = analysis.changed(user=user, since=since, until=until)
    for warning in scoped.repeats.warnings():
        notice(warning, "warning")
        st.button("Try again", on_click=scoped.repeats.retry_model)
    return scoped
