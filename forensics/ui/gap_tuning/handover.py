"""The SQL that an engineer needs to make the change."""

import streamlit as st

from forensics.config.durations import spell_duration
from forensics.config.errors import ForensicsError
from forensics.results import Change, GapStudy
from forensics.ui.gap_tuning.answer import name_the_gap
from forensics.ui.shell import linked
from forensics.ui.widgets.download import download
from forensics.ui.widgets.markup import notice

_DATABASES = {"postgresql": "PostgreSQL", "mysql": "MySQL or MariaDB", "sqlite": "SQLite"}


def show_handover(study: GapStudy, change: Change) -> None:
    gap_s = change.to_s
    name_the_gap(change)
    st.caption(
        "Hand this to an engineer with the memo. It stores a session id on every row of your own table, whatever "
        "segment is shown above, and ends with the rule for new rows. Nothing is run from here."
    )
    with st.container(horizontal=True, vertical_alignment="bottom"):
        dialect = linked.choice("Database", "database", _DATABASES, "postgresql", width=190)
        table = linked.text("Table", "table", placeholder="As in the export", width=180)
        column = linked.text("Column", "column", placeholder="session_id", width=150)
        try:
            script = study.backfill(gap_s, dialect, table or None, column or None)
        except ForensicsError as error:
            refusal = str(error)
        else:
            refusal = ""
            name = f"backfill-{spell_duration(gap_s)}-{dialect}.sql"
            download("Download the SQL", lambda: script.sql, name)
    if refusal:
        notice(refusal, "warning")
        return
    for warning in script.warnings:
        notice(warning, "warning")
    st.code(script.sql, "sql")
