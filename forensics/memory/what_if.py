"""The memory what-if: the recorded retrievals replayed under a cooldown, and a penalty for repeating the topic."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from itertools import groupby
from operator import itemgetter

import polars as pl

from forensics.case.case import Case
from forensics.case.executor import map_shards
from forensics.case.shards import Shard, shard_of_message
from forensics.case.steps import case_step, step
from forensics.case.study import Study
from forensics.config.durations import to_micros
from forensics.config.errors import NoEvidenceError
from forensics.config.settings import Rules
from forensics.memory.retrievals import long_streaks, retrievals, with_streaks
from forensics.text.topics import share_found
from forensics.timeline.lookup import rows_by_key

DEFAULT_PENALTY = 0.5
VARIANTS = {"recorded": "As recorded", "cooldown": "With the cooldown", "penalty": "Cooldown and penalty"}

_STEP = "Replaying the retrievals"
_TOTALS = ("retrievals", "unknown", "memories", "longest", "long_streaks")
_WINNER_COLUMNS = ("person", "stream", "key", "nth", "pause_us", "asked", "memory_id", "content", "score", "pinned")
_FACTS = """
    SELECT bool_or(NOT selected) AS has_losers, count(score) > 0 AS has_scores, count(content) > 0 AS has_text, (
        SELECT avg(lead) < 0 FROM (
            SELECT sign(avg(score) FILTER (selected) - avg(score) FILTER (NOT selected)) AS lead
            FROM retrievals WHERE pinned IS NOT true GROUP BY person, coalesce(message_id, created_at::VARCHAR)
        )
    ) AS is_distance
    FROM retrievals
"""


@dataclass(frozen=True)
class LogFacts:
    has_losers: bool
    has_scores: bool
    has_text: bool
    is_distance: bool  # the winners have the lower scores

    @property
    def variants(self) -> list[str]:
        can_rerank = self.has_losers and self.has_scores and self.has_text
        return list(VARIANTS) if can_rerank else list(VARIANTS)[:2]

    @property
    def unknowns(self) -> list[str]:
        """What the replay cannot say."""
        if not self.has_losers:
            return [
                "The log has no losing candidates, so it cannot say what would have won in place of a resting memory, "
                "nor what a penalty would do. Log them with selected = false."
            ]
        limits = [
            "Only logged candidates can win, and with their logged scores. Where all of them rest, the winner is "
            "unknown. The user would also have answered differently."
        ]
        if not (self.has_scores and self.has_text):
            limits.append(
                "The penalty needs each candidate's score and content. Without scores, the log's order ranks."
            )
        return limits


class MemoryStudy(Study):
    """`penalty` is the share of its score that a memory loses if the last rows have all of its topic words."""

    default_penalty, variant_titles = DEFAULT_PENALTY, VARIANTS

    def facts(self) -> LogFacts:
        if not self.case.info.has_rows("retrievals"):
            raise NoEvidenceError("This needs a log of memory retrievals. Load one with --retrievals.")
        return LogFacts(*map(bool, log_facts(self.case, None).row(0)))

    def streaks(self) -> pl.DataFrame:
        """retrievals.long_streaks of the whole case, loops and the longest first."""
        return long_streaks.frame(self.case, self.rules).sort(~pl.col("is_loop"), -pl.col("length"), "key")

    def totals(self, cooldown_s: float, penalty: float = DEFAULT_PENALTY) -> pl.DataFrame:
        """Per variant, over unpinned memories: retrievals, unknown, memories (distinct), longest and long_streaks."""
        parts = replay_totals.frame(self.case, (self.rules, self.facts(), cooldown_s, penalty))
        return parts.group_by("variant", maintain_order=True).agg(pl.exclude("longest").sum(), pl.col("longest").max())

    def around(self, key: int, cooldown_s: float, penalty: float = DEFAULT_PENALTY, turns: int = 16) -> pl.DataFrame:
        """The winners, by `variant`, at a stream's turns near a row. A null memory_id is a place of unknown winner."""
        stream = rows_by_key(self.case, [key])["stream"].item()
        winners = _replays(shard_of_message(self.case, key), self.facts(), cooldown_s, penalty).filter(stream=stream)
        keys = winners["key"].unique().sort()
        first = max(0, min(int(keys.search_sorted(key)) - turns // 4, len(keys) - turns))
        return winners.filter(pl.col("key").is_in(keys.slice(first, turns).implode()))

    def starts_streak(self, key: int | None) -> bool:
        return key is not None and key in self.streaks()["key"]

    def first_turn(self) -> int | None:
        """The start of the worst streak, or else any turn with a retrieval."""
        if (streaks := self.streaks()).height:
            return int(streaks["key"][0])
        return next((keys[0] for keys in map_shards(self.case, _STEP, _first_retrieval) if keys), None)


def _first_retrieval(shard: Shard) -> list[int]:
    return retrievals(shard)["key"].head(1).to_list()


@case_step(version=1, columns={field.name: pl.Boolean for field in fields(LogFacts)})
def log_facts(case: Case, _: None) -> pl.DataFrame:
    return case.db.frame(_FACTS)


@step(
    version=1,
    reads=lambda given: (long_streaks.key(given[0]), given[1:]),
    columns={"variant": pl.String} | dict.fromkeys(_TOTALS, pl.Int64),
    doing=_STEP,
)
def replay_totals(shard: Shard, given: tuple[Rules, LogFacts, float, float]) -> Iterator[pl.DataFrame]:
    rules, winners = given[0], _replays(shard, *given[1:])
    for (variant,), own in winners.filter(~pl.col("pinned")).group_by("variant", maintain_order=True):
        known = with_streaks(own.drop_nulls("memory_id"), rules.gap_s)
        yield known.select(
            variant=pl.lit(variant),
            retrievals=pl.len(),
            unknown=own.height - pl.len(),
            memories=pl.struct("person", "memory_id").n_unique(),
            longest=pl.col("length").max().fill_null(0),
            long_streaks=pl.col("streak")
            .filter(pl.col("length") >= rules.profile.thresholds.memory_loop_turns)
            .n_unique(),
        )


def _replays(shard: Shard, facts: LogFacts, cooldown_s: float, penalty: float) -> pl.DataFrame:
    logged = retrievals(shard)
    merit = (-pl.col("score") if facts.is_distance else pl.col("score")).fill_nan(None)
    winners = {"recorded": logged.filter("selected")}
    winners["cooldown"] = _replayed(logged.sort(~pl.col("selected"), -merit, "entry", nulls_last=True), cooldown_s)
    if "penalty" in facts.variants:
        resemblance = share_found(logged["content"], logged["recent"]).fill_null(0)
        marked_down = logged.with_columns(merit=merit - merit.abs() * penalty * resemblance)
        ranked = marked_down.sort(-pl.col("merit"), ~pl.col("selected"), "entry", nulls_last=True)
        winners["penalty"] = _replayed(ranked, cooldown_s)
    return pl.concat(rows.select(*_WINNER_COLUMNS, variant=pl.lit(name)) for name, rows in winners.items())


def _replayed(ranked: pl.DataFrame, cooldown_s: float) -> pl.DataFrame:
    """Each turn keeps its number of places, filled by the best candidates that are not resting.

    Who rests depends on who won before, so this is a loop. A pinned memory never rests.
    """
    free = ranked.filter(~pl.col("pinned")).with_columns(now=pl.col("created_at").min().over("key").dt.epoch("us"))
    free = free.sort("person", "now", "key", maintain_order=True).with_row_index()
    cooldown_us, rested_until = to_micros(cooldown_s), dict[tuple[int, str], int]()
    won: list[int] = []
    unfilled: list[int] = []
    columns = free.select("key", "index", "person", "memory_id", pl.col("now").fill_null(0), "selected")
    for _, group in groupby(columns.iter_rows(), itemgetter(0)):
        candidates = list(group)
        places = sum(candidate[-1] for candidate in candidates)
        for _, index, person, memory, now, _ in candidates:
            if places and now >= rested_until.get((person, memory), now):
                rested_until[person, memory] = now + cooldown_us
                won.append(index)
                places -= 1
        unfilled += [candidates[0][1]] * places
    unknown = free[pl.Series(unfilled, dtype=pl.UInt32)].with_columns(
        pl.when(False).then(pl.col("memory_id", "content", "score")).name.keep()
    )
    parts = (free[pl.Series(won, dtype=pl.UInt32)], unknown, ranked.filter("pinned", "selected"))
    return pl.concat(part.select(ranked.columns) for part in parts).sort("key", maintain_order=True)
