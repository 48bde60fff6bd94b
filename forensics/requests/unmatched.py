"""History that a request carries and its owner's rows lack: harmless, another person's, or lost from the store."""

import polars as pl

from forensics.case.case import Case
from forensics.case.shards import Shard
from forensics.case.steps import case_step
from forensics.config.settings import Rules
from forensics.requests.alignment import aligned, alignment_reads, all_aligned
from forensics.requests.batches import fingerprint

# In bytes. Two people write the same short text by chance, and one text alone must be longer still.
_DISTINCTIVE, _DISTINCTIVE_ALONE = 20, 40
_TEXT_COLUMNS = {
    "fingerprint": pl.UInt64,
    "is_example": pl.Boolean,
    "is_pinned": pl.Boolean,
    "foreign_key": pl.Int64,
}


def unmatched_items(shard: Shard, rules: Rules) -> pl.DataFrame:
    """The unmatched items of the shard's requests, each with a `verdict`: example, summary, held, foreign or unstored.

    `foreign_key` is the other person's row. `was_asked` says that it was an earlier request's turn, now unstored.
    """
    return shard.once(_unmatched, rules)


def _unmatched(shard: Shard, rules: Rules) -> pl.DataFrame:
    case = shard.case
    requests = aligned(shard, rules)
    items = requests["request", "key", "person", "unmatched"].explode("unmatched")
    items = case.db.frame(
        f"""
        WITH asked AS (
            SELECT person, asked AS fingerprint, bool_or(key IS NOT NULL) AS is_linked FROM linked GROUP BY ALL
        ), discarded AS (
            SELECT DISTINCT person, {fingerprint("role", "content")} AS fingerprint, true AS is_branch
            FROM branches JOIN streams USING (stream) WHERE {shard.covers("stream")}
        )
        SELECT items.*, is_example, is_pinned, foreign_key, coalesce(is_linked OR is_branch, false) AS is_held,
            coalesce(NOT is_linked, false) AS was_asked
        FROM items JOIN {_unmatched_texts.table(case, rules)} USING (fingerprint)
        LEFT JOIN asked USING (person, fingerprint) LEFT JOIN discarded USING (person, fingerprint)
        """,
        linked=requests["person", "asked", "key"],
        items=items.drop_nulls("unmatched").unnest("unmatched"),
    )
    # Some user has also written an example's "Thanks", but it stands among examples.
    is_before_example = pl.col("position") < pl.col("position").filter("is_example").max().over("request")
    is_among = (is_before_example & (pl.col("chars") < _DISTINCTIVE) & pl.col("is_leading")).fill_null(False)
    items = items.with_columns(is_example=pl.col("is_example") | is_among)
    is_open = ~pl.col("is_example") & ~pl.col("is_held")
    is_distinctive = is_open & (pl.col("chars") >= _DISTINCTIVE)
    is_theirs = is_distinctive & ~pl.col("was_asked") & pl.col("foreign_key").is_not_null()
    # Lost history holds the odd line that someone else wrote too. Leaked history is mostly theirs, or no one's alone.
    is_lost = is_distinctive & pl.col("was_asked")
    theirs = is_theirs.sum().over("request")
    is_leak = (theirs > is_lost.sum().over("request")) & (
        (theirs > 1) | ((pl.col("chars") >= _DISTINCTIVE_ALONE) & (is_distinctive.sum().over("request") <= 2))
    )
    verdict = (
        pl.when("is_example")
        .then(pl.lit("example"))
        .when("is_held")
        .then(pl.lit("held"))
        .when(is_theirs & is_leak)
        .then(pl.lit("foreign"))
        .when(
            pl.col("is_summary") & (pl.col("from_start") == pl.col("from_start").filter(is_open).min()).over("request")
        )
        .then(pl.lit("summary"))
    )
    return items.with_columns(verdict=verdict.otherwise(pl.lit("unstored"))).sort("request", "position")


@case_step(version=1, columns=_TEXT_COLUMNS, reads=alignment_reads, doing="Looking for unmatched history")
def _unmatched_texts(case: Case, rules: Rules) -> pl.DataFrame:
    """What only the whole case can tell of each unmatched text: how widely it is sent, and who has it stored."""
    source = all_aligned(case, rules)
    sent = case.db.frame(
        f"""
        SELECT fingerprint, count(DISTINCT person) AS persons, min(created_at) AS first_sent,
            count(DISTINCT person) * 2 >= (SELECT count(DISTINCT person) FROM {source}) AS is_widespread,
            min(from_start) = max(from_start) AS keeps_start,
            (keeps_start AND min(window_start) < max(window_start))
                OR (min(from_end) = max(from_end) AND count(DISTINCT key) >= 3) AS is_pinned
        FROM (
            SELECT person, key, created_at, coalesce(list_min(keys), key) - first_key AS window_start,
                unnest(unmatched, recursive := true)
            FROM {source}
        ) GROUP BY fingerprint
        """
    )
    # Every message's text is read only if some request needs it.
    stored = "messages" if sent.height else "(FROM messages LIMIT 0)"
    return case.db.frame(
        f"""
        WITH holders AS (
            SELECT fingerprint, count(DISTINCT person) AS holders, min(key) AS held_key,
                min(created_at) AS first_stored
            FROM (
                SELECT key, stream, created_at, {fingerprint("role", "content")} AS fingerprint FROM {stored}
                -- A turn also belongs to its owner in the template that it was sent in.
                UNION ALL SELECT key, stream, created_at, asked FROM {source} WHERE key IS NOT NULL
            ) JOIN streams USING (stream) WHERE fingerprint IN (SELECT fingerprint FROM sent) GROUP BY fingerprint
        ), judged AS (
            SELECT *, holders = 1 AND coalesce(first_stored <= first_sent, true) AS is_owned,
                CASE WHEN holders IS NULL THEN persons >= 3 OR (is_widespread AND (persons = 2 OR is_pinned))
                    ELSE persons >= 3 AND is_widespread AND (keeps_start OR is_pinned) END AS is_example
            FROM sent LEFT JOIN holders USING (fingerprint)
        )
        SELECT fingerprint, is_example, is_pinned OR (holders IS NULL AND persons = 2) AS is_pinned,
            CASE WHEN is_owned THEN held_key END AS foreign_key
        FROM judged
        """,
        sent=sent,
    )
