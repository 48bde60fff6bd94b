"""The causes that stand at one turn, likeliest first."""

from dataclasses import replace

import polars as pl

from forensics.config.vocabulary import GRADES, SEVERITIES
from forensics.diagnosis.explain.cause_stories import told
from forensics.diagnosis.explain.explanation import Observation
from forensics.diagnosis.explain.turn_evidence import Finding, TurnEvidence
from forensics.text.topics import stems

# A reply draws on a text when it takes up this many of its topic words, and this share of them.
_FEWEST_WORDS = 3
_LEAST_SHARE = 0.3


def causes_at(evidence: TurnEvidence) -> list[Observation]:
    findings = [finding for finding in evidence.of_role(symptoms=False) if _can_stand(evidence, finding)]
    stories = filter(None, (told(evidence, finding) for finding in [*findings, *_stripped_by_profile(evidence)]))
    weighed = [_weighed(evidence, cause) for cause in stories]
    ranked = sorted((cause for cause in weighed if cause.drawn_on or cause.severity != "low"), key=_likelihood)
    titles = [cause.title for cause in ranked]
    return [cause for place, cause in enumerate(ranked) if titles.index(cause.title) == place]


def _likelihood(cause: Observation) -> tuple[object, ...]:
    """One whose rows the reply draws on outranks one that is merely present. A tie is only a risk until it is seen."""
    is_risk = cause.kind == "tie_inversion" and cause.grade == "simulated"
    is_quoted = bool(cause.drawn_on and cause.entries)  # the very text was in the prompt
    order = (GRADES.index(cause.grade), not is_quoted, -cause.drawn_on, SEVERITIES.index(cause.severity))
    return is_risk, not cause.drawn_on, *order


def _can_stand(evidence: TurnEvidence, finding: Finding) -> bool:
    """A recorded request overrules a simulation, except of old rows, which `told` looks for in it."""
    if finding["grade"] != "simulated":
        return True
    if evidence.is_recorded:
        return bool(finding["kind"] == "stale_context")
    return evidence.rules.profile_applies


def _stripped_by_profile(evidence: TurnEvidence) -> list[Finding]:
    """A profile that sends no replies gets one finding for the whole case, though it holds at every turn."""
    if evidence.view.basis != "rebuilt" or evidence.rules.profile.sends_assistant_turns is not False:
        return []
    finding = {"kind": "role_stripped", "grade": "simulated", "severity": "high", "key": evidence.turn["key"]}
    return [finding | {"id": None, "summary": "", "details": None, "message_keys": []}]


def _weighed(evidence: TurnEvidence, cause: Observation) -> Observation:
    """With `drawn_on`, and with the row or entry that the reply draws on first."""
    texts = [*(row["content"] for row in cause.rows), *(entry.content for entry in cause.entries), *cause.unstored]
    answer = "\n".join(reply["content"] for reply in evidence.replies)
    asked, answered, *others = map(set, stems(pl.Series([evidence.turn["content"], answer, *texts])).to_list())
    shares = []
    for words in others:
        # What the user has just said explains itself.
        taken = len(words & answered - asked)
        share = taken / max(len(words), 1)
        shares.append(taken * share if taken >= _FEWEST_WORDS and share >= _LEAST_SHARE else 0.0)
    if not any(shares):
        return cause
    best, rows, entries = shares.index(max(shares)), list(cause.rows), list(cause.entries)
    if best < len(rows):
        rows.insert(0, rows.pop(best))
    elif best < len(rows) + len(entries):
        entries.insert(0, entries.pop(best - len(rows)))
    return replace(cause, drawn_on=max(shares), rows=rows, entries=entries)
