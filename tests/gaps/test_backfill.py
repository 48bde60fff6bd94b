"""The printed SQL, run on real databases."""

import json
import sqlite3
from collections import defaultdict
from contextlib import closing
from datetime import UTC, timedelta, timezone
from random import Random

import pytest
import sqlalchemy as sa

import forensics
from forensics import Analysis, LoadOptions
from tests.cases import START, chat, write_rows
from tests.servers import new_database

PAUSES = [0, 0, 7, 1799, 1800, 1800, 1801, 9000]
FINE_PAUSES = [*PAUSES, 1800.000001, 1799.999999, 0.9996]
OWNERS = [
    ("t1", "ann", "c1"),
    ("t1", "ann", "c2"),
    ("t1", "ann", None),
    ("t2", "ann", "c1"),
    (None, "Ann", "c1"),
    (None, "ann", "c1"),
]
ZONES = [UTC, timezone(timedelta(hours=2)), timezone(-timedelta(hours=5, minutes=30))]

# The column's type in SQLite, PostgreSQL and MySQL; how a time is written to it; the pauses that it can hold.
TIMES = {
    "native": (("DATETIME", "timestamp", "DATETIME(6)"), lambda at, n: at.isoformat(" "), FINE_PAUSES),
    "zoned": (
        ("TEXT", "timestamptz", "TEXT"),
        lambda at, n: at.replace(tzinfo=UTC).astimezone(ZONES[n % 3]).isoformat().replace("+00:00", "Z"),
        FINE_PAUSES,
    ),
    "seconds": (("REAL", "float8", "DOUBLE"), lambda at, n: at.replace(tzinfo=UTC).timestamp(), [*PAUSES, 1800.25]),
    "millis": (("INTEGER", "bigint", "BIGINT"), lambda at, n: int(at.replace(tzinfo=UTC).timestamp()) * 1000, PAUSES),
}


class Server:
    def __init__(self, dialect, url):
        self.dialect, self.url = dialect, url
        self.engine = sa.create_engine(url, poolclass=sa.NullPool, isolation_level="AUTOCOMMIT")

    def create(self, name, columns, rows):
        mark = "`" if self.dialect == "mysql" else '"'
        self.table, *names = (mark + each.replace(mark, mark * 2) + mark for each in (name, *columns))
        self.run(f"CREATE TABLE {self.table} ({', '.join(map(' '.join, zip(names, columns.values(), strict=True)))})")
        literal = lambda value: "NULL" if value is None else repr(value)  # noqa: E731
        self.run(f"INSERT INTO {self.table} VALUES " + ", ".join(f"({', '.join(map(literal, row))})" for row in rows))

    def run(self, script):
        """The last result of a script, run as a shell would run it."""
        result = None
        with self.engine.connect() as connection:
            cursor = connection.connection.cursor()
            for statement in script.split(";\n"):
                if all(line.startswith("--") for line in statement.split("\n") if line):
                    continue
                cursor.execute(statement)
                result = list(cursor.fetchall()) if cursor.description else result
        return result

    def rows(self):
        return self.run(f"SELECT * FROM {self.table} ORDER BY 1")


@pytest.fixture(params=["sqlite", "postgresql", "mysql"])
def server(request, tmp_path):
    if request.param == "sqlite":
        return Server("sqlite", f"sqlite:///{tmp_path}/chat.db")
    running = request.getfixturevalue("mariadb_url" if request.param == "mysql" else "postgresql_url")
    return Server(request.param, new_database(running))


def printed(cli, *arguments):
    outcome = cli("backfill", *arguments)
    assert outcome.status == 0, outcome.err
    return outcome.out


@pytest.mark.parametrize("spelling", TIMES)
def test_it_stores_the_same_sessions_and_is_safe_to_repeat(server, spelling, cli):
    types, spell, pauses = TIMES[spelling]
    random, rows = Random(1), []
    for owner in OWNERS:
        at = START
        for pause in random.sample(pauses * 2, 2 * len(pauses)):
            at += timedelta(seconds=pause)
            rows.append((*owner, random.choice(["user", "assistant"]), "x", spell(at, len(rows))))
    random.shuffle(rows)
    texts = dict.fromkeys(["tenant_id", "customer_id", "thread_id", "role", "body"], "VARCHAR(20)")
    time_type = types[["sqlite", "postgresql", "mysql"].index(server.dialect)]
    server.create(
        "chat_log", {"id": "INTEGER", **texts, "sent_at": time_type}, [(n, *row) for n, row in enumerate(rows)]
    )
    expected = Analysis(forensics.load(server.url)).sessions()
    assert 6 < expected.height < len(rows)

    sql = printed(cli, server.url, "--dialect", server.dialect)
    assert server.run(sql) == [(0,)]
    filled = server.rows()
    stored = defaultdict(list)
    for row in filled:
        stored[row[-1]].append(str(row[0]))
    assert len(stored) == expected.height
    for first, last, size in expected.select("first_id", "last_id", "messages").rows():
        [ids] = [ids for ids in stored.values() if first in ids]
        assert last in ids and len(ids) == size

    server.run(sql)
    assert server.rows() == filled
    audit = Analysis(forensics.load(server.url)).scan(["session_id_drift"])
    assert ([run.status for run in audit.runs], audit.count()) == (["ran"], 0)


def test_awkward_names_stay_names_and_odd_rows_are_left_alone(server, cli):
    table, user, time = 'chat "log` 100%', "who's;   --", "when {0} :at"
    rows = [(1, "ann", "2026-03-01 12:00:00"), (2, "ann", "2026-03-01 12:45:00"), (3, "ann", "2026-03-01 13:30:01")]
    rows += [(4, "ann", "soon"), (5, None, "2026-03-01 12:00:00")]
    columns = {"id": "INTEGER", user: "TEXT", time: "TEXT", "role": "TEXT", "content": "TEXT"}
    server.create(table, columns, [(*row, "user", "x") for row in rows])
    options = ["--table", table, "--map", f"user_id={user}", "--map", f"created_at={time}", "--column", "it's  mine"]
    sql = printed(cli, server.url, "--dialect", server.dialect, "--gap", "45m", *options)
    assert "2 rows of the export did not load" in sql
    assert server.run(sql) == server.run(sql) == [(2,)]
    first, second = "ann@1772366400000000", "ann@1772371801000000"
    assert [row[-1] for row in server.rows()] == [first, first, second, None, None]


@pytest.mark.parametrize("journal", ["delete", "wal"])
def test_on_sqlite_a_second_run_fills_the_new_rows(tmp_path, cli, journal):
    with closing(sqlite3.connect(path := tmp_path / "chat.db", isolation_level=None)) as database:
        database.execute(f"PRAGMA journal_mode = {journal}")
        database.execute("CREATE TABLE messages (user_id, role, content, created_at)")
        add = "INSERT INTO messages (user_id, role, content, created_at) VALUES ('ann', 'user', 'x', ?)"
        database.execute(add, ["2026-03-01 12:00:00"])
        database.executescript(script := printed(cli, path, "--dialect", "sqlite"))
        database.execute(add, ["2026-03-01 12:10:00"])
        database.executescript(script)
        assert database.execute("SELECT session_id FROM messages").fetchall() == [("ann@1772366400000000",)] * 2


def visits(user="ann", session=None):
    """Two sessions of four rows."""
    times = (START + timedelta(seconds=7 * n + 7200 * (n // 4)) for n in range(8))
    return [(n, user, session, "user", "x", str(time)) for n, time in enumerate(times)]


def session_sizes(server):
    return server.run(f"SELECT count(*) FROM {server.table} GROUP BY session_id")


@pytest.mark.parametrize("kind", ["uuid", "char(36)", "varchar(40)"])
def test_ids_fit_a_typed_session_column(server, cli, kind):
    uuid = "123e4567-e89b-12d3-a456-426655440000"
    columns = {"id": "int", "user_id": kind, "session_id": kind, "role": "text", "content": "text"}
    server.create("messages", columns | {"created_at": "timestamp"}, visits(uuid, uuid))
    sql = printed(cli, server.url, "--dialect", server.dialect)
    assert server.run(sql) == [(0,)] and session_sizes(server) == [(4,), (4,)]
    filled = server.rows()
    server.run(sql)
    assert server.rows() == filled


@pytest.mark.parametrize("kind", ["char(10)", "int"])
def test_a_column_too_small_for_an_id_stops_the_update_even_on_a_lax_server(mariadb_url, cli, kind):
    server = Server("mysql", new_database(mariadb_url))
    columns = {"id": "int", "user_id": "text", "session_id": kind, "role": "text", "content": "text"}
    server.create("messages", columns | {"created_at": "datetime"}, visits(session=1))
    with pytest.raises(server.engine.dialect.dbapi.Error):
        server.run("SET sql_mode = '';\n" + printed(cli, server.url, "--dialect", "mysql"))
    assert session_sizes(server) == [(8,)]


def test_binary_user_ids_stay_apart(server, cli):
    kind, literal = {"postgresql": ("bytea", "'\\x{}'"), "mysql": ("binary(16)", "x'{}'"), "sqlite": ("blob", "x'{}'")}[
        server.dialect
    ]
    columns = {"id": "int", "user_id": kind, "role": "text", "content": "text", "created_at": "timestamp"}
    server.create("messages", columns, [(n, None, "user", "x", str(START)) for n in range(8)])
    for half in (0, 1):
        user = literal.format(f"00ff{half + 8}0" + "fe" * 13)
        server.run(f"UPDATE messages SET user_id = {user} WHERE id IN {tuple(range(4 * half, 4 * half + 4))}")
    assert server.run(printed(cli, server.url, "--dialect", server.dialect)) == [(0,)]
    assert session_sizes(server) == [(4,), (4,)]


def test_a_self_updating_timestamp_is_not_overwritten(mariadb_url, cli):
    server = Server("mysql", new_database(mariadb_url))
    columns = {
        "user_id": "TEXT",
        "role": "TEXT",
        "content": "TEXT",
        "created_at": "TIMESTAMP ON UPDATE CURRENT_TIMESTAMP",
    }
    server.create("messages", columns, [("ann", "user", "x", str(START))])
    server.run(printed(cli, server.url, "--dialect", "mysql"))
    assert server.rows() == [("ann", "user", "x", START, "ann@1772366400000000")]


def test_postgresql_follows_a_change_of_the_clocks(postgresql_url, cli):
    server = Server("postgresql", new_database(postgresql_url))
    columns = {"user_id": "text", "role": "text", "content": "text", "created_at": "timestamp"}
    server.create("messages", columns, [("ann", "user", "x", f"2026-03-29 {clock}") for clock in ("01:55", "03:05")])
    server.run(printed(cli, server.url, "--dialect", "postgresql", "--timezone", "Europe/Berlin"))
    assert len({row[-1] for row in server.rows()}) == 1


def test_it_warns_before_replacing_stored_ids(tmp_path, cli):
    source = write_rows(tmp_path / "messages.csv", chat(("user", "a"), session_id="s1"))
    outcome = cli("backfill", source, "--dialect", "sqlite")
    assert "will be replaced" in outcome.err and "ALTER TABLE" not in outcome.out
    assert cli("backfill", source, "--dialect", "sqlite", "--column", "visit").err == ""


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--column", "Content"], "holds something else"),
        (["--into", "a\\b"], "cannot be quoted"),
        (["--into", "a\nb"], "cannot be quoted"),
        (["--timezone", "Europe/Berlin"], "when the clocks change"),
        (["--map", "created_at="], "no times"),
    ],
)
def test_it_refuses_what_it_cannot_get_right(tmp_path, cli, options, cause):
    outcome = cli(
        "backfill", write_rows(tmp_path / "messages.csv", chat(("user", "a"))), "--dialect", "mysql", *options
    )
    assert (outcome.status, outcome.out) == (2, "") and cause in outcome.err


@pytest.mark.parametrize(
    "record",
    [
        {"role": "user", "content": "a", "meta": {"created_at": "2026-03-01T12:00:00Z"}},
        {"messages": [{"role": "user", "content": "a", "created_at": "2026-03-01T12:00:00Z"}]},
    ],
)
def test_it_refuses_times_inside_json(tmp_path, cli, record):
    (tmp_path / "chats.jsonl").write_text("\n".join(json.dumps(record | {"user_id": user}) for user in ("ann", "bo")))
    outcome = cli("backfill", tmp_path / "chats.jsonl", "--dialect", "postgresql")
    assert outcome.status == 2 and "inside JSON" in outcome.err


def test_a_query_does_not_name_its_table(tmp_path):
    server = Server("sqlite", f"sqlite:///{tmp_path}/chat.db")
    server.create(
        "log", dict.fromkeys(["user_id", "role", "content", "created_at"], "TEXT"), [("a", "user", "x", str(START))]
    )
    study = Analysis(forensics.load(server.url, options=LoadOptions(query="SELECT * FROM log"))).gaps
    with pytest.raises(forensics.ForensicsError, match="--into"):
        study.backfill(1800, "sqlite")
    assert server.run(study.backfill(1800, "sqlite", "main.log").sql) == [(0,)]
