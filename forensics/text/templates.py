"""Stock phrases sent twice in a session, counted over the whole case."""

import polars as pl

from forensics.case.case import Case
from forensics.case.shards import Shard
from forensics.case.steps import case_step, step
from forensics.config.settings import Rules
from forensics.config.thresholds import Thresholds
from forensics.text.corpus import TEXT_VERSION, is_stock, longest_pause, matching_settings, outline_at
from forensics.text.runs import sent_again, while_stuck
from forensics.timeline.sessions import starts_session

# A finding's count is complete; it cites only this many rows.
MOST_CITED = 1000

_COLUMNS = ("key", "position", "length", "stream", "moment", "longest_pause_us", "run_pause_us")


@step(
    version=TEXT_VERSION,
    reads=matching_settings,
    columns={"phrase": pl.UInt64, **dict.fromkeys(_COLUMNS, pl.Int64)},
    doing="Counting stock phrases",
)
def stock_repeats(shard: Shard, thresholds: Thresholds) -> pl.DataFrame:
    rows = sent_again(shard).drop_nulls("earlier").filter(pl.col("length") >= thresholds.repeat_min_words)
    rows = rows.filter(is_stock(shard, thresholds, rows["phrase"]))
    places = outline_at(shard, rows["key"])
    rows = rows.select("key", "position", "phrase", "length").with_columns(
        places["stream"],
        moment=places["created_at"].cast(pl.Int64).fill_null(0),
        longest_pause_us=longest_pause(shard, rows["earlier"], rows["key"]),
    )
    return while_stuck(shard, thresholds, rows)


def repeats_in_session(case: Case, rules: Rules) -> str:
    """SQL. A reply made of several stock phrases counts once, under its longest."""
    return f"""(FROM {stock_repeats.table(case, rules.profile.thresholds)}
        WHERE NOT {starts_session(rules.gap_s, "longest_pause_us")} AND {starts_session(rules.gap_s, "run_pause_us")}
        QUALIFY row_number() OVER (PARTITION BY key ORDER BY length DESC, position) = 1)"""


@case_step(
    version=TEXT_VERSION + 1,
    reads=lambda rules: (stock_repeats.key(rules.profile.thresholds), rules.gap_s),
    columns={
        **dict.fromkeys(("key", "position", "count", "streams", "users"), pl.Int64),
        **dict.fromkeys(("message_keys", "covers"), pl.List(pl.Int64)),
    },
)
def repeated_templates(case: Case, rules: Rules) -> pl.DataFrame:
    """A row per phrase, at its first repeat."""
    return case.db.frame(
        f"""
        SELECT min_by(key, (moment, key)) AS key, min_by(position, (moment, key)) AS position,
               list(key ORDER BY moment, key) AS covers, covers[:{MOST_CITED}] AS message_keys,
               count(*) AS count, count(DISTINCT stream) AS streams, count(DISTINCT person) AS users
        FROM {repeats_in_session(case, rules)} JOIN streams USING (stream) GROUP BY phrase ORDER BY 1
        """
    )
