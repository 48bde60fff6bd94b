"""For each kind of cause, the edit that takes it out of a call, or why there is none."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import NamedTuple, Protocol

import polars as pl

from forensics.checks.storage.duplicate_write import DUPLICATE_WRITE
from forensics.checks.windows.wrong_date import with_date
from forensics.provenance.reading import CallAccount, Evidence
from forensics.provenance.sent import ModelView
from forensics.provenance.tables import turn_calls
from forensics.replay.prompt import Change, Item, Prompt

MOST_RESTORED = 200

_NUMBER = re.compile(r"\d+(?:[.,:]\d+)*")


class Cause(Protocol):
    """What a repair reads of an explanation's cause."""

    @property
    def kind(self) -> str: ...
    @property
    def title(self) -> str: ...
    @property
    def evidence(self) -> Sequence[Evidence]: ...
    @property
    def finding_id(self) -> str | None: ...


class Repair(NamedTuple):
    prompt: Prompt
    in_words: str  # completes "With ...", and holds no text of the export
    changes: Sequence[Change] = ()  # where it is only lines removed and rows restored


class NoRepairError(Exception):
    """Why a cause cannot be taken out of the call."""


def repair(cause: Cause, view: ModelView) -> Repair:
    if cause.kind not in REPAIRS:
        raise NoRepairError(NO_REPAIR.get(cause.kind, "its check does not say what to change in a request"))
    prompt = Prompt.of(view)
    repaired = REPAIRS[cause.kind](prompt, cause.evidence, view)
    if repaired.prompt.messages == prompt.messages:
        raise NoRepairError("its evidence is not in the messages of the call that wrote the reply")
    return repaired


def left_out(view: ModelView) -> list[Evidence]:
    """The newest of the rows that could be restored."""
    if view.account:
        return view.account.left_out[-MOST_RESTORED:]
    rows = (row for row in view.missing if row["content"].strip() and row["role"] != "system")
    return [
        Evidence(
            text=row["content"],
            origin="this_conversation",
            role=row["role"],
            message_id=row["id"],
            key=row["key"],
            fate="missing",
        )
        for row in rows
    ]


def _by(prompt: Prompt, in_words: str, removed: Sequence[Evidence] = (), restored: Sequence[Evidence] = ()) -> Repair:
    absent = {line.key if line.key is not None else line.text: line for line in restored if line.text.strip()}
    changes = [Change("remove", line) for line in removed if line.is_sent]
    changes += [Change("restore", line) for line in absent.values() if not line.is_sent]
    return Repair(prompt.changed(changes), in_words, changes)


def _remove(prompt: Prompt, evidence: Sequence[Evidence], view: ModelView) -> Repair:
    return _by(prompt, "those lines removed", [line for line in evidence if not _is_the_turn(line, view)])


def _remove_from(origin: str) -> "_Repairer":
    """The evidence also holds what shows them to be wrong, and only some of many."""

    def remove(prompt: Prompt, evidence: Sequence[Evidence], view: ModelView) -> Repair:
        lines = [*evidence, *(view.account.lines if view.account else ())]
        own = {(line.position, line.text): line for line in lines if line.origin == origin}
        return _by(prompt, "those lines removed", list(own.values()))

    return remove


def _remove_other_conversation(prompt: Prompt, evidence: Sequence[Evidence], view: ModelView) -> Repair:
    """Not all of that origin, since a memory reaches across conversations on purpose."""
    return _remove(prompt, _all_of(evidence, view, "other_conversation"), view)


def _restore(prompt: Prompt, evidence: Sequence[Evidence], view: ModelView) -> Repair:
    return _by(prompt, "those rows restored", restored=evidence)


def _restore_missing(prompt: Prompt, evidence: Sequence[Evidence], view: ModelView) -> Repair:
    rows = [row for row in left_out(view) if row.fate == "missing" and row.origin == "this_conversation"]
    return _by(prompt, "the missing rows restored", restored=[*evidence, *rows])


def _restore_history(prompt: Prompt, evidence: Sequence[Evidence], view: ModelView) -> Repair:
    rows = [row for row in left_out(view) if row.origin == "this_conversation"]
    return _by(prompt, "the history restored", restored=[*evidence, *rows])


def _restore_system(prompt: Prompt, evidence: Sequence[Evidence], view: ModelView) -> Repair:
    """As it was logged, if the call has none at all. The evidence holds only the first of its messages."""
    in_words = "the system prompt restored"
    if view.account and not view.account.call["system_chars"] and (lost := _earlier_system_prompt(view.account)):
        lines = (Evidence(text=item.text, origin="app", role="system", fate="missing") for item in lost)
        return Repair(prompt.of_items([*lost, *prompt.items]), in_words, [Change("restore", line) for line in lines])
    return _by(prompt, in_words, restored=[line for line in evidence if line.role == "system"])


def _earlier_system_prompt(account: CallAccount) -> list[Item]:
    """What opened the conversation's last call that had one, less what was added for that call alone."""
    call = account.call
    before = turn_calls(account.shard, account.rules).filter(
        pl.col("key") < call["key"], pl.col("system_chars") > 0, stream=call["stream"]
    )
    calls = (replace(account, call=each) for each in before.tail(2).to_dicts())
    openings = [list(takewhile(lambda item: item["role"] == "system", each.items)) for each in calls]
    return [
        Item((json.loads(item["raw"]),), "system", item["text"])
        for opening in openings[-1:]
        for item in opening
        if item is opening[0] or item in openings[0]
    ]


def _match_the_store(prompt: Prompt, evidence: Sequence[Evidence], view: ModelView) -> Repair:
    if not any(line.is_sent for line in evidence):
        return _restore_history(prompt, evidence, view)
    unstored = {place for place, sent in enumerate(view.items) if sent.origin == "unstored"}
    unstored |= {line.position for line in evidence if line.position is not None}
    kept = prompt.of_items(item for item in prompt.items if item.position not in unstored)
    return Repair(kept, "the messages that the store lacks removed", _remove(prompt, evidence, view).changes)


def _stale(prompt: Prompt, evidence: Sequence[Evidence], view: ModelView) -> Repair:
    today = view.account and view.account.call["created_at"]
    for line in evidence:
        if today and line.message_id is None and (text := with_date(line.text, today.date())):
            return Repair(prompt.rewritten(line, text), "the date put right")
    return _remove(prompt, evidence, view)


def _supersede(prompt: Prompt, evidence: Sequence[Evidence], view: ModelView) -> Repair:
    notes = [line for line in evidence if line.block is not None]
    return _by(prompt, "the correction in place of the old fact", notes, evidence)


def _put_fact_right(prompt: Prompt, evidence: Sequence[Evidence], view: ModelView) -> Repair:
    """Only the figure, where one is wrong. Otherwise the row's own words take the line's place."""
    rows = [line.text for line in evidence if line.block is None]
    for line in evidence:
        if line.block is not None and (source := line.source_text or next(iter(rows), None)):
            sent, written = (set(_NUMBER.findall(text)) for text in (line.text, source))
            if len(sent - written) == len(written - sent) == 1:
                source = re.sub(rf"(?<!\d){re.escape(min(sent - written))}(?!\d)", min(written - sent), line.text)
            prompt = prompt.rewritten(line, source)
    return Repair(prompt, "the fact as it was written")


def _reorder(prompt: Prompt, evidence: Sequence[Evidence], view: ModelView) -> Repair:
    return Repair(prompt.in_order(), "the rows in the order written")


def _send_once(prompt: Prompt, evidence: Sequence[Evidence], view: ModelView) -> Repair:
    """Of the messages that read the same, those that stand for a row stay, but only the last of a row stored twice."""
    evidence = _all_of(evidence, view, "doubled")
    items, twice = list(prompt.items), _stored_twice(prompt, view)
    for role, words in {(line.role, tuple(line.text.split())) for line in evidence if line.text.strip()}:
        same = [item for item in items if (item.role, tuple(item.text.split())) == (role, words)]
        rows = [item for item in same if item.key is not None]
        spare = [item for item in rows if item.key in twice][:-1]
        kept = rows if len(rows) < len(same) else [item for item in rows if item not in spare]
        items = [item for item in items if item not in same or item in (kept or same[:1])]
    return Repair(prompt.of_items(items), "each message sent once")


def _stored_twice(prompt: Prompt, view: ModelView) -> set[int | None]:
    """The keys of copies and of their originals, which tell them from what was really said again."""
    if view.account is None:  # a rebuilt prompt, in which any row may be one
        return {item.key for item in prompt.items}
    return set(DUPLICATE_WRITE.find(view.account.shard, view.account.rules)["message_keys"].explode().drop_nulls())


def _put_roles_right(prompt: Prompt, evidence: Sequence[Evidence], view: ModelView) -> Repair:
    roles = {line.stored["key"]: line.stored["role"] for line in view.lines if line.stored}

    def spoken(item: Item) -> Item:
        role = roles.get(item.key, item.role)
        return item if role == item.role else replace(Item.of(role, item.text, item.key), position=item.position)

    return Repair(prompt.of_items(map(spoken, prompt.items)), "each row under its own role")


def _pair_tools(prompt: Prompt, evidence: Sequence[Evidence], view: ModelView) -> Repair:
    return Repair(prompt.without_orphans(), "the unpaired calls and results removed")


def _all_of(evidence: Sequence[Evidence], view: ModelView, what: str) -> list[Evidence]:
    """A cause's evidence holds only some of many departures. This adds the rest."""
    lines = list(evidence)
    if account := view.account:
        for each in account.noted(what):
            lines += account.evidence(each["key"], each["item"], each["block"])
    return list({(line.position, line.text): line for line in lines}.values())


def _is_the_turn(line: Evidence, view: ModelView) -> bool:
    return line.key == view.turn["key"] and line.block is None


_Repairer = Callable[[Prompt, Sequence[Evidence], ModelView], Repair]

REPAIRS: dict[str, _Repairer] = {
    "cross_user_leak": _remove_from("other_user"),
    "withdrawn_content": _remove_from("withdrawn"),
    "other_conversation_sent": _remove_other_conversation,
    "memory_loop": _remove,
    **dict.fromkeys(("turn_not_sent", "forgotten_fact", "row_altered"), _restore),
    **dict.fromkeys(("recent_turns_missing", "rows_not_sent", "role_stripped"), _restore_missing),
    **dict.fromkeys(("history_not_sent", "handoff_lost_history"), _restore_history),
    **dict.fromkeys(("history_reordered", "tie_inversion"), _reorder),
    **dict.fromkeys(("history_duplicated", "duplicate_write"), _send_once),
    "system_prompt_lost": _restore_system,
    "split_brain": _match_the_store,
    "stale_context": _stale,
    "superseded_fact": _supersede,
    "altered_fact": _put_fact_right,
    "role_confused": _put_roles_right,
    "orphan_tool_message": _pair_tools,
}
NO_REPAIR = {
    "reply_misrouted": "the reply was written for another turn, so this turn's request did not cause it",
    "reply_altered": "the reply was changed after the model had returned it",
    "cached_reply": "a cache answered, and the model was never asked",
    "provider_truncation": "the request was whole, and the server cut it. Raise the server's limit, and ask again",
    "unanswered_turn": "there is no reply to change",
    "reply_surge": "it is a change across many conversations, and points to no line of one request",
    "window_mismatch": "the window differs from its setting, and only you can say which of the two is right",
    "shared_conversation": "the log does not say whose conversation it should be",
    "user_race": "it is a risk in the app's timing, and points to no line of the request",
    "depth_misfire": "the app's own wording for the depth is unknown. Use the switch count_in_session",
    **dict.fromkeys(
        ("clock_skew", "session_id_drift", "broken_chain"), "it is a fault of the stored rows, and not of the request"
    ),
}
