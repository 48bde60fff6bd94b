"""Requests that lack the turn, the newest rows, all history, or the system prompt."""

import polars as pl

from forensics.case.case import Case
from forensics.case.shards import Shard
from forensics.checks.check import NOTHING_FOUND, needs_requests
from forensics.checks.requests.request_findings import as_findings, once_per_session, request_check, request_settings
from forensics.config.settings import Rules
from forensics.config.wording import counted_column
from forensics.requests.faults import judged_requests

_CITED_UNSENT = 6


def _turn_not_sent(shard: Shard, rules: Rules) -> pl.DataFrame:
    sessions = once_per_session(shard, rules, judged_requests(shard, rules).filter(fault="turn_not_sent"))
    return as_findings(sessions, pl.lit("The request lacks the message that it was sent to answer."))


def _recent_turns_missing(shard: Shard, rules: Rules) -> pl.DataFrame:
    sessions = once_per_session(shard, rules, judged_requests(shard, rules).filter(fault="recent_turns_missing"))
    older, newest = (counted_column(pl.col(name).list.len(), "row") for name in ("keys", "unsent"))
    return as_findings(
        sessions, pl.format("The request carries {} from earlier, and not the last {}.", older, newest), "unsent"
    )


def _history_not_sent(shard: Shard, rules: Rules) -> pl.DataFrame:
    history = rules.profile.history
    if rules.profile_applies and (history.type.is_empty or history.size == 0):
        return NOTHING_FOUND
    sessions = once_per_session(shard, rules, judged_requests(shard, rules).filter(fault="history_not_sent"))
    earlier = pl.int_ranges(pl.max_horizontal("first_key", pl.col("key") - _CITED_UNSENT), "key")
    summary = pl.lit("No request of this conversation carries any of its stored history.")
    return as_findings(sessions.with_columns(earlier=earlier), summary, "earlier")


def needs_whole_requests(case: Case, rules: Rules) -> str | None:
    if not rules.prompts and case.db.value("SELECT bool_and(is_bare_text) FROM requests"):
        return "needs requests that are more than one bare text, since that may be all that the log keeps"
    return None


def _system_prompt_lost(shard: Shard, rules: Rules) -> pl.DataFrame:
    has_system = pl.col("system_chars") > 0
    requests = judged_requests(shard, rules).filter(~pl.col("provider_history"))
    # An item that is there at some turns only, and differs each time, is retrieved text or a summary.
    is_standing = has_system.first() & (
        (pl.col("system_fingerprint").drop_nulls().n_unique() == 1) | (has_system.rle_id().max() == 1)
    )
    requests = requests.with_columns(
        is_lost=(is_standing & ~has_system).over("stream", "model"),
        last_with=pl.when(has_system).then("key").forward_fill().over("stream", "model"),
    )
    sessions = once_per_session(shard, rules, requests.filter("is_lost"))
    summary = pl.lit("The request has no system prompt, although earlier ones of this conversation had.")
    return as_findings(sessions.with_columns(cited=pl.concat_list("last_with")), summary, "cited")


TURN_NOT_SENT = request_check(
    kind="turn_not_sent",
    version=1,
    title="The user's message was not sent",
    rank=11,
    meaning="The request lacks the message that it answers, so the model replies to an earlier one.",
    cure="Append the new message to the history that was read, or read the history only once the message is saved.",
    find=_turn_not_sent,
)

RECENT_TURNS_MISSING = request_check(
    kind="recent_turns_missing",
    version=1,
    title="Newest history left out",
    rank=12,
    meaning="The request carries older rows and not the newest, so the conversation seems to have stood still.",
    cure="Fetch with ORDER BY created_at DESC, id DESC LIMIT n and reverse the rows. If only the last exchange is "
    "missing, wait for its save, and read from the primary and not from a replica or a cache.",
    find=_recent_turns_missing,
)

HISTORY_NOT_SENT = request_check(
    kind="history_not_sent",
    version=1,
    title="No history sent",
    rank=13,
    meaning="The store holds a conversation, and every request of it carries only the current message.",
    cure="Pass the conversation's id on every path to the model, and read the history under the key that it is saved "
    "under. If the app keeps no history on purpose, say so in its profile.",
    reads=lambda rules: (request_settings(rules), rules.profile_applies, rules.profile.history),
    needs=(needs_requests, needs_whole_requests),
    find=_history_not_sent,
)

SYSTEM_PROMPT_LOST = request_check(
    kind="system_prompt_lost",
    version=1,
    title="System prompt lost",
    rank=16,
    meaning="Earlier requests of the conversation had a system prompt, and this one has none.",
    cure="Keep the system prompt out of the list that is trimmed, and put it in front of every request.",
    find=_system_prompt_lost,
)
