"""Progress of long work. A listener cancels the work by raising."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Listener = Callable[[str, float | None], None]

_log = logging.getLogger("forensics.steps")
_step = ContextVar("step", default="no step")
_listener: ContextVar[Listener | None] = ContextVar("progress_listener", default=None)


def report_progress(step: str, fraction: float | None = None) -> None:
    """Say what is being done, in our own words and never the user's, and how far along it is if known."""
    if listener := _listener.get():
        listener(step, fraction)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def current_step() -> str:
    return _step.get()


@contextmanager
def logged_step(name: str) -> Iterator[None]:
    """For --debug: the step's time, and its name beside its SQL."""
    outer, started = _step.get(), time.perf_counter()
    _step.set(name)
    try:
        yield
    finally:
        _step.set(outer)
    _log.debug("Step %s, %.3f s", name, time.perf_counter() - started)
