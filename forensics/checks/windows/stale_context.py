"""A part of the app that treats something from an earlier session as current."""

import polars as pl

from forensics.case.case import Case
from forensics.case.shards import Shard
from forensics.checks.check import NOTHING_FOUND, needs_profile, needs_requests, needs_times
from forensics.checks.requests.call_check import call_check, needs_origins, noted
from forensics.checks.windows.wrong_date import wrong_dates
from forensics.config.profile import CURRENT_USER, DEPTH, HISTORY, Definition
from forensics.config.settings import Rules
from forensics.config.wording import counted_column, in_words_column
from forensics.provenance.ledger_lists import quoted_entries
from forensics.provenance.tables import account_reads, has_requests, turn_calls
from forensics.provenance.visibility import could_see
from forensics.text.ranking import ranked_repeats, repeat_traits
from forensics.timeline.sessions import timeline, turns
from forensics.windows.descriptions import item_noun, title
from forensics.windows.entries import entries
from forensics.windows.ranges import DISAGREES, WindowRanges, window_ranges

# A list that never lapses would otherwise be cited whole in every session.
_MOST_CITED = 30


def _find(shard: Shard, rules: Rules) -> pl.DataFrame:
    found = [
        _of_definition(shard, rules, name, definition)
        for name, definition in rules.profile.all_definitions.items()
        if rules.profile_applies
        and name not in (DEPTH, CURRENT_USER)
        and not definition.type.is_slot
        and not definition.intended
        and (not definition.reads_ledger or definition.reads in shard.case.info.ledger_kinds)
    ]
    simulated = pl.concat([NOTHING_FOUND, *found], how="diagonal_relaxed")
    if not has_requests(shard.case, rules):
        return simulated
    copied = _copied_history(shard, rules)
    is_shown = (pl.col("definition") == HISTORY) & pl.col("key").is_in(copied["key"].implode())
    return pl.concat([simulated.filter(~is_shown), copied], how="diagonal_relaxed")


def _in_calls(shard: Shard, rules: Rules) -> pl.DataFrame:
    finished = noted(shard, rules, "finished").with_columns(
        summary=pl.lit("A summary presents as open a task that the assistant had finished."),
        definition=pl.lit("summary"),
        is_sure=False,
    )
    return pl.concat([wrong_dates(shard, rules), finished], how="diagonal_relaxed")


def _copied_history(shard: Shard, rules: Rules) -> pl.DataFrame:
    """Old history is no fault until a reply copies it in place of an answer. The anchor is a session's first turn."""
    repeats = ranked_repeats(shard, rules).filter("replaces_answer").select("key", "earlier")
    rows = timeline(shard, rules.gap_s)
    repeats = repeats.with_columns(rows.select("session", "turn")[repeats["key"] - shard.keys.start])
    repeats = could_see(shard, rules, repeats.filter(pl.col("earlier") < pl.col("session")))
    firsts = turns(shard, rules.gap_s).group_by("session").agg(pl.col("key").min())
    sessions = (
        repeats.filter("could_see", seen_basis="request")
        .group_by("session", maintain_order=True)
        .agg(covers=pl.col("turn").unique(maintain_order=True), copy=pl.first("key"), earlier=pl.first("earlier"))
    )
    return sessions.join(firsts, on="session").select(
        "key",
        "covers",
        count=pl.col("covers").list.len(),
        definition=pl.lit(HISTORY),
        grade=pl.lit("observed"),
        severity=pl.lit("high"),
        summary=pl.lit("The request carried a reply from an earlier session, and the model copied it."),
        message_keys=pl.concat_list("key", "earlier", "copy"),
        ledger_keys=pl.lit([], pl.List(pl.Int64)),
    )


def _of_definition(shard: Shard, rules: Rules, name: str, definition: Definition) -> pl.DataFrame:
    held = window_ranges(shard, rules, name)
    sent = _sent_stale(shard, rules, definition)
    each_turn = held.turns.with_columns(turns(shard, rules.gap_s).select("session", "created_at"))
    at_fault = each_turn.filter((pl.col("status") == DISAGREES) | pl.col("key").is_in(sent["key"].implode()))
    sessions = at_fault.group_by("session", maintain_order=True).agg(pl.all().first(), covers="key")
    shown = (
        sent.join(at_fault.select("key", "session"), on="key")
        .sort("key", "ledger_key")
        .group_by("session")
        .agg(sent_at=pl.col("key").first(), sent_keys=pl.col("ledger_key").unique().sort())
    )
    sessions = sessions.with_columns(held_keys=_cited(held, sessions)).join(shown, on="session", how="left")

    noun, is_sent = item_noun(definition), pl.col("sent_at").is_not_null()
    if definition.type.finding:
        simulated = pl.format(definition.type.finding, counted_column(pl.col("items"), noun))
    else:
        stale, reach = counted_column(pl.col("stale"), noun), in_words_column(pl.col("reach_s"))
        simulated = title(name) + pl.format(" would hold {} from before this session, reaching back {}.", stale, reach)
    sent_items = counted_column(pl.col("sent_keys").list.len(), noun)
    observed = title(name) + pl.format(" put {} from before this session into the request.", sent_items)
    return sessions.select(
        "key",
        "covers",
        count=pl.col("covers").list.len(),
        definition=pl.lit(name),
        grade=pl.when(is_sent).then(pl.lit("observed")).otherwise(pl.lit("simulated")),
        severity=pl.when(is_sent).then(pl.lit("high")).otherwise(pl.lit("medium")),
        summary=pl.when(is_sent).then(observed).otherwise(simulated),
        message_keys=pl.concat_list("key", "sent_at").list.drop_nulls().list.unique(maintain_order=True),
        ledger_keys=pl.coalesce("sent_keys", "held_keys"),
    )


def _cited(held: WindowRanges, sessions: pl.DataFrame) -> pl.Series | pl.Expr:
    """Per session, the newest ledger entries that are wrongly held at its first such turn."""
    if held.table != "ledger" or sessions.is_empty():
        return pl.lit([], pl.List(pl.Int64))
    is_job = held.undelivered_at is not None
    past = pl.min_horizontal("end", pl.col("first") + _MOST_CITED) if is_job else pl.col("first") + pl.col("stale")
    spans = sessions.select(
        "key", at="created_at", position=pl.int_ranges(pl.max_horizontal("first", past - _MOST_CITED), past)
    )
    flat = spans.explode("position").drop_nulls("position")
    flat = flat.hstack(held.entries[flat["position"]].select("delivered_at", entry="key"))
    if is_job:
        flat = flat.filter(pl.col("delivered_at") >= pl.col("at"))
    return spans.join(flat.group_by("key").agg("entry"), on="key", how="left", maintain_order="left")["entry"]


def _sent_stale(shard: Shard, rules: Rules, definition: Definition) -> pl.DataFrame:
    """Turns (key) whose request contains a stale entry (ledger_key). No window is asked, so no fix can hide these."""
    if not (definition.reads_ledger and has_requests(shard.case, rules)):
        return pl.DataFrame(schema={"key": pl.Int64, "ledger_key": pl.Int64})

    source = entries(shard, rules.gap_s, definition.reads)
    bounds = source.turns.select("key", start=source.start, boundary=source.boundary, end=source.end)
    bounds = bounds.join(turn_calls(shard, rules)["key", "request"], on="key")
    oldest = pl.max_horizontal("start", pl.col("boundary") - _MOST_CITED)
    near = bounds.select(
        "key", "request", "boundary", position=pl.int_ranges(oldest, pl.min_horizontal("end", oldest + 3 * _MOST_CITED))
    )
    near = near.explode("position").drop_nulls("position")
    near = near.with_columns(ledger_key=source.frame["key"].gather(near["position"]))
    sent = near.join(quoted_entries(shard, rules, near["request", "ledger_key"]), on=["request", "ledger_key"])
    texts = shard.side_table("ledger", "key AS ledger_key, content", "kind = $kind", kind=definition.reads)
    # Text that was written again in this session is rightly there.
    is_stale = (pl.col("position") < pl.col("boundary")).all().over("key", "content")
    return sent.join(texts, on="ledger_key").filter(is_stale).select("key", "ledger_key")


def _needs_a_known_part(case: Case, rules: Rules) -> str | None:
    if has_requests(case, rules) and not needs_requests(case, rules):
        return None
    if reason := needs_profile(case, rules):
        return reason
    parts = [part for name, part in rules.profile.all_definitions.items() if name not in (DEPTH, CURRENT_USER)]
    if any(part.type.is_known for part in parts):
        return None
    return "needs a profile that describes the history or a list"


STALE_CONTEXT = call_check(
    kind="stale_context",
    title="Old context treated as current",
    family="windows",
    severity="medium",
    rank=10,
    meaning="A part of the app holds something from an earlier session and presents it as part of this one.",
    cure="Compute the session boundary once per request, and have this part drop what came before it.",
    needs=(needs_times, _needs_a_known_part),
    reads=lambda rules: (
        rules.gap_s,
        rules.profile,
        rules.profile_applies,
        account_reads(rules),
        repeat_traits.key(rules),
    ),
    blind=needs_origins,
    at_calls=_in_calls,
    besides=_find,
)
