"""What each definition holds, summed over the chosen turns."""

from collections.abc import Iterator

import polars as pl

from forensics.case.case import Case
from forensics.case.shards import Shard
from forensics.case.steps import step
from forensics.config.selection import Selection
from forensics.config.settings import Rules
from forensics.timeline.sessions import turns
from forensics.windows.ranges import DISAGREES, NO_EVIDENCE, window_ranges

Condition = tuple[str, dict[str, object]]  # SQL over a table with stream and created_at, and its parameters

_COUNTS = ("turns", "with_items", "disagreeing", "no_evidence", "items")


def condition_of(selection: Selection) -> Condition:
    dates, inputs = Selection(since=selection.since, until=selection.until).condition("created_at")
    owners, owner_inputs = selection.condition()
    streams = f" AND stream IN (SELECT stream FROM streams WHERE {owners})" if owner_inputs else ""
    return dates + streams, inputs | owner_inputs


def row_mask(shard: Shard, condition: Condition) -> pl.Series:
    """Whether each of the shard's messages meets the condition."""
    sql, inputs = condition
    mask = pl.repeat(not inputs, len(shard.keys), eager=True)
    return mask.scatter(shard.messages("key", sql, **inputs)["key"] - shard.keys.start, True) if inputs else mask


def turn_mask(shard: Shard, gap_s: float, condition: Condition) -> pl.Series:
    return row_mask(shard, condition).gather(turns(shard, gap_s)["key"] - shard.keys.start)


def window_totals(case: Case, rules: Rules, selection: Selection, condition: Condition) -> pl.DataFrame:
    """Per definition and side list: name, basis, _COUNTS, and its longest reach as farthest_s and farthest_turn."""
    by_name = shard_totals.frame(case, (rules, condition), selection).group_by("name", "basis", maintain_order=True)
    return by_name.agg(pl.col(_COUNTS).sum(), pl.col("farthest_s").max(), _farthest("farthest_turn", "farthest_s"))


@step(
    version=1,
    reads=lambda given: (given[0].gap_s, list(given[0].profile.all_definitions.items()), given[1]),
    columns={"name": pl.String, "basis": pl.String, "farthest_s": pl.Float64}
    | dict.fromkeys((*_COUNTS, "farthest_turn"), pl.Int64),
    doing="Comparing definitions",
)
def shard_totals(shard: Shard, given: tuple[Rules, Condition]) -> Iterator[pl.DataFrame]:
    rules, condition = given
    chosen = turn_mask(shard, rules.gap_s, condition)
    for name in rules.profile.all_definitions:
        held = window_ranges(shard, rules, name)
        yield held.turns.filter(chosen).select(
            name=pl.lit(name),
            basis=pl.lit(held.basis),
            turns=pl.len(),
            with_items=(pl.col("items") > 0).sum(),
            disagreeing=(pl.col("status") == DISAGREES).sum(),
            no_evidence=(pl.col("status") == NO_EVIDENCE).sum(),
            items=pl.col("items").sum(),
            farthest_s=pl.col("reach_s").max(),
            farthest_turn=_farthest("key", "reach_s"),
        )


def _farthest(key: str, reach: str) -> pl.Expr:
    return pl.col(key).filter(pl.col(reach) == pl.col(reach).max()).first()
