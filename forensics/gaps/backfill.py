"""SQL that gives each row of the team's own table its session. It is printed, and never run."""

import textwrap
from dataclasses import dataclass

from forensics.case.case import Case
from forensics.case.database import sql_text
from forensics.config.durations import in_words
from forensics.config.errors import ForensicsError
from forensics.gaps.backfill_target import Target, find_target
from forensics.gaps.sql_dialects import DIALECTS, SQLITE, SQLITE_FILE_PREPARE, Dialect
from forensics.timeline.sessions import starts_session


@dataclass(frozen=True)
class Backfill:
    sql: str
    warnings: list[str]


def backfill(
    case: Case, gap_s: float, dialect_name: str, table: str | None = None, column: str | None = None
) -> Backfill:
    dialect, target = DIALECTS[dialect_name], find_target(case, table, column)
    if case.info.timezone != "UTC" and not dialect.knows_zones:
        raise ForensicsError(
            f"A backfill cannot be written for this export: its times are in {case.info.timezone}, and {dialect_name} "
            "cannot be relied on to know when the clocks change there. If they never do, or if the table holds UTC, "
            "load it without --timezone."
        )
    script = _Script(dialect, target, gap_s)
    parts = [
        _comment(
            f"Gives every row its session: a pause of more than {in_words(gap_s)} starts a new one. "
            f"For {dialect.title}. Running it again changes only ids that are missing or no longer right. "
            "Check the name of the table, and try it on a copy first.",
            dialect.id_note,
            *target.warnings,
        ),
        script.prepare(case.info.timezone),
        script.update(),
        _comment(
            "Expect 0. A row is left out if it has no user, or a time that is neither ISO 8601 nor counted from 1970."
        )
        + f"\nSELECT count(*) AS rows_without_session FROM {script.table} AS m WHERE m.{script.column} IS NULL;",
        script.write_time_rule(),
    ]
    return Backfill("\n\n".join(filter(None, parts)) + "\n", target.warnings)


class _Script:
    """Rows are matched by stream and time, never by id: ids may repeat or be absent, and ties share a session."""

    def __init__(self, dialect: Dialect, target: Target, gap_s: float) -> None:
        self._dialect, self._target, self._gap_s = dialect, target, gap_s
        self.table = ".".join(map(self._quoted, target.table))
        self.column, self._time = self._quoted(target.column), self._quoted(target.time)
        self._stream = {alias: self._quoted(name) for alias, name in target.stream.items()}

    def prepare(self, zone: str) -> str:
        if self._dialect is SQLITE and self._target.has_column:
            return ""
        *schema, table = self._target.table
        is_file = self._dialect is SQLITE and self._target.is_sqlite_file and schema in ([], ["main"])
        return (SQLITE_FILE_PREPARE if is_file else self._dialect.prepare).format(
            bare_table=self._quoted(table),
            table=self.table,
            column=self.column,
            zone=sql_text(zone),
            schema_text=sql_text(schema[0]) if schema else "DATABASE()",
            table_text=sql_text(table),
            column_text=sql_text(self._target.column),
            add_column_text=sql_text(f"ALTER TABLE {self.table} ADD COLUMN {self.column} TEXT"),
        )

    def update(self) -> str:
        dialect = self._dialect
        # Qualified, because SQLite takes an unknown name in double quotes for a string.
        values = {alias: self._text(f"m.{column}") for alias, column in self._stream.items()}
        values["stamp"] = dialect.stamp.format(f"m.{self._time}")
        stream, names = ", ".join(self._stream), ", ".join(values)
        in_stream = f"PARTITION BY {stream} ORDER BY at_us" if stream else "ORDER BY at_us"
        named_by = [alias for alias in ("owner", "conversation") if alias in self._stream]
        is_owned = " OR ".join(f"{alias} <> ''" for alias in named_by)
        # Not a running max() of the starts, which takes MariaDB quadratic time.
        start = f"first_value(at_us) OVER (PARTITION BY {', '.join([*self._stream, 'nth'])} ORDER BY at_us)"
        selected = ",\n            ".join(f"{sql} AS {alias}" for alias, sql in values.items())
        sessions = f"""\
  SELECT {names},
    {self._name(list(self._stream), start)} AS name
  FROM (
    SELECT {names}, at_us,
      sum(CASE WHEN {starts_session(self._gap_s)} THEN 1 ELSE 0 END)
        OVER ({in_stream}) AS nth
    FROM (
      SELECT {names}, at_us, at_us - lag(at_us) OVER ({in_stream}) AS pause_us
      FROM (
        SELECT {names},
          {dialect.micros} AS at_us
        FROM (
          SELECT DISTINCT
            {selected}
          FROM {self.table} AS m
        ) AS stamps
      ) AS moments
      WHERE at_us IS NOT NULL{f" AND ({is_owned})" if is_owned else ""}
    ) AS pauses
  ) AS numbered"""
        stored_id = dialect.stored_id.format(column=self.column, column_text=sql_text(self._target.column))
        return dialect.update.format(
            stored_id=stored_id,
            table=self.table,
            column=self.column,
            time=self._time,
            sessions=sessions,
            names=names,
            same_row=" AND ".join(f"s.{alias} = {sql}" for alias, sql in values.items()),
            differs=f"{self._text(f'm.{self.column}')} <> {self._text(stored_id)}",
        )

    def write_time_rule(self) -> str:
        same_stream = " AND ".join(f"{column} = ?" for column in self._stream.values())
        name = "/".join(self._stream).replace("owner", "user")
        lead = _comment(
            "From now on, set the id as each row is written, whatever its role. Holding a lock on the stream:"
        )
        return f"""{lead}
--   1. SELECT {self.column}, {self._time} FROM {self.table}
--      {f"WHERE {same_stream} " if same_stream else ""}ORDER BY {self._time} DESC LIMIT 1
--   2. If that row exists and is at most {self._gap_s:.15g} seconds older, copy its id.
--   3. Otherwise start a session: {name}@ and the new row's time in microseconds since 1970 (UTC)."""

    def _name(self, stream: list[str], start: str) -> str:
        before, between, after = self._dialect.concat
        parts = [part for alias in stream for part in ("'/'", alias)][1:]
        return before + between.join([*parts, "'@'", start]) + after

    def _text(self, column: str) -> str:
        return f"coalesce({self._dialect.text.format(column)}, '')"

    def _quoted(self, name: str) -> str:
        quote = self._dialect.quote
        return quote + name.replace(quote, quote * 2) + quote


def _comment(*paragraphs: str) -> str:
    return "\n".join(
        textwrap.fill(text, 100, initial_indent="-- ", subsequent_indent="-- ") for text in paragraphs if text
    )
