"""A scan's findings, joined with their verdicts and narrowed, read from the cache only as far as asked."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Self

import polars as pl

from forensics.case.case import Case
from forensics.case.database import sql_files
from forensics.case.schema import REVIEW_FILE
from forensics.checks.check import NOTHING_FOUND
from forensics.checks.citations import cite
from forensics.checks.registry import all_checks
from forensics.checks.scan import CheckRun, run_checks
from forensics.config.errors import CrashedCheckError
from forensics.config.selection import EVERYTHING, Selection
from forensics.config.settings import Rules
from forensics.config.vocabulary import GRADES, SEVERITIES

PUBLIC_COLUMNS = (
    *("id", "kind", "grade", "severity", "tenant_id", "user_id", "conversation_id", "at", "message_ids", "ledger_ids"),
    *("count", "summary", "definition", "details", "verdict", "note"),
)
EXCERPT_CHARS = 300

_SEVERITY_ORDER = f"list_position({list(SEVERITIES)}, severity)"
_GRADE_ORDER = f"list_position({list(GRADES)}, grade)"
_NO_VERDICTS = pl.DataFrame(schema={"id": pl.String, "verdict": pl.String, "note": pl.String})


@dataclass(frozen=True)
class FindingSet:
    """Rows have PUBLIC_COLUMNS, and the internal stream, key, message_keys, ledger_keys and covers.

    Verdicts are read once, when first needed, and are then the same for every set narrowed from this one.
    """

    case: Case
    runs: list[CheckRun]
    selection: Selection = EVERYTHING
    with_dismissed: bool = False
    # Pairs of a column and the values that it may have.
    filters: tuple[tuple[str, tuple[object, ...]], ...] = ()
    # The id and grade of findings known from before. With it, rows also have the column `new`.
    baseline: pl.DataFrame | None = field(default=None, compare=False)
    _read_once: dict[str, pl.DataFrame] = field(default_factory=dict, repr=False, compare=False)

    def where(self, **allowed: Collection[object]) -> Self:
        """For example where(grade=["observed"], kind=kinds). None stands for no value, as in verdict=[None]."""
        return replace(self, filters=(*self.filters, *((name, tuple(values)) for name, values in allowed.items())))

    def including_dismissed(self) -> Self:
        return replace(self, with_dismissed=True)

    def against(self, baseline: pl.DataFrame) -> Self:
        """A finding is new unless the baseline has its id, with the same grade or a surer one."""
        return replace(self, baseline=baseline)

    def require_no_crash(self, outcome: str) -> None:
        if failed := [run.kind for run in self.runs if run.status == "failed"]:
            raise CrashedCheckError(
                f"{outcome}, since a check crashed: {', '.join(failed)}. "
                "`forensics scan` gives the reason, and exports the findings of the others."
            )

    def count(self) -> int:
        return int(self.query("SELECT count(*) FROM findings").item())

    def frame(self, limit: int | None = None, offset: int = 0) -> pl.DataFrame:
        """Worst first, in an order that is the same on every run."""
        page = "" if limit is None else f"LIMIT {int(limit)} OFFSET {int(offset)}"
        return self.query(f"SELECT * FROM findings ORDER BY {_worst_first()} {page}")

    def batches(self, columns: Collection[str] = PUBLIC_COLUMNS) -> Iterator[pl.DataFrame]:
        """All of `frame` in bounded memory; at least one batch. The column `excerpt` is the anchor's text."""
        names = ", ".join(f'"{name}"' for name in columns)
        texts = f"JOIN (SELECT key, left(content, {EXCERPT_CHARS}) AS excerpt FROM messages) USING (key)"
        select = f"SELECT {names} FROM findings {texts if 'excerpt' in columns else ''}"
        sql, inputs = self._sql(f"{select} ORDER BY {_worst_first()}")
        batches = self.case.db.batches(sql, 100_000, **inputs)
        first = next(batches, None)
        yield self.query(f"{select} LIMIT 0") if first is None else first
        yield from batches

    def get(self, finding_id: str) -> dict[str, Any] | None:
        rows = self.including_dismissed().where(id=[finding_id]).frame(1)
        return None if rows.is_empty() else rows.row(0, named=True)

    def neighbours(self, finding_id: str) -> tuple[str | None, str | None]:
        """The ids before and after a finding's place in `frame`, also if its verdict has just taken it out."""
        others = replace(
            self, filters=tuple(pair for pair in self.filters if pair[0] != "verdict"), with_dismissed=True
        )
        rows = others.query(
            f"""SELECT lag(id) OVER worst AS earlier, lead(id) OVER worst AS later FROM findings
            WHERE id = $wanted OR id IN (SELECT id FROM listed)
            WINDOW worst AS (ORDER BY {_worst_first()}) QUALIFY id = $wanted""",
            wanted=finding_id,
            listed=self.query("SELECT id FROM findings"),
        )
        return (None, None) if rows.is_empty() else (rows.item(0, 0), rows.item(0, 1))

    def by_kind(self) -> pl.DataFrame:
        """kind, grade, severity (the worst), findings, users and total (the sum of counts), worst first."""
        return self.query(
            f"""
            SELECT * FROM (
                SELECT kind, grade, arg_min(severity, {_SEVERITY_ORDER}) AS severity, count(*) AS findings,
                       count(DISTINCT (tenant_id, user_id)) AS users, sum(count)::BIGINT AS total
                FROM findings GROUP BY kind, grade
            ) ORDER BY {_kind_order()}, grade
            """
        )

    def examples(self, per_kind: int) -> pl.DataFrame:
        """The most telling few of each kind and grade, worst first.

        Simulated ones come from the conversations with the most kinds of real finding, which they may explain.
        """
        troubled = self.query(
            """SELECT stream AS troubled_stream, count(DISTINCT kind) AS kinds FROM findings
            WHERE grade != 'simulated' AND severity != 'low' GROUP BY stream"""
        )
        source = "findings LEFT JOIN troubled ON stream = troubled_stream"
        trouble = "CASE WHEN grade = 'simulated' THEN coalesce(kinds, 0) ELSE 0 END"
        order = f"verdict IS DISTINCT FROM 'confirmed', {_SEVERITY_ORDER}, -{trouble}, -count, key"
        # Keys first, since that reads only a few narrow columns.
        keys = self.query(
            f"SELECT unnest(min_by(key, ({order}), {max(int(per_kind), 1)})) FROM {source} GROUP BY kind, grade",
            troubled=troubled,
        ).to_series()
        return self.query(
            f"""SELECT findings.* FROM {source} WHERE key IN ({", ".join(map(str, keys)) or "NULL"})
            QUALIFY row_number() OVER (PARTITION BY kind, grade ORDER BY {order}, id) <= {int(per_kind)}
            ORDER BY {_kind_order()}, grade, {order}, id""",
            troubled=troubled,
        )

    def worst_of_each_kind(self) -> pl.DataFrame:
        """kind, grade, summary and key of the largest finding of each kind that is not simulated."""
        return self.query(
            """SELECT kind, grade,
                unnest(arg_max({summary: summary, key: key}, (severity = 'high', count, "at", key)))
            FROM findings WHERE grade <> 'simulated' GROUP BY kind, grade"""
        )

    def most_troubled(self) -> dict[str, Any] | None:
        """user_id, tenant_id and conversation_id of the stream with the most kinds of finding that need a look."""
        worst = self.query(
            """SELECT user_id, tenant_id, conversation_id FROM findings WHERE grade <> 'simulated' AND severity <> 'low'
            GROUP BY ALL ORDER BY count(DISTINCT kind) DESC, sum(count) DESC, min(key) LIMIT 1"""
        )
        return None if worst.is_empty() else worst.row(0, named=True)

    def nearest(self, key: int, limit: int) -> pl.DataFrame:
        return self.query(f"SELECT * FROM findings ORDER BY abs(key - $key), key LIMIT {int(limit)}", key=key)

    def simulated_counts(self) -> dict[tuple[str, str | None], int]:
        """By kind and definition."""
        counts = self.query(
            "SELECT kind, definition, count(*) FROM findings WHERE grade = 'simulated' GROUP BY ALL ORDER BY ALL"
        )
        return {(kind, definition): count for kind, definition, count in counts.iter_rows()}

    def query(self, sql: str, /, **inputs: object) -> pl.DataFrame:
        """One SELECT, with no WITH of its own at the top, over the table `findings`."""
        whole, own_inputs = self._sql(sql)
        return self.case.db.frame(whole, **own_inputs, **inputs)

    def verdicts(self) -> pl.DataFrame:
        """id, verdict and note for every id that has one, whether or not a finding has that id today."""
        if not (self.case.folder / REVIEW_FILE).exists():
            return _NO_VERDICTS
        if "verdicts" not in self._read_once:
            # SQLAlchemy is slow to import, and most scans have no verdicts.
            from forensics.review.decisions import standing_verdicts

            source, inputs = self._source()
            self._read_once["verdicts"] = standing_verdicts(self.case, source, inputs)
        return self._read_once["verdicts"]

    def _source(self) -> tuple[str, dict[str, object]]:
        if files := [run.findings_file for run in self.runs if run.findings_file]:
            return sql_files(files), {}
        return "nothing", {"nothing": cite(self.case, NOTHING_FOUND.with_columns(kind=pl.lit("")))}

    def _sql(self, select: str) -> tuple[str, dict[str, object]]:
        condition, inputs = self.selection.condition('"at"')
        conditions = [condition] if self.with_dismissed else [condition, "verdict IS DISTINCT FROM 'dismissed'"]
        for number, (column, values) in enumerate(self.filters):
            conditions.append(f'("{column}" IN $allowed_{number} OR "{column}" IS NULL AND {None in values})')
            inputs[f"allowed_{number}"] = [value for value in values if value is not None]
        source, source_inputs = self._source()
        inputs |= source_inputs
        rows = f"SELECT *, NULL::VARCHAR AS verdict, NULL::VARCHAR AS note FROM {source}"
        if not self.verdicts().is_empty():
            inputs["verdicts"] = self.verdicts().select(_NO_VERDICTS.columns)
            rows = f"SELECT * FROM {source} LEFT JOIN verdicts USING (id)"
        if self.baseline is not None:
            inputs["baseline"] = self.baseline
            rows = f"""
                SELECT * EXCLUDE (known_as), coalesce({_GRADE_ORDER} < known_as, true) AS new FROM ({rows})
                LEFT JOIN (SELECT id, min({_GRADE_ORDER}) AS known_as FROM baseline GROUP BY id) USING (id)"""
        narrowed = f"SELECT * FROM ({rows}) WHERE {' AND '.join(conditions)}"
        return f"WITH findings AS NOT MATERIALIZED ({narrowed}) {select}", inputs


def scan(
    case: Case, rules: Rules, selection: Selection = EVERYTHING, kinds: Collection[str] | None = None
) -> FindingSet:
    return FindingSet(case, run_checks(case, rules, kinds, selection), selection)


def _kind_order() -> str:
    """What the data shows comes before what a profile simulates."""
    return f"grade = 'simulated', {_SEVERITY_ORDER}, list_position({list(all_checks())}, kind)"


def _worst_first() -> str:
    return f'{_kind_order()}, count DESC, "at", id'
