"""A progress bar with a Cancel button, which the style sheet reveals once work has taken long enough to notice."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import streamlit as st

from forensics.config.progress import listening
from forensics.ui.widgets.markup import notice

_UPDATE_S = 0.2
_CANCELLED = "cancelled_work"


@contextmanager
def showing_progress(work: str) -> Iterator[None]:
    """Cancel starts a new run, in which `was_cancelled(work)`. The old one ends at its next update of the bar.

    The bar is drawn at the start, since a single long query reports nothing.
    """
    slot, updated = st.empty(), 0.0
    with slot.container(horizontal=True, vertical_alignment="center", key=f"working_{work}"):
        bar = st.progress(0.0, text="Working…")
        st.button("Cancel", key=f"cancel_{work}", on_click=st.session_state.update, args=({_CANCELLED: work},))

    def update(step: str, fraction: float | None) -> None:
        nonlocal updated
        if fraction is None or time.monotonic() - updated > _UPDATE_S:
            updated = time.monotonic()
            bar.progress(min(fraction or 0.0, 1.0), text=f"{step}…")

    try:
        with listening(update):
            yield
    finally:
        slot.empty()


def was_cancelled(work: str) -> bool:
    return st.session_state.get(_CANCELLED) == work and bool(st.session_state.pop(_CANCELLED))


def stop_if_cancelled(work: str) -> None:
    """Otherwise the run that Cancel starts would take the same work up again."""
    if was_cancelled(work):
        notice("Cancelled. Your data and verdicts are as they were.")
        st.button("Continue", type="primary")
        st.stop()
