"""Explains one reply from the findings at its turn and from what the model was sent."""

from dataclasses import replace

from forensics.checks.registry import all_checks
from forensics.checks.requests.missing_rows import needs_whole_requests
from forensics.config.hedging import hedged
from forensics.config.wording import counted
from forensics.diagnosis.explain.cause_stories import told
from forensics.diagnosis.explain.causes import causes_at
from forensics.diagnosis.explain.explanation import Explanation, FactTrail, Observation, RequestDiff, Verdict
from forensics.diagnosis.explain.fact_trail import as_cause, follow_fact
from forensics.diagnosis.explain.request_diff import request_diff
from forensics.diagnosis.explain.request_grid import RequestGrid, request_grid
from forensics.diagnosis.explain.row_finder import RowFinder
from forensics.diagnosis.explain.turn_evidence import TurnEvidence, turns_beside
from forensics.requests.sent import Row
from forensics.requests.view import SentContext

_HEDGES = {"observed": "", "suspect": "This is a suspicion: ", "simulated": "If the profile describes the app, "}
_GET_REQUESTS = (
    "Load the app's request log, or a gateway's or a tracer's, with the messages; or paste this turn's prompt. "
    "For an app that logs none, the manual shows how to record them."
)
# What these kinds look for can be seen in a turn's own request, and nowhere else.
_NEED_THE_REQUEST = ("requests", "ordering")


class Explainer(RowFinder):
    def explain(self, key: int, about: str | None = None) -> Explanation:
        """`key` is a turn, or any row up to the next turn. `about` is a fact that the reply should have known."""
        sent = SentContext(self.case, self.rules, self.selection)
        evidence = TurnEvidence(self.case, self.rules, sent.at_turn(key))
        symptoms = list(filter(None, (told(evidence, finding) for finding in evidence.of_role(symptoms=True))))
        causes, doubts, replies = causes_at(evidence), _doubts(evidence), evidence.replies
        fact = follow_fact(evidence, about) if about and about.strip() else None
        if fact and (lost := as_cause(fact)):
            # A fault of the request explains the loss; without one, the loss is the cause.
            surer = [cause for cause in causes if cause.grade == "observed"]
            causes = [*surer, lost, *(cause for cause in causes if cause not in surer and cause.kind != lost.kind)]
        verdict: Verdict = "context_fault" if causes else "unknown" if doubts else "context_intact"
        if evidence.view.basis == "rebuilt":
            doubts.append(f"This turn's request, which would show what the profile only predicts. {_GET_REQUESTS}")
        explanation = Explanation(
            view=evidence.view,
            reply=next((reply for reply in replies if reply["key"] == key), replies[-1] if replies else None),
            verdict=verdict,
            summary="",
            symptoms=symptoms,
            causes=causes,
            ruled_out=_ruled_out(evidence, causes),
            missing_evidence=doubts,
            fact=fact,
            diff=_diff(evidence, sent),
        )
        return replace(explanation, summary=" ".join(_sentences(explanation)))

    def grid(self, key: int) -> RequestGrid | None:
        return request_grid(self.case, self.rules, key)

    def turns_beside(self, turn: Row) -> list[int]:
        return [key for key in turns_beside(self.case, turn) if key is not None]


def _diff(evidence: TurnEvidence, sent: SentContext) -> RequestDiff | None:
    """None for a first turn, and unless both requests are known in the same way."""
    previous, _ = turns_beside(evidence.case, evidence.turn)
    if evidence.view.basis not in ("recorded", "rebuilt") or previous is None:
        return None
    before = sent.at_turn(previous)
    return request_diff(before, evidence.view) if before.basis == evidence.view.basis else None


def _doubts(evidence: TurnEvidence) -> list[str]:
    """What keeps a turn with no cause from being called intact."""
    view, doubts = evidence.view, []
    if view.basis in ("example", "unknown"):
        if evidence.case.info.has_rows("requests"):
            doubts.append("This turn's request: none in the log is linked to it. Check that the log covers its time.")
        else:
            doubts.append(f"What the model was sent. {_GET_REQUESTS}")
            doubts.append("A profile of the app, from which the request could be rebuilt. Describe it on Definitions.")
    elif view.doubt:
        doubts.append(view.doubt)
    elif view.missing and len(view.messages) == 1 and needs_whole_requests(evidence.case, evidence.rules):
        doubts.append("The whole request. The log has only the user's text: if that is all, no history was sent.")
    failed = [run for run in evidence.scanned.runs if run.status == "failed"]
    return doubts + [f"The check {run.kind} crashed, so it found nothing. A scan gives the reason." for run in failed]


def _ruled_out(evidence: TurnEvidence, causes: list[Observation]) -> dict[str, str]:
    present = {cause.kind for cause in causes}
    present |= {finding["kind"] for finding in evidence.findings if finding["grade"] != "simulated"}
    is_seen = evidence.is_recorded and not evidence.view.doubt

    def was_checked(kind: str, family: str) -> bool:
        return is_seen or not (family in _NEED_THE_REQUEST or kind == "cross_user_leak")

    checks = (all_checks()[run.kind] for run in evidence.scanned.runs if run.status == "ran")
    return {
        check.kind: check.title
        for check in checks
        if not check.is_symptom and check.kind not in present and was_checked(check.kind, check.family)
    }


def _sentences(explanation: Explanation) -> list[str]:
    symptoms = [symptom for symptom in explanation.symptoms if symptom.severity != "low"]
    opening = [hedged(symptom.summary, symptom.grade) for symptom in symptoms[:1]]
    opening += [] if explanation.reply else ["No reply is stored for this turn."]
    fact: FactTrail | None = explanation.fact
    if not explanation.causes:
        return [*opening, *([fact.summary] if fact else []), _without_cause(explanation)]
    first, *others = explanation.causes
    hedge = _HEDGES[first.grade]
    told_first = hedge + first.summary[0].lower() + first.summary[1:] if hedge else first.summary
    # A second cause is told only if the reply draws on it too.
    second = [
        each.summary for each in others if each.drawn_on and each.grade == first.grade and each.kind != first.kind
    ]
    return [*opening, told_first, *(second[:1] or ([] if opening else [first.cure]))]


def _without_cause(explanation: Explanation) -> str:
    view = explanation.view
    if explanation.verdict == "unknown":
        lacking = "its request is not whole" if view.basis == "recorded" else "there is no record of what was sent"
        return f"No fault of the app shows at this turn, but {lacking}, so none is excluded."
    where = "the prompt or the model" if explanation.reply else "the provider's answer, or the code that saves it"
    if view.basis == "rebuilt":
        return f"If the profile describes the app, it sent the right conversation, so look at {where}."
    return f"{_carried(explanation)} The app sent the right conversation, so look at {where}."


def _carried(explanation: Explanation) -> str:
    view = explanation.view
    roles = [sent.role for sent in view.messages if sent.key is not None and sent.key < view.turn["key"]]
    history = f"{counted(len(roles), 'earlier row')} in {counted(roles.count('user'), 'exchange')}"
    carried = f"The request carried this turn and {history if roles else 'no earlier row'}"
    if not view.older_rows or explanation.fact:
        return f"{carried}."
    return f"{carried}; it left out {counted(view.older_rows, 'older row')}, which is no fault unless one was needed."
