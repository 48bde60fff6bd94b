"""The sections of the Overview page."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl
import streamlit as st
from markupsafe import Markup

from forensics.analysis import Analysis
from forensics.config.wording import counted
from forensics.results import FindingSet
from forensics.ui.widgets.finding_card import show_crashes
from forensics.ui.widgets.markup import (
    badge,
    grade_badge,
    link,
    muted,
    notice,
    nowrap,
    owned_row_link,
    show,
    table,
    when,
)


def show_case_facts(analysis: Analysis) -> None:
    info = analysis.case.info
    first, last = analysis.reader.time_span()
    facts = [counted(info.message_count, "message"), counted(analysis.reader.user_count(), "user")]
    facts += [
        counted(counts.loaded, "ledger row" if name == "ledger" else name.removesuffix("s"))
        for name, counts in info.tables.items()
        if name != "messages" and counts.loaded
    ]
    if first:
        facts.append(f"{when(first).split(',')[0]} to {when(last).split(',')[0]}")
    parts = [muted(" · ".join(facts))]
    if rejected := sum(counts.rejected for counts in info.tables.values()):
        parts.append(link(badge(f"{counted(rejected, 'row')} rejected", "stale"), "load"))
    if info.warnings:
        parts.append(link(badge(f"{counted(len(info.warnings), 'warning')} from loading", "intended"), "load"))
    show(Markup(" ").join(parts))


def show_found(analysis: Analysis, findings: FindingSet, kinds: pl.DataFrame) -> None:
    st.subheader("What the data shows", anchor=False)
    found = kinds.filter(pl.col("grade") != "simulated")
    if found.is_empty():
        notice("The checks that ran found nothing in the rows themselves.")
        return
    worst = findings.worst_of_each_kind()
    links = {row["key"]: owned_row_link(row) for row in analysis.rows(worst["key"].to_list()).to_dicts()}
    rows = (
        [
            _name(analysis, kind) + Markup("<br>") + muted(Markup("{} {}").format(kind["summary"], links[kind["key"]])),
            grade_badge(kind["grade"]),
            kind["findings"],
            kind["users"],
            _trend(kind["trend"], kind["grade"]),
        ]
        for kind in found.join(worst, on=["kind", "grade"], maintain_order="left").to_dicts()
    )
    show(table(["Worst first, each with its worst case", "Grade", "Findings", "Users", "Over time"], rows))


def show_simulated(analysis: Analysis, kinds: pl.DataFrame) -> None:
    simulated = kinds.filter(grade="simulated")
    if simulated.is_empty():
        return
    if analysis.rules.profile_applies:
        st.subheader("What the profile would do", anchor=False)
        show(muted(f"Simulated under {analysis.rules.profile.name}. It holds only if that profile describes your app."))
    else:
        st.subheader("What could go wrong", anchor=False)
        describe = link("Describe your app", "definitions", view="describe")
        show(muted("No profile is chosen, so this is a risk in the data, and no claim about your app. " + describe))
    sessions = analysis.session_count() if analysis.case.info.has_times else 0

    def rate(kind: Mapping[str, Any]) -> str:
        if kind["kind"] == "role_stripped" or not sessions:
            return "the whole case"
        each = kind["findings"] / sessions
        return f"{each:,.1f} per session" if each >= 1 else f"{100 * each:.2g} per 100 sessions"

    rows = (
        [
            _name(analysis, kind) + Markup("<br>") + muted(analysis.kinds[kind["kind"]].meaning),
            nowrap(rate(kind)),
            kind["findings"],
        ]
        for kind in simulated.to_dicts()
    )
    show(table(["Kind", "Rate", "Findings"], rows))


def show_checks(analysis: Analysis, findings: FindingSet) -> None:
    show_crashes(analysis, findings)
    if skipped := [run for run in findings.runs if run.status == "skipped"]:
        st.subheader("Checks that could not run", anchor=False)
        reasons: dict[str, list[str]] = {}
        for run in skipped:
            reasons.setdefault(run.reason or "", []).append(analysis.kinds[run.kind].title)
        show(
            table(
                ["Why not", "No evidence either way for"],
                ([why[:1].upper() + why[1:], muted(" · ".join(titles))] for why, titles in reasons.items()),
            )
        )


def _name(analysis: Analysis, kind: Mapping[str, Any]) -> Markup:
    return link(Markup("<b>{}</b>").format(analysis.kinds[kind["kind"]].title), "findings", kind=kind["kind"])


def _trend(counts: Sequence[int], tone: str) -> Markup:
    if not (most := max(counts)):
        return muted("no times")
    bars = Markup("").join(
        Markup("<i style='height:{:.0f}%' title='{:,}'></i>").format(max(100 * count / most, 12 if count else 3), count)
        for count in counts
    )
    return Markup("<span class='cf-trend cf-{}' role='img' aria-label='Findings over time'>{}</span>").format(
        tone, bars
    )
