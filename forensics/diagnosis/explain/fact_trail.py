"""Follows a fact from the row that gave it through each later request."""

from typing import Any

import polars as pl

from forensics.case.shards import Shard
from forensics.checks.registry import all_checks
from forensics.config.wording import counted
from forensics.diagnosis.explain.explanation import FactTrail, Observation
from forensics.diagnosis.explain.turn_evidence import TurnEvidence
from forensics.requests.alignment import turn_requests
from forensics.requests.lost_facts import REMOVALS
from forensics.requests.sent import Row
from forensics.requests.visibility import could_see
from forensics.text.search import Term, exact_term, term_hits, terms_of

_LOOKBACK_ROWS = 20_000
_MOST_TURNS = 500
# Of the phrase's words: what the row that gave the fact must have, and what another text must keep of those.
_GIVEN_SHARE = 0.5
_KEPT_SHARE = 0.75
# "What was my allergy?" has the word and not the fact.
_QUESTION = r"[^.!?\n。]*[?？]"
_REMOVALS = REMOVALS | {"conversation": "it was given in another conversation, of which nothing is sent"}
_CURES = {
    "summary": "Keep such facts outside the summary, in a profile of the user that every request carries.",
    "window": "Widen the window, or keep such facts in a profile of the user that every request carries.",
    "reset": "Carry such facts across the reset, in a profile of the user that every request carries.",
    "conversation": "If the bot should remember across conversations, keep such facts in a profile of the user.",
}


def follow_fact(evidence: TurnEvidence, about: str) -> FactTrail:
    turn, shard = evidence.turn, evidence.shard
    terms = terms_of(about) or [exact_term(about)]
    rows = shard.messages(
        "key, stream, id, role::VARCHAR AS role, created_at, content",
        f"""abs(key - {turn["key"]}) <= {_LOOKBACK_ROWS}
        AND if(stream = {turn["stream"]}, key <= {turn["key"]}, created_at < $moment)""",
        moment=turn["created_at"],
    )
    if (given := _giver(evidence, rows, terms)) is None:
        return FactTrail("No earlier row of this user has those words, so the app had nothing of it to send.")
    said = term_hits(pl.Series([given["content"]]), terms).row(0)
    terms = [term for term, is_said in zip(terms, said, strict=True) if is_said]
    later = rows.filter(role="user", stream=turn["stream"])
    if given["stream"] == turn["stream"]:
        later = later.filter(pl.col("key") >= min(given["key"] + 1, turn["key"]))
    turns = could_see(shard, evidence.rules, later.tail(_MOST_TURNS).select("key", "id", earlier=pl.lit(given["key"])))
    turns = _with_held(evidence, turns, given, terms)
    return _told(evidence, given, turns)


def as_cause(fact: FactTrail) -> Observation | None:
    if fact.given is None or fact.removed_by is None:
        return None
    check = all_checks()["forgotten_fact"]
    return Observation(
        kind=check.kind,
        title=check.title,
        # A request is searched by words, and so may hold the fact in others.
        grade="suspect" if fact.basis == "request" else "simulated",
        severity="high",
        summary=fact.summary,
        cure=_CURES[fact.removed_by],
        rows=[fact.given],
    )


def _giver(evidence: TurnEvidence, rows: pl.DataFrame, terms: list[Term]) -> Row | None:
    """The first row with most of the words. The user's own, in this conversation, come before others."""
    share = term_hits(rows["content"], terms).mean_horizontal()
    is_stated = _keeps(rows["content"], terms, _GIVEN_SHARE)
    rows = rows.with_columns(share=share, is_stated=is_stated).filter(pl.col("share") >= _GIVEN_SHARE)
    rows = rows.filter(pl.col("is_stated") | (pl.col("key") != evidence.turn["key"]))
    is_elsewhere = pl.col("stream") != evidence.turn["stream"]
    best = rows.sort(is_elsewhere, pl.col("role") != "user", -pl.col("share"), "created_at", "key")
    return next(iter(evidence.rows(best["key"].head(1).to_list())), None)


def _keeps(texts: pl.Series, terms: list[Term], share: float = _KEPT_SHARE) -> pl.Series:
    return term_hits(texts.fill_null("").str.replace_all(_QUESTION, " "), terms).mean_horizontal() >= share


def _with_held(evidence: TurnEvidence, turns: pl.DataFrame, given: Row, terms: list[Term]) -> pl.DataFrame:
    """`held` is row, summary (any text that is no stored row), elsewhere (another row), no, or null if unknown."""
    requests = turn_requests(evidence.shard, evidence.rules).join(turns, on="key", how="semi")
    holders = _holders(evidence.shard, requests["request"], terms)
    facts = requests.join(holders, on="request", how="left").select(
        "key", "in_summary", "in_row", "mentions_summary", carries=pl.col("keys").list.len()
    )
    turns = turns.join(facts, on="key", how="left", maintain_order="left")
    # This turn's request may be a pasted one, or one rebuilt from the profile, and so is read as it is shown.
    sent = evidence.view.messages if evidence.view.basis in ("recorded", "rebuilt") else []
    extras = [item.content for block in evidence.view.blocks for item in block.items] if sent else []
    in_rows = _keeps(pl.Series([each.content for each in sent if each.key is not None], dtype=pl.String), terms)
    in_others = _keeps(
        pl.Series([*(each.content for each in sent if each.key is None), *extras], dtype=pl.String), terms
    )
    is_now = pl.col("key") == evidence.turn["key"]
    held = (
        pl.when(pl.col("could_see") | (pl.col("key") == given["key"]))
        .then(pl.lit("row"))
        .when(pl.when(is_now).then(in_others.any()).otherwise("in_summary"))
        .then(pl.lit("summary"))
        .when(pl.when(is_now).then(in_rows.any()).otherwise("in_row"))
        .then(pl.lit("elsewhere"))
        .when(~pl.col("could_see"))
        .then(pl.lit("no"))
    )
    return turns.with_columns(held=held)


def _holders(shard: Shard, requests: pl.Series, terms: list[Term]) -> pl.DataFrame:
    """Per logged request, whether a stored row that it carries has the fact, and whether any other text does."""
    numbers = ", ".join(map(str, requests)) or "NULL"
    uses = shard.case.db.frame(f"SELECT key AS request, unnest(items) AS item FROM requests WHERE key IN ({numbers})")
    texts = shard.case.db.frame(
        "SELECT item, text FROM request_items WHERE item BETWEEN $low AND $high AND item IN (FROM used)",
        low=uses["item"].min() or 0,
        high=uses["item"].max() or 0,
        used=uses.select("item").unique(),
    )
    texts = texts.filter(_keeps(texts["text"], terms))
    stored = shard.messages("content", "content IN (FROM texts)", texts=texts.select("text"))["content"]
    is_row = pl.col("text").is_in(stored.implode())
    return uses.join(texts, on="item").group_by("request").agg(in_row=is_row.any(), in_summary=(~is_row).any())


def _told(evidence: TurnEvidence, given: Row, turns: pl.DataFrame) -> FactTrail:
    now = turns.row(-1, named=True)
    who = {"user": "The user gave", "assistant": "The assistant gave"}.get(given["role"], f"The {given['role']} gave")
    opening, listed = f"{who} this in row {given['id']}", turns.select("key", "held", message_id="id")
    request = "this turn's request" if now["seen_basis"] == "request" else "the request that the profile gives"
    if now["held"] != "no":
        outcome = {
            "row": f"and {request} still carried that row",
            "summary": f"and {request} still had its words, in a summary or the system prompt",
            "elsewhere": f"and {request} still had its words, in a later row",
            None: "and nothing shows whether this turn's request still held it",
        }[now["held"]]
        return FactTrail(f"{opening}, {outcome}.", given, listed, basis=now["seen_basis"])
    kept = turns.filter(pl.col("held") != "no")["key"]
    without = turns.filter(pl.col("key") > max(kept, default=-1), held="no")
    left, removed_by = without.row(0, named=True), _remover(evidence, given, without.row(0, named=True))
    since = "At this turn" if without.height == 1 else f"From row {left['id']} on ({counted(without.height, 'turn')})"
    summary = f"{opening}. {since} the request no longer held it: {_REMOVALS[removed_by]}."
    return FactTrail(summary, given, listed, evidence.rows([left["key"]])[0], removed_by, now["seen_basis"])


def _remover(evidence: TurnEvidence, given: Row, left: dict[str, Any]) -> str:
    if given["stream"] != evidence.turn["stream"]:
        return "conversation"
    if left["mentions_summary"]:
        return "summary"
    return "reset" if left["carries"] == 0 else "window"
