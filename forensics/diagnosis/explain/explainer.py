"""Explains one reply from the findings at its turn and from what the model was sent."""

from dataclasses import replace

from forensics.diagnosis.explain import doubts
from forensics.diagnosis.explain.causes import causes_at
from forensics.diagnosis.explain.explanation import Explanation, FactTrail, Observation, Outcome, RequestDiff
from forensics.diagnosis.explain.fact_trail import follow_fact
from forensics.diagnosis.explain.losses import forgotten
from forensics.diagnosis.explain.request_diff import request_diff
from forensics.diagnosis.explain.request_grid import RequestGrid, request_grid
from forensics.diagnosis.explain.row_finder import RowFinder
from forensics.diagnosis.explain.stories import at_this_turn
from forensics.diagnosis.explain.turn_evidence import TurnEvidence, turns_beside
from forensics.provenance.sent import Row
from forensics.provenance.view import SentContext


class Explainer(RowFinder):
    def explain(self, key: int, about: str | None = None) -> Explanation:
        """`key` is a turn, or any row up to the next turn. `about` is a fact that the reply should have known."""
        sent = SentContext(self.case, self.rules, self.selection)
        evidence = TurnEvidence(self.case, self.rules, sent.at_turn(key), key)
        symptoms = list(filter(None, (at_this_turn(evidence, each) for each in evidence.of_role(symptoms=True))))
        causes, leads = causes_at(evidence)
        fact = follow_fact(evidence, about) if about and about.strip() else None
        if fact:
            causes = _with_fact(evidence, causes, fact)
        missing = [*doubts.unseen(evidence), *doubts.unaccounted(evidence, leads)]
        missing += [] if fact and fact.is_kept else doubts.lacking(evidence)
        is_open = bool(missing) or (fact is not None and fact.given is not None and not fact.is_kept)
        verdict: Outcome = "context_fault" if causes else "unknown" if is_open else "context_intact"
        present = {each.kind for each in (*causes, *leads)}
        present |= {finding["kind"] for finding in evidence.findings if finding["grade"] != "simulated"}
        ruled_out, not_checked = doubts.judged(evidence, present)
        not_checked |= {lead.kind: lead.summary for lead in leads if all(lead.kind != each.kind for each in causes)}
        explanation = Explanation(
            view=evidence.view,
            reply=evidence.reply,
            verdict=verdict,
            summary="",
            symptoms=symptoms,
            causes=causes,
            ruled_out=ruled_out,
            not_checked=not_checked,
            missing_evidence=list(doubts.unseen(evidence)) if causes else missing,
            sources=evidence.bearing.sources(),
            left_out=evidence.bearing.left_out(),
            fact=fact,
            diff=_diff(evidence, sent),
        )
        return replace(explanation, summary=" ".join(_sentences(explanation, is_rebuilt=self.case.info.rebuilt)))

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


def _with_fact(evidence: TurnEvidence, causes: list[Observation], fact: FactTrail) -> list[Observation]:
    """A fault of the request explains the loss; without one, the loss is the cause."""
    others = [cause for cause in causes if cause.kind != "forgotten_fact"]
    if fact.given is None or fact.removed_by is None:
        return others if fact.is_kept else causes
    row = evidence.bearing.marked(evidence.of_rows([fact.given["key"]])[0])
    lost = replace(forgotten(evidence, row, fact.removed_by), summary=fact.summary, severity="high")
    surer = [
        cause for cause in others if cause.grade == "observed" or any(line.key == row.key for line in cause.evidence)
    ]
    return [*surer, lost, *(cause for cause in others if cause not in surer)]


def _sentences(explanation: Explanation, *, is_rebuilt: bool) -> list[str]:
    opening = [] if explanation.reply else [f"No reply is {'logged' if is_rebuilt else 'stored'} for this turn."]
    fact = explanation.fact
    if not explanation.causes:
        symptoms = [symptom.summary for symptom in explanation.symptoms if symptom.severity != "low"]
        return [*opening, *symptoms[:1], *([fact.summary] if fact else []), _without_cause(explanation, is_rebuilt)]
    first, *others = explanation.causes
    # A second cause is described only if the reply draws on it too.
    second = [
        each.summary for each in others if each.drawn_on and each.grade == first.grade and each.kind != first.kind
    ]
    return [*opening, first.summary, *second[:1]]


def _without_cause(explanation: Explanation, is_rebuilt: bool) -> str:
    view = explanation.view
    if view.basis == "rebuilt":
        return "The profile shows nothing wrong. Only the request itself can clear the app."
    if view.basis != "recorded":
        return "There is no record of what was sent."
    if explanation.verdict == "unknown":
        return " ".join(["No cause shows, but the app is not cleared.", *explanation.missing_evidence[:2]])
    where = "the prompt or the model" if explanation.reply else "the provider's answer, or the code that saves it"
    rows = sum(sent.key is not None and sent.key < view.turn["key"] for sent in view.messages)
    earlier = f" and every earlier row ({rows:,})" if rows else ", the first of its conversation,"
    carried = f"The request carried this turn{earlier} as it was written. "
    limit = " The log cannot show what the app stored, deleted or displayed afterwards." * is_rebuilt
    return f"{'' if explanation.fact and explanation.fact.is_kept else carried}Look at {where}.{limit}"
