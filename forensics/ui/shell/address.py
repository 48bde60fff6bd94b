"""The page's address holds the view, so that a pasted link reopens it. Nothing in it is ever taken as a path."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import urlencode

import streamlit as st

SETTINGS = ("case", "profile", "fixes", "gap", "tz", "fetched", "semantic")
# Where the person is looking. A link that gives any of these replaces them all.
PLACE = ("user", "tenant", "conversation", "row")

_REMEMBERED = "remembered_parameters"


def restore(defaults: Mapping[str, str]) -> None:
    """Put back what Streamlit drops from the address on a change of page."""
    linked = "case" in st.query_params
    remembered: dict[str, str] = st.session_state.setdefault(_REMEMBERED, {} if linked else dict(defaults))
    # A link that names its case is complete.
    restorable = () if linked else SETTINGS if any(name in st.query_params for name in PLACE) else SETTINGS + PLACE
    if missing := {name: remembered[name] for name in restorable if name in remembered and name not in st.query_params}:
        st.query_params.update(missing)
    _remember()


def parameter(name: str) -> str | None:
    return st.query_params.get(name)


def set_parameters(**values: str | None) -> None:
    """None removes a parameter. Parameters outside SETTINGS and PLACE last only while the page does."""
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
    st.session_state[_REMEMBERED] = {
        name: st.query_params[name] for name in SETTINGS + PLACE if name in st.query_params
    }
