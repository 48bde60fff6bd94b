"""The question that Gap tuning answers: which two gaps, for which part of the log, weighed how."""

from datetime import timedelta

import streamlit as st

from forensics.analysis import Analysis
from forensics.charts.theme import local
from forensics.config.durations import in_words, parse_duration, spell_duration
from forensics.config.errors import ForensicsError
from forensics.results import GapStudy
from forensics.ui.shell.address import parameter, set_parameters
from forensics.ui.widgets.markup import midnight, notice, zone

_WEIGHTS = {
    0.2: "Holding on is 5 times worse",
    0.5: "Holding on is twice as bad",
    1.0: "Equally bad",
    2.0: "Cutting is twice as bad",
    5.0: "Cutting is 5 times worse",
}


def ask_question(analysis: Analysis) -> tuple[GapStudy, float]:
    """The study of the chosen segment, and the proposed gap."""
    whole = analysis.gaps
    now_s = analysis.rules.gap_s
    to_s = _proposed(whole, now_s)
    # The case is in each key, so that a choice made for one case is not applied to the next.
    prefix = f"gap-{analysis.case.info.evidence_id}"
    with st.container(horizontal=True, vertical_alignment="bottom"):
        _gap_choice(whole, "Current gap", "gap", now_s, None)
        _gap_choice(whole, "Proposed gap", "to", to_s, now_s)
        with st.popover("Segment", icon=":material/filter_alt:"):
            narrowed, segment = _narrow(analysis, prefix), _segment(whole, prefix)
        with st.popover("Weighing", icon=":material/balance:"):
            weight = st.radio(
                "Which is worse: cutting a conversation too soon, or holding on to one too long?",
                list(_WEIGHTS),
                index=list(_WEIGHTS).index(1.0),
                format_func=_WEIGHTS.__getitem__,
                key="gap-weight",
                persist_state="session",
            )
            labels = _optional(
                "A column that tells the true conversations", list(whole.label_columns()), f"{prefix}-labels", "None"
            )
    study = narrowed.gaps.using(segment, labels, weight)
    choices = [
        (only := study.scope.description()) and f"Only {only}.",
        weight != 1 and f"{_WEIGHTS[weight]}.",
        labels and f"Pauses are read from the column {labels}.",
    ]
    if any(choices):
        notice(" ".join(choice for choice in choices if choice))
    return study, to_s


def _proposed(study: GapStudy, now_s: float) -> float:
    if (given := parameter("to")) is not None:
        try:
            if (to_s := parse_duration(given)) >= study.shortest_pause_s:
                return to_s if to_s != now_s else _next_stop(study, now_s)
        except ForensicsError:
            pass
        notice(f"The link's proposed gap, {given[:60]!r}, cannot be tried, so the default is shown.", "warning")
        set_parameters(to=None)
    return _next_stop(study, now_s)


def _next_stop(study: GapStudy, now_s: float) -> float:
    return next((gap_s for gap_s in study.usual_gaps_s if gap_s > now_s), study.usual_gaps_s[-2])


def _gap_choice(study: GapStudy, label: str, name: str, gap_s: float, taken_s: float | None) -> None:
    key = f"gap-choice-{name}"
    st.session_state[key] = gap_s
    st.selectbox(
        label,
        sorted({gap_s, *study.usual_gaps_s, *map(parse_duration, ("25m", "35m", "40m", "50m"))} - {taken_s}),
        format_func=in_words,
        key=key,
        width=170,
        on_change=lambda: set_parameters(**{name: spell_duration(st.session_state[key])}),
    )


def _narrow(analysis: Analysis, prefix: str) -> Analysis:
    extent = analysis.gaps.extent()
    first, last = (local(moment, zone()).date() for moment in (extent.first, extent.last))
    days = st.date_input("Dates", [], first, last, key=f"{prefix}-dates-{zone()}", persist_state="session")
    return analysis.changed(
        tenant=_optional("Tenant", extent.tenants, f"{prefix}-tenant", "All"),
        since=midnight(days[0]) if days else None,
        until=midnight(days[1] + timedelta(days=1)) if len(days) == 2 else None,
    )


def _segment(study: GapStudy, prefix: str) -> tuple[str, str] | None:
    values = study.segment_values()
    if (column := _optional("A column of the export", list(values), f"{prefix}-column", "None")) is None:
        return None
    key = f"{prefix}-value-{list(values).index(column)}"
    value = st.selectbox(
        "Value", values[column], format_func=lambda text: text or "(blank)", key=key, persist_state="session"
    )
    return column, value


def _optional(label: str, options: list[str], key: str, nothing: str) -> str | None:
    if not options:
        return None
    return st.selectbox(label, options, index=None, placeholder=nothing, key=key, persist_state="session")
