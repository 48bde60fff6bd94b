"""The findings and the definitions that change with the gap."""

import polars as pl
import streamlit as st

from forensics.analysis import Analysis
from forensics.config.durations import in_words
from forensics.config.wording import counted
from forensics.results import GapStudy
from forensics.ui.widgets.markup import excerpt, notice, show, table


def show_effects(analysis: Analysis, study: GapStudy, to_s: float) -> None:
    at_each = [f"At {in_words(study.rules.gap_s)}", f"At {in_words(to_s)}"]
    st.caption(
        "A longer gap calls less context old, so it tends to find fewer faults. That alone does not make it better."
    )

    st.subheader("Findings", anchor=False)
    findings = study.finding_changes(to_s)
    moved = findings.by_kind.filter(pl.col("gone") + pl.col("added") > 0)
    if moved.height:
        show(
            table(
                ["Finding", *at_each, "Go away", "Appear"],
                moved.select("title", "before", "after", "gone", "added").rows(),
            )
        )
    _unchanged(findings.by_kind.height - moved.height, moved.height, "kind of finding", "kinds of finding")
    for check in findings.failed:
        notice(f"The check “{check}” failed, and is left out.", "error")

    st.subheader("Turns at which a part of the app carries old context", anchor=False)
    definitions = study.definition_changes(to_s)
    if not study.rules.profile_applies:
        st.caption("No profile describes this app, so these are the parts of an example app, run on your messages.")
    moved = definitions.filter(pl.col("before") != pl.col("after"))
    if moved.height:
        rows = [
            (
                excerpt(analysis.definitions.title(row["name"])),
                row["basis"].capitalize(),
                row["before"],
                row["after"],
                row["turns"],
            )
            for row in moved.to_dicts()
        ]
        show(table(["Part", "Basis", *at_each, "Of turns"], rows))
    _unchanged(definitions.height - moved.height, moved.height, "part", "parts")


def _unchanged(count: int, changed: int, noun: str, plural: str) -> None:
    if not changed:
        st.caption("Nothing changes.")
    elif count:
        st.caption(f"No change in {counted(count, f'other {noun}', f'other {plural}')}.")
