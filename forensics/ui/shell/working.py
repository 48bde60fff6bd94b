"""A progress bar with a Cancel button, shown once work has taken long enough to notice."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import streamlit as st

from forensics.config.progress import listening
from forensics.ui.widgets.markup import notice

_QUIET_S = 0.8
_CANCELLED = "work_cancelled"


@contextmanager
def showing_progress(cancelled: str = _CANCELLED) -> Iterator[None]:
    """A click reruns the script, and Streamlit then stops the old run at its next update of the bar.

    The click sets `cancelled` in the session's state. The shell's own replaces the page; a page may name another.
    """
    if st.session_state.pop(_CANCELLED, False):
        notice("Cancelled. Your data and verdicts are as they were.")
        st.button("Continue", type="primary")
        st.stop()
    slot, started = st.empty(), time.monotonic()
    bar = None

    def update(step: str, fraction: float | None) -> None:
        nonlocal bar
        if time.monotonic() - started < _QUIET_S:
            return
        if bar is None:
            row = slot.container(horizontal=True, vertical_alignment="center", key=f"working_{cancelled}")
            row.button("Cancel", key=f"button_{cancelled}", on_click=st.session_state.update, args=({cancelled: True},))
            bar = row.progress(0.0)
        bar.progress(min(fraction or 0.0, 1.0), text=f"{step}…")

    try:
        with listening(update):
            yield
    finally:
        slot.empty()
