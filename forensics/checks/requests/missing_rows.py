"""Calls that lack the turn, some of the history, or the system prompt."""

import polars as pl

from forensics.case.shards import Shard
from forensics.checks.check import ANY_REQUEST
from forensics.checks.requests.call_check import (
    NO_FAULTS,
    always_sees,
    call_check,
    needs_history_without,
    noted,
    rows_as_evidence,
)
from forensics.checks.requests.habits import habits
from forensics.config.settings import Rules
from forensics.config.wording import counted_column
from forensics.provenance.tables import calls, departures, turn_calls
from forensics.provenance.window_fit import FEWEST_AGREEING

# A pasted prompt may have been copied in part.
IS_LOGGED = pl.col("request") >= 0
IS_WHOLE = pl.col("unseen").list.len() == 0
LACKS_TURN = pl.col("turn_position").is_null() & (pl.col("turn_chars") > 0) & IS_WHOLE
GARBLED = ("confused", "doubled", "moved", "swapped")
# An app that keeps exchanges whole starts fewer than this share of its windows with a reply.
_SPLIT_SHARE = 0.1


def rewriter_had_history(shard: Shard, rules: Rules) -> pl.Expr:
    """Another call was given the history, and rewrote the turn so that it stands without it."""
    turns = calls(shard, rules).filter(pl.col("keys").list.len() > 0, purpose="other")["key"]
    return pl.col("is_rewritten") & pl.col("key").is_in(turns.implode())


def _turn_not_sent(shard: Shard, rules: Rules) -> pl.DataFrame:
    begun = calls(shard, rules).filter(pl.col("turn_position").is_not_null(), purpose="tool_step")["key"]
    # What only the first logged history has may be a message that the app made up, to stand before its greeting.
    is_inherited = (pl.col("linked_by") != "id") & shard.case.info.rebuilt
    return (
        turn_calls(shard, rules)
        .filter(LACKS_TURN)
        .with_columns(
            # Agents compact in the middle of a turn, whose message an earlier call was sent.
            is_lead=(pl.col("has_summary") & pl.col("key").is_in(begun.implode())) | is_inherited,
            summary=pl.lit("The request lacks the message that it was sent to answer."),
            evidence=rows_as_evidence(pl.concat_list("key")),
            is_sure=IS_LOGGED,
        )
    )


def _recent_turns_missing(shard: Shard, rules: Rules) -> pl.DataFrame:
    older, newest = counted_column(pl.col("keys").list.len(), "row"), counted_column(pl.col("count"), "row")
    return (
        noted(shard, rules, "recent", unless=GARBLED)
        .filter(~LACKS_TURN)
        .with_columns(
            summary=pl.format("The request carries {} from earlier, and not the last {}.", older, newest),
            is_sure=IS_LOGGED,
        )
    )


def _rows_not_sent(shard: Shard, rules: Rules) -> pl.DataFrame:
    holes = noted(shard, rules, "missing", "behind_opening", "result_left_out", unless=(*GARBLED, "recent"))
    is_opening, is_result = pl.col("what") == "behind_opening", pl.col("what") == "result_left_out"
    pins = "behind_opening" in holes["what"] and habits(shard.case, rules)["pinning"] > 1
    holes = holes.filter(~LACKS_TURN).with_columns(
        summary=pl.when(is_result)
        .then(
            pl.format(
                "The request lacks {} that the model had been given.", counted_column(pl.col("count"), "tool result")
            )
        )
        .otherwise(
            pl.format(
                "The request lacks {} from the middle of its history, which no window explains.",
                counted_column(pl.col("count"), "row"),
            )
        ),
        # Behind the opening, a window that the app pins there leaves the same gap.
        is_lead=pl.col("is_lead") | (is_opening & pl.lit(pins)),
        is_sure=IS_LOGGED & ~is_result,
    )
    return pl.concat([holes, _split_exchanges(shard, rules)], how="diagonal_relaxed")


def _split_exchanges(shard: Shard, rules: Rules) -> pl.DataFrame:
    split = turn_calls(shard, rules).filter(
        IS_WHOLE,
        pl.col("cut_reply_key").is_not_null(),
        ~pl.col("reworded").list.contains(pl.col("cut_reply_key")),
        pl.col("keys").list.min() == pl.col("key") - pl.col("window_span"),
    )
    split = split.join(departures(shard, rules).filter(~pl.col("is_usual")), on="request", how="anti")
    if split.is_empty() or (app := habits(shard.case, rules))["split_exchanges"] > max(
        1, _SPLIT_SHARE * app["windows"]
    ):
        return NO_FAULTS
    return split.filter(
        pl.col("window_rows") < app["most_rows"],
        pl.col("cut_reply_chars") + pl.col("history_chars") <= app["most_chars"],
        ~pl.col("has_summary") | pl.lit(app["summarised"] >= FEWEST_AGREEING),
    ).with_columns(
        summary=pl.lit(
            "The history starts with a reply and lacks the message before it, though the app sends longer ones."
        ),
        evidence=rows_as_evidence(pl.concat_list("cut_reply_key")),
        is_sure=False,
        severity=pl.lit("medium"),
    )


def _handoff(shard: Shard, rules: Rules) -> pl.DataFrame:
    rows = counted_column(pl.col("dropped").list.len(), "row")
    return noted(shard, rules, "handed_off").with_columns(
        summary=pl.format("Another agent took over, and was not given {} that the agent before it had.", rows),
        is_sure=IS_LOGGED & ~pl.col("is_rewritten"),
        # A step that only answers a question which another call has made complete needs no history.
        is_lead=pl.col("is_lead") | pl.col("is_rewritten"),
    )


def _system_prompt_lost(shard: Shard, rules: Rules) -> pl.DataFrame:
    has_system = pl.col("system_chars") > 0
    # An item that is there at some turns only, and differs each time, is retrieved text or a summary.
    is_standing = has_system.first() & (
        (pl.col("system_fingerprint").drop_nulls().n_unique() == 1) | (has_system.rle_id().max() == 1)
    )
    last_with = pl.when(has_system).then(pl.col("key", "system_item")).forward_fill().over("stream", "model")
    whole = turn_calls(shard, rules).filter(IS_WHOLE)
    whole = whole.with_columns(
        last_with.name.prefix("last_"), is_lost=(is_standing & ~has_system).over("stream", "model")
    )
    nothing = pl.lit(None, pl.Int64)
    return whole.filter("is_lost").with_columns(
        summary=pl.lit("The request has no system prompt, although earlier ones of this conversation had."),
        evidence=pl.concat_list(
            pl.struct(key=nothing, item=pl.col("last_system_item").cast(pl.Int64), block=nothing),
            pl.struct(key="last_key", item=nothing, block=nothing),
        ),
        is_sure=IS_LOGGED,
    )


TURN_NOT_SENT = call_check(
    kind="turn_not_sent",
    title="The user's message was not sent",
    rank=11,
    meaning="The request lacks the message that it answers, so the model replies to an earlier one.",
    cure="Append the new message to the history that was read, or read the history only once the message is saved.",
    opportunity=ANY_REQUEST,
    blind=always_sees,
    at_calls=_turn_not_sent,
)

RECENT_TURNS_MISSING = call_check(
    kind="recent_turns_missing",
    title="Newest history left out",
    rank=12,
    meaning="The request carries older rows and not the newest, so the conversation seems to have stood still.",
    cure="Fetch with ORDER BY created_at DESC, id DESC LIMIT n and reverse the rows. If only the last exchange is "
    "missing, wait for its save, and read from the primary and not from a replica or a cache.",
    blind=needs_history_without(*GARBLED),
    at_calls=_recent_turns_missing,
)

ROWS_NOT_SENT = call_check(
    kind="rows_not_sent",
    title="Rows missing from the history",
    rank=21,
    meaning="The request lacks rows that no window explains, as after a lost update or a scheduled message.",
    cure="Build the history from the store at each call. Append each message as a row of its own, and never save a "
    "whole list over another.",
    blind=needs_history_without(*GARBLED, "recent"),
    at_calls=_rows_not_sent,
)

HANDOFF_LOST_HISTORY = call_check(
    kind="handoff_lost_history",
    title="History lost in a hand-off",
    rank=18,
    meaning="The reply was written by another agent, which lacked what the agent before it had.",
    cure="Pass the history with the hand-off, or a brief that keeps what the user stated and demanded.",
    at_calls=_handoff,
)

SYSTEM_PROMPT_LOST = call_check(
    kind="system_prompt_lost",
    title="System prompt lost",
    rank=16,
    meaning="Earlier requests of the conversation had a system prompt, and this one has none.",
    cure="Keep the system prompt out of the list that is trimmed, and send it with every request. A chain of responses "
    "does not carry it.",
    at_calls=_system_prompt_lost,
)
