"""Audits the session ids that the app stored."""

import polars as pl

from forensics.case.case import Case
from forensics.case.shards import Shard
from forensics.case.steps import case_step
from forensics.checks.check import Check, needs_field, needs_times
from forensics.config.durations import MICROS, in_words
from forensics.config.settings import Rules
from forensics.config.wording import counted_column, in_words_column
from forensics.timeline.sessions import starts_session, timeline


def _spanning(shard: Shard, rules: Rules) -> pl.DataFrame:
    """One finding per stream and stored id, anchored on the first row past a boundary."""
    gap_s = rules.gap_s
    rows = timeline(shard, gap_s).select("key", "stream", "created_at", "session").hstack(shard.messages("session_id"))
    stored, key, time = ("stream", "session_id"), pl.col("key"), pl.col("created_at")
    parts = (
        rows.drop_nulls("session_id")
        .group_by(*stored, "session")
        .agg(key=key.min(), last_key=key.max(), start=time.min(), end=time.max())
        .sort(*stored, "key")
    )
    goes_on = pl.all_horizontal(pl.col(name) == pl.col(name).shift() for name in stored)
    idle_s = (pl.col("start") - pl.col("end").shift()).dt.total_microseconds() / MICROS
    crossings = parts.with_columns(before=pl.col("last_key").shift(), idle_s=idle_s).filter(goes_on)
    firsts = crossings.group_by(stored).agg(pl.col("key", "before", "idle_s").first(), covers=key, count=pl.len())
    return firsts.select(
        *("key", "covers", "count"),
        grade=pl.lit("observed"),
        message_keys=pl.concat_list("before", "key"),
        summary=pl.format(
            "One stored session id spans {} at a gap of {}; it first resumes after {}.",
            counted_column(pl.col("count"), "session boundary", "session boundaries"),
            pl.lit(in_words(gap_s)),
            in_words_column(pl.col("idle_s")),
        ),
    )


def _shared(case: Case, rules: Rules) -> pl.DataFrame:
    """One finding per stored id, anchored on the first row of the second user to have it."""
    return shared_session_ids(case, rules.gap_s).select(
        *("key", "covers"),
        grade=pl.lit("observed"),
        count=pl.col("users") - 1,
        message_keys=pl.concat_list("first_key", "key"),
        summary=pl.format("One stored session id is on the rows of {} users.", "users"),
    )


@case_step(version=2, columns={**dict.fromkeys(("key", "first_key", "users"), pl.Int64), "covers": pl.List(pl.Int64)})
def shared_session_ids(case: Case, gap_s: float) -> pl.DataFrame:
    """Each covers the id's rows from then on, but for those at which it crosses a boundary.

    Those are the other finding's, and a verdict is filed under every row that its finding covers.
    """
    return case.db.frame(
        f"""
        WITH owners AS (
            SELECT session_id, min(created_at) AS since, min(key) AS key, list(DISTINCT stream) AS streams
            FROM messages JOIN streams USING (stream) WHERE session_id IS NOT NULL GROUP BY session_id, person
        ), sharers AS (
            FROM owners WHERE session_id IN (SELECT session_id FROM owners GROUP BY ALL HAVING count(*) > 1)
        ), shared AS (
            SELECT session_id, since, key, lag(key) OVER earliest AS first_key,
                   count(*) OVER (PARTITION BY session_id) AS users
            FROM sharers WINDOW earliest AS (PARTITION BY session_id ORDER BY since, key)
            QUALIFY row_number() OVER earliest = 2
        ), numbered AS (
            SELECT key, stream, session_id, created_at,
                   count_if({starts_session(gap_s)}) OVER (PARTITION BY stream ORDER BY key) AS session
            FROM messages WHERE stream IN (SELECT unnest(streams) FROM sharers)
        ), uncrossed AS (
            FROM numbered QUALIFY session = lag(session, 1, session) OVER (PARTITION BY stream, session_id ORDER BY key)
        )
        SELECT shared.key, first_key, users, list(own.key ORDER BY own.key) AS covers
        FROM shared JOIN uncrossed AS own USING (session_id)
        WHERE own.created_at >= since OR own.key = shared.key GROUP BY ALL ORDER BY 1
        """
    )


SESSION_ID_DRIFT = Check(
    kind="session_id_drift",
    version=3,
    title="Stored session id is off",
    family="storage",
    severity="medium",
    rank=60,
    meaning="A stored session id runs on past a session boundary, or is on the rows of more than one user.",
    cure="Assign the id at write time by the one session rule, and refill old rows with `forensics backfill`.",
    needs=(needs_field("session_id"), needs_times),
    reads=lambda rules: rules.gap_s,
    find=_spanning,
    find_across=_shared,
)
