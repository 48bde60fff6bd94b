"""What the calls around this one show of it: text that they had and it lacks, and faults that it inherits."""

import re
from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from forensics.checks.registry import all_checks
from forensics.config.wording import counted
from forensics.diagnosis.explain.compactions import of_compactions
from forensics.diagnosis.explain.explanation import Observation, suspect
from forensics.diagnosis.explain.instructions import of_instructions
from forensics.diagnosis.explain.past import CUT_OFF
from forensics.diagnosis.explain.turn_evidence import TurnEvidence
from forensics.provenance.blocks import cut
from forensics.provenance.inlined import LABEL
from forensics.provenance.reading import CallAccount, Evidence
from forensics.provenance.sent import Row
from forensics.provenance.tables import blocks, calls, items_of, turn_calls
from forensics.text.matching import DISTINCTIVE_BYTES, flat, stems

# A reply that was written under one of these carries the fault on, to every call that has it as history.
_TAINTING = (
    *("reply_misrouted", "reply_altered", "cached_reply", "cross_user_leak", "other_conversation_sent"),
    *("withdrawn_content", "altered_fact", "superseded_fact"),
)
_OF_THE_STORE = ("duplicate_write", "clock_skew", "broken_chain")
_KEYSTROKE_US, _TYPED_ONCE_CHARS = 100_000, 20
_SIDE_CALL_WITHIN = "INTERVAL 2 MINUTE"
_SIDE_CALLS_COMPARED = 5
_FEWEST_SHARED_WORDS = 2
_LINES_OF_A_MESSAGE = 3
_RESET = re.compile(r"\s*[/!](clear|reset|new|restart|forget)(@\w+)?\s*", re.IGNORECASE)
_SPEAKER = re.compile(r"^[\w ]{1,30}: ")


def seen_around(evidence: TurnEvidence) -> Iterator[Observation]:
    if account := evidence.account:
        yield from _inherited(evidence)
        yield from _badly_stored(evidence)
        yield from _submitted_twice(evidence, account)
        yield from _given_to_a_side_call(evidence, account)
        yield from of_instructions(evidence, account)
        yield from _never_stored(evidence, account)
        yield from _outlived_a_reset(evidence, account)
        yield from _unwritten(evidence, account)
        yield from _added_to_the_turn(evidence, account)
        yield from _answered_already(evidence, account)
        yield from _asked_by_the_app(evidence, account)
        yield from _retrieved_earlier(evidence, account)
        yield from _unsent_quote(evidence, account)
        yield from of_compactions(evidence, account)
    elif evidence.reply:
        yield from _never_asked(evidence, evidence.reply)


def _inherited(evidence: TurnEvidence) -> Iterator[Observation]:
    replies = [line for line in evidence.lines if line.role == "assistant" and line.key is not None and not line.part]
    turns = (
        sorted(key for key, row in evidence.account.earlier.items() if row["role"] == "user")
        if evidence.account
        else []
    )
    for kind in _TAINTING:
        covered = {key for finding in evidence.findings_of(kind) for key in finding["covers"]}
        if not covered or not covered.isdisjoint(evidence.keys):
            continue
        tainted = [
            line
            for line in replies
            if line.key in covered or max((turn for turn in turns if turn < (line.key or 0)), default=None) in covered
        ]
        drawn_on = [line for line in tainted if evidence.bearing.drawn_on(line)]
        if tainted:
            opening = "The reply draws on" if drawn_on else "The history holds"
            summary = f"{opening} an earlier reply that had this fault. {all_checks()[kind].meaning}"
            yield suspect(kind, summary, drawn_on or tainted, is_lead=not drawn_on)


def _badly_stored(evidence: TurnEvidence) -> Iterator[Observation]:
    """A history that is true to the store is still wrong where the store is."""
    for kind in _OF_THE_STORE:
        covered = {key for finding in evidence.findings_of(kind) for key in finding["covers"]}
        if lines := [line for line in evidence.lines if line.key in covered and line.block is None]:
            summary = f"The history holds {counted(len(lines), 'row')} with this fault. {all_checks()[kind].meaning}"
            is_felt = kind == "duplicate_write" and any(map(evidence.bearing.drawn_on, lines))
            yield suspect(kind, summary, lines, is_lead=not is_felt)


def _submitted_twice(evidence: TurnEvidence, account: CallAccount) -> Iterator[Observation]:
    """The turn repeats the one before, and follows the answer to that sooner than anyone could type it."""
    turn, pause_us = evidence.turn, account.call["pause_us"]
    before = [row for row in account.earlier.values() if row["stream"] == turn["stream"] and row["role"] == "user"]
    is_quick = pause_us is not None and pause_us < len(turn["content"]) * _KEYSTROKE_US
    is_copy = len(before) > 1 and before[-2]["content"] == turn["content"] and len(turn["content"]) >= _TYPED_ONCE_CHARS
    if is_quick and is_copy:
        summary = "The turn repeats the one before it word for word, sooner after its answer than it could be typed."
        yield suspect("duplicate_write", summary, evidence.of_rows([before[-2]["key"], turn["key"]]))


def _given_to_a_side_call(evidence: TurnEvidence, account: CallAccount) -> Iterator[Observation]:
    """Such as an attachment that only the call for a title got. What other side calls also hold is their prompt."""
    call, turn, db = account.call, evidence.turn["content"], evidence.case.db
    if len(turn.encode()) < DISTINCTIVE_BYTES or call["created_at"] is None:
        return
    sides = """SELECT key, created_at, system_item, items[-1] AS item, person FROM requests
        WHERE purpose IS NOT NULL AND parent_id IS NULL"""
    near = db.rows(
        f"""SELECT s.key, system_item, text FROM ({sides}) s JOIN request_items USING (item)
        WHERE created_at BETWEEN $moment - {_SIDE_CALL_WITHIN} AND $moment + {_SIDE_CALL_WITHIN}
            AND coalesce(person = $person, true) AND contains(text, $turn) AND s.key <> $request""",
        **{"moment": call["created_at"], "person": call["person"], "turn": turn, "request": call["request"]},
    )
    for key, instructions, text in near:
        others = db.rows(
            f"""SELECT text FROM ({sides} AND key <> {key} AND system_item IS NOT DISTINCT FROM $instructions
            LIMIT {_SIDE_CALLS_COMPARED}) JOIN request_items USING (item)""",
            instructions=instructions,
        )
        known = [
            *(each for (each,) in others),
            *(row["content"] for row in (*account.earlier.values(), *evidence.replies)),
        ]
        held = flat("\n".join([*known, *(line.text for line in account.lines)]))
        pieces = (piece.text for piece in cut(text.replace(turn, "\n")))
        extra = "\n".join(each for each in pieces if flat(_SPEAKER.sub("", LABEL.sub("", each))) not in held)
        if (others or instructions is not None) and len(stems(extra) & stems(turn)) >= _FEWEST_SHARED_WORDS:
            summary = "A side call got text with the user's message that the call which wrote the reply did not."
            line = Evidence(text=extra, origin="unknown", role="user", fate="missing")
            yield suspect("rows_not_sent", summary, [line])


def _never_asked(evidence: TurnEvidence, reply: Row) -> Iterator[Observation]:
    """The turns on both sides have their calls, and no call at all was made for the user in between."""
    turn, case = evidence.turn, evidence.case
    if evidence.view.basis == "recorded" or case.info.rebuilt or not case.info.has_rows("requests"):
        return
    every = calls(evidence.shard, evidence.rules).filter(stream=turn["stream"])
    logged = every.filter("is_main")["key"]
    between = every.filter(
        pl.col("key").is_null(), pl.col("created_at").is_between(turn["created_at"], reply["created_at"])
    )
    if (logged < turn["key"]).any() and (logged > turn["key"]).any() and between.is_empty():
        summary = "No call was logged for this turn, though the log has turns before and after it. The app answered."
        cure = "Find the router, command or cache that took this message, and narrow what it matches."
        lines = evidence.of_rows([turn["key"], reply["key"]])
        yield suspect("cached_reply", summary, lines, title="The model was not asked", cure=cure)


def _unsent_quote(evidence: TurnEvidence, account: CallAccount) -> Iterator[Observation]:
    """The store says that the turn answers an older message, and the request does not."""
    turn = evidence.turn
    parent = evidence.case.db.value(f"SELECT parent_id FROM messages WHERE key = {turn['key']}")
    spoken = [
        row
        for row in account.earlier.values()
        if row["stream"] == turn["stream"] and row["role"] in ("user", "assistant")
    ]
    quoted = next((row for row in spoken[:-3] if row["id"] == parent), None)
    position = account.call["turn_position"]
    if quoted and position is not None and flat(quoted["content"])[:40] not in flat(account.items[position]["text"]):
        summary = "The turn is stored as an answer to an older message, and the request does not say which."
        found = suspect(
            "rows_not_sent",
            summary,
            [replace(account.of_row(quoted["key"]), position=None, fate="missing")],
            is_lead=False,
        )
        yield replace(found, cure="Send the message that the user quotes or answers along with the turn.")


def _unwritten(evidence: TurnEvidence, account: CallAccount) -> Iterator[Observation]:
    """Words in the assistant's name that no row has."""
    lines = [
        line
        for line in account.lines
        if line.role == "assistant" and line.block is not None and evidence.bearing.drawn_on(line)
        if not account.items[line.position or 0]["calls"] and line.position not in account.call["inlined"]
    ]
    retold = {each["item"] for each in account.noted("tool_as_text")}
    copied = [line for line in lines if account.items[line.position or 0]["item"] in retold]
    if copied := [line for line in copied if evidence.bearing.is_copied(line)]:
        summary = "Earlier tool calls and results were sent as the assistant's own words, and the reply copies them."
        cure = "Send tools' calls and results in the provider's own form, or leave them out."
        found = suspect("row_altered", summary, copied, title="Tool traffic was sent as talk", cure=cure)
        yield replace(found, is_root=True)
    elif unknown := [line for line in lines if line.origin == "unknown" and not line.part]:
        summary = "The reply draws on words that the history gives as the assistant's, and that no row has."
        yield suspect("row_altered", summary, unknown)


def _added_to_the_turn(evidence: TurnEvidence, account: CallAccount) -> Iterator[Observation]:
    """The call ends with words in the user's name that answer a reply, and that no row has."""
    start, end = account.call["turn_position"], len(account.items) - 1
    if start is None or end < start + 2 or [item["role"] for item in account.items[-2:]] != ["assistant", "user"]:
        return
    lines = [line for line in account.lines if line.position == end and line.origin in ("unknown", "app")]
    if lines and not account.items[-1]["answers"] and evidence.exchange.falls_short:
        summary = "The model answered a message that the app added in the user's name, after the turn and a reply."
        cure = "End the request with what the user wrote, unless they asked for the reply to be continued."
        yield suspect("row_altered", summary, lines, title="The app wrote the last message", cure=cure)


def _answered_already(evidence: TurnEvidence, account: CallAccount) -> Iterator[Observation]:
    """The call ends with a finished reply to its own turn, so the model can only go on from that."""
    call, last = account.call, account.items[-1] if account.items else None
    if not last or last["role"] != "assistant" or last["calls"]:
        return
    tries = calls(account.shard, account.rules).filter(
        pl.col("request") != call["request"], key=call["key"], purpose="reply"
    )
    finished = tries.filter(~pl.col("finish_reason").str.to_lowercase().is_in(CUT_OFF).fill_null(False))
    texts = items_of(evidence.case, evidence.rules, finished["response_item"].drop_nulls().to_list())["text"]
    if any(flat(text) == flat(last["text"]) for text in texts):
        line = Evidence(text=last["text"], origin="withdrawn", role="assistant", position=len(account.items) - 1)
        summary = "The request ends with an earlier, finished reply to this turn, and no new message follows it."
        summary += " The user may also have written one that was not sent." * evidence.case.info.rebuilt
        cure = "Leave out the reply that is being generated again, unless the user asked for it to be continued."
        yield suspect("withdrawn_content", summary, [line], title="The reply being replaced was sent", cure=cure)


def _asked_by_the_app(evidence: TurnEvidence, account: CallAccount) -> Iterator[Observation]:
    """A whole message of the history that nobody wrote, such as an example or the question that a summary answers."""
    answered = {
        n for n, item in enumerate(account.items[1 : account.call["turn_position"]]) if item["role"] == "assistant"
    }
    messages = [[line for line in account.lines if line.position == n] for n in sorted(answered)]
    added = [
        line
        for lines in (messages if evidence.exchange.is_disputed else ())
        if all(line.role == "user" and line.origin in ("unknown", "app") and not line.part for line in lines)
        for line in lines
        if len(lines) <= _LINES_OF_A_MESSAGE and evidence.bearing.drawn_on(line)
    ]
    if added:
        summary = "The reply takes up a message that the app put into the history in the user's name."
        cure = "Keep examples, summaries and the app's own prompts out of the user's role, or mark them as such."
        yield suspect("row_altered", summary, added, title="The app wrote a message as the user", cure=cure)


def _retrieved_earlier(evidence: TurnEvidence, account: CallAccount) -> Iterator[Observation]:
    """Text that was fetched for an earlier question and still stands, in an app that fetches for each."""
    shard, rules, call = account.shard, account.rules, account.call
    before = turn_calls(shard, rules).filter(pl.col("key") < call["key"], stream=call["stream"])
    first_sent = dict(blocks(shard, rules).filter(person=call["person"])["block", "first_request"].rows())
    turns = {request: account.earlier.get(key) for request, key in before["request", "key"].rows()}
    fetched = [
        line
        for line in account.lines
        if line.origin == "unknown"
        and not line.part
        and (line.role == "system" or line.position == call["turn_position"])
    ]
    if any(first_sent.get(line.block) not in turns for line in fetched):
        return
    asked = stems(evidence.turn["content"])
    old = [
        line
        for line in fetched
        if (turn := turns[first_sent[line.block]]) and len(stems(turn["content"]) & stems(line.text)) > 1
        if len(asked) > 1 and evidence.bearing.drawn_on(line)
    ]
    if old and all(asked.isdisjoint(stems(line.text)) for line in fetched):
        summary = "The reply draws on text that was fetched for an earlier message, and nothing new came for this one."
        found = suspect("stale_context", summary, old)
        yield replace(found, cure="Search again for each message, and key any cache of results on that message.")


def _never_stored(evidence: TurnEvidence, account: CallAccount) -> Iterator[Observation]:
    """A reply that the model gave, and the user may have read, and that the store lacked at the time of this call."""
    shard, rules, call = account.shard, account.rules, account.call
    before = turn_calls(shard, rules).filter(pl.col("key").is_in(call["keys"]), pl.col("reply_key").is_null())
    lost = before.drop_nulls("response_item").sort("key")
    held = flat("\n".join(item["text"] for item in account.items)) if lost.height else ""
    texts = [
        text for text in items_of(shard.case, rules, lost["response_item"].to_list())["text"] if flat(text) not in held
    ]
    if texts:
        lines = [Evidence(text=text, origin="this_conversation", role="assistant", fate="missing") for text in texts]
        summary = "The model's reply to an earlier turn was never stored, and this request lacks it."
        cure = "Store a reply on the server when its call ends, whether or not the client stays."
        if any(flat(row["content"]) == flat(texts[-1]) for row in evidence.replies):
            summary = "This turn's request was built before the reply to the turn before it had been stored."
            cure = "Handle a conversation's messages one at a time."
        yield suspect("rows_not_sent", summary, lines[::-1], cure=cure)


def _outlived_a_reset(evidence: TurnEvidence, account: CallAccount) -> Iterator[Observation]:
    """The user typed a command to start afresh, and the call still holds what came before it."""
    stream, turn = account.call["stream"], account.call["key"]
    asked = (row for row in account.earlier.values() if row["role"] == "user" and row["stream"] == stream)
    reset = max((row["key"] for row in asked if row["key"] < turn and _RESET.fullmatch(row["content"])), default=-1)
    own = (line for line in evidence.lines if line.origin == "this_conversation" and line.key is not None)
    if old := [line for line in own if (line.key or 0) < reset and line.part != "memory"]:
        summary = "The request holds what was said before the user's command to start afresh."
        cure = "On that command, clear the stored history and its summary, and not only what the client shows."
        yield suspect("withdrawn_content", summary, [*old, account.of_row(reset)], cure=cure, is_lead=True)
