"""Trimming or summarising is no fault until something that was needed is lost."""

import polars as pl

from forensics.case.shards import Shard
from forensics.checks.requests.request_findings import as_findings, once_per_session, request_check, request_settings
from forensics.config.settings import Rules
from forensics.requests.disagreement import forgotten_history
from forensics.requests.faults import faultless
from forensics.requests.lost_facts import REMOVALS, lost_facts
from forensics.text.questions import needless_questions


def _find(shard: Shard, rules: Rules) -> pl.DataFrame:
    lost = faultless(shard, rules, lost_facts(shard, rules)).filter(pl.col("stripped_role").ne_missing("user"))
    if lost.height:
        lost = lost.join(forgotten_history(shard, rules), on="key", how="anti")
    sessions = once_per_session(shard, rules, lost.with_columns(is_sure=False))
    cited = pl.concat_list("given", pl.when(pl.col("shown_by") != pl.col("key")).then("shown_by")).list.drop_nulls()
    removal = pl.col("removed_by").replace_strict(REMOVALS, return_dtype=pl.String)
    summary = pl.format("This turn needed something that the user had said, and the request lacked it: {}.", removal)
    return as_findings(sessions.with_columns(cited=cited), summary, "cited", cause=pl.col("removed_by"))


FORGOTTEN_FACT = request_check(
    kind="forgotten_fact",
    version=1,
    title="A needed fact was no longer sent",
    severity="medium",
    rank=0,
    meaning="The user stated something, the conversation came to need it, and the request no longer held it.",
    cure="Keep such facts outside the window and the summary, in notes on the user that every request carries.",
    reads=lambda rules: (
        request_settings(rules),
        needless_questions.key(rules),
        rules.profile_applies,
        rules.profile.history,
    ),
    find=_find,
)
