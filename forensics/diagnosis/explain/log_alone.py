"""What a request log leaves open at a turn, and the stored messages would settle."""

from collections.abc import Iterator
from itertools import pairwise

import polars as pl

from forensics.config.wording import counted
from forensics.diagnosis.explain.turn_evidence import TurnEvidence
from forensics.provenance.reading import CallAccount
from forensics.provenance.tables import calls, turn_calls
from forensics.text.matching import DISTINCTIVE_BYTES, flat, likeness
from forensics.text.statements import numbers

_ADD_THE_STORE = "Add the stored messages."
# An edit may add words, so long as the two versions stay this much alike.
_VERSION = 0.7


def newer_message(evidence: TurnEvidence, account: CallAccount) -> Iterator[str]:
    """Only a later call's history shows a message that was not sent."""
    if not evidence.case.info.rebuilt or account.call["turn_position"] is None:
        return
    key = account.call["key"]
    own = calls(account.shard, account.rules).filter(stream=account.call["stream"], purpose="reply")
    later = own.filter(pl.col("key") > key)["key"].n_unique()
    is_repeated = own.filter(key=key)["response_item"].count() > 1
    is_behind = own.filter(pl.col("key") < key)["turn_position"].tail(3).null_count() > 1
    if (is_repeated and not later) or (is_behind and later < 2):
        yield (
            "The log ends before it shows whether a newer message was not sent: this one was answered twice, or the "
            f"calls before it lacked theirs. {_ADD_THE_STORE}"
        )


def appended_edit(evidence: TurnEvidence, account: CallAccount) -> Iterator[str]:
    """An app that appends an edit or a regeneration leaves the same log as a user who writes the message again."""
    if not evidence.case.info.rebuilt:
        return
    call, held = account.call, set(account.call["keys"] or ())
    asked = sorted(
        (key, row["content"])
        for key, row in account.earlier.items()
        if row["role"] == "user" and row["stream"] == call["stream"]
    )
    for (start, first), (end, second) in pairwise(asked):
        if start not in held or not _is_version(first, second):
            continue
        replaced = map(account.of_row, held.intersection(range(start, end)))
        if end == call["key"] or any(map(evidence.bearing.drawn_on, replaced)):
            yield (
                "The request holds a message and then a version of it. If the user edited or regenerated the first, "
                f"it should have been left out. {_ADD_THE_STORE}"
            )
            return


def _is_version(first: str, second: str) -> bool:
    """It keeps every word but for one number. With more changed, it is the same question about another thing."""
    old, new = (frozenset(flat(text).split()) for text in (first, second))
    lost = old - new
    keeps_words = len(lost) <= 1 and lost == numbers(lost)
    return len(first.encode()) >= DISTINCTIVE_BYTES and keeps_words and likeness(old, new) >= _VERSION


def unproved_history(evidence: TurnEvidence, account: CallAccount) -> Iterator[str]:
    if not evidence.case.info.rebuilt:
        return
    call = account.call
    turns = turn_calls(account.shard, account.rules).filter(stream=call["stream"])
    # A conversation's only turn, in several lines, may be a prompt that the app filled in.
    if turns.height == 1 and not call["earlier_rows"] and "\n" in evidence.turn["content"].strip():
        yield f"Nothing in the log shows which part of this message a person wrote. {_ADD_THE_STORE}"
    asked = sum(row["role"] == "user" and row["stream"] == call["stream"] for row in account.earlier.values()) - 1
    if unproved := asked - turns.filter(pl.col("key") < call["key"])["reply"].count():
        yield (
            f"The log lacks the call or the response for {counted(unproved, 'earlier turn')}, so that history could "
            f"not be checked. {_ADD_THE_STORE}"
        )
