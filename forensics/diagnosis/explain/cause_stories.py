"""A finding told for one turn. A finding stands for a whole session, and its own summary is about its first turn."""

import json
from collections.abc import Callable
from dataclasses import replace

import polars as pl

from forensics.checks.registry import all_checks
from forensics.config.durations import in_words
from forensics.config.profile import HISTORY
from forensics.config.selection import EVERYTHING
from forensics.config.wording import counted
from forensics.diagnosis.explain.explanation import Observation
from forensics.diagnosis.explain.turn_evidence import Finding, TurnEvidence
from forensics.memory.what_if import MemoryStudy
from forensics.requests.alignment import turn_requests
from forensics.requests.lost_facts import REMOVALS, lost_facts
from forensics.requests.sent import BlockItem, Row
from forensics.requests.window_fit import window_fit
from forensics.timeline.lookup import ledger_by_key
from forensics.windows.descriptions import title

Story = Callable[[TurnEvidence, Finding, Observation], Observation | None]


def told(evidence: TurnEvidence, finding: Finding) -> Observation | None:
    """The finding at this turn. Its story is None where the turn's own request does not bear it out."""
    check = all_checks()[finding["kind"]]
    is_first = finding["key"] in evidence.keys or check.is_symptom or check.family != "requests"
    plain = Observation(
        **{name: finding[name] for name in ("kind", "grade", "severity")},
        title=check.title,
        summary=finding["summary"] if is_first else check.meaning,
        cure=check.cure,
        rows=evidence.rows([key for key in finding["message_keys"] if key not in evidence.keys] if is_first else []),
        finding_id=finding["id"],
    )
    story = _STORIES.get(check.kind)
    return story(evidence, finding, plain) if story else plain


def named(rows: list[Row]) -> str:
    ids = [row["id"] for row in rows]
    if len(ids) > 2:
        return f"{len(ids):,} rows, from {ids[0]} to {ids[-1]}"
    return f"row {ids[0]}" if len(ids) == 1 else f"rows {' and '.join(ids)}"


def _missing(evidence: TurnEvidence) -> list[Row]:
    rows = evidence.rows([key for key in evidence.view.missing_keys() if key != evidence.turn["key"]])
    return [row for row in rows if row["role"] in ("user", "assistant") and row["content"].strip()]


def _role_stripped(evidence: TurnEvidence, finding: Finding, plain: Observation) -> Observation | None:
    role = json.loads(finding["details"] or "{}").get("role", "assistant")
    if not (rows := [row for row in _missing(evidence) if row["role"] == role]):
        return plain if evidence.is_recorded else None
    summary = f"The history left out the user's earlier messages ({named(rows)}) and kept the replies to them."
    if role == "assistant":
        summary = (
            f"The history left out the assistant's own replies ({named(rows)}), so every earlier question looked "
            "open, and the model could not know that it had answered."
        )
    return replace(plain, summary=summary, rows=rows)


def _stale_context(evidence: TurnEvidence, finding: Finding, plain: Observation) -> Observation | None:
    view, name = evidence.view, finding["definition"] or HISTORY
    if name == HISTORY:
        if not (rows := evidence.rows([sent.key or 0 for sent in view.messages if "stale" in sent.marks])):
            return None
        age = in_words((view.turn["created_at"] - rows[-1]["created_at"]).total_seconds())
        summary = f"The history reached back into an earlier session, and sent {named(rows)}, {age} old or more."
        return replace(plain, summary=summary, rows=rows)
    stale = [item for block in view.blocks if block.name == name for item in block.items if item.stale]
    if not stale:
        if evidence.is_recorded:
            return None
        entries = ledger_by_key(evidence.case, finding["ledger_keys"]).with_columns(stale=True)
        columns = ("id", pl.col("content").fill_null(""), "created_at", "stale", "message_id")
        return replace(plain, entries=[BlockItem(*entry) for entry in entries.select(columns).rows()])
    summary = (
        f"The part “{title(name)}” still held {counted(len(stale), 'line')} from earlier sessions, and put "
        f"{'it' if len(stale) == 1 else 'them'} in the prompt as current."
    )
    return replace(plain, title=f"{plain.title} ({title(name).lower()})", summary=summary, entries=stale, rows=[])


def _split_brain(evidence: TurnEvidence, finding: Finding, plain: Observation) -> Observation:
    details = json.loads(finding["details"])
    restart = "the server restarted or reset the session" if details["epoch_changed"] else "a server restarts"
    if details["direction"] == "stored_not_sent":
        summary = (
            "The request carried no history, although the store has some and earlier requests carried it. That is what "
            "a client sends when it has lost its own copy, as on a reload, and does not read the store again."
        )
        return replace(plain, summary=summary, rows=_missing(evidence))
    texts = [sent.content for sent in evidence.view.messages if sent.origin == "unstored"]
    summary = (
        f"The request carried {counted(len(texts), 'message')} that the store does not hold: the client kept its own "
        f"copy of the history after the server had lost or dropped its copy, "
        f"{'since' if details['epoch_changed'] else 'as when'} {restart}."
    )
    return replace(plain, summary=summary, unstored=texts) if texts else plain


def _window_mismatch(evidence: TurnEvidence, finding: Finding, plain: Observation) -> Observation:
    history, turn = evidence.rules.profile.history, evidence.turn["key"]
    rows = evidence.rows([sent.key for sent in evidence.view.messages if sent.key is not None and sent.key != turn])
    exchanges = sum(row["role"] == "user" for row in rows)
    summary = (
        f"The request carried {counted(len(rows), 'earlier row')} in {counted(exchanges, 'exchange')}, where the "
        f"profile declares {history.size} {history.unit}"
    )
    units = {"rows": "single utterances (rows)", "exchanges": "exchanges (a message and its reply)"}
    [other] = set(units) - {history.unit}
    if history.size and window_fit(evidence.case, evidence.rules).longest(other) == history.size:
        summary += f": the app's limit of {history.size} counts {units[other]}, not {units[history.unit]}"
    return replace(plain, summary=f"{summary}.", rows=rows)


def _memory_loop(evidence: TurnEvidence, finding: Finding, plain: Observation) -> Observation:
    study, turns = MemoryStudy(evidence.case, evidence.rules, EVERYTHING), finding["message_keys"]
    streak = study.streaks().filter(key=finding["key"], is_loop=True).row(0, named=True)
    memory = BlockItem(streak["memory_id"], streak["content"] or "", None, stale=False, message_id=None)
    renewed = ", because each retrieval renewed its recency" if streak["is_renewed"] else ""
    summary = f"One memory was retrieved on {streak['length']} turns running, whatever the user said{renewed}."
    cooldown_s = evidence.rules.profile.thresholds.memory_cooldown_s
    winners = study.around(turns[0], cooldown_s, turns=2 * len(turns)).filter(pl.col("key").is_in(turns))
    wins = winners.filter(variant="cooldown", memory_id=memory.id).height
    first, last = (row["created_at"] for row in evidence.rows([turns[0], turns[-1]]))
    summary += f" Replayed with a cooldown of {in_words(cooldown_s)}, it wins {wins} of them"
    if first and last:
        summary += f"; any cooldown over {in_words((last - first).total_seconds())} leaves it one win at most"
    return replace(plain, summary=f"{summary}.", entries=[memory], rows=[])


def _cross_user_leak(evidence: TurnEvidence, finding: Finding, plain: Observation) -> Observation:
    if not (rows := [sent.foreign_row for sent in evidence.view.messages if sent.foreign_row]):
        return replace(plain, rows=evidence.rows([key for key in finding["message_keys"] if key != finding["key"]]))
    whose = "another user"
    if rows[0]["user_id"] == evidence.turn["user_id"]:
        whose = "the user with the same id at another tenant"
    return replace(plain, summary=f"The request carried the words of {whose} ({named(rows)}).", rows=rows)


def _tie_inversion(evidence: TurnEvidence, finding: Finding, plain: Observation) -> Observation:
    outcome = "this request sent the answer before the question"
    if not evidence.is_recorded:
        outcome = "a query by time alone can return the answer before the question"
    return replace(plain, summary=f"{named(plain.rows).capitalize()} share one timestamp, and {outcome}.")


def _recent_turns_missing(evidence: TurnEvidence, finding: Finding, plain: Observation) -> Observation:
    turn = evidence.turn["key"]
    newest = max((sent.key for sent in evidence.view.messages if sent.key is not None and sent.key < turn), default=-1)
    if not (rows := [row for row in _missing(evidence) if row["key"] > newest]):
        return plain
    return replace(plain, summary=f"The request carried older rows but not the newest ({named(rows)}).", rows=rows)


def _history_not_sent(evidence: TurnEvidence, finding: Finding, plain: Observation) -> Observation:
    summary = "The request carried none of the stored history, and neither did any other of this conversation."
    return replace(plain, summary=summary, rows=_missing(evidence))


def _forgotten_fact(evidence: TurnEvidence, finding: Finding, plain: Observation) -> Observation:
    own = lost_facts(evidence.shard, evidence.rules).filter(key=evidence.turn["key"]).row(0, named=True)
    rows = evidence.rows([own["given"]])
    summary = (
        f"This turn needed what the user had said in {named(rows)}, and the request no longer held it: "
        f"{REMOVALS[own['removed_by']]}."
    )
    summaries = [sent.content for sent in evidence.view.messages if sent.origin == "summary"]
    entries = [BlockItem("summary", text, None, stale=False, message_id=None) for text in summaries]
    return replace(plain, summary=summary, rows=rows, entries=entries)


def _rows_of(column: str, words: str) -> Story:
    """For a fault whose rows the alignment lists. `words` has a place for them."""

    def story(evidence: TurnEvidence, finding: Finding, plain: Observation) -> Observation:
        keys = turn_requests(evidence.shard, evidence.rules).filter(key=evidence.turn["key"])[column].explode()
        rows = evidence.rows(keys.drop_nulls().to_list())
        return replace(plain, summary=words.format(named(rows)), rows=rows) if rows else plain

    return story


_STORIES: dict[str, Story] = {
    "forgotten_fact": _forgotten_fact,
    "history_duplicated": _rows_of("doubled", "The request carried {} more often than the store holds it."),
    "role_confused": _rows_of("confused", "The request carried {} under the other speaker's role."),
    "cross_user_leak": _cross_user_leak,
    "history_not_sent": _history_not_sent,
    "memory_loop": _memory_loop,
    "recent_turns_missing": _recent_turns_missing,
    "role_stripped": _role_stripped,
    "split_brain": _split_brain,
    "stale_context": _stale_context,
    "tie_inversion": _tie_inversion,
    "window_mismatch": _window_mismatch,
}
