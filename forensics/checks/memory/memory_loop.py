"""One memory that is retrieved turn after turn, whatever the user says."""

import polars as pl

from forensics.case.case import Case
from forensics.case.shards import Shard
from forensics.checks.check import NOTHING_FOUND, Opportunity, needs_requests
from forensics.checks.requests.call_check import call_check, needs_origins, noted, request_settings
from forensics.config.settings import Rules
from forensics.memory.retrievals import long_streaks
from forensics.provenance.tables import has_requests

_MOST_CITED = 1000


def _find(shard: Shard, rules: Rules) -> pl.DataFrame:
    if not shard.case.info.has_rows("retrievals"):
        return NOTHING_FOUND
    loops = long_streaks(shard, rules).filter("is_loop")
    off_topic = pl.col("off_topic")
    topic = (
        pl.when(off_topic.is_null())
        .then(pl.lit("the log lacks its text, so they may have been about it"))
        .otherwise(pl.format("{} of them share no topic word with it", off_topic))
    )
    renewal = pl.when("is_renewed").then(pl.lit(", and each retrieval renewed its recency")).otherwise(pl.lit(""))
    is_observed = pl.col("is_renewed") & off_topic.is_not_null()
    return loops.select(
        "key",
        grade=pl.when(is_observed).then(pl.lit("observed")).otherwise(pl.lit("suspect")),
        summary=pl.format("One memory was retrieved on {} turns running; {}{}.", "length", topic, renewal),
        message_keys=pl.col("keys").list.head(_MOST_CITED),
        covers="keys",
        count="length",
        details=pl.struct("off_topic", renewed="is_renewed").struct.json_encode(),
    )


def _own_replies(shard: Shard, rules: Rules) -> pl.DataFrame:
    return noted(shard, rules, "own_reply").with_columns(
        summary=pl.lit("The assistant's own earlier reply was recalled as a memory, and the model copied it."),
        details=pl.lit('{"cause":"own_reply"}'),
    )


def _needs_retrievals_or_requests(case: Case, rules: Rules) -> str | None:
    if case.info.has_rows("retrievals"):
        return None
    return needs_requests(case, rules) if has_requests(case, rules) else "needs the retrievals or the requests table"


MEMORY_LOOP = call_check(
    kind="memory_loop",
    title="A memory that keeps winning",
    family="memory",
    rank=30,
    meaning="One unpinned memory is retrieved turn after turn, although most of those turns are about something else; "
    "or the assistant's own replies are recalled and copied.",
    cure="Rest a memory for two hours after it is retrieved, mark down what was just discussed, and send less context.",
    needs=(_needs_retrievals_or_requests,),
    opportunity=Opportunity(
        "retrievals or a request past a conversation's first turn",
        """depth > 1 AND (has_request OR person IN (SELECT person FROM retrievals)
        AND coalesce(created_at <= (SELECT max(created_at) FROM retrievals), true))""",
    ),
    reads=lambda rules: (long_streaks.key(rules), request_settings(rules)),
    blind=needs_origins,
    at_calls=_own_replies,
    besides=_find,
)
