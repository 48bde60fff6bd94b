"""Each pause read as continued, new or unclear: by a person's mark, else by the labels, else by its cue."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, get_args

import polars as pl

from forensics.gaps.pause_cues import CONTINUING_CUES, ENDING_CUES, SHORTEST_PAUSE_S, pauses_table
from forensics.gaps.scope import Scope
from forensics.gaps.scoring import pause_labels
from forensics.gaps.sweep import split_counts
from forensics.timeline.lookup import rows_by_key
from forensics.timeline.sessions import starts_session

PauseReading = Literal["continued", "new", "unclear"]
READINGS: tuple[PauseReading, ...] = get_args(PauseReading)

_BY_CUE = (
    f"CASE WHEN cue IN {tuple(CONTINUING_CUES)} THEN 'continued' WHEN cue IN {tuple(ENDING_CUES)} THEN 'new' "
    "ELSE 'unclear' END"
)
# Scatters the keys, the same way on every run, so that any page of pauses is a fair sample of them all.
_SHUFFLED = "(key * 2654435761) % 4294967296"


@dataclass(frozen=True)
class Tally:
    continued: int
    new: int
    unclear: int
    users: int
    marked: int
    # Marks on pauses that would otherwise be unclear: a sample of the unclear ones.
    sampled: int
    sampled_same: int
    marked_same: int

    @property
    def pauses(self) -> int:
        return self.continued + self.new + self.unclear


@dataclass(frozen=True)
class Pause:
    """`before` and `after` are the messages around it, with timeline.lookup.ROW_COLUMNS."""

    key: int
    seconds: float
    reading: PauseReading
    why: str
    mark: str | None
    before: list[dict[str, Any]]
    after: list[dict[str, Any]]


@dataclass(frozen=True)
class Pauses:
    """The pauses in scope that split at the gap `over_s`, and that do not at `up_to_s` if that is given."""

    scope: Scope
    over_s: float = SHORTEST_PAUSE_S
    up_to_s: float | None = None

    def tally(self) -> Tally:
        sql, inputs = self._sql(
            """count(*) FILTER (reading = 'continued'), count(*) FILTER (reading = 'new'),
            count(*) FILTER (reading = 'unclear'), count(DISTINCT person), count(mark),
            count(mark) FILTER (unmarked = 'unclear'), count(*) FILTER (unmarked = 'unclear' AND mark = 'same'),
            count(*) FILTER (mark = 'same')
            FROM pauses JOIN streams USING (stream)"""
        )
        return Tally(*self.scope.case.db.rows(sql, **inputs)[0])

    def costs(self, gaps_s: Sequence[float]) -> pl.DataFrame:
        """cut_too_soon, held_too_long and unclear_split (the unclear pauses that it splits) for each gap."""
        split = split_counts(self.scope.case, self._sql("pause_us, reading FROM pauses"), [0, *gaps_s])
        cut, held = split["continued"][1:], split["new"][0] - split["new"][1:]
        return pl.DataFrame({"cut_too_soon": cut, "held_too_long": held, "unclear_split": split["unclear"][1:]})

    def count(self, unmarked: PauseReading | None = None) -> int:
        """With `unmarked`, those that read so before any mark, so that marking one does not move it out of sight."""
        sql, inputs = self._sql(f"count(*) FROM pauses WHERE {_only('unmarked', unmarked)}")
        return int(self.scope.case.db.value(sql, **inputs))

    def some(
        self, limit: int, offset: int = 0, *, unmarked: PauseReading | None = None, reading: PauseReading | None = None
    ) -> list[Pause]:
        """A page of them, in a shuffled order that never changes."""
        sql, inputs = self._sql(
            f"""key, stream, pause_us / 1e6, reading, label, cue, mark FROM pauses
            WHERE {_only("unmarked", unmarked)} AND {_only("reading", reading)}
            ORDER BY {_SHUFFLED} LIMIT {int(limit)} OFFSET {int(offset)}"""
        )
        found = self.scope.case.db.rows(sql, **inputs)
        rows = rows_by_key(self.scope.case, [key + step for key, *_ in found for step in (-2, -1, 0, 1)])

        def around(stream: int, first: int) -> list[dict[str, Any]]:
            return rows.filter(pl.col("key").is_between(first, first + 1), stream=stream).to_dicts()

        return [
            Pause(key, seconds, reading, _why(mark, label, cue), mark, around(stream, key - 2), around(stream, key))
            for key, stream, seconds, reading, label, cue, mark in found
        ]

    def batches(self) -> Iterator[pl.DataFrame]:
        """All of them by user and time, with exported ids and no text."""
        sql, inputs = self._sql(
            """tenant_id, user_id, conversation_id, earlier.id AS before_id, later.id AS after_id,
            pauses.created_at AS "at", pauses.pause_us / 1e6 AS pause_s, reading,
            CASE WHEN mark IS NOT NULL THEN 'mark' WHEN label IS NOT NULL THEN 'label' ELSE cue END AS basis
            FROM pauses JOIN streams USING (stream) JOIN messages later USING (key)
            JOIN messages earlier ON earlier.key = pauses.key - 1 ORDER BY pauses.key"""
        )
        return self.scope.case.db.batches(sql, **inputs)

    def _sql(self, select: str) -> tuple[str, dict[str, object]]:
        condition, inputs = self.scope.condition(on_messages=False)
        length = starts_session(self.over_s) + (f" AND NOT {starts_session(self.up_to_s)}" if self.up_to_s else "")
        labels = "(SELECT 0 AS key, 0 AS pause_us, '' AS label WHERE false)"
        if self.scope.labels is not None:
            labels = pause_labels.table(self.scope.case, self.scope.labels)
        pauses = f"""
            SELECT *, coalesce(label, {_BY_CUE}) AS unmarked,
                   CASE mark WHEN 'same' THEN 'continued' WHEN 'new' THEN 'new' ELSE unmarked END AS reading
            FROM (SELECT * FROM {pauses_table(self.scope.case)} WHERE {length} AND {condition})
            LEFT JOIN (SELECT key, label FROM {labels} WHERE {length}) USING (key) LEFT JOIN marks USING (key)
        """
        return f"WITH pauses AS ({pauses}) SELECT {select}", inputs | {"marks": self.scope.marks}


def _only(column: str, reading: PauseReading | None) -> str:
    return "true" if reading is None else f"{column} = '{READINGS[READINGS.index(reading)]}'"


def _why(mark: str | None, label: str | None, cue: str | None) -> str:
    if mark or label:
        return "Marked by a reviewer" if mark else "From the export's labels"
    return (CONTINUING_CUES | ENDING_CUES).get(cue or "", "Nothing in the wording tells")
