"""The client and the store hold different conversations."""

import polars as pl

from forensics.case.shards import Shard
from forensics.checks.requests.request_findings import as_findings, once_per_session, request_check, request_settings
from forensics.config.settings import Rules
from forensics.config.wording import counted_column
from forensics.requests.disagreement import forgotten_history, unstored_history
from forensics.requests.faults import faultless
from forensics.requests.foreign_quotes import foreign_quotes

_EPOCHS = {None: "no epoch was logged", True: "the epoch changed", False: "the epoch did not change"}
_INNOCENT = {
    "sent_not_stored": ", and the export may start later than the conversation, or these may be examples",
    "stored_not_sent": ", and the app may have started afresh or summarised on purpose",
}


def _find(shard: Shard, rules: Rules) -> pl.DataFrame:
    carried = pl.format("carries {} that the store does not hold", counted_column(pl.col("unstored"), "message"))
    stored = counted_column(pl.col("key") - pl.col("first_key"), "earlier row")
    forgotten = pl.format("carries no history, although earlier ones did and the store still has {}", stored)
    # Another user's conversation is not in this user's store either, but that is a leak.
    unstored = unstored_history(shard, rules).join(foreign_quotes.rows(shard, rules), on="request", how="anti")
    unstored = _of(shard, rules, unstored, "sent_not_stored", carried)
    return unstored.vstack(_of(shard, rules, forgotten_history(shard, rules), "stored_not_sent", forgotten))


def _of(shard: Shard, rules: Rules, requests: pl.DataFrame, direction: str, fault: pl.Expr) -> pl.DataFrame:
    changed = pl.when(pl.col("epoch").is_not_null()).then("epoch_changed")
    doubt = pl.when(grade="suspect").then(pl.lit(_INNOCENT[direction])).otherwise(pl.lit(""))
    summary = pl.format("The request {}; {}{}.", fault, changed.replace_strict(_EPOCHS), doubt)
    sessions = once_per_session(shard, rules, faultless(shard, rules, requests))
    return as_findings(sessions, summary, direction=pl.lit(direction), epoch_changed=changed)


SPLIT_BRAIN = request_check(
    kind="split_brain",
    version=1,
    title="Client and store disagree on the history",
    rank=10,
    meaning="A request carries a conversation that the store does not hold, or none of one that it does.",
    cure="Keep history in one external store, give each session an epoch, and clear the client when that changes.",
    reads=lambda rules: (request_settings(rules), rules.profile_applies, rules.profile.history),
    find=_find,
)
