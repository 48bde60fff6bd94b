"""What differs between the databases that a backfill is written for.

An export does not show its columns' types, so `micros` reads whichever it meets: a timestamp, ISO 8601 text, or a
number since 1970. Anything else gives null, and that row is left alone.
"""

from dataclasses import dataclass

# As at load, a number's size tells its unit: seconds, milliseconds, microseconds or nanoseconds.
_EPOCH = """CASE WHEN {0} BETWEEN 3e8 AND 5e9 THEN {0} * 1000000
              WHEN {0} BETWEEN 3e11 AND 5e12 THEN {0} * 1000
              WHEN {0} BETWEEN 3e14 AND 5e15 THEN {0}
              WHEN {0} BETWEEN 3e17 AND 5e18 THEN {1} END"""
_DIGITS = "'^[0-9]+([.][0-9]+)?$'"
_ISO = "^[0-9]{4}-[0-9]{2}-[0-9]{2}[T ][0-9]{2}:[0-9]{2}:[0-9]{2}([.][0-9]{1,6})?"


@dataclass(frozen=True, kw_only=True)
class Dialect:
    title: str
    quote: str
    knows_zones: bool = False
    prepare: str  # makes sure that the column exists
    text: str  # a column as text that compares byte by byte
    stamp: str  # a time column in the form that `micros` reads
    micros: str  # `stamp` as microseconds since 1970
    concat: tuple[str, str, str]  # before, between and after the parts
    update: str


SQLITE = Dialect(
    title="SQLite 3.32 or later",
    quote='"',
    prepare=(
        "-- Step 1, once. SQLite cannot add a column only if it is missing, so a second run is refused here with\n"
        '-- "duplicate column name" and changes nothing. The sqlite3 shell then goes on to step 2; a tool that stops\n'
        "-- at an error does not. To fill newer rows with such a tool, delete this one statement.\n"
        "ALTER TABLE {table} ADD COLUMN {column} TEXT;\n\n"
        "-- Step 2, as often as you like."
    ),
    text="CAST({} AS TEXT) COLLATE BINARY",
    stamp="{}",
    # strftime would round a fraction to milliseconds, so that is added apart.
    micros=f"""CASE WHEN stamp GLOB '[0-9][0-9][0-9][0-9]-*'
          THEN strftime('%s', substr(stamp, 1, 19) || ltrim(substr(stamp, 20), '.0123456789')) * 1000000
            + iif(substr(stamp, 20, 1) = '.', CAST(round(substr(stamp, 20, 7) * 1000000) AS INTEGER), 0)
          WHEN stamp NOT GLOB '*[^0-9.]*' THEN CAST(round(
            {_EPOCH.format("(stamp + 0)", "stamp / 1000")}) AS INTEGER) END""",
    concat=("", " || ", ""),
    # Through an indexed table: given a join, SQLite would read the whole subquery once for each row.
    update=(
        "DROP TABLE IF EXISTS temp.backfilled_sessions;\n"
        "CREATE TEMP TABLE backfilled_sessions AS\n{sessions};\n"
        "CREATE INDEX temp.backfilled_rows ON backfilled_sessions ({names});\n"
        "UPDATE {table} AS m SET {column} = (SELECT s.name FROM backfilled_sessions AS s WHERE {same_row})\n"
        "WHERE EXISTS (SELECT 1 FROM backfilled_sessions AS s WHERE {same_row}\n  AND {differs});\n"
        "DROP TABLE temp.backfilled_sessions;"
    ),
)

POSTGRESQL = Dialect(
    title="PostgreSQL",
    quote='"',
    knows_zones=True,
    prepare=(
        "SET TIME ZONE {zone};\nSET DateStyle = ISO;\nALTER TABLE {table} ADD COLUMN IF NOT EXISTS {column} text;"
    ),
    text='{}::text COLLATE "C"',
    stamp="{}::text",
    micros=f"""CASE WHEN stamp ~ '{_ISO}'
          THEN extract(epoch FROM stamp::timestamptz) * 1000000
          WHEN stamp ~ {_DIGITS} THEN
            {_EPOCH.format("stamp::numeric", "div(stamp::numeric, 1000)")} END::bigint""",
    concat=("", " || ", ""),
    update="UPDATE {table} AS m SET {column} = s.name\nFROM (\n{sessions}\n) AS s\nWHERE {same_row}\n  AND {differs};",
)

_MYSQL_NUMBER = "CAST(stamp AS DECIMAL(30, 6))"
MYSQL = Dialect(
    title="MySQL 8 or MariaDB 10.2, or later",
    quote="`",
    prepare=(
        "SET time_zone = '+00:00';\n"
        "SET @add_column = IF(EXISTS(SELECT 1 FROM information_schema.columns WHERE table_schema = {schema_text}\n"
        "  AND table_name = {table_text} AND column_name = {column_text}), 'DO 0', {add_column_text});\n"
        "PREPARE add_column FROM @add_column;\nEXECUTE add_column;\nDEALLOCATE PREPARE add_column;"
    ),
    text="CAST(CAST({} AS CHAR) AS BINARY)",
    stamp="CAST({} AS CHAR(40))",
    micros=f"""CAST(CASE WHEN stamp REGEXP '{_ISO}[0-9]*(Z|[+-][0-9]{{2}}:[0-9]{{2}})?$' AND stamp NOT REGEXP '^0000'
          THEN TIMESTAMPDIFF(MICROSECOND, '1970-01-01', REGEXP_SUBSTR(stamp, '{_ISO}'))
            - IF(stamp REGEXP '[+-]..:..$', TIME_TO_SEC(REPLACE(RIGHT(stamp, 6), '+', '')), 0) * 1000000
          WHEN stamp REGEXP {_DIGITS} THEN
            {_EPOCH.format(_MYSQL_NUMBER, f"{_MYSQL_NUMBER} DIV 1000")} END AS SIGNED)""",
    concat=("CONCAT(", ", ", ")"),
    update=(
        "-- The time is set to itself, or a column with ON UPDATE CURRENT_TIMESTAMP would be overwritten.\n"
        "UPDATE {table} AS m JOIN (\n{sessions}\n) AS s ON {same_row}\n"
        "SET m.{column} = s.name, m.{time} = m.{time}\nWHERE {differs};"
    ),
)

DIALECTS = {"sqlite": SQLITE, "postgresql": POSTGRESQL, "mysql": MYSQL}
