"""The navigation, and what is drawn around every page."""

import os
from urllib.parse import parse_qsl

import streamlit as st

from forensics.config.errors import ForensicsError, NoEvidenceError
from forensics.ui.shell.address import is_exposed, restore
from forensics.ui.shell.sidebar import show_sidebar
from forensics.ui.shell.working import showing_progress
from forensics.ui.widgets.markup import apply_style, notice

PAGES = (
    ("overview", "Overview", "dashboard"),
    ("load", "Load", "upload_file"),
    ("explain", "Explain a reply", "lightbulb"),
    ("conversation", "Conversation", "forum"),
    ("definitions", "Definitions", "view_timeline"),
    ("gap_tuning", "Gap tuning", "tune"),
    ("ordering", "Ordering", "swap_vert"),
    ("repeats", "Repeats", "repeat"),
    ("requests", "Requests and memory", "outbox"),
    ("findings", "Findings", "fact_check"),
    ("before_after", "Before and after", "compare_arrows"),
    ("sql", "SQL", "terminal"),
)


def main() -> None:
    # An emoji, because a Material tab icon would be fetched from another host.
    st.set_page_config(page_title="Conversation forensics", page_icon="🔎", layout="wide")
    page = st.navigation(
        [
            st.Page(f"pages/{name}.py", title=title, icon=f":material/{icon}:", default=name == "overview")
            for name, title, icon in PAGES
        ],
        expanded=True,
    )
    apply_style()
    restore(page.url_path, defaults=dict(parse_qsl(os.environ.get("FORENSICS_START", ""))))
    if is_exposed():
        notice(
            "This dashboard listens beyond this machine and has no login: anyone who can reach it can read every "
            "case. Loading by path or URL, and replay, are turned off.",
            "warning",
        )
    try:
        with st.container():
            show_sidebar()
        with showing_progress():
            page.run()
    except NoEvidenceError as error:
        notice(str(error))
    except ForensicsError as error:
        notice(str(error), "error")
