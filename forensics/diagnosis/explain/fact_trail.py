"""Follows a fact from the row that gave it through each later request."""

from typing import Any

import polars as pl

from forensics.config.wording import counted
from forensics.diagnosis.explain.explanation import FactTrail
from forensics.diagnosis.explain.losses import remover
from forensics.diagnosis.explain.turn_evidence import TurnEvidence
from forensics.provenance.needs import KEPT, REMOVALS
from forensics.provenance.sent import Row
from forensics.provenance.tables import blocks, held_blocks, turn_calls
from forensics.provenance.visibility import could_see
from forensics.text.matching import Stems, flat, stems
from forensics.text.statements import SIDES, numbers, sentences_of, statements, words_of_fact

_LOOKBACK_ROWS = 20_000
_MOST_TURNS = 500
# With a model, a line that goes back to the fact's row by this much says the same.
_SAME_MEANING = 0.5


class _Fact:
    def __init__(self, about: str, *, in_questions: bool = False) -> None:
        self._sentences = sentences_of if in_questions else statements
        self.words: Stems = stems(about) - SIDES
        self._flat = flat(about)
        # Its figures, or else its last word, are what it says of its subject.
        last = (stems(word) & self.words for word in reversed(about.split()))
        self._value = numbers(self.words) or next(filter(None, last), frozenset())

    def said(self, text: str) -> Stems:
        """ "What was my allergy?" has the word and not the fact."""
        return self.words & frozenset().union(*map(words_of_fact, self._sentences(text)))

    def is_in(self, text: str) -> bool:
        return self.said(text) == self.words if self.words else self._flat in flat(text)

    def is_reworded_in(self, text: str) -> bool:
        said = self.said(text)
        return bool(said) and self._value <= said and len(said) >= KEPT * len(self.words)


def follow_fact(evidence: TurnEvidence, about: str) -> FactTrail:
    turn, shard, fact = evidence.turn, evidence.shard, _Fact(about)
    rows = shard.messages(
        "key, stream, id, role::VARCHAR AS role, created_at, content",
        f"""abs(key - {turn["key"]}) <= {_LOOKBACK_ROWS}
        AND if(stream = {turn["stream"]}, key <= {turn["key"]}, created_at < $moment)""",
        moment=turn["created_at"],
    )
    # The user's own words, in this conversation, come before others.
    ranked = rows.sort(pl.col("stream") != turn["stream"], pl.col("role") != "user", "created_at", "key")
    holders = [key for key, text in ranked["key", "content"].iter_rows() if fact.is_in(text)]
    if not holders and len(fact.words) > 1:  # as in "Can you seat my daughter Mia by the window?"
        fact, ranked = _Fact(about, in_questions=True), ranked.filter(pl.col("key") != turn["key"])
        holders = [key for key, text in ranked["key", "content"].iter_rows() if fact.is_in(text)]
    if not holders:
        return FactTrail(_not_given(fact, ranked))
    [given] = evidence.rows(holders[:1])
    later = rows.filter(role="user", stream=turn["stream"])
    if given["stream"] == turn["stream"]:
        later = later.filter(pl.col("key") >= min(given["key"] + 1, turn["key"]))
    turns = could_see(shard, evidence.rules, later.tail(_MOST_TURNS).select("key", "id", earlier=pl.lit(given["key"])))
    return _described(evidence, fact, given, _with_held(evidence, turns, fact, holders))


def _not_given(fact: _Fact, rows: pl.DataFrame) -> str:
    shares = [len(fact.said(text)) for text in rows["content"]]
    if not any(shares):
        return "No earlier row of this user states that, so the app had nothing of it to send."
    closest = rows["id"][shares.index(max(shares))]
    return (
        f"No earlier row of this user has all of those words. The closest is row {closest}, with {max(shares)} of "
        f"{len(fact.words)}, which may say something else. If it is the one, ask again in its words."
    )


def _with_held(evidence: TurnEvidence, turns: pl.DataFrame, fact: _Fact, holders: list[int]) -> pl.DataFrame:
    """`held` is row, summary (any text that is no stored row), elsewhere (another row), no, or null if unknown."""
    shard, rules, given = evidence.shard, evidence.rules, holders[0]
    calls = turn_calls(shard, rules).join(turns, on="key", how="semi")
    own = blocks(shard, rules)
    means_it = (pl.col("source") == given) & (pl.col("method") == "meaning") & (pl.col("score") >= _SAME_MEANING)
    has_it = pl.Series([fact.is_reworded_in(text) for text in own["text"]], dtype=pl.Boolean)
    in_notes = held_blocks(shard, rules, own.filter(has_it | (means_it & pl.lit(not numbers(fact.words)))), calls)[
        "key"
    ]
    in_rows = calls.filter(pl.col("keys").list.set_intersection(pl.lit(holders, pl.List(pl.Int64))).list.len() > 0)[
        "key"
    ]
    # A row that was sent in another form may have lost it, and a rebuilt request is known only as it is shown.
    is_now, lines = pl.col("key") == evidence.turn["key"], evidence.lines
    is_lost = any(line.key == given and line.fate == "altered" and not fact.is_in(line.text) for line in lines)
    is_shown = evidence.account is None and any(line.key is None and fact.is_reworded_in(line.text) for line in lines)
    is_cut = is_now & pl.lit(is_lost)
    held = (
        pl.when((pl.col("could_see") & ~is_cut) | (pl.col("key") == given))
        .then(pl.lit("row"))
        .when((pl.col("key").is_in(in_notes.implode()) & ~is_cut) | (is_now & pl.lit(is_shown)))
        .then(pl.lit("summary"))
        .when(
            pl.when(is_now)
            .then(any(line.key != given and fact.is_in(line.text) for line in lines))
            .otherwise(pl.col("key").is_in(in_rows.implode()))
        )
        .then(pl.lit("elsewhere"))
        .when(~pl.col("could_see") | is_cut)
        .then(pl.lit("no"))
    )
    return turns.with_columns(held=held)


def _described(evidence: TurnEvidence, fact: _Fact, given: Row, turns: pl.DataFrame) -> FactTrail:
    now: dict[str, Any] = turns.row(-1, named=True)
    opening, listed = (
        f"The {given['role']} gave this in row {given['id']}",
        turns.select("key", "held", message_id="id"),
    )
    request = "this turn's request" if now["seen_basis"] == "request" else "the request that the profile gives"
    if now["held"] != "no":
        outcome = {
            "row": f"and {request} still carried that row",
            "summary": f"and {request} still had it, in a summary, a memory or the system prompt",
            "elsewhere": f"and {request} still had its words, in a later row",
            None: "and nothing shows whether this turn's request still held it",
        }[now["held"]]
        # A line with only some of its words may say something else, unless it goes back to that row.
        is_sure = now["held"] != "summary" or any(
            fact.is_in(line.text) or line.key == given["key"] for line in evidence.lines
        )
        return FactTrail(
            f"{opening}, {outcome}.", given, listed, basis=now["seen_basis"], is_kept=bool(now["held"]) and is_sure
        )
    kept = turns.filter(pl.col("held") != "no")["key"]
    without = turns.filter(pl.col("key") > max(kept, default=-1), held="no")
    row = next((row for row in evidence.absent if row.key == given["key"]), evidence.of_rows([given["key"]])[0])
    left, removed_by = without.row(0, named=True), remover(evidence, row)
    since = "At this turn" if without.height == 1 else f"From row {left['id']} on ({counted(without.height, 'turn')})"
    summary = f"{opening}. {since} the request no longer held it: {REMOVALS[removed_by]}."
    return FactTrail(summary, given, listed, evidence.rows([left["key"]])[0], removed_by, now["seen_basis"])
