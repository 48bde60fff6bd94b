"""The part of a case that a study is about: some users, some dates, and one value of a column."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

import polars as pl

from forensics.case.case import Case
from forensics.case.steps import case_step
from forensics.config.errors import ForensicsError
from forensics.config.selection import Selection
from forensics.config.settings import Rules
from forensics.windows.totals import Condition, condition_of, window_totals

MOST_SEGMENTS = 50
_MOST_TENANTS = 1000
_STORED_FIELDS = ("session_id", "worker")


class Segment(NamedTuple):
    """Rows whose `column` holds `value`. The empty value stands for a blank cell."""

    column: str
    value: str


@dataclass(frozen=True)
class Scope:
    """A pause is in scope if the row after it is, and a session if its first row is, so segments add up."""

    case: Case
    selection: Selection
    segment: Segment | None = None

    def condition(self, *, on_messages: bool = True) -> Condition:
        """For `messages`, or for another table with its key, stream and created_at."""
        sql, inputs = condition_of(self.selection)
        if not self.segment:
            return sql, inputs
        test = f"coalesce({stored_column(self.case, self.segment.column)}, '') = $segment"
        test = test if on_messages else f"key IN (SELECT key FROM messages WHERE {test})"
        return f"{sql} AND {test}", inputs | {"segment": self.segment.value}

    def window_totals(self, rules: Rules) -> pl.DataFrame:
        return window_totals(self.case, rules, self.selection, self.condition())

    def description(self) -> str:
        """A phrase that may hold the export's text; empty for the whole case."""
        chosen = self.selection
        named = {"tenant": chosen.tenant, "user": chosen.user, "conversation": chosen.conversation}
        parts = [f"{name} {value}" for name, value in named.items() if value is not None]
        dates = {"from": chosen.since, "before": chosen.until}
        parts += [
            f"{word} {moment:%Y-%m-%d %H:%M} {moment.tzname() or 'UTC'}" for word, moment in dates.items() if moment
        ]
        if self.segment:
            parts.append(f"{self.segment.column} = {self.segment.value or '(blank)'}")
        return ", ".join(parts)


def own_columns(case: Case) -> dict[str, str]:
    """The columns that can hold labels or segments: from their names in the export to their names in `messages`."""
    mapping = case.info.tables["messages"].mapping
    fields = {mapping.get(name, name): name for name in _STORED_FIELDS if name in case.info.message_fields}
    return fields | {name: f"extra_{number}" for number, name in enumerate(case.info.extra_columns)}


def stored_column(case: Case, name: str) -> str:
    columns = own_columns(case)
    if name in _STORED_FIELDS and name in columns.values():
        return columns.get(name, name)
    if name not in columns:
        choices = f"Choose from: {', '.join(map(repr, columns))}." if columns else "This export has none."
        raise ForensicsError(f"{name!r} is not one of the export's further columns. {choices}")
    return columns[name]


def segment_values(case: Case) -> dict[str, list[str]]:
    """Each column that splits the export into a few parts, with its values, commonest first."""
    return dict(segments(case, None).group_by("column", maintain_order=True).agg("value").iter_rows())


@case_step(version=1, columns={"column": pl.String, "value": pl.String})
def segments(case: Case, _: None) -> Iterator[pl.DataFrame]:
    for name, column in own_columns(case).items():
        # The estimate spares a column of ids from being grouped.
        if case.db.value(f"SELECT approx_count_distinct({column}) FROM messages") <= 2 * MOST_SEGMENTS:
            sql = f"SELECT coalesce({column}, '') AS value FROM messages GROUP BY value ORDER BY count(*) DESC, value"
            if 1 < (values := case.db.frame(sql)).height <= MOST_SEGMENTS:
                yield values.with_columns(column=pl.lit(name))


def require_rows(scope: Scope) -> None:
    """A mistyped value must not pass for a segment with nothing to report."""
    if scope.segment:
        condition, inputs = Scope(scope.case, Selection(), scope.segment).condition()
        if not scope.case.db.value(f"SELECT 1 FROM messages WHERE {condition} LIMIT 1", **inputs):
            known = segment_values(scope.case).get(scope.segment.column)
            cure = f"Choose from: {', '.join(map(repr, known))}." if known else "Check the spelling."
            raise ForensicsError(f"No message has {scope.segment.value!r} in {scope.segment.column!r}. {cure}")


@dataclass(frozen=True)
class Extent:
    """What there is to choose from."""

    first: datetime
    last: datetime
    tenants: list[str]  # the busiest


def extent(case: Case) -> Extent:
    [(first, last)] = case.db.rows("SELECT min(created_at), max(created_at) FROM messages")
    tenants = case.db.rows(
        f"""SELECT tenant_id FROM streams WHERE tenant_id IS NOT NULL
        GROUP BY tenant_id ORDER BY sum(end_key - first_key) DESC, tenant_id LIMIT {_MOST_TENANTS}"""
    )
    return Extent(first, last, [tenant for (tenant,) in tenants])
