"""See what is wrong."""

from datetime import date

import streamlit as st

from forensics.ui.overview.guide import show_guide
from forensics.ui.overview.sections import show_case_facts, show_checks, show_found, show_simulated
from forensics.ui.shell.sidebar import current_analysis
from forensics.ui.widgets.markup import heading, notice
from forensics.ui.widgets.search import on_day, show_matching_rows, show_matching_users

heading("Overview", "See what is wrong in this case, worst first, or start from a complaint.")
analysis = current_analysis()
show_case_facts(analysis)

who, on = st.columns([4, 1], vertical_alignment="bottom")
complaint = who.text_input(
    "**Who complained, and when?**",
    placeholder="A user's id, a row's id, or a word or phrase from the conversation",
    type="search",
    key="complaint",
).strip()
day = on.date_input("Day, if known", None, date(1990, 1, 1), disabled=not analysis.case.info.has_times)
if complaint:
    show_matching_users(analysis, complaint, on_day(day))
    show_matching_rows(analysis, complaint, dates=on_day(day))
show_guide()

findings = analysis.scan()
kinds = analysis.kinds_with_trend(findings)
for warning in analysis.exporter.warnings():
    notice(warning, "warning")
show_found(analysis, findings, kinds)
show_simulated(analysis, kinds)
show_checks(analysis, findings)
