"""Requests whose history and the store's disagree about what the conversation is."""

import polars as pl

from forensics.case.case import Case
from forensics.case.shards import Shard
from forensics.case.steps import Columns, case_step
from forensics.config.durations import to_micros
from forensics.config.settings import Rules
from forensics.requests.alignment import alignment_reads, main_aligned, turn_requests
from forensics.requests.unmatched import unmatched_items
from forensics.requests.window_fit import FEWEST_AGREEING, SUMMARY_CHARS

# A turn and the rows before it that are this long may leave a token budget no room for history.
_CROWDING_CHARS = 4000
_HABITS: Columns = {
    **dict.fromkeys(("turns", "longest_pause_us", "fresh_starts"), pl.Int64),
    "export_start": pl.Datetime("us"),
    "is_cut": pl.Boolean,
}


def unstored_history(shard: Shard, rules: Rules) -> pl.DataFrame:
    """Requests that carry dialogue which the store lacks: the columns of `aligned`, `unstored` and `is_sure`."""
    own = unmatched_items(shard, rules)
    leaking = own.filter(verdict="foreign")
    lost = own.filter(verdict="unstored").join(leaking, on="request", how="anti")
    # A message with no answer is a summary, a greeting or injected context, unless it is known to have been written.
    was_written = (pl.col("was_asked") | pl.col("fills_gap")).any()
    is_answer = ~pl.col("is_user") & pl.col("is_user").shift() & (pl.col("from_start").diff() == 1)
    lost = lost.group_by("request").agg(
        unstored=pl.len().cast(pl.Int64),
        is_dialogue=is_answer.any() | was_written,
        was_written=was_written,
        is_leading=pl.col("is_leading").all(),
        is_pinned=pl.col("is_pinned").all(),
    )
    requests = _with_past(shard, rules).join(lost.filter("is_dialogue"), on="request")
    if requests.is_empty():
        return requests.with_columns(is_sure=pl.lit(True))
    habits = app_habits(shard.case, rules).row(0, named=True)
    starts = shard.messages("key AS first_key, created_at AS stream_start", "pause_us IS NULL")
    requests = requests.join(starts, on="first_key", how="left")
    horizon = pl.duration(microseconds=max(habits["longest_pause_us"], to_micros(rules.gap_s)))
    export_start = pl.lit(habits["export_start"], pl.Datetime("us"))
    starts_in_export = (pl.col("stream_start") > export_start + horizon) & pl.lit(not habits["is_cut"])
    has_older_rows = pl.col("keys").list.min().fill_null(pl.col("key")) > pl.col("first_key")
    # Examples look just like lost history until other requests show that they are not always there.
    is_out_of_place = ~pl.col("is_leading") | has_older_rows | starts_in_export.fill_null(False)
    is_sure = pl.col("was_written") | pl.col("epoch_changed") | (is_out_of_place & pl.lit(habits["turns"] > 1))
    return requests.with_columns(is_sure=is_sure & (pl.col("was_written") | ~pl.col("is_pinned")))


def forgotten_history(shard: Shard, rules: Rules) -> pl.DataFrame:
    """Requests that carry no history although earlier ones did: the columns of `aligned`, and `is_sure`."""
    unexplained = unmatched_items(shard, rules).filter(pl.col("verdict") != "example")
    unexplained = unexplained.group_by("request").agg(
        unexplained=pl.len(), injected=(~pl.col("is_leading")).sum(), is_summary=pl.col("is_summary").any()
    )
    requests = _with_past(shard, rules).join(unexplained, on="request", how="left", maintain_order="left")
    has_history = pl.col("keys").list.len() > 0
    requests = requests.with_columns(
        had_history=has_history.cum_max().over("stream"),
        # What an app puts between the history and the turn is still there when the history is not.
        injected=pl.when(has_history).then(pl.col("injected").fill_null(0)).forward_fill().over("stream"),
        has_grown=pl.col("preamble_chars") > pl.col("preamble_chars").min().over("stream") + SUMMARY_CHARS,
        has_changed=pl.col("preamble_fingerprint").ne_missing(pl.col("preamble_fingerprint").shift()),
    )
    is_summarised = pl.col("mentions_summary") & (pl.col("has_grown") | pl.col("has_changed"))
    is_summarised |= pl.col("is_summary").fill_null(False) | (pl.col("unexplained").fill_null(0) > pl.col("injected"))
    is_bare = pl.col("history_items") == pl.col("unmatched").list.len()
    bare = requests.filter("had_history", "has_turn", is_bare, ~is_summarised, is_folded=False, provider_history=False)
    if bare.is_empty():
        return bare.with_columns(is_sure=pl.lit(True))

    habits, history = app_habits(shard.case, rules).row(0, named=True), rules.profile.history
    pause, gap_us = pl.col("pause_us"), to_micros(rules.gap_s)
    is_declared = rules.profile_applies and history.type.keeps_last and bool(history.size) and not history.drop_stale
    # After a pause longer than any that history was ever carried across, the app may start afresh on purpose.
    is_expected = pause <= habits["longest_pause_us"]
    if habits["fresh_starts"] < FEWEST_AGREEING:
        is_expected |= (pause <= gap_us) | pl.lit(is_declared)
    elif not is_declared:
        bare = bare.filter(is_expected)
    sizes = shard.messages("strlen(content)::BIGINT AS size")["size"]
    crowding = sum(sizes.gather((bare["key"] - shard.keys.start - back).clip(0)) for back in range(3))
    is_explained = pl.col("has_grown") | pl.col("may_be_truncated") | (pl.lit(crowding) > _CROWDING_CHARS)
    return bare.with_columns(is_sure=is_expected & ~is_explained)


def _with_past(shard: Shard, rules: Rules) -> pl.DataFrame:
    """The turns' requests, with whether the epoch differs from that of the stream's request before."""
    before = pl.col("epoch").forward_fill().shift().over("stream")
    return turn_requests(shard, rules).with_columns(epoch_changed=(pl.col("epoch") != before).fill_null(False))


@case_step(version=1, columns=_HABITS, reads=alignment_reads)
def app_habits(case: Case, rules: Rules) -> pl.DataFrame:
    """How the app behaves over the whole case, against which one request is judged."""
    columns = """key, first_key, created_at, pause_us, len(keys) > 0 AS has_history,
        len(list_filter(unmatched, lambda item: item.is_leading)) > 1 AS has_prelude"""
    return case.db.frame(
        f"""
        WITH turns AS (FROM {main_aligned(case, rules, columns)}), facts AS (
            SELECT count(*) AS turns, coalesce(max(pause_us) FILTER (has_history), 0) AS longest_pause_us,
                (SELECT min(created_at) FROM messages) AS export_start
            FROM turns
        )
        SELECT facts.*,
            (SELECT count(*) FROM turns WHERE NOT has_history AND pause_us > longest_pause_us) AS fresh_starts,
            -- Conversations that were under way when the export starts: it was cut by date, so others may be too.
            EXISTS (
                FROM turns WHERE has_prelude AND key = first_key
                AND created_at <= export_start + to_microseconds(longest_pause_us)
            ) AS is_cut
        FROM facts
        """
    )
