"""The SQL that an engineer needs to make the change."""

import streamlit as st

from forensics.config.durations import in_words, spell_duration
from forensics.config.errors import ForensicsError
from forensics.results import Change, GapStudy
from forensics.ui.gap_tuning.answer import favoured_first
from forensics.ui.widgets.markup import notice

_DATABASES = {"postgresql": "PostgreSQL", "mysql": "MySQL or MariaDB", "sqlite": "SQLite"}


def show_handover(study: GapStudy, change: Change) -> None:
    st.caption(
        "Hand this to an engineer with the memo. It stores a session id on every row of your own table, whatever "
        "segment is shown above, and ends with the rule for new rows. Nothing is run from here."
    )
    with st.container(horizontal=True, vertical_alignment="bottom"):
        gap_s = st.selectbox("Gap", favoured_first(change), format_func=in_words, width=120)
        dialect = st.selectbox("Database", list(_DATABASES), format_func=_DATABASES.__getitem__, width=190)
        table = st.text_input("Table", placeholder="As in the export", width=180)
        column = st.text_input("Column", placeholder="session_id", width=150)
        try:
            script = study.backfill(gap_s, dialect, table or None, column or None)
        except ForensicsError as error:
            refusal = str(error)
        else:
            refusal = ""
            name = f"backfill-{spell_duration(gap_s)}-{dialect}.sql"
            st.download_button("Download the SQL", script.sql, name, "application/sql", on_click="ignore")
    if refusal:
        notice(refusal, "warning")
        return
    for warning in script.warnings:
        notice(warning, "warning")
    st.code(script.sql, "sql")
