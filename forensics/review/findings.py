"""A scan's findings, joined with their verdicts and narrowed, read from the cache only as far as asked."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal, Self

import polars as pl

from forensics.case.cache import with_rows
from forensics.case.case import Case
from forensics.case.database import sql_files
from forensics.case.schema import REVIEW_FILE
from forensics.case.scratch import Scratch
from forensics.checks.check import NOTHING_FOUND
from forensics.checks.citations import cite
from forensics.checks.registry import all_checks
from forensics.checks.scan import CheckRun, run_checks
from forensics.config.errors import CrashedCheckError
from forensics.config.selection import EVERYTHING, Selection
from forensics.config.settings import Rules
from forensics.config.vocabulary import SEVERITIES
from forensics.review.extent import recurring_within
from forensics.review.grouping import CAUSE, GRADE_ORDER, OWN_PROBLEM, SEVERITY_ORDER, explained_symptoms
from forensics.review.judged import with_verdicts
from forensics.review.shares import shares

PUBLIC_COLUMNS = (
    *("id", "kind", "grade", "severity", "tenant_id", "user_id", "conversation_id", "at", "message_ids", "ledger_ids"),
    *("count", "summary", "definition", "details", "verdict", "note", "problem"),
)
EXCERPT_CHARS = 300

_KEPT_RESULTS = 500
_BATCH_ROWS = 25_000
_WORST_FIRST_BY = 'grade, severity, kind, count, "at", id'  # the columns that _worst_first reads
_NO_VERDICTS = pl.DataFrame(schema={"id": pl.String, "entry": pl.Int64, "verdict": pl.String, "note": pl.String})


@dataclass(frozen=True)
class FindingSet:
    """Rows have PUBLIC_COLUMNS, and the internal stream, key, message_keys, ledger_keys, covers and is_explained.

    Verdicts are read once, when first needed, and are then the same for every set narrowed from this one.
    """

    case: Case
    runs: list[CheckRun]
    gap_s: float
    selection: Selection = EVERYTHING
    stream: int | None = None  # narrows the selection to one conversation
    with_dismissed: bool = False
    # Pairs of a column and the values that it may have.
    filters: tuple[tuple[str, tuple[object, ...]], ...] = ()
    # The `id` of each finding that was known from before. With it, rows also have the column `new`.
    baseline: pl.DataFrame | None = field(default=None, compare=False)
    _read_once: dict[str, Any] = field(default_factory=dict, repr=False, compare=False)

    def where(self, **allowed: Collection[object]) -> Self:
        """For example where(grade=["observed"], kind=kinds). None stands for no value, as in verdict=[None]."""
        return replace(self, filters=(*self.filters, *((name, tuple(values)) for name, values in allowed.items())))

    def of_stream(self, stream: int) -> Self:
        """Those that cover a row of it, wherever they are filed."""
        return replace(self, stream=stream).where(stream=[stream])

    def at_least(self, severity: str) -> Self:
        return self.where(severity=SEVERITIES[: SEVERITIES.index(severity) + 1])

    def unfiltered(self, selection: Selection | None = None) -> Self:
        return replace(self, filters=(), selection=selection or self.selection, stream=None, with_dismissed=True)

    def including_dismissed(self) -> Self:
        return replace(self, with_dismissed=True)

    def against(self, baseline: pl.DataFrame) -> Self:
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
        batches = self.case.db.batches(sql, _BATCH_ROWS, **inputs)
        first = next(batches, None)
        yield self.query(f"{select} LIMIT 0") if first is None else first
        yield from batches

    def texts(self, columns: Collection[str], spell: Callable[[pl.DataFrame], pl.Series]) -> Iterator[pl.Series]:
        """What `spell` makes of each finding, worst first, in bounded memory.

        It is given them as they are stored, so that what it looks up for a batch lies together. Only texts are sorted.
        """
        names = ", ".join(f'"{name}"' for name in columns)
        sql, inputs = self._sql(f"SELECT {names}, struct_pack({_WORST_FIRST_BY}) AS place FROM findings")
        scratch, files = Scratch(), list[Path]()
        try:
            for batch in self.case.db.batches(sql, _BATCH_ROWS, **inputs):
                files.append(scratch.path / f"{len(files)}.parquet")
                spelled = batch["place"].struct.unnest().with_columns(text=spell(batch.drop("place")))
                spelled.write_parquet(files[-1], compression="lz4", statistics=False, row_group_size=4096)
            if files:
                in_order = f"SELECT text FROM {sql_files(files)} ORDER BY {_worst_first()}"
                yield from (batch.to_series() for batch in self.case.db.batches(in_order, _BATCH_ROWS))
        finally:
            scratch.remove()

    def as_filed(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Some columns of these findings, with the whole finding in place of the selection's share of it."""
        if not (across := self._files("across_file")):
            return rows
        filed = self.case.db.frame(f"FROM {sql_files(across)} SEMI JOIN wanted USING (id)", wanted=rows.select("id"))
        return rows.update(filed.select(rows.columns), on="id", include_nulls=True)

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
        """kind, grade, severity, findings, users and total (the sum of counts), worst first."""
        return self.query(
            f"""SELECT kind, grade, severity, count(*) AS findings, count(DISTINCT (tenant_id, user_id)) AS users,
                sum(count)::BIGINT AS total
            FROM findings GROUP BY kind, grade, severity ORDER BY {_kind_order()}, grade"""
        )

    def examples(self, per_kind: int, by: str = "kind, grade") -> pl.DataFrame:
        """The most telling few of each kind and grade, or of each group of other columns, worst first.

        Simulated ones come from the conversations with the most kinds of real finding, which they may explain.
        """
        troubled = self.query(
            """SELECT stream AS troubled_stream, count(DISTINCT kind) AS kinds FROM findings
            WHERE grade != 'simulated' AND severity != 'low' GROUP BY stream"""
        )
        source = "findings LEFT JOIN troubled ON stream = troubled_stream"
        trouble = "CASE WHEN grade = 'simulated' THEN coalesce(kinds, 0) ELSE 0 END"
        order = f"""verdict IS NOT DISTINCT FROM 'fixed', verdict IS DISTINCT FROM 'confirmed', NOT is_explained,
            {GRADE_ORDER}, {SEVERITY_ORDER}, -{trouble}, -count, key"""
        # Keys first, since that reads only a few narrow columns.
        keys = self.query(
            f"SELECT unnest(min_by(key, ({order}), {max(int(per_kind), 1)})) FROM {source} GROUP BY {by}",
            troubled=troubled,
        ).to_series()
        return self.query(
            f"""SELECT findings.* FROM {source} WHERE key IN ({", ".join(map(str, keys)) or "NULL"})
            QUALIFY row_number() OVER (PARTITION BY {by} ORDER BY {order}, id) <= {int(per_kind)}
            ORDER BY {_kind_order()}, grade, {order}, id""",
            troubled=troubled,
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

    def kept(self, sql: str, /, **inputs: object) -> pl.DataFrame:
        """As `query`, for a small result of much work, which is kept in the case's cache."""
        return self.keep("findings_query", 1, (sql, inputs), partial(self.query, sql, **inputs))

    def keep(self, name: str, version: int, reads: object, compute: Callable[[], pl.DataFrame]) -> pl.DataFrame:
        """A result that depends only on `reads` and on just these findings, with their verdicts."""
        sql, inputs = self._sql("")
        given = {name: value.rows() if isinstance(value, pl.DataFrame) else value for name, value in inputs.items()}
        path = self.case.cache.path(name, version, (reads, sql, given))
        is_new, result = not path.exists(), self.case.cache.read(path, lambda: [compute()])
        if is_new:
            self.case.cache.prune(path, _KEPT_RESULTS)
        return result

    def verdicts(self) -> pl.DataFrame:
        """id, verdict and note for every id that has one, whether or not a finding has that id today."""
        if not (self.case.folder / REVIEW_FILE).exists():
            return _NO_VERDICTS
        if "verdicts" not in self._read_once:
            # SQLAlchemy is slow to import, and most scans have no verdicts.
            from forensics.review.decisions import standing_verdicts

            source, inputs = self._source()
            self._read_once["verdicts"] = standing_verdicts(self.case, source, inputs)
        verdicts: pl.DataFrame = self._read_once["verdicts"]
        return verdicts

    def problem_verdicts(self) -> dict[str, dict[str, Any]]:
        if "problems" not in self._read_once:
            self._read_once["problems"] = _problem_verdicts(self.case)
        return dict(self._read_once["problems"])

    def problem_names(self) -> pl.DataFrame:
        """problem, kind, definition and cause of every problem of the scan, whatever the filters leave of it."""
        source, inputs = self._source()
        sql = f"SELECT DISTINCT {OWN_PROBLEM} AS problem, kind, definition, {CAUSE} AS cause FROM {source}"
        return self.keep("findings_query", 1, sql, partial(self.case.db.frame, sql, **inputs))

    def _grouped(self, source: str) -> str:
        kinds = {all_checks()[run.kind].is_symptom for run in self.runs if run.findings_file}
        if len(kinds) < 2:
            return f"(SELECT *, {OWN_PROBLEM} AS problem, false AS is_explained FROM {source})"
        files = self._files("findings_file") + shares(self.case, self.runs, Selection(user=self.selection.user))
        explained = explained_symptoms.table(self.case, (files, self.gap_s, self.selection.user))
        return f"""(SELECT * EXCLUDE (cause_problem), coalesce(cause_problem, {OWN_PROBLEM}) AS problem,
            cause_problem IS NOT NULL AS is_explained
            FROM {source} AS found LEFT JOIN {explained} USING (id))"""

    def _files(self, which: Literal["findings_file", "across_file"]) -> list[Path]:
        return [path for run in self.runs if (path := getattr(run, which))]

    def _source(self, *, as_selected: bool = False) -> tuple[str, dict[str, object]]:
        selected = (self.selection, self.stream) if as_selected else (EVERYTHING, None)
        across = shares(self.case, self.runs, *selected)
        if files := self._files("findings_file") + across:
            if (named := repr(files)) not in self._read_once:
                self._read_once[named] = sql_files(with_rows(files))
            return self._read_once[named], {}
        return "nothing", {"nothing": cite(self.case, NOTHING_FOUND.with_columns(kind=pl.lit("")))}

    def _selected(self) -> tuple[str, dict[str, object]]:
        """A finding lies within the selected dates if any of the rows that it covers does."""
        condition, inputs = self.selection.condition('"at"')
        if not (self.selection.since or self.selection.until):
            return condition, inputs
        if (dates := repr((self.selection, self.stream))) not in self._read_once:
            self._read_once[dates] = recurring_within(self.case, self.selection, *self._source(as_selected=True))
        owner, _ = self.selection.condition()
        inputs["recurring"] = self._read_once[dates]
        return f"({condition} OR {owner} AND id IN (SELECT id FROM recurring))", inputs

    def _sql(self, select: str) -> tuple[str, dict[str, object]]:
        condition, inputs = self._selected()
        conditions = [condition] if self.with_dismissed else [condition, "verdict IS DISTINCT FROM 'dismissed'"]
        for number, (column, values) in enumerate(self.filters):
            conditions.append(f'("{column}" IN $allowed_{number} OR "{column}" IS NULL AND {None in values})')
            inputs[f"allowed_{number}"] = [value for value in values if value is not None]
        (source, source_inputs), (filed, _) = self._source(as_selected=True), self._source()
        rows, judging = with_verdicts(self._grouped(source), filed, self.verdicts(), self.problem_verdicts())
        inputs |= source_inputs | judging
        if self.baseline is not None:
            inputs["baseline"] = self.baseline
            rows = f"SELECT *, id NOT IN (SELECT id FROM baseline) AS new FROM ({rows})"
        narrowed = f"SELECT * FROM ({rows}) WHERE {' AND '.join(conditions)}"
        return f"WITH findings AS NOT MATERIALIZED ({narrowed}) {select}", inputs


def scan(
    case: Case, rules: Rules, selection: Selection = EVERYTHING, kinds: Collection[str] | None = None
) -> FindingSet:
    if kinds is not None and _problem_verdicts(case):
        # A symptom takes the verdict on its cause, which may be of any kind.
        return scan(case, rules, selection).where(kind=kinds)
    return FindingSet(case, run_checks(case, rules, kinds, selection), rules.gap_s, selection)


def _problem_verdicts(case: Case) -> dict[str, dict[str, Any]]:
    if not (case.folder / REVIEW_FILE).exists():
        return {}
    from forensics.review.problem_verdicts import standing_problem_verdicts

    return standing_problem_verdicts(case)


def _kind_order() -> str:
    """What the data shows comes before what a profile simulates."""
    return f"grade = 'simulated', {SEVERITY_ORDER}, list_position({list(all_checks())}, kind)"


def _worst_first() -> str:
    return f'{_kind_order()}, count DESC, "at", id'
