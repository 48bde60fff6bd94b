"""Runs the dashboard's pages under Streamlit's AppTest, which does all that the server does but send the result."""

import json
import statistics
import sys
import time
from pathlib import Path
from unittest.mock import patch

import polars as pl
import streamlit as st
from streamlit.runtime.pages_manager import PagesManager
from streamlit.testing.v1 import AppTest

from benchmarks.data.rhythm import TYPICAL_USER
from benchmarks.data.tables import user_name
from forensics.config.paths import app_root
from forensics.config.token import token
from forensics.library import remember_case

_ERROR_NOTICE = "cf-stale' role='alert'"
_HEAVIEST, _TYPICAL, _OTHER = (pl.select(user_name(pl.lit(user, pl.Int64))).item() for user in (0, TYPICAL_USER, 9))


def _visit(app: AppTest, page: str, **parameters: str) -> float:
    app.switch_page(f"pages/{page}.py")
    app.query_params.clear()
    app.query_params.update(parameters)
    started = time.perf_counter()
    app.run()
    seconds = time.perf_counter() - started
    if app.exception:
        sys.exit(f"The page {page} crashed: {app.exception[0].message}")
    # The shell turns a refusal into a notice, and a page that refuses is quick.
    if errors := [block.proto.body for block in app.get("html") if _ERROR_NOTICE in block.proto.body]:
        sys.exit(f"The page {page} refused: {errors[0]}")
    return seconds


def measure(what: str, case: str) -> dict[str, float]:
    """Seconds for the first visit to every page or to one, or for one user's pages in a dashboard already in use."""
    app = AppTest.from_file(app_root() / "app.py", default_timeout=3600)
    _visit(app, "load", case=case, token=token())
    own_pages = ("conversation", "definitions")
    if what == "every":
        pages = sorted(path.stem for path in (app_root() / "pages").glob("*.py"))
        seconds = {page: _visit(app, page, case=case) for page in pages}
        return seconds | {f"{page}, heaviest user": _visit(app, page, case=case, user=_HEAVIEST) for page in own_pages}
    if what != "user":
        return {what: _visit(app, what, case=case)}
    seconds = {}
    for page in own_pages:
        _visit(app, page, case=case, user=_OTHER)
        # Each visit is at a gap that nothing has been cached for.
        gaps = (f"{minutes}m" for minutes in range(31, 36))
        seconds[page] = statistics.median(_visit(app, page, case=case, user=_TYPICAL, gap=gap) for gap in gaps)
    return seconds


if __name__ == "__main__":
    # AppTest would otherwise route by the pages folder and never call the shell.
    with (
        patch.object(PagesManager, "is_pages_directory_enabled", False),
        patch.object(st, "App", lambda shell, **_: shell()),
    ):
        print(json.dumps(measure(sys.argv[1], remember_case(Path(sys.argv[2])))))
