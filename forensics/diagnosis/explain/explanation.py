"""The answer to "why did it say that?". Its sentences hold none of the export's text, so they can be shared."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Literal, cast

import polars as pl

from forensics.config.vocabulary import Grade, Severity
from forensics.config.wording import counted
from forensics.requests.sent import BlockItem, ModelView, Row, SentMessage

Verdict = Literal["context_fault", "context_intact", "unknown"]


@dataclass(frozen=True, kw_only=True)
class Observation:
    """A cause or a symptom, as it stands at one turn."""

    kind: str
    title: str
    grade: Grade
    severity: Severity
    summary: str
    cure: str
    rows: list[Row] = field(default_factory=list)  # the stored rows that show it
    entries: list[BlockItem] = field(default_factory=list)  # ledger entries and memories
    unstored: list[str] = field(default_factory=list)  # text that was sent, and is no stored row
    finding_id: str | None = None
    drawn_on: float = 0.0  # how much of one of these texts comes back in the reply

    def as_dict(self) -> dict[str, Any]:
        named = {name: getattr(self, name) for name in ("kind", "title", "grade", "severity", "summary", "cure")}
        return named | {
            "message_ids": [row["id"] for row in self.rows],
            "entry_ids": [entry.id for entry in self.entries],
            "finding_id": self.finding_id,
        }


@dataclass(frozen=True)
class FactTrail:
    """Where a fact was given, and whether each later request still held it."""

    summary: str
    given: Row | None = None
    # key and message_id of each later turn; held is row, summary, elsewhere or no, and null where nothing shows it.
    turns: pl.DataFrame = field(default_factory=pl.DataFrame)
    left_at: Row | None = None
    removed_by: str | None = None  # window, summary, reset or conversation
    basis: str = "request"

    def as_dict(self) -> dict[str, Any]:
        return {
            "summary": self.summary,
            "given_in": self.given and self.given["id"],
            "left_at": self.left_at and self.left_at["id"],
            "removed_by": self.removed_by,
            "basis": self.basis,
            "turns": self.turns.drop("key", strict=False).to_dicts(),
        }


@dataclass(frozen=True)
class Difference:
    what: Literal["added", "dropped", "rewritten", "summarised"]
    before: SentMessage | None
    after: SentMessage | None

    @property
    def message(self) -> SentMessage:
        return cast(SentMessage, self.after or self.before)

    def as_dict(self) -> dict[str, Any]:
        sizes = {"chars_before": self.before, "chars_after": self.after}
        return {"what": self.what, "role": self.message.role, "message_id": self.message.id} | {
            name: len(sent.content) if sent else 0 for name, sent in sizes.items()
        }


@dataclass(frozen=True)
class RequestDiff:
    """This turn's request against that of the turn before."""

    previous_turn: Row
    differences: list[Difference]
    chars_before: int
    chars_after: int

    @property
    def summary(self) -> str:
        counts = Counter(difference.what for difference in self.differences)
        changes = ", ".join(f"{counted(count, 'message')} {what}" for what, count in counts.items()) or "no change"
        sizes = f"from {self.chars_before:,} to {self.chars_after:,} characters"
        return f"Since the request for row {self.previous_turn['id']}: {changes}; {sizes}."

    def as_dict(self) -> dict[str, Any]:
        return {
            "previous_message_id": self.previous_turn["id"],
            "chars_before": self.chars_before,
            "chars_after": self.chars_after,
            "differences": [difference.as_dict() for difference in self.differences],
        }


@dataclass(frozen=True, kw_only=True)
class Explanation:
    view: ModelView
    reply: Row | None
    verdict: Verdict
    summary: str
    symptoms: list[Observation]
    causes: list[Observation]  # likeliest first
    ruled_out: dict[str, str]  # kind and title
    missing_evidence: list[str]
    fact: FactTrail | None = None
    diff: RequestDiff | None = None

    @property
    def turn(self) -> Row:
        return self.view.turn

    @property
    def grade(self) -> str | None:
        return self.causes[0].grade if self.causes else None

    @property
    def headline(self) -> str:
        if self.verdict == "context_intact":
            by_profile = self.view.basis != "recorded"
            return "By the profile, no fault in the context" if by_profile else "No fault in the context"
        if self.verdict == "unknown":
            return "The evidence does not settle it"
        hedge = {"suspect": "Suspected", "simulated": "By the profile"}.get(self.causes[0].grade, "Cause")
        return f"{hedge}: {self.causes[0].title[0].lower()}{self.causes[0].title[1:]}"

    def as_dict(self) -> dict[str, Any]:
        return {
            "message_id": self.turn["id"],
            "reply_id": self.reply and self.reply["id"],
            **{name: self.turn[name] for name in ("tenant_id", "user_id", "conversation_id")},
            "summary": self.summary,
            "verdict": self.verdict,
            "grade": self.grade,
            "symptoms": [symptom.as_dict() for symptom in self.symptoms],
            "causes": [cause.as_dict() for cause in self.causes],
            "ruled_out": list(self.ruled_out),
            "missing_evidence": self.missing_evidence,
            "about": self.fact and self.fact.as_dict(),
            "since_last_turn": self.diff and self.diff.as_dict(),
        }
