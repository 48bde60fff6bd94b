"""Trimming or summarising is no fault until something that was needed is lost."""

import polars as pl

from forensics.case.shards import Shard
from forensics.checks.requests.call_check import call_check, noted, request_settings, rows_as_evidence, with_details
from forensics.checks.requests.missing_rows import GARBLED
from forensics.checks.requests.no_history import without_history
from forensics.checks.requests.split_brain import forgotten_history
from forensics.config.settings import Rules
from forensics.provenance.needs import REMOVALS
from forensics.provenance.tables import calls, departures, turn_calls
from forensics.text.questions import needless_questions

_OTHER_FAULTS = (*GARBLED, "recent", "stripped", "missing", "behind_opening", "handed_off", "cut")


def removals(shard: Shard, rules: Rules, lost: pl.DataFrame) -> pl.DataFrame:
    """`lost` (key, first_key and given) with `removed_by`: what took the row at the call that first lacked it."""
    losses = calls(shard, rules).select("removed_by", given="dropped", lost_at="key").explode("given").drop_nulls()
    losses = lost.select("key", "given").join(losses, on="given").filter(pl.col("lost_at") <= pl.col("key"))
    latest = losses.sort("lost_at").unique(["key", "given"], keep="last").select("key", "given", "removed_by")
    is_elsewhere = ~pl.col("given").is_between("first_key", "key")
    usual = pl.when(is_elsewhere).then(pl.lit("conversation")).when("has_summary").then(pl.lit("summary"))
    found = lost.drop("removed_by", strict=False).join(latest, on=["key", "given"], how="left", maintain_order="left")
    return found.with_columns(pl.col("removed_by").fill_null(usual.otherwise(pl.lit("window"))))


def _asked_again(shard: Shard, rules: Rules) -> pl.DataFrame:
    """The assistant asks for what the user has told it, in a call that lacked that row."""
    calls, is_lacking = turn_calls(shard, rules), (pl.col("left_out") > 0) & (pl.col("unseen").list.len() == 0)
    if not calls.select(is_lacking.any()).item():
        return calls.clear()
    asked = needless_questions(shard, rules).select(shown_by="key", given="answer").sort("shown_by", "given")
    asked = asked.join_asof(shard.messages("key", "role = 'user'"), left_on="shown_by", right_on="key").drop_nulls()
    is_held = pl.concat_list("keys", "quoted", "reworded", "key").list.contains(pl.col("given"))
    faulty = departures(shard, rules).filter(pl.col("what").is_in(_OTHER_FAULTS))
    return calls.join(asked, on="key").filter(is_lacking, ~is_held).join(faulty, on="request", how="anti")


def _find(shard: Shard, rules: Rules) -> pl.DataFrame:
    needed = noted(shard, rules, "needed", "restated", unless=_OTHER_FAULTS)
    given, shown_by = (pl.col("evidence").list.get(n, null_on_oob=True).struct.field("key") for n in (0, 1))
    lost = pl.concat(
        [needed.with_columns(given=given, shown_by=shown_by), _asked_again(shard, rules)], how="diagonal_relaxed"
    )
    for others in (forgotten_history, without_history) if lost.height else ():
        lost = lost.join(others(shard, rules), on="key", how="anti")
    lost = removals(shard, rules, lost.unique("key", keep="first", maintain_order=True))
    removal = pl.col("removed_by").replace_strict(REMOVALS, return_dtype=pl.String)
    return lost.with_columns(
        with_details(cause="removed_by"),
        summary=pl.format("This turn needed something that the user had said, and the request lacked it: {}.", removal),
        evidence=rows_as_evidence(pl.concat_list("given", "shown_by").list.drop_nulls()),
        is_sure=False,
    )


FORGOTTEN_FACT = call_check(
    kind="forgotten_fact",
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
    at_calls=_find,
)
