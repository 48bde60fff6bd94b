"""Ask anything else."""

import io

import streamlit as st
from markupsafe import Markup

from forensics.config.durations import in_words
from forensics.config.errors import ForensicsError
from forensics.config.wording import counted
from forensics.results import Answer
from forensics.ui.shell.sidebar import current_analysis
from forensics.ui.widgets.markup import heading, muted, notice, show, table

MOST_ROWS_SHOWN = 2000
MOST_BYTES_SHOWN = 20_000_000

heading("SQL", "Ask anything else. Queries are read-only, in DuckDB's dialect, and times are UTC.")
analysis = current_analysis()
console = analysis.console


def use_example() -> None:
    if name := st.session_state["sql_example"]:
        st.session_state["sql_query"] = console.examples[name]
        st.session_state["sql_wanted"] = True


def show_answer(answer: Answer) -> None:
    rows = answer.rows

    def as_csv() -> bytes:
        analysis.documents.answer(answer, "csv", out := io.BytesIO())
        return out.getvalue()

    shown = rows.head(min(MOST_ROWS_SHOWN, rows.height * MOST_BYTES_SHOWN // max(int(rows.estimated_size()), 1)))
    line = st.container(horizontal=True, vertical_alignment="center")
    partly = f", of which {shown.height:,} are shown; the download has all" if shown.height < rows.height else ""
    line.caption(f"{counted(rows.height, 'row')}{partly}.", width="stretch")
    line.download_button("Download CSV", as_csv, "query.csv", "text/csv", on_click="ignore", icon=":material/download:")
    if answer.is_cut:
        notice("The query has more rows than the limit. Raise the limit, or narrow the query.", "warning")
    st.dataframe(shown, hide_index=True, placeholder="NULL")


st.selectbox(
    "Start from an example",
    list(console.examples),
    index=None,
    placeholder="Choose a question",
    key="sql_example",
    on_change=use_example,
)
with st.form("sql", border=False):
    query = st.text_area("Query", key="sql_query", height=170, placeholder="SELECT * FROM sessions LIMIT 10")
    controls = st.container(horizontal=True, vertical_alignment="bottom")
    submitted = controls.form_submit_button("Run", type="primary", icon=":material/play_arrow:")
    row_limit = controls.selectbox("Row limit", (1_000, 10_000, 100_000), format_func="{:,}".format, width=130)
    time_limit_s = controls.selectbox("Time limit", (30, 120, 600), format_func=in_words, width=130)

# An answer is kept across reruns, but never shown under a case or settings that did not produce it.
asked = (query, analysis.case.info.evidence_id, analysis.rules)
last_asked, outcome = st.session_state.get("sql_last", (None, None))
settings_changed = last_asked is not None and last_asked[0] == query and last_asked != asked
if query.strip() and (st.session_state.pop("sql_wanted", False) or submitted or settings_changed):
    st.session_state.pop("sql_last", None)
    try:
        outcome = console.run(query, row_limit, time_limit_s)
    except ForensicsError as error:
        outcome = str(error)
    st.session_state["sql_last"] = (last_asked := asked, outcome)

if last_asked == asked and isinstance(outcome, Answer):
    show_answer(outcome)
elif last_asked == asked:
    notice(outcome, "error")

with st.expander("Tables and their columns", expanded=last_asked != asked):
    described = (
        (
            Markup("<span class='cf-id'>{}</span>").format(name),
            Markup("{}<br>{}").format(meaning, muted(", ".join(columns))),
        )
        for name, meaning, columns in console.tables()
    )
    show(table(["Table", "Holds"], described))
