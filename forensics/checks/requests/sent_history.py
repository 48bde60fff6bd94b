"""Faults in the history that a request carries."""

import polars as pl

from forensics.case.case import Case
from forensics.case.shards import Shard
from forensics.case.steps import case_step
from forensics.checks.check import NOTHING_FOUND, needs_requests, needs_times
from forensics.checks.requests.request_findings import as_findings, once_per_session, request_check, request_settings
from forensics.config.settings import Rules
from forensics.config.wording import counted_column
from forensics.requests.alignment import aligned, has_requests, turn_requests
from forensics.requests.faults import faultless
from forensics.timeline.sessions import starts_session


def _stripped(shard: Shard, rules: Rules) -> pl.DataFrame:
    if not has_requests(shard.case, rules):
        return _stripped_by_profile(shard, rules)
    # A pinned first message right before the turn looks the same, in an app that otherwise sends both roles.
    sends_both = pl.col("window_exchanges").is_between(1, pl.col("window_rows") - 1).any().over("stream")
    may_be_pinned = sends_both & (pl.col("keys").list.len() == 1)
    requests = turn_requests(shard, rules).with_columns(is_sure=~pl.col("may_be_truncated") & ~may_be_pinned)
    requests = faultless(shard, rules, requests).filter(pl.col("stripped").list.len() > 0)
    sessions = once_per_session(shard, rules, requests)
    absent = pl.col("stripped").list.len()
    replies, turns = counted_column(absent, "stored reply", "stored replies"), counted_column(absent, "stored turn")
    summary = (
        pl.when(stripped_role="assistant")
        .then("The request lacks " + replies + " between the user's turns that it carries, so those look unanswered.")
        .otherwise("The request lacks " + turns + " between the replies that it carries.")
    )
    return as_findings(sessions, summary, "stripped", role=pl.col("stripped_role"))


def _stripped_by_profile(shard: Shard, rules: Rules) -> pl.DataFrame:
    history = rules.profile.history
    if rules.profile.sends_assistant_turns or history.type.is_empty or history.size == 0:
        return NOTHING_FOUND
    outlasts_sessions = history.type.keeps_last and not history.drop_stale
    first = _turns_after_replies.rows(shard, None if outlasts_sessions else rules.gap_s)
    turns = counted_column(pl.col("count"), "turn")
    summary = "The profile sends no assistant turns, so at " + turns + " the question before would look unanswered."
    details = pl.struct("users").struct.json_encode()
    return first.select("key", "count", grade=pl.lit("simulated"), summary=summary, details=details)


@case_step(version=2, columns=dict.fromkeys(("key", "count", "users"), pl.Int64))
def _turns_after_replies(case: Case, gap_s: float | None) -> pl.DataFrame:
    """The first of them, and their number. With a gap, only those within a session."""
    reach = "pause_us IS NOT NULL" if gap_s is None else f"NOT {starts_session(gap_s)}"
    return case.db.frame(
        f"""SELECT arg_min(key, (created_at, tiebreak, key)) AS key, count(*) AS count, count(DISTINCT person) AS users
        FROM (SELECT key, stream, role, created_at, tiebreak, pause_us, lag(role) OVER () AS before FROM messages)
        JOIN streams USING (stream)
        WHERE role = 'user' AND before = 'assistant' AND {reach}"""
    )


def _needs_requests_or_profile(case: Case, rules: Rules) -> str | None:
    if has_requests(case, rules):
        return needs_requests(case, rules)
    if rules.profile_applies and rules.profile.sends_assistant_turns is not None:
        return None
    return "needs the requests table, a captured prompt, or a profile that says whether replies are sent"


def _reordered(shard: Shard, rules: Rules) -> pl.DataFrame:
    requests = faultless(shard, rules, turn_requests(shard, rules)).filter(pl.col("moved").list.len() > 0)
    sessions = once_per_session(shard, rules, requests.with_columns(pl.col("moved").list.sort(), is_sure=True))
    rows = counted_column(pl.col("moved").list.len(), "row")
    summary = pl.format("The request has {} of its history in another order than they were written.", rows)
    sessions = sessions.with_columns(cited=pl.col("moved").list.set_difference(pl.concat_list("key")))
    return as_findings(sessions, summary, "cited")


def _orphans(shard: Shard, rules: Rules) -> pl.DataFrame:
    calls, results = pl.col("orphan_calls"), pl.col("orphan_results")
    requests = aligned(shard, rules).drop_nulls("key").filter(calls + results > 0)
    requests = requests.with_columns(is_sure=~pl.col("may_be_truncated"))
    parts = (
        pl.when(results > 0).then(pl.format("{} without the call", counted_column(results, "tool result"))),
        pl.when(calls > 0).then(pl.format("{} without the result", counted_column(calls, "tool call"))),
    )
    summary = pl.format("The request carries {}.", pl.concat_str(parts, separator=" and ", ignore_nulls=True))
    return as_findings(once_per_session(shard, rules, requests), summary, calls=calls, results=results)


ROLE_STRIPPED = request_check(
    kind="role_stripped",
    version=3,
    title="One side of the history left out",
    rank=20,
    meaning="The model gets the user's earlier messages without the replies to them, or the reverse.",
    cure="Send both roles. If the model then quotes itself, shorten replies from earlier sessions and keep them.",
    needs=(_needs_requests_or_profile,),
    reads=lambda rules: (request_settings(rules), rules.profile.sends_assistant_turns, rules.profile.history),
    find=_stripped,
)

HISTORY_REORDERED = request_check(
    kind="history_reordered",
    version=2,
    title="History sent out of order",
    rank=25,
    meaning="Rows with different times reach the model in another order than they were written.",
    cure="Fetch the newest rows by time and id, then reverse them once, just before building the request.",
    needs=(needs_requests, needs_times),
    find=_reordered,
)

ORPHAN_TOOL_MESSAGE = request_check(
    kind="orphan_tool_message",
    version=1,
    title="Tool call parted from its result",
    severity="medium",
    rank=30,
    meaning="A request holds a tool result without the call that asked for it, or a call without its result.",
    cure="Trim history at the start of a user's turn, so that a call and its results stay or go together.",
    find=_orphans,
)
