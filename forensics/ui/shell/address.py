"""The page's address holds the view, so that a pasted link reopens it. Nothing in it is ever taken as a path."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import urlencode

import streamlit as st

SETTINGS = ("case", "profile", "fixes", "gap", "tz", "fetched", "semantic")
# Where the person is looking. A link that gives any of these replaces them all.
PLACE = ("user", "tenant", "conversation", "row")

_SHARED, _OWN, _PAGE = "shared_parameters", "parameters_by_page", "page"


def restore(page: str, defaults: Mapping[str, str]) -> None:
    """Put back what Streamlit drops from the address on a change of page."""
    st.session_state[_PAGE] = page
    if "case" not in st.query_params:  # a link that names its case is complete
        shared: dict[str, str] = st.session_state.get(_SHARED, dict(defaults))
        own = st.session_state.get(_OWN, {}).get((shared.get("case"), page), {})
        has_place = any(name in st.query_params for name in PLACE)
        earlier = {name: value for name, value in (shared | own).items() if not (has_place and name in PLACE)}
        set_parameters(**earlier | st.query_params.to_dict())
    _remember()


def parameter(name: str) -> str | None:
    return st.query_params.get(name)


def set_parameters(**values: str | None) -> None:
    """None removes a parameter. Those outside SETTINGS and PLACE belong to one page."""
    wanted = {name: value for name, value in (st.query_params.to_dict() | values).items() if value is not None}
    if wanted != st.query_params.to_dict():
        st.query_params.from_dict(wanted)
    _remember()


def place(owner: Mapping[str, Any] | None = None, row: str | None = None) -> dict[str, str | None]:
    """Parameters for a row id, given any row that has the user_id, tenant_id and conversation_id of its stream."""
    return {name: (owner or {}).get(f"{name}_id") for name in ("user", "tenant", "conversation")} | {"row": row}


def link_parameters(**values: str | None) -> dict[str, str]:
    """The current settings with these values on top, as st.page_link and st.switch_page take them."""
    current = {name: parameter(name) for name in SETTINGS}
    return {name: value for name, value in (current | values).items() if value is not None}


def href(page: str, **values: str | None) -> str:
    """A relative address of a page, named as its file is."""
    return f"./{'' if page == 'overview' else page}?{urlencode(link_parameters(**values))}"


def opening_parameters(case_id: str) -> dict[str, str | None]:
    """The address of a case just chosen: nothing of the previous case stays in it but the time zone."""
    return {name: None for name in st.query_params if name != "tz"} | {"case": case_id}


def is_exposed() -> bool:
    """Whether other machines can reach the dashboard, which turns off loading by path or URL, and replay."""
    return st.get_option("server.address") not in ("127.0.0.1", "localhost", "::1")


def _remember() -> None:
    now = st.query_params.to_dict()
    shared = st.session_state[_SHARED] = {name: now[name] for name in SETTINGS + PLACE if name in now}
    # The menu leads to the list of findings, not to the last one read.
    own = {name: value for name, value in now.items() if name not in (*shared, "finding")}
    st.session_state.setdefault(_OWN, {})[now.get("case"), st.session_state.get(_PAGE)] = own
