"""The system prompt and documents of a call, beside those of other calls: lost, never sent or out of date."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from forensics.diagnosis.explain.explanation import Observation, suspect
from forensics.diagnosis.explain.turn_evidence import TurnEvidence
from forensics.provenance.account import given_by
from forensics.provenance.blocks import cut, names_a_summary
from forensics.provenance.reading import CallAccount, Evidence, Record
from forensics.provenance.some_people import People, chosen_people, sent_lines, some_people, with_first_holders
from forensics.provenance.tables import all_blocks, blocks, calls, held_blocks, main_calls, turn_calls
from forensics.text.matching import likeness, stems
from forensics.text.statements import names

_CALLS_COMPARED = 3
# Two lines are versions of each other if they start alike and share this much.
_SAME_START, _SAME_LINE = 10, 0.6
_MOST_VERSIONS = 3
_USUALLY, _PEOPLE_COMPARED = 0.5, 100


def of_instructions(evidence: TurnEvidence, account: CallAccount) -> Iterator[Observation]:
    yield from _lost_in_a_compaction(account)
    yield from _outlived_its_prompt(evidence, account)
    yield from _lost_instructions(evidence, account)
    yield from _pushed_out(account)
    yield from _never_instructed(evidence, account)
    yield from _outdated(evidence, account)


def _lost_instructions(evidence: TurnEvidence, account: CallAccount) -> Iterator[Observation]:
    """Lines of the system prompt that the conversation's last few calls all had or, if the user objects, its first."""
    said, earlier = evidence.exchange, _earlier_calls(account)
    runs = [earlier.tail(_CALLS_COMPARED), *([earlier.head(2)] if said.is_disputed else [])]
    if lost := list(dict.fromkeys(line for run in runs for line in _lines_lost(account, run))):
        summary = "The system prompt lacks lines that this conversation's earlier requests all had."
        gone = stems(" ".join(line.text for line in lost)) - evidence.bearing.readable
        is_missed = said.is_disputed and not gone.isdisjoint(said.next_words)
        yield suspect("system_prompt_lost", summary, lost, is_lead=not is_missed)


def _lost_in_a_compaction(account: CallAccount) -> Iterator[Observation]:
    """They were in every call until a summary took the history's place, and have no new version."""
    summed = (line for line in account.lines if line.part == "summary")
    if not any(line.via or names_a_summary(line.heading or line.text) for line in summed):
        return
    turns = _turn_calls(account).filter(pl.col("key") <= account.call["key"])
    for first in turns.filter("has_summary", pl.col("removed_by").is_in(["summary", "handoff"])).to_dicts():
        before = turns.filter(pl.col("key") < first["key"])
        lost = [line for line in _lines_lost(account, before) if not _has_version(line, account.lines)]
        if lost and not any(_is_handed_over(account, each, before) for each in (first, account.call)):
            summary = "The system prompt lost lines when the history was compacted, and has lacked them since."
            cure = "Keep the instructions out of what is summarised, and rebuild them in the same way afterwards."
            yield suspect("system_prompt_lost", summary, lost, title="A compaction lost instructions", cure=cure)
            return


def _outlived_its_prompt(evidence: TurnEvidence, account: CallAccount) -> Iterator[Observation]:
    """Most of the instructions were replaced, and the reply keeps to the old ones by way of the replies to them."""
    earlier, bearing = _earlier_calls(account).tail(_CALLS_COMPARED), evidence.bearing
    lost = _lines_lost(account, earlier)
    now = [line for line in account.lines if line.role == "system" and line.key is None]
    if len(lost) * 2 <= len(now) or _is_handed_over(account, account.call, earlier):
        return
    old = stems(" ".join(line.text for line in lost)) - stems(" ".join(line.text for line in now))
    replies = [line for line in evidence.lines if line.role == "assistant" and line.block is None]
    kept = {stem for stem in old & evidence.exchange.answered if sum(stem in stems(r.text) for r in replies) > 1}
    if len(kept) > 1:
        summary = "The instructions were replaced and the history was kept, and the reply follows the old ones."
        cure = "Start the history afresh when the persona changes, or say in the prompt that it has changed."
        lines = [*bearing.strongest_first(replies)[:1], *(line for line in lost if stems(line.text) & kept)]
        yield suspect("stale_context", summary, lines, title="History outlived its instructions", cure=cure)


def _turn_calls(account: CallAccount) -> pl.DataFrame:
    return turn_calls(account.shard, account.rules).filter(stream=account.call["stream"])


def _earlier_calls(account: CallAccount) -> pl.DataFrame:
    return _turn_calls(account).filter(pl.col("key") < account.call["key"])


def _lines_lost(account: CallAccount, run: pl.DataFrame) -> list[Evidence]:
    """Of the system prompt, what all those calls had and this one lacks."""
    shard, rules, call = account.shard, account.rules, account.call
    if run.height < 2 or call["unseen"] or not call["system_chars"] or run["system_item"][-1] == call["system_item"]:
        return []
    standing = blocks(shard, rules).filter(pl.col("source").is_null(), pl.col("part").is_null(), role="system")
    held = held_blocks(shard, rules, standing, run).filter((pl.len() == run.height).over("block"))
    # A clock that has moved on is the same line.
    now = {frozenset(filter(str.isalpha, stems(line.text))) for line in account.lines}
    return [
        Evidence(text=text, origin=origin, role="system", fate="missing")
        for text, origin in held.unique("block", maintain_order=True)["text", "origin"].rows()
        if frozenset(filter(str.isalpha, stems(text))) not in now
    ]


def _has_version(line: Evidence, lines: list[Evidence]) -> bool:
    """Such as a state that has changed. So has a heading with nothing under it, which is too short to compare."""
    words = stems(line.text)
    return len(words) <= 2 or any(likeness(words, stems(each.text)) >= _SAME_LINE for each in lines)


def _is_handed_over(account: CallAccount, call: Record, before: pl.DataFrame) -> bool:
    """The log names another agent, or the last agent itself called for one."""
    last = before.row(-1, named=True)
    if call["agent"] and last["agent"]:
        return bool(call["agent"] != last["agent"])
    steps = calls(account.shard, account.rules).filter(key=call["key"], system_item=last["system_item"])
    return not steps.filter(pl.col("purpose") != "summary").is_empty() and call["removed_by"] != "summary"


def _pushed_out(account: CallAccount) -> Iterator[Observation]:
    """An app that sends one text, instructions first, and cuts it from the top."""
    shard, rules, call = account.shard, account.rules, account.call
    first = _earlier_calls(account).head(2)
    if call["system_chars"] or call["unseen"] or not call["inlined"] or first.height < 2:
        return
    standing = blocks(shard, rules).filter("is_standing", pl.col("source").is_null(), role="user")
    held = held_blocks(shard, rules, standing, first).filter((pl.len() == 2).over("block"))
    texts = [
        each for each in held.unique("block", maintain_order=True)["text", "origin"].rows() if len(stems(each[0])) > 2
    ]
    now = {line.text for line in account.lines}
    lost = [
        Evidence(text=text, origin=origin, role="user", fate="missing") for text, origin in texts if text not in now
    ]
    if len(lost) > max(1, _USUALLY * len(texts)):
        summary = "The prompt lacks the instructions with which this conversation's first requests began."
        yield suspect("system_prompt_lost", summary, lost)


def _never_instructed(evidence: TurnEvidence, account: CallAccount) -> Iterator[Observation]:
    """No system prompt, in an app whose other conversations get one. Only what many of those get is shown."""
    call, case, rules = account.call, evidence.case, evidence.rules
    if call["system_chars"] or call["unseen"] or call["provider_history"]:
        return
    if not case.db.value("SELECT 1 FROM requests WHERE system_item IS NOT NULL LIMIT 1"):
        return
    # A few people can show that others get one, and only everyone that nobody does.
    for people in (some_people(case, _PEOPLE_COMPARED), None):
        mains = main_calls(case, rules, "person, stream, agent, system_item", people)
        [(share, usual)] = case.db.rows(
            f"""SELECT avg((system_item IS NOT NULL)::INT), mode(system_item ORDER BY system_item) FROM {mains}
            WHERE stream <> $stream AND agent IS NOT DISTINCT FROM $agent""",
            stream=call["stream"],
            agent=call["agent"],
        )
        if usual is not None:
            break
    else:
        return
    holder = case.db.value(f"SELECT min(person) FROM {mains} WHERE system_item = {usual}")
    texts = case.db.rows(
        f"""SELECT text FROM {all_blocks(case, rules, (holder,))}
        WHERE origin = 'app' AND list_contains(items, {usual}) ORDER BY block"""
    )
    lines = [Evidence(text=text, origin="app", role="system", fate="missing") for (text,) in texts]
    summary = "The request has no system prompt, though those of other conversations have one."
    yield suspect("system_prompt_lost", summary, lines, is_lead=share < _USUALLY or not lines)


def _outdated(evidence: TurnEvidence, account: CallAccount) -> Iterator[Observation]:
    """A line of the app's of which a newer version was already being sent: a kept prompt, or a replaced document."""
    lines = [
        line for line in account.lines if line.origin in ("app", "unknown") and line.role != "tool" and not line.part
    ]
    drawn_on = [n for n, line in enumerate(lines) if evidence.bearing.drawn_on(line)]
    # The line before may be its title.
    wanted = {line.text: (line, lines[n]) for n in drawn_on for line in lines[max(0, n - 1) : n + 1]}
    if not wanted or account.call["created_at"] is None:
        return
    if (people := _sent_versions(account, list(wanted))) == ():
        return
    versions = evidence.case.db.rows(
        f"""SELECT text, min(first_sent) FROM {all_blocks(evidence.case, evidence.rules, people)}
        WHERE left(text, {_SAME_START}) IN $starts AND role <> 'tool' AND source IS NULL AND first_sent <= $now
        GROUP BY text ORDER BY 2, 1""",
        starts=[text[:_SAME_START] for text in wanted],
        now=account.call["created_at"],
    )
    held = {line.text for line in lines}
    for text, (line, used) in wanted.items():
        words, alike = stems(text), [each for each, _ in versions if _is_version(each, text)]
        # One user's line that differs from another's only in a name is filled in for each user.
        if alike and line.origin == "unknown" and words ^ stems(alike[-1]) <= names(text) | names(alike[-1]):
            continue
        # What has many versions, as a clock has, is filled in for each call.
        if text in alike[:-1] and len(alike) <= _MOST_VERSIONS and alike[-1] not in held and len(words) > 2:
            summary = "The reply draws on text of which the app was already sending a newer version."
            newer = Evidence(text=alike[-1], origin="app", role=line.role, fate="missing")
            found = suspect("stale_context", summary, list(dict.fromkeys([used, line, newer])))
            yield replace(found, cure="Read instructions and documents afresh for each call, and retire the old ones.")
            return


def _is_version(other: str, text: str) -> bool:
    return other[:_SAME_START] == text[:_SAME_START] and likeness(stems(other), stems(text)) >= _SAME_LINE


def _sent_versions(account: CallAccount, texts: list[str]) -> People:
    """Who was first sent each version of the texts. Nobody, if they have no others."""
    case, given = account.shard.case, given_by(account.rules)
    if chosen_people(account.shard, given) is None:
        return None
    batches = sent_lines(case, [text[:_SAME_START] for text in texts])
    pieces = {piece.text for batch in batches for line in batch["line"].unique() for piece in cut(line)}
    others = [piece for piece in pieces if any(piece != text and _is_version(piece, text) for text in texts)]
    return with_first_holders(case, given, (), pl.Series([*texts, *others])) if others else ()
