"""A measured history as a profile, and where a given profile says otherwise."""

from forensics.case.case import Case
from forensics.config.durations import in_words, parse_duration
from forensics.config.profile import HISTORY, UNKNOWN, Definition, Profile
from forensics.config.profile_files import shipped_profile
from forensics.diagnosis.measure.history import History
from forensics.windows.descriptions import rule

# The gaps that apps tend to be given, likeliest first.
_USUAL_GAPS = "30m 1h 15m 10m 5m 20m 45m 2h 4h 1d 6h 8h 12h 3h 90m 2m 2d 7d"
_USUAL_GAPS_S = tuple(map(parse_duration, _USUAL_GAPS.split()))


def measured_gap_s(history: History, gap_s: float) -> float:
    """The gap in force if the evidence allows it, else a round one that it does."""
    if not history.resets_after_s:
        return gap_s
    crossed, not_crossed = history.resets_after_s
    return next((each for each in (gap_s, *_USUAL_GAPS_S) if crossed <= each < not_crossed), max(crossed, 1.0))


def measured_definition(history: History) -> Definition:
    is_exchanges = history.unit == "exchanges"
    changes = {
        "window": history.window,
        "size": history.exchanges if is_exchanges else history.rows or history.budget_chars,
        "unit": "exchanges" if is_exchanges else "rows",
    }
    definition = UNKNOWN.model_copy(update=changes)
    reaches_back = definition.type.reaches_back
    drop_stale = reaches_back and history.resets_after_s is not None
    # Old questions do no harm when their answers come with them, as in the fix that sends replies.
    intended = reaches_back and not drop_stale and bool(history.sends_assistant_turns)
    return definition.model_copy(update={"drop_stale": drop_stale, "intended": intended})


def ledger_definitions(case: Case) -> dict[str, Definition]:
    """A part for each kind in the ledger, which shows what was written and not how long it is kept."""
    names = {definition.reads: name for name, definition in shipped_profile("legacy").all_definitions.items()}
    kinds = [kind for kind in case.info.ledger_kinds if kind not in ("messages", "turns", HISTORY)]
    return {names.get(kind, kind): UNKNOWN.model_copy(update={"reads": kind}) for kind in kinds}


def measured_profile(case: Case, history: History, name: str, gap_s: float, given: Profile | None) -> Profile:
    """What was not measured stays as the given profile has it, or unknown."""
    base = given or Profile(name=name, definitions={HISTORY: UNKNOWN, **ledger_definitions(case)})
    changes: dict[str, object] = {
        "name": name,
        "description": f"Measured from {history.basis.replace('_', ' ')}. {history.summary}",
        "gap": measured_gap_s(history, gap_s),
    }
    if history.window != "unknown":
        changes["definitions"] = base.definitions | {HISTORY: measured_definition(history)}
    if history.sends_assistant_turns is not None:
        changes["sends_assistant_turns"] = history.sends_assistant_turns
    return base.model_copy(update=changes)


def evident_profile(case: Case, history: History, gap_s: float) -> Profile:
    """The measured history, and the ledger's lists under the example's rules, as a scan assumes them."""
    measured, example = (
        measured_profile(case, history, "measured", gap_s, None),
        shipped_profile("legacy").all_definitions,
    )
    lists = {name: example.get(name, part) for name, part in measured.definitions.items() if name != HISTORY}
    return measured.model_copy(update={"definitions": measured.definitions | lists})


def disagreements(history: History, profile: Profile, gap_s: float) -> list[str]:
    shows = "the requests show" if history.basis == "requests" else "the token counts suggest"
    declared, found = profile.history, []
    if _window_differs(history, declared):
        found.append(f"The profile's history is “{rule(declared)}”, but {shows} {history.window_words}.")
    if {profile.sends_assistant_turns, history.sends_assistant_turns} == {True, False}:
        said, seen = ("sent", "not") if profile.sends_assistant_turns else ("not sent", "sent")
        found.append(f"The profile says that replies are {said}, but {shows} that they are {seen}.")
    ends_with_session = declared.drop_stale or (declared.type.select and not declared.type.reaches_back)
    if history.resets_after_s and measured_gap_s(history, gap_s) != gap_s:
        found.append(f"The gap is {in_words(gap_s)}, but {shows} a reset after {history.reset_words}.")
    elif history.resets_after_s and declared.type.keeps_last and not ends_with_session:
        found.append(f"The profile's history outlasts a session, but {shows} a reset after {history.reset_words}.")
    elif ends_with_session and not history.resets_after_s and (history.longest_pause_s or 0) > gap_s:
        pause = in_words(history.longest_pause_s or 0)
        found.append(f"The profile's history ends with the session, but {shows} it carried across {pause}.")
    return found


def _window_differs(history: History, declared: Definition) -> bool:
    if history.window == "unknown" or not declared.type.is_known:
        return False
    is_empty = declared.type.is_empty or declared.size == 0
    if is_empty or history.window == "nothing":
        return is_empty != (history.window == "nothing")
    size, is_exchanges = declared.size or 0, declared.unit == "exchanges"
    if history.window in ("all", "session"):
        # A limit that no conversation reached is not contradicted. Tool rows can make an exchange long.
        return declared.type.keeps_last and (history.longest_rows or 0) > size * (4 if is_exchanges else 1)
    if declared.window != history.window:
        return True
    if history.budget_chars:
        return not 0.7 < size / history.budget_chars < 1.4
    if is_exchanges:
        return size != history.exchanges
    # A limit may count the current message.
    return history.unit == "exchanges" or size - (history.rows or 0) not in (0, 1)
