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
    stored_id: str = "s.name"  # the id in a form that the column can hold
    id_note: str = ""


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
    text="iif(typeof({0}) = 'blob', lower(hex({0})), CAST({0} AS TEXT)) COLLATE BINARY",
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

# SQLite has no ADD COLUMN IF NOT EXISTS, but the file that ATTACH opens can depend on a query.
SQLITE_FILE_PREPARE = """\
-- Adds the column if it is missing, and otherwise alters a scratch table. Inside a transaction, or on a database in
-- memory, run this once in place of these four statements: ALTER TABLE {table} ADD COLUMN {column} TEXT
ATTACH (SELECT iif(EXISTS (SELECT 1 FROM pragma_table_info({table_text}) WHERE name = {column_text} COLLATE NOCASE)
  OR NOT EXISTS (SELECT 1 FROM pragma_table_info({table_text})), ':memory:', file)
  FROM pragma_database_list WHERE name = 'main') AS backfill;
CREATE TABLE IF NOT EXISTS backfill.{bare_table} (scratch);
ALTER TABLE backfill.{bare_table} ADD COLUMN {column} TEXT;
DETACH backfill;"""

_TYPED_COLUMN = (
    "A column of a type other than text gets a UUID made from the id. One that cannot hold that, such as an integer, "
    "stops the update with nothing changed: name a new column instead."
)


# A well-formed UUID of the custom kind, from the hash of a session's name.
_UUID = """concat_ws('-', substr(s.hash, 1, 8), substr(s.hash, 9, 4),
    concat('8', substr(s.hash, 14, 3)), concat('a', substr(s.hash, 18, 3)), substr(s.hash, 21, 12))"""

POSTGRESQL = Dialect(
    title="PostgreSQL 11 or later",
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
    update=(
        "UPDATE {table} AS m SET {column} = {stored_id}\n"
        "FROM (SELECT *, encode(sha256(convert_to(name, 'UTF8')), 'hex') AS hash FROM (\n{sessions}\n) AS named) AS s\n"
        "WHERE {same_row}\n  AND {differs};"
    ),
    # Through JSON, since that converts text to whatever type the column has.
    stored_id=f"""(json_populate_record(m.*, json_build_object({{column_text}},
  CASE WHEN pg_typeof(m.{{column}}) = 'text'::regtype THEN s.name ELSE {_UUID} END))).{{column}}""",
    id_note=_TYPED_COLUMN,
)

_MYSQL_NUMBER = "CAST(stamp AS DECIMAL(30, 6))"
MYSQL = Dialect(
    title="MySQL 8 or MariaDB 10.2, or later",
    quote="`",
    prepare=(
        "SET time_zone = '+00:00';\n"
        "-- Strict, so that an id is never cut to fit.\n"
        "SET sql_mode = CONCAT_WS(',', NULLIF(@@sql_mode, ''), 'STRICT_ALL_TABLES');\n"
        "SET @id_type = (SELECT LOWER(CAST(column_type AS CHAR)) FROM information_schema.columns\n"
        "  WHERE table_schema = {schema_text} AND table_name = {table_text} AND column_name = {column_text});\n"
        "SET @add_column = IF(@id_type IS NULL, {add_column_text}, 'DO 0');\n"
        "PREPARE add_column FROM @add_column;\nEXECUTE add_column;\nDEALLOCATE PREPARE add_column;"
    ),
    text="CAST(IF(CHARSET(CONCAT({0})) = 'binary', LOWER(HEX({0})), CAST({0} AS CHAR)) AS BINARY)",
    stamp="CAST({} AS CHAR(40))",
    micros=f"""CAST(CASE WHEN stamp REGEXP '{_ISO}[0-9]*(Z|[+-][0-9]{{2}}:[0-9]{{2}})?$' AND stamp NOT REGEXP '^0000'
          THEN TIMESTAMPDIFF(MICROSECOND, '1970-01-01', REGEXP_SUBSTR(stamp, '{_ISO}'))
            - IF(stamp REGEXP '[+-]..:..$', TIME_TO_SEC(REPLACE(RIGHT(stamp, 6), '+', '')), 0) * 1000000
          WHEN stamp REGEXP {_DIGITS} THEN
            {_EPOCH.format(_MYSQL_NUMBER, f"{_MYSQL_NUMBER} DIV 1000")} END AS SIGNED)""",
    concat=("CONCAT(", ", ", ")"),
    update=(
        "-- The time is set to itself, or a column with ON UPDATE CURRENT_TIMESTAMP would be overwritten.\n"
        "UPDATE {table} AS m JOIN (SELECT *, SHA2(name, 256) AS hash FROM (\n{sessions}\n) AS named) AS s\n"
        "ON {same_row}\nSET m.{column} = {stored_id}, m.{time} = m.{time}\nWHERE {differs};"
    ),
    stored_id=f"""CASE WHEN COALESCE(@id_type, 'text') LIKE '%text' THEN s.name
  WHEN @id_type LIKE '%binary(16)' THEN UNHEX(LEFT(s.hash, 32)) WHEN @id_type LIKE '%char(32)' THEN LEFT(s.hash, 32)
  WHEN @id_type = 'uuid' THEN UNHEX(REPLACE({_UUID}, '-', ''))
  ELSE {_UUID} END""",
    id_note=_TYPED_COLUMN,
)

DIALECTS = {"sqlite": SQLITE, "postgresql": POSTGRESQL, "mysql": MYSQL}
