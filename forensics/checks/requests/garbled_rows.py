"""Stored rows that reach the model twice, or under the other role."""

import polars as pl

from forensics.case.shards import Shard
from forensics.checks.requests.request_findings import as_findings, once_per_session, request_check
from forensics.config.settings import Rules
from forensics.config.wording import counted_column
from forensics.requests.faults import judged_requests


def _sessions(shard: Shard, rules: Rules, fault: str, column: str) -> pl.DataFrame:
    """What a request does hold is sure, even where its log may have dropped other items."""
    requests = judged_requests(shard, rules).filter(fault=fault).with_columns(is_sure=True)
    cited = pl.col(column).list.set_difference(pl.concat_list("key")).list.sort()
    return once_per_session(shard, rules, requests).with_columns(cited=cited)


def _duplicated(shard: Shard, rules: Rules) -> pl.DataFrame:
    rows = counted_column(pl.col("doubled").list.len(), "row")
    summary = (
        pl.when(pl.col("cited").list.len() == 0)
        .then(pl.lit("The request carries the user's current message twice, although it is stored once."))
        .otherwise(pl.format("The request carries {} more often than the store does.", rows))
    )
    return as_findings(_sessions(shard, rules, "history_duplicated", "doubled"), summary, "cited")


def _confused(shard: Shard, rules: Rules) -> pl.DataFrame:
    rows = counted_column(pl.col("confused").list.len(), "stored row")
    summary = pl.format("The request carries {} under the other speaker's role.", rows)
    return as_findings(_sessions(shard, rules, "role_confused", "confused"), summary, "cited")


HISTORY_DUPLICATED = request_check(
    kind="history_duplicated",
    version=1,
    title="Messages sent twice",
    rank=15,
    meaning="A row that is stored once is sent more than once: the current message, or the history.",
    cure="Let one part own the history. If the framework adds it, pass only the new message; if the message is saved "
    "before the history is read, do not append it again.",
    find=_duplicated,
)

ROLE_CONFUSED = request_check(
    kind="role_confused",
    version=1,
    title="History sent under the wrong role",
    rank=14,
    meaning="The assistant's replies are sent as the user's words, or the reverse.",
    cure="Map each stored sender to its role by name, with no default and never by position in the list.",
    find=_confused,
)
