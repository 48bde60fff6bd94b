"""The one profile editor: the fixes as switches, and a short form that describes another app."""

import streamlit as st

from forensics.analysis import Analysis
from forensics.config.errors import ForensicsError
from forensics.config.fixes import CLOSING_FIXES, FIXES
from forensics.config.profile import Profile
from forensics.config.profile_files import SHIPPED, parse_profile, profile_toml
from forensics.config.questionnaire import QUESTIONS, Answer, answer_in, profile_from_answers
from forensics.library import save_profile
from forensics.ui.shell.address import set_parameters
from forensics.ui.widgets.markup import badge, muted, notice, show, table

_YES_NO = {None: "Don't know", True: "Yes", False: "No"}


def fix_switches(analysis: Analysis, folded: bool = True) -> None:
    """Each flip changes the profile on every page, until it is undone in the sidebar."""
    chosen, base = analysis.settings.fixes, analysis.changed(fixes=())
    holder = st.expander("Try the fixes", key="fixes_open", on_change="rerun") if folded else st.container()
    switches, effect = holder.columns([1, 1], gap="large")

    def flip() -> None:
        on = [
            name for name, fix in FIXES.items() if st.session_state[f"fix_{name}"] and not fix.is_in(base.rules.profile)
        ]
        set_parameters(fixes=",".join(on) or None)

    for name, fix in FIXES.items():
        is_there = fix.is_in(base.rules.profile)
        st.session_state[f"fix_{name}"] = is_there or name in chosen
        hint = "The profile has this already, or lacks the part that it changes." if is_there else fix.explanation
        switches.toggle(fix.title, key=f"fix_{name}", help=hint, disabled=is_there, on_change=flip)
    every = ",".join(fix.name for fix in CLOSING_FIXES if not fix.is_in(base.rules.profile))
    switches.button("Switch on all the usual fixes", disabled=not every, on_click=lambda: set_parameters(fixes=every))
    switches.caption("They change only the simulation. Sessions end at the gap in the sidebar.")
    if getattr(holder, "open", True):
        with effect:
            _show_effect(base.changed(profile=base.rules.profile), analysis.changed(profile=base.rules.profile))


def describe_your_app(analysis: Analysis) -> None:
    current = analysis.rules.profile if analysis.rules.profile_applies else None
    st.caption(
        "Say what you know. A part left at “Don't know” is reported as having no evidence, and raises no finding."
    )
    replies, ties = (current.sends_assistant_turns, current.ties_broken_by_id) if current else (None, None)
    with st.container(horizontal=True):
        replies = _yes_or_no("Are the assistant's turns sent to the model?", replies)
        ties = _yes_or_no("Is history ordered by id when times are equal?", ties)
    answers = {name: _ask(analysis, name, answer_in(current, name)) for name in QUESTIONS}
    own_name = current.name if current and current.name not in SHIPPED else "my-app"
    name = st.text_input("Name of the profile", own_name, max_chars=40, width=300)
    try:
        profile = profile_from_answers(name, answers, replies, ties, analysis.rules.gap_s, current)
        with st.container(horizontal=True):
            if st.button("Save and use", type="primary"):
                _use(profile)
            st.download_button("Download as TOML", profile_toml(profile), "profile.toml", on_click="ignore")
        upload = st.file_uploader("Or bring a profile", type="toml", max_upload_size=1)
        if upload and st.button("Use this file"):
            _use(parse_profile(upload.getvalue(), upload.name))
    except ForensicsError as error:
        notice(str(error), "error")


def _use(profile: Profile) -> None:
    save_profile(profile)
    set_parameters(profile=profile.name, fixes=None, gap=None)
    st.rerun()


def _yes_or_no(question: str, known: bool | None) -> bool | None:
    answer = st.selectbox(question, list(_YES_NO.values()), index=list(_YES_NO).index(known))
    return next(value for value, words in _YES_NO.items() if words == answer)


def _ask(analysis: Analysis, name: str, known: Answer) -> Answer:
    question = QUESTIONS[name]
    kind, amount, scope = st.columns([5, 2, 3], vertical_alignment="bottom")
    options = list(question.choices)
    choice = kind.selectbox(
        f"**{analysis.definitions.title(name)}.** {question.text}", options, index=options.index(known.choice)
    )
    template = question.choices[choice]
    limit = ""
    if template.size is not None or template.duration is not None:
        label = "How many" if template.size is not None else "How long, such as 4h"
        default = known.limit if choice == known.choice else Answer.of(choice, template).limit
        limit = amount.text_input(label, default, key=f"limit_{name}_{choice}")
    can_reach_back = template.window in ("last", "envelope", "ttl", "latest")
    in_session = can_reach_back and scope.checkbox("This session only", known.in_session, key=f"scope_{name}")
    return Answer(choice, limit, in_session)


def _show_effect(before: Analysis, after: Analysis) -> None:
    without, with_fixes = before.scan().simulated_counts(), after.scan().simulated_counts()
    rows = []
    for kind, definition in without | with_fixes:
        name = before.kinds[kind].title
        part = muted(f" {before.definitions.title(definition)}") if kind == "stale_context" and definition else ""
        left = with_fixes.get((kind, definition), 0)
        rows.append([name + part, without.get((kind, definition), 0), left, "" if left else badge("gone", "current")])
    headers = ["Simulated across the case", "Before", "Now", ""]
    show(table(headers, rows) if rows else muted("This profile simulates no findings in this case."))
