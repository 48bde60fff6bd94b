"""What the checks on requests share. Their faults recur turn after turn, so each is reported once per session."""

from functools import partial

import polars as pl

from forensics.case.shards import Shard
from forensics.checks.check import Check, needs_requests
from forensics.config.settings import Rules
from forensics.requests.alignment import alignment_reads
from forensics.timeline.sessions import timeline

_MOST_CITED = 30


def request_settings(rules: Rules) -> object:
    return rules.gap_s, alignment_reads(rules)


request_check = partial(Check, family="requests", severity="high", needs=(needs_requests,), reads=request_settings)


def once_per_session(shard: Shard, rules: Rules, requests: pl.DataFrame, **more: pl.Expr) -> pl.DataFrame:
    """The first of each session's requests, with count, covers and grade. `requests` has `is_sure`."""
    sessions = timeline(shard, rules.gap_s)["session"].gather(requests["key"] - shard.keys.start)
    is_sure = pl.col("is_sure").any()
    return (
        requests.with_columns(session=sessions)
        .sort("key", "request")
        .group_by("session", maintain_order=True)
        .agg(
            pl.all().first(),
            count=pl.col("key").n_unique(),
            covers=pl.col("key").unique(maintain_order=True),
            grade=pl.when(is_sure).then(pl.lit("observed")).otherwise(pl.lit("suspect")),
            **more,
        )
    )


def as_findings(sessions: pl.DataFrame, summary: pl.Expr, cited: str | None = None, **details: pl.Expr) -> pl.DataFrame:
    """The turn is cited first, then the rows in the column `cited`."""
    return sessions.select(
        "key",
        "grade",
        "count",
        "covers",
        summary=summary,
        message_keys=pl.concat_list("key", *([pl.col(cited).list.tail(_MOST_CITED)] if cited else [])),
        details=pl.struct("request_id", *(value.alias(name) for name, value in details.items())).struct.json_encode(),
    )
