"""A policy for each list that the app keeps, saved with the gap as a profile."""

from typing import Any

import streamlit as st
from markupsafe import Markup

from forensics.analysis import Analysis
from forensics.config.durations import in_words, parse_duration, spell_duration
from forensics.config.profile import Definition
from forensics.config.profile_files import profile_toml
from forensics.config.wording import counted
from forensics.results import Change, GapStudy, Policy, PolicyExample, Window
from forensics.ui.gap_tuning.answer import name_the_gap
from forensics.ui.shell import linked
from forensics.ui.widgets.bubbles import bubble
from forensics.ui.widgets.download import download
from forensics.ui.widgets.markup import excerpt, muted, notice, nowrap, show, table, when
from forensics.ui.widgets.profile_saving import save_and_use

_DURATIONS_S = tuple(map(parse_duration, ("5m", "15m", "30m", "1h", "2h", "4h", "8h", "1d", "7d", "30d")))
_TITLES: dict[Window, str] = {"session": "This session only", "envelope": "Envelope", "ttl": "Time to live"}
_MOST_SURFACES = 20


def show_policy(analysis: Analysis, study: GapStudy, change: Change) -> None:
    gap_s = change.to_s
    name_the_gap(change)
    surfaces = study.surfaces()
    if surfaces:
        st.caption(
            "Each list that the app keeps can end with the session, or outlast it on purpose. An **envelope** keeps "
            "the whole list until nothing is written for a while. A **time to live** drops each entry by its own age. "
            "Choosing either says that this is intended, so the list no longer raises findings."
        )
    else:
        notice("A policy for each list needs a ledger: load one with the messages. The gap can still be saved.")
    chosen = {
        kind: _surface(analysis, study, kind, reader, gap_s) for kind, reader in list(surfaces.items())[:_MOST_SURFACES]
    }
    if len(surfaces) > _MOST_SURFACES:
        st.caption(f"Not shown: {counted(len(surfaces) - _MOST_SURFACES, 'more kind')}. A profile's file can name any.")

    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = linked.text("Name of the profile", "name", "tuned", width=220)
        profile = study.tuned_profile(name, gap_s, {kind: policy for kind, policy in chosen.items() if policy})
        # The saved gap becomes the case's, and the page goes on asking the same question.
        save_and_use(profile, "tuned", was=spell_duration(change.from_s), to=spell_duration(gap_s))
        download("Download as TOML", lambda: profile_toml(profile), "profile.toml")


def _surface(
    analysis: Analysis, study: GapStudy, kind: str, reader: tuple[str, Definition] | None, gap_s: float
) -> Policy | None:
    """None leaves the list as the profile has it."""
    number = study.case.info.ledger_kinds.index(kind)
    duration_s = (reader and reader[1].duration) or study.usual_duration_s
    with st.container(border=True, gap="xsmall"):
        with st.container(horizontal=True, vertical_alignment="center"):
            now = f"Now: {analysis.definitions.rule(reader[0])}" if reader else "Not in the profile"
            show(
                Markup("<b>{}</b><br>").format(excerpt(analysis.definitions.title(reader[0]) if reader else kind, 60)),
                muted(now),
            )
            unlabelled: dict[str, Any] = {"label_visibility": "collapsed"}
            window = linked.choice("Policy", f"policy{number}", _TITLES, None, st.segmented_control, **unlabelled)
            duration_s = linked.duration("Duration", f"for{number}", _DURATIONS_S, duration_s, width=110, **unlabelled)
        options = study.policy_options(kind, gap_s, duration_s)
        rows = [
            (
                _TITLES[row["name"]] + ("" if row["name"] == "session" else f" of {in_words(duration_s)}"),
                *(row["holding"], row["disagreeing"], row["items"]),
                "–" if row["farthest_s"] is None else in_words(row["farthest_s"]),
            )
            for row in options.to_dicts()
        ]
        show(
            table(
                ["Under", "Turns that carry any", "…from an earlier session", "Entries in all", "Oldest carried"], rows
            )
        )
        if unknown := max(options["no_evidence"]):
            st.caption(f"At up to {counted(unknown, 'turn')} the ledger does not show what was carried.")
        section = linked.section("What each would carry at one turn", f"example{number}", type="compact")
        if section.open:
            with section:
                _show_example(study.policy_example(kind, gap_s, duration_s))
    return Policy(window, duration_s) if window else None


def _show_example(example: PolicyExample | None) -> None:
    if example is None:
        st.caption("An envelope of this length carries nothing at any turn.")
        return
    rows = [
        (
            excerpt(entry["content"] or "", 110),
            nowrap(when(entry["created_at"])),
            *("✓" if entry[window] else "" for window in _TITLES),
        )
        for entry in example.entries.to_dicts()
    ]
    part = f" The oldest and newest of {example.total:,} entries are shown." if example.total > len(rows) else ""
    show(
        muted(f"The turn at which the envelope reaches back furthest.{part}"),
        bubble(example.turn, clipped=True),
        table(["Entry", "Written", *_TITLES.values()], rows),
    )
