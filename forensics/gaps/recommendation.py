"""The answer to "may we go from this gap to that one?", and how sure it is."""

import math
from dataclasses import dataclass, replace
from typing import Literal

from forensics.config.durations import HOUR, MINUTE, in_words
from forensics.config.intervals import wilson_interval
from forensics.config.wording import counted
from forensics.gaps.pauses import Tally

MOST_UNCLEAR = 0.5
FEWEST_SAMPLED = 20

Outcome = Literal["change", "keep", "too_close", "no_verdict", "no_difference"]


@dataclass(frozen=True)
class Verdict:
    outcome: Outcome
    title: str
    headline: str
    certainty: str
    is_firm: bool = False  # no reading of the unclear pauses could overturn it


def decide(from_s: float, to_s: float, flips: Tally, weight: float) -> Verdict:
    """`weight` is what one conversation cut too soon costs, in conversations held too long."""
    verdict = _verdict(from_s, to_s, flips, weight)
    if verdict.outcome not in ("change", "keep"):
        return verdict
    answer_s, other_s = (to_s, from_s) if verdict.outcome == "change" else (from_s, to_s)
    return replace(verdict, certainty=verdict.certainty + _against_the_marks(answer_s, other_s, flips, weight))


def _verdict(from_s: float, to_s: float, flips: Tally, weight: float) -> Verdict:
    old, new = _spoken(from_s), _spoken(to_s)
    if not flips.pauses:
        return Verdict(
            "no_difference",
            "No difference in this log",
            f"No pause falls between {old} and {new}, so both give the same sessions.",
            "That says nothing of traffic that the log does not hold.",
        )
    headline = (
        f"{new} {'merges' if to_s > from_s else 'splits'} {counted(flips.pauses, 'pause')}: "
        f"{flips.continued:,} continued, {flips.new:,} {'was' if flips.new == 1 else 'were'} new, "
        f"{flips.unclear:,} unclear."
    )
    is_mostly_unclear = flips.unclear > MOST_UNCLEAR * flips.pauses
    if is_mostly_unclear and flips.sampled < FEWEST_SAMPLED:
        needed = min(FEWEST_SAMPLED - flips.sampled, math.ceil(flips.unclear - MOST_UNCLEAR * flips.pauses))
        ask = f"Mark at least {needed} of the unclear ones to get an answer."
        return Verdict(
            "no_verdict",
            "No verdict yet",
            headline,
            f"{flips.unclear / flips.pauses:.0%} of them cannot be read. {ask}",
        )

    # The longer gap wins when more than this share of the pauses continued.
    even = 1 / (1 + weight)
    if is_mostly_unclear:
        sampled = _share(flips.sampled_same, flips.sampled)
        low, likely, high = ((flips.continued + share * flips.unclear) / flips.pauses for share in sampled)
    else:
        low, likely, high = _share(flips.continued, flips.continued + flips.new)
    favoured_s = max(from_s, to_s) if likely > even else min(from_s, to_s)
    if low <= even <= high:
        chance = f"It leans to {_spoken(favoured_s)}, but by so little that it could be chance."
        if math.isclose(likely, even):
            chance = "The two costs are level."
        more = "Marking the unclear ones may settle it." if flips.unclear else "A longer export may settle it."
        return Verdict("too_close", "Too close to call", headline, f"{chance} {more}")

    # With every unclear pause against it, the answer must still be beyond chance.
    if likely > even:
        is_firm = _share(flips.continued, flips.pauses)[0] > even
    else:
        is_firm = _share(flips.continued + flips.unclear, flips.pauses)[2] < even
    if is_firm:
        certainty = (
            "The answer holds even if every unclear pause went the other way."
            if flips.unclear
            else "The difference is too large to be chance."
        )
    elif is_mostly_unclear:
        certainty = (
            f"The answer holds if the {flips.sampled:,} unclear pauses that were marked are typical of the rest."
        )
    else:
        certainty = "The answer holds if the unclear pauses are like the rest. Mark them to be surer."
    if favoured_s == to_s:
        return Verdict("change", f"{'Yes' if is_firm else 'Probably yes'}: move to {new}", headline, certainty, is_firm)
    return Verdict("keep", f"{'No' if is_firm else 'Probably not'}: stay at {old}", headline, certainty, is_firm)


def _against_the_marks(answer_s: float, other_s: float, flips: Tally, weight: float) -> str:
    """Why the answer is not the gap that matches more of the marks, if it is not."""
    same, new = flips.marked_same, flips.marked - flips.marked_same
    (agree, differ), worth = ((same, new), weight) if answer_s > other_s else ((new, same), 1 / weight)
    if differ <= agree:
        return ""
    if agree * worth > differ:
        mistake = "cutting a conversation too soon" if answer_s > other_s else "holding one too long"
        reason = f"The answer differs because {mistake} is weighed {worth:g} times as heavily."
    else:
        read = counted(flips.continued + flips.new - flips.marked, "pause")
        reason = f"The answer differs because it also counts the {read} that could be read without a mark."
    return f" The marks alone favour {_spoken(other_s)}, by {differ:,} to {agree:,}. {reason}"


def _spoken(seconds: float) -> str:
    minutes, rest = divmod(seconds, MINUTE)
    return counted(int(minutes), "minute") if seconds < HOUR and not rest else in_words(seconds)


def _share(hits: int, tries: int) -> tuple[float, float, float]:
    """The share, between the ends of Wilson's interval for it."""
    low, high = wilson_interval(hits / tries, tries)
    return low, hits / tries, high
