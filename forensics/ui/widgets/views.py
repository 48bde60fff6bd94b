"""A page's views, of which the address names one."""

from collections.abc import Mapping

import streamlit as st

from forensics.ui.shell.address import parameter, set_parameters
from forensics.ui.widgets.markup import notice


def choose_view(views: Mapping[str, str], key: str) -> str:
    """Draw tabs for `views` (names and their labels), and return the chosen name; by default the first."""
    first = next(iter(views))
    if (view := parameter("view") or first) not in views:
        # Once the tabs are drawn, a view can also go because a filter has emptied it.
        if key not in st.session_state:
            notice("The link names a view that this page does not have, so the first is shown.", "warning")
        set_parameters(view=None)
        view = first
    names = {label: name for name, label in views.items()}
    st.session_state[key] = views[view]
    with st.container(key="views"):
        st.tabs(list(names), key=key, on_change=lambda: set_parameters(view=names.get(st.session_state[key])))
    return view
