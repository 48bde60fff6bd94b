"""The sidebar: case, profile, gap and time zone, read from the address and written back to it."""

import os
import zoneinfo
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

import streamlit as st

from forensics.analysis import Analysis
from forensics.config.durations import in_words, parse_duration, spell_duration
from forensics.config.errors import ForensicsError
from forensics.config.fixes import FIXES
from forensics.config.profile_files import SHIPPED
from forensics.config.settings import DEFAULT_SEMANTIC_MODEL, Settings
from forensics.config.wording import counted
from forensics.library import FIRST_SAMPLE, case_names, samples, saved_profiles, shared_case
from forensics.ui.shell.address import PLACE, opening_parameters, parameter, set_parameters
from forensics.ui.widgets.markup import notice

_GAP_STOPS = "1m 2m 3m 5m 10m 15m 20m 25m 30m 35m 40m 45m 50m 1h 1h30m 2h 3h 4h 6h 8h 12h 1d 2d 3d 7d"
_NO_PROFILE = ""
_SAMPLE_PROFILE = "this sample's app"
_PROFILE_HINT = (
    "How an app builds its prompts. Legacy is an example with the usual faults, and fixed is that app cured. "
    "Describe yours on the Definitions page."
)
_ANALYSIS = "analysis"


def current_analysis() -> Analysis:
    """The case under the sidebar's settings. Raises if the case could not be opened."""
    outcome: Analysis | ForensicsError = st.session_state[_ANALYSIS]
    if isinstance(outcome, ForensicsError):
        raise outcome
    return outcome


def show_sidebar() -> None:
    names = case_names()
    is_linked = parameter("case") is not None
    if _checked("case", names.__contains__, "a case that this dashboard has") is None:
        # The place in a link belongs to that link's case.
        set_parameters(case=FIRST_SAMPLE, **dict.fromkeys((*PLACE, "finding") if is_linked else ()))
    case_id = parameter("case") or FIRST_SAMPLE
    _choice("Case", "case", list(names), names.__getitem__, case_id, opening_parameters)
    zone = _checked("tz", zones().__contains__, "a time zone") or "UTC"
    try:
        st.session_state[_ANALYSIS] = _analysis(case_id)
    except ForensicsError as error:
        # Kept for the page to show, since the Load page must work whatever state the case is in.
        st.session_state[_ANALYSIS] = error
    _choice("Time zone", "tz", zones(), str, zone)


def _analysis(case_id: str) -> Analysis:
    case = shared_case(case_id)
    profiles: dict[str, str | Path] = {name: name for name in SHIPPED} | dict(saved_profiles())
    default = _NO_PROFILE
    if case_id in samples() and (own := samples()[case_id] / "profile.toml").is_file():
        profiles[_SAMPLE_PROFILE], default = own, _SAMPLE_PROFILE
    elif case.info.has_rows("ledger"):
        default = "legacy"
    profile = _checked("profile", profiles.__contains__, "a saved profile") or default
    options = list(profiles) if default else [_NO_PROFILE, *profiles]
    _choice("Profile", "profile", options, lambda name: name or "Not described yet", profile, hint=_PROFILE_HINT)

    fixes = _checked("fixes", lambda listed: set(listed.split(",")) <= set(FIXES), "a list of fixes")
    semantic = _checked("semantic", "1".__eq__, "a switch")
    analysis = Analysis(
        case,
        Settings(
            gap=_checked("gap", _is_gap, "a gap, such as 45m"),
            profile=profiles.get(profile),
            fixes=tuple(fixes.split(",")) if fixes else (),
            as_fetched=_checked("fetched", "1".__eq__, "a switch") is not None,
            semantic_model=os.environ.get("FORENSICS_SEMANTIC_MODEL", DEFAULT_SEMANTIC_MODEL) if semantic else None,
        ),
    )
    _undo_buttons(analysis.settings)
    _gap_slider(analysis)
    return analysis


def _undo_buttons(settings: Settings) -> None:
    """What is switched on from one page changes them all, so it shows on all."""
    labels = {
        "fixes": f"Undo {counted(len(settings.fixes), 'trial fix', 'trial fixes')}",
        "semantic": "Turn off reworded repeats",
        "fetched": "Ignore the file's order",
    }
    for name, label in labels.items():
        if parameter(name):
            st.sidebar.button(
                label, icon=":material/undo:", type="tertiary", on_click=set_parameters, kwargs={name: None}
            )


def _gap_slider(analysis: Analysis) -> None:
    gap_s = analysis.rules.gap_s
    st.session_state["sidebar_gap"] = gap_s
    st.sidebar.select_slider(
        "Session gap",
        sorted({gap_s, *map(parse_duration, _GAP_STOPS.split())}),
        format_func=in_words,
        key="sidebar_gap",
        help="A pause longer than this starts a new session.",
        disabled=not analysis.case.info.has_times,
        on_change=lambda: set_parameters(gap=spell_duration(st.session_state["sidebar_gap"])),
    )
    messages = counted(analysis.case.info.message_count, "message")
    if analysis.case.info.has_times:
        st.sidebar.caption(f"{counted(analysis.session_count(), 'session')} in {messages}")
    else:
        st.sidebar.caption(f"{messages}, with no times")
    if share := analysis.case.info.sample_share:
        st.sidebar.caption(f"A sample: {share * 100:g}% of the export's users.")


def _choice(
    label: str,
    name: str,
    options: Sequence[str],
    spell: Callable[[str], str],
    value: str,
    changes: Callable[[str], dict[str, str | None]] | None = None,
    hint: str | None = None,
) -> None:
    key = f"sidebar_{name}"
    st.session_state[key] = value

    def write_back() -> None:
        chosen = st.session_state[key]
        set_parameters(**(changes(chosen) if changes else {name: chosen or None}))

    st.sidebar.selectbox(label, options, format_func=spell, key=key, help=hint, on_change=write_back)


def _checked(name: str, is_valid: Callable[[str], bool], expected: str) -> str | None:
    """A parameter's value, dropped with a notice if the link has it wrong."""
    value = parameter(name)
    if value is None or is_valid(value):
        return value
    notice(f"The link's {name}, {value[:60]!r}, is not {expected}, so the default is shown.", "warning")
    set_parameters(**{name: None})
    return None


def _is_gap(text: str) -> bool:
    try:
        return parse_duration(text) > 0
    except ForensicsError:
        return False


@cache
def zones() -> list[str]:
    return ["UTC", *sorted(zone for zone in zoneinfo.available_timezones() if "/" in zone and "Etc/" not in zone)]
