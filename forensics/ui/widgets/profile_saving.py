"""The one way to save a profile: it asks before overwriting, and the open case remembers it."""

import streamlit as st
from markupsafe import Markup

from forensics.config.errors import ForensicsError
from forensics.config.profile import Profile
from forensics.library import remember_profile, save_profile, would_overwrite
from forensics.ui.shell.address import parameter, set_parameters
from forensics.ui.widgets.markup import excerpt, notice

_ASKED = "asked_to_overwrite"


def save_and_use(profile: Profile, key: str, **parameters: str | None) -> None:
    """Draw the button. Once the profile is saved, `parameters` are set in the link."""
    if st.button("Save and use", type="primary", key=f"save_{key}"):
        if would_overwrite(profile):
            st.session_state[_ASKED] = key, profile
        else:
            _use(profile, parameters)
    if st.session_state.get(_ASKED) == (key, profile):
        _ask(profile, parameters)


def _forget_question() -> None:
    st.session_state.pop(_ASKED, None)


@st.dialog("Replace the saved profile?", on_dismiss=_forget_question)
def _ask(profile: Profile, parameters: dict[str, str | None]) -> None:
    warning = Markup("A profile called <b>{}</b> is saved already. Replacing it changes every case that uses it.")
    notice(warning.format(excerpt(profile.name, 40)), "warning")
    with st.container(horizontal=True):
        if st.button("Replace it", key="overwrite_profile"):
            _use(profile, parameters)
        if st.button("Keep it, and choose another name", type="primary", key="keep_profile"):
            _forget_question()
            st.rerun()


def _use(profile: Profile, parameters: dict[str, str | None]) -> None:
    _forget_question()
    try:
        save_profile(profile)
    except ForensicsError as error:
        notice(str(error), "error")
        return
    if case_id := parameter("case"):
        remember_profile(case_id, profile.name)
    set_parameters(**{"profile": profile.name, "fixes": None, "gap": None} | parameters)
    st.toast("Saved. This case now uses the profile and its gap.")
    st.rerun()
