"""What the messages around each pause suggest. None of it depends on the gap, so it is worked out once per case."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from forensics.case.case import Case
from forensics.case.database import sql_files
from forensics.case.shards import Shard, each_shard
from forensics.config.durations import MINUTE, to_micros
from forensics.gaps.edge_words import (
    BEGINNING_SQL,
    TIMES_LIKELIER,
    VISIT_GAP_S,
    edge_words,
    first_word,
    whole_message,
)

# Shorter pauses are typing and thinking, and are not read.
SHORTEST_PAUSE_S = MINUTE

CONTINUING_CUES = {
    "owed": "A reply was owed",
    "answer": "The assistant had asked a question",
    "carry_on": "The message starts as messages do in mid-visit",
}
ENDING_CUES = {
    "opener": "The message starts as new visits do",
    "closer": "The exchange before it ended as visits do",
}

_VERSION = 1
_FEWEST_RETURNS = 20
_BAND = f"floor(log2(pause_us / {to_micros(SHORTEST_PAUSE_S)}))::INTEGER"  # a band per doubling of the length


def pauses_file(case: Case) -> Path:
    """key (of the row after the pause), stream, created_at, pause_us and cue, which is null if nothing tells."""
    return case.cache.get("pauses", _VERSION, None, lambda: _vetted(case))


def _vetted(case: Case) -> Iterator[pl.DataFrame]:
    """Drops a weak cue at the lengths where it fires about as often as it does between separate visits.

    An assistant that ends every visit with "Anything else?" would otherwise make each return look like an answer.
    """
    path = case.cache.get("pause-cues", _VERSION, None, lambda: _all_cues(case))
    cues = f"(SELECT *, {_BAND} AS band, pause_us > {to_micros(VISIT_GAP_S)} AS is_return FROM {sql_files([path])})"
    counts = case.db.frame(
        f"SELECT band, cue, count(*) AS seen, count(*) FILTER (is_return) AS false_alarms FROM {cues} GROUP BY ALL"
    )
    returns = int(counts["false_alarms"].sum())
    if returns >= _FEWEST_RETURNS:
        share = pl.col("seen") / pl.col("seen").sum().over("band")
        chance = (pl.col("false_alarms").sum().over("cue") + 1) / returns
        is_noise = pl.col("cue").is_in(["answer", "carry_on"]) & (share < TIMES_LIKELIER * chance)
    else:
        is_noise = pl.col("cue") == "carry_on"
    noise = [f"{cue}{band}" for cue, band in counts.filter(is_noise).select("cue", "band").iter_rows()]
    for shard in each_shard(case, "Weighing the pauses"):
        yield case.db.frame(
            f"""SELECT key, stream, created_at, pause_us,
                if(list_contains($noise::VARCHAR[], cue || band), NULL, cue) AS cue
            FROM {cues} WHERE {shard.covers()}""",
            noise=noise,
        )


def _all_cues(case: Case) -> Iterator[pl.DataFrame]:
    words = edge_words(case)
    for shard in each_shard(case, "Reading the pauses"):
        yield _cues(shard, words)


def _cues(shard: Shard, words: dict[str, list[str]]) -> pl.DataFrame:
    rows = shard.messages(
        f"""key, stream, created_at, pause_us, role::VARCHAR AS role, {BEGINNING_SQL} AS text,
        role = 'assistant' AND (contains(content, '?') OR contains(content, '？') OR contains(content, '؟')) AS asks"""
    )
    role, text = pl.col("role"), pl.col("text")
    before, turn = pl.col("before_role"), pl.col("turn_role")
    is_exchange = (role.shift(2) == "user") & (role.shift() == "assistant") & pl.col("pause_us").shift().is_not_null()
    pauses = rows.with_columns(
        before_role=role.shift(),
        before_text=text.shift(),
        asked=pl.col("asks").shift(),
        turn_role=pl.when(is_exchange).then(role.shift(2)),
        turn_text=text.shift(2),
    ).filter(pl.col("pause_us") > to_micros(SHORTEST_PAUSE_S))
    pauses = pauses.with_columns(word=first_word(role, text))

    def is_a(use: str, found: pl.Expr) -> pl.Expr:
        return found.is_in(pl.Series(words[use], dtype=pl.String).implode()).fill_null(False)

    cue = pl.coalesce(
        pl.when(test).then(pl.lit(name))
        for name, test in (
            ("opener", is_a("opener", pl.col("word"))),
            ("owed", (role == "tool") | ((role == "assistant") & before.is_in(["user", "tool"]))),
            ("closer", is_a("closer", whole_message(before, pl.col("before_text")))),
            ("closer", is_a("closer", whole_message(turn, pl.col("turn_text"))) & ~pl.col("asked")),
            ("answer", (role == "user") & pl.col("asked")),
            ("carry_on", is_a("carry_on", pl.col("word"))),
        )
    )
    return pauses.select("key", "stream", "created_at", "pause_us", cue=cue)
