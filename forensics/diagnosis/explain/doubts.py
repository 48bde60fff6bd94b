"""What keeps a turn with no cause from being cleared, and which kinds could not be judged at it."""

import re
from collections.abc import Iterator

import polars as pl

from forensics.checks.registry import all_checks
from forensics.checks.requests.call_check import CallCheck
from forensics.config.wording import counted
from forensics.diagnosis.explain import log_alone
from forensics.diagnosis.explain.explanation import Observation
from forensics.diagnosis.explain.past import CUT_OFF
from forensics.diagnosis.explain.turn_evidence import TurnEvidence
from forensics.provenance.reading import CallAccount, Evidence
from forensics.provenance.tables import turn_calls
from forensics.provenance.tool_traffic import UNFILLED
from forensics.text.statements import denies_of_self, refers_back, relative_days

_GET_REQUESTS = (
    "Load the app's request log, or a gateway's or a tracer's, with the messages; or paste this turn's prompt. "
    "For an app that logs none, the manual shows how to record them."
)
_STATUS_CHARS = 100
_NEVER_CLEARED = ("reply_altered", "system_prompt_lost", "cross_user_leak")
_FAILED = re.compile(r"^\W*$|^\W*(\w*error|exception|traceback|null|none|timed? ?out)\b|truncated|\bomitted\b", re.I)
_EARLIER_DAY = re.compile(r"(?i)\b(yesterday|last (time|week|session)|(previous|other) (chat|conversation|day))\b")
# What a user did in the app, or did not get from it. Unlike what they said, no call shows either.
_OFF_THE_RECORD = re.compile(
    r"\bI(?:['’]ve| have| had| just| already)* (?:did |(?=\w+ed\b|reset))"
    r"(?:clear|reset|delet|paste|attach|upload|edit|regenerat|interrupt|click|start\w* (?:a new chat|over))"
    r"|\b(?:you (?:never|didn['’]t|did not) (?:sa(?:id|y)|ask|t(?:old|ell)|sen[dt]|show)"
    r"|I (?:never|didn['’]t|did not) (?:s(?:aw|ee)|hear|g[oe]t (?:that|it|your|any|a reply)))",
    re.IGNORECASE,
)
_IN_UTC = re.compile(r"\d(Z|\+00:?00)\b|\b(UTC|GMT)\b")
_ODDITIES = {
    "unpaired": "A tool was called several times at once, and nothing shows which result is which call's.",
    "same_result": "A tool gave the same result as to an earlier call with other arguments.",
    "taken_as_edit": "The call goes on from before the last turn. That was taken for an edit, but may be a loss.",
    "reply_unwritten": "A stored reply of this turn was returned by none of its calls.",
    "tied": "Rows with the same time were sent in another order than they are stored.",
}


def unseen(evidence: TurnEvidence) -> Iterator[str]:
    """Why the call cannot be vouched for, whatever it held."""
    view, account = evidence.view, evidence.account
    if account is None and evidence.case.info.has_rows("requests"):
        yield "This turn's request: none in the log is linked to it. Check that the log covers its time."
    elif account is None:
        yield f"What the model was sent. {_GET_REQUESTS}"
        if view.basis != "rebuilt":
            yield "A profile of the app, from which the request could be rebuilt. Describe it on Definitions."
    elif view.doubt:
        yield view.doubt
    elif _is_bare_turn(account):
        yield "The whole request. The log has only the user's text: if that is all, no history was sent."
    elif evidence.reply and _only_called_tools(account):
        yield "The call that wrote the reply. The turn's last call in the log was answered with a tool's call alone."
    if account:
        yield from log_alone.newer_message(evidence, account)
    failed = (run for run in evidence.scanned.runs if run.status == "failed")
    yield from (f"The check {run.kind} crashed, so it found nothing. A scan gives the reason." for run in failed)


def _is_bare_turn(account: CallAccount) -> bool:
    call = account.call
    return bool(call["is_bare_text"] and call["earlier_rows"] and not (call["provider_history"] or call["keys"]))


def _only_called_tools(account: CallAccount) -> bool:
    call = account.call
    logged = f"SELECT len(response_items) FROM requests WHERE key = {call['request']}"
    return call["wrote"] is None and call["response_item"] is None and bool(account.shard.case.db.value(logged))


def unaccounted(evidence: TurnEvidence, leads: list[Observation]) -> Iterator[str]:
    """What the call held, or its reply draws on, that does not add up."""
    if (account := evidence.account) is None:
        return
    for lead in leads:
        if lead.is_dismissed or all(line.is_sent for line in lead.evidence) or lead.kind in _NEVER_CLEARED:
            yield f"{lead.summary} That {'finding was dismissed' if lead.is_dismissed else 'may be by design'}."
    yield from dict.fromkeys(_ODDITIES[each["what"]] for each in account.noted(*_ODDITIES))
    lines = evidence.lines
    unsourced = (line for line in lines if _is_unaccounted(line) or (line.key is None and evidence.is_recalled(line)))
    if drawn := sum(bool(evidence.bearing.drawn_on(line)) for line in unsourced):
        yield f"The reply draws on {counted(drawn, 'line')} of the request that nothing in the case accounts for."
    elif added := sum(
        line.origin == "unknown" and line.role in ("user", "assistant") and not line.part for line in lines
    ):
        yield f"The history holds {counted(added, 'line')} that nothing in the case accounts for."
    if any(line.origin == "other_conversation" and evidence.bearing.drawn_on(line) for line in lines):
        yield "The reply draws on what was remembered from another conversation, which may no longer be true."
    said = evidence.exchange
    if said.is_disputed and any(line.block is not None and evidence.bearing.drawn_on(line) for line in lines):
        yield "The user objects to the reply, which draws on a prompt or a tool's result that may be wrong."
    if said.is_at_a_loss and (refers_back(f"{said.turn} {said.following}") or evidence.past.writers):
        yield "The reply does not know something that the app may have been told before the case begins."
    yield from log_alone.appended_edit(evidence, account)
    yield from _suspicious(evidence, account)
    if str(account.call["finish_reason"]).lower() in CUT_OFF:
        yield "The provider ended the reply early, at a limit on its length or by a filter."


def _is_unaccounted(line: Evidence) -> bool:
    is_only_written = line.via is not None and line.key is None  # by a side call, from no row
    return line.origin == "unknown" or is_only_written or line.is_loose


def _suspicious(evidence: TurnEvidence, account: CallAccount) -> Iterator[str]:
    """Signs that what was sent faithfully was wrong before it was sent."""
    call, own = account.call, [line.text for line in account.lines if line.block is not None and line.role != "tool"]
    if _EARLIER_DAY.search(evidence.turn["content"]) and refers_back(evidence.turn["content"]) and not evidence.absent:
        yield "The turn speaks of what was said on an earlier day, which the case may not hold."
    said = evidence.exchange
    if _OFF_THE_RECORD.search(said.following) or (said.falls_short and _OFF_THE_RECORD.search(said.turn)):
        yield "The user tells of something that they did or saw in the app, which may differ from what was recorded."
    if any(map(UNFILLED.search, own)):
        yield "The request holds what looks like a placeholder that was not filled, or text that was not decoded."
    if relative_days(evidence.turn["content"]) and any(map(_IN_UTC.search, own)):
        yield "The turn speaks of a day, and the prompt gives the time in UTC, which may be another day for the user."
    results = [item["text"] for item in account.items[call["turn_position"] or 0 :] if item["role"] == "tool"]
    if any(_FAILED.search(f"{result[:60]} {result[-120:]}") for result in results):
        yield "A tool's result in this turn is empty, cut short or an error."
    elif results and len(results[-1]) <= _STATUS_CHARS and denies_of_self(said.reply):
        yield "The reply says what it cannot do after a short result. The tool may have returned more than was sent."
    before = turn_calls(account.shard, account.rules).filter(pl.col("key") < call["key"], stream=call["stream"])
    if before.height and before["tools_item"][-1] is not None and call["tools_item"] is None:
        yield "The call has no tools, though the one before it had."
    if before["unseen"].list.len().sum():
        yield "An earlier call held something that cannot be read, such as a picture, and this one no longer does."


def lacking(evidence: TurnEvidence) -> Iterator[str]:
    """What did not reach the model, or is not known to have."""
    if (account := evidence.account) is None:
        return
    if rows := evidence.absent:
        reworded = sum(row.fate == "reworded" for row in rows)
        in_other_words = f", {reworded:,} of them only in other words" if reworded else ""
        yield f"{counted(len(rows), 'earlier row').capitalize()} did not reach the model as written{in_other_words}."
    if account.has_unread_roles:
        yield "The history is a transcript whose labels name no roles, so who is given which line was not checked."
    yield from log_alone.unproved_history(evidence, account)


def judged(evidence: TurnEvidence, present: set[str]) -> tuple[dict[str, str], dict[str, str]]:
    """The kinds that are ruled out, with their titles; and the rest, with the reason why they are not."""
    ruled_out, not_checked = {}, {}
    for run in evidence.scanned.runs:
        check = all_checks()[run.kind]
        if check.is_symptom or check.kind in present:
            continue
        reason = run.reason
        if run.status == "ran" and (isinstance(check, CallCheck) or check.family == "ordering"):
            reason = _blindness(evidence, check)
        if reason:
            not_checked[check.kind] = reason
        elif check.family != "repeats":  # those need other replies, and say nothing of this call
            ruled_out[check.kind] = check.title
    return ruled_out, not_checked


def _blindness(evidence: TurnEvidence, check: object) -> str | None:
    if (account := evidence.account) is None:
        return "needs this turn's request"
    if account.call["unseen"]:
        return "part of what the model could read is unseen"
    if getattr(check, "kind", None) == "forgotten_fact" and evidence.absent:
        return "rows were left out, and a need for one may not show in the words"
    if getattr(check, "kind", None) == "turn_not_sent" and any(log_alone.newer_message(evidence, account)):
        return "no later call shows whether the user wrote a new message"
    return check.blind(account) if isinstance(check, CallCheck) else None
