"""A replay's results, as they are stored, and how much they show."""

from math import comb

from pydantic import BaseModel, computed_field

from forensics.config.wording import counted

_UNLIKELY = 0.05


class Trial(BaseModel):
    reply: str | None = None
    failure: str | None = None
    is_cut: bool = False
    matched: bool | None = None  # by comparing words
    corrected: bool | None = None  # by a person

    @property
    def repeats(self) -> bool | None:
        return self.matched if self.corrected is None else self.corrected

    @property
    def outcome(self) -> str:
        if self.failure:
            return f"failed: {self.failure}"
        remarks = ["repeats the old answer" if self.repeats else "does not repeat it"]
        remarks += ["corrected by a person"] * (self.repeats != self.matched)
        return ", ".join(remarks + ["cut at the token limit"] * self.is_cut)


class Arm(BaseModel):
    title: str
    trials: list[Trial] = []

    @computed_field  # type: ignore[prop-decorator]
    @property
    def answered(self) -> int:
        return sum(trial.failure is None for trial in self.trials)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def repeated(self) -> int:
        return sum(bool(trial.repeats) for trial in self.trials)

    @property
    def tally(self) -> str:
        failed = len(self.trials) - self.answered
        replies = f"{self.repeated} of {counted(self.answered, 'reply', 'replies')} repeated the old answer"
        failures = f"; {counted(failed, 'trial')} failed" if failed else ""
        return (replies if self.answered else "no reply") + failures


class Replay(BaseModel):
    id: str
    ran_at: str
    identity: str  # of the turn
    message_id: str
    tenant_id: str | None
    user_id: str
    conversation_id: str | None
    basis: str
    switch: str
    base_url: str
    model: str
    temperature: float
    arms: tuple[Arm, Arm]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def conclusion(self) -> str:
        first, second = self.arms
        if not (first.answered and second.answered):
            return "An arm got no reply, so the two cannot be compared."
        chance = chance_of_split(first.repeated, first.answered, second.repeated, second.answered)
        if not first.repeated and not second.repeated:
            return "Neither arm repeated the old answer. That says nothing about the switch: a few trials prove little."
        if first.repeated * second.answered == second.repeated * first.answered:
            seen = "The arms did not differ."
        else:
            how_often = f"{chance:.0%}" if chance >= 0.01 else "under 1%"
            seen = f"If the switch did nothing, a split this uneven would still turn up {how_often} of the time."
        if chance < _UNLIKELY:
            return f"{seen} That is evidence for this one turn and this model."
        return (
            f"{seen} {counted(first.answered + second.answered, 'reply', 'replies')} prove little: take it as a hint."
        )


def chance_of_split(hits: int, trials: int, other_hits: int, other_trials: int) -> float:
    """Fisher's exact test, two-sided."""
    total = hits + other_hits
    ways = [comb(trials, here) * comb(other_trials, total - here) for here in range(total + 1)]
    return sum(count for count in ways if count <= ways[hits]) / sum(ways)
