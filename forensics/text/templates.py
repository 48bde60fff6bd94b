"""Stock phrases sent twice in a session, counted over the whole case."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from forensics.case.case import Case
from forensics.case.database import sql_files
from forensics.case.shards import each_shard
from forensics.config.thresholds import Thresholds
from forensics.text.corpus import TEXT_VERSION, is_stock, longest_pause, matching_settings, outline_at
from forensics.text.runs import sent_again, while_stuck
from forensics.timeline.sessions import starts_session


def repeated_templates(case: Case, thresholds: Thresholds, gap_s: float, most_cited: int) -> Path:
    """A row per phrase: key and position of its first repeat, keys (the earliest repeats), count and streams."""

    def build() -> pl.DataFrame:
        return case.db.frame(
            f"""
            WITH repeats AS (
                -- A reply made of several stock phrases counts once, under its longest.
                SELECT * FROM {sql_files([_candidates(case, thresholds)])}
                WHERE NOT {starts_session(gap_s, "longest_pause_us")} AND {starts_session(gap_s, "run_pause_us")}
                QUALIFY row_number() OVER (PARTITION BY key ORDER BY length DESC, position) = 1
            )
            SELECT min_by(key, (moment, key)) AS key, min_by(position, (moment, key)) AS position,
                   list(key ORDER BY moment, key)[:{most_cited}] AS keys,
                   count(*) AS count, count(DISTINCT stream) AS streams
            FROM repeats GROUP BY phrase ORDER BY 1
            """
        )

    return case.cache.get("templates", TEXT_VERSION, (matching_settings(thresholds), gap_s, most_cited), build)


def _candidates(case: Case, thresholds: Thresholds) -> Path:
    def build() -> Iterator[pl.DataFrame]:
        for shard in each_shard(case, "Counting stock phrases"):
            rows = sent_again(shard).drop_nulls("earlier").filter(pl.col("length") >= thresholds.repeat_min_words)
            rows = rows.filter(is_stock(shard, thresholds, rows["phrase"]))
            places = outline_at(shard, rows["key"])
            rows = rows.select("key", "position", "phrase", "length").with_columns(
                places["stream"],
                moment=places["created_at"].cast(pl.Int64).fill_null(0),
                longest_pause_us=longest_pause(shard, rows["earlier"], rows["key"]),
            )
            yield while_stuck(shard, thresholds, rows)

    return case.cache.get("stock-repeats", TEXT_VERSION, matching_settings(thresholds), build)
