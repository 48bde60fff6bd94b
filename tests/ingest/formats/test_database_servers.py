"""Real PostgreSQL and MariaDB servers, and the dumps that their own tools write."""

import os
import subprocess
import sys
import traceback
from dataclasses import dataclass

import pytest
import sqlalchemy as sa

import forensics
from forensics.config.errors import ForensicsError
from forensics.config.progress import listening
from forensics.ingest.options import LoadOptions
from tests.ingest.containers import read, transcript
from tests.servers import PASSWORD, find_program, new_database

TEXTS = ['It\'s "late"; -- really', "C:\\new\ttab\r\nline", "\\N", "\\.", "Schlaf schön 😴", "", "100% :x %s", "NULL"]
SCHEMAS = {
    "postgresql": [
        "SET TimeZone = 'Asia/Tokyo'",
        "CREATE TABLE recent_messages (id int, user_id text, is_bot boolean, content text, created_at timestamptz, "
        "photo bytea DEFAULT '\\xff005c27')",
        'CREATE TABLE "100% of users" (email text, password text)',
    ],
    "mysql": [
        "SET time_zone = '+09:00'",
        "CREATE TABLE recent_messages (id int, user_id text, is_bot bit(1), content text, created_at timestamp(6), "
        "photo blob DEFAULT x'ff005c27', KEY (id))",
        "CREATE TABLE `100% of users` (email text, password text)",
    ],
}
STORED = [(str(n), ["user", "assistant"][n % 2], text, f"2026-03-01 01:00:0{n}.25") for n, text in enumerate(TEXTS)]


@dataclass
class App:
    url: str
    engine: sa.Engine

    def count(self):
        with self.engine.connect() as connection:
            return connection.scalar(sa.text("SELECT count(*) FROM recent_messages"))


@pytest.fixture(scope="module", params=["postgresql_url", "mariadb_url"])
def app(request):
    url = new_database(request.getfixturevalue(request.param))
    engine = sa.create_engine(url, poolclass=sa.NullPool)
    with engine.begin() as connection:
        for statement in SCHEMAS[engine.name]:
            connection.execute(sa.text(statement))
        connection.execute(
            sa.text("INSERT INTO recent_messages VALUES (:id, 'ann', :bot, :text, :at, DEFAULT)"),
            [
                {"id": n, "bot": n % 2 == 1, "text": text, "at": f"2026-03-01 10:00:0{n}.25"}
                for n, text in enumerate(TEXTS)
            ],
        )
    return App(url, engine)


def stored(source):
    """Instants keep their own zone, whatever the person says about times without one."""
    case = forensics.load(source, options=LoadOptions(timezone="America/Lima"))
    return transcript(case, "id", "role", "content", "created_at")


def test_the_likely_table_loads_exactly(app):
    assert stored(app.url) == STORED


@pytest.mark.parametrize("by_row", [False, True])
def test_the_servers_own_dump_loads_exactly(app, by_row, tmp_path):
    url = app.engine.url
    if app.engine.name == "postgresql":
        command = [find_program("pg_dump"), "-p", str(url.port), "-U", url.username, *["--inserts"] * by_row]
    else:
        command = [find_program("mysqldump"), "--no-defaults", "-P", str(url.port), "-u", url.username]
        command += ["--skip-extended-insert", "--hex-blob"] * by_row
    passwords = os.environ | {"PGPASSWORD": PASSWORD, "MYSQL_PWD": PASSWORD}
    done = subprocess.run([*command, "-h", url.host, url.database], env=passwords, capture_output=True, check=True)
    (tmp_path / "dump").write_bytes(done.stdout)
    assert stored(tmp_path / "dump") == STORED


def test_a_table_or_a_query_may_be_named_with_the_apps_own_url(app):
    url = app.url.replace("postgresql+psycopg", "postgres").replace("mysql+pymysql", "mysql+aiomysql")
    assert read(url, table="100% of users")[0].raw.columns == ["email", "password"]
    (table,) = read(url, query="SELECT id, id FROM recent_messages WHERE content LIKE '100% :x%' -- why not")
    assert table.rows == [{"id": "6", "id_2": "6"}]


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM recent_messages RETURNING id",
        "WITH gone AS (DELETE FROM recent_messages RETURNING id) SELECT * FROM gone",
        "SELECT 1; COMMIT; DELETE FROM recent_messages; COMMIT",
        "TRUNCATE recent_messages",
        "SELECT * FROM recent_messages FOR UPDATE",
    ],
)
def test_a_query_cannot_write_or_lock(app, query):
    with pytest.raises(ForensicsError, match="nothing can be written"):
        read(app.url, query=query)
    assert app.count() == len(TEXTS)


def test_an_error_after_the_first_rows_is_not_the_end_of_the_table(app):
    query = "SELECT (SELECT id FROM recent_messages WHERE id BETWEEN 5 AND m.id) FROM recent_messages m"
    with pytest.raises(ForensicsError, match="more than"):
        read(app.url, query=query)


def test_a_long_read_is_streamed_and_can_be_cancelled(app):
    endless = {"postgresql": "(SELECT generate_series(1, 2000000000)) s", "mysql": "seq_1_to_2000000000"}
    query = f"SELECT 'user' AS role, repeat('x', 500) AS content FROM {endless[app.engine.name]}"

    def cancel(step, fraction):
        raise InterruptedError(step)

    with listening(cancel), pytest.raises(InterruptedError, match="Reading the database"):
        read(app.url, query=query)


def test_the_password_is_in_no_file_and_no_output(app, cli, tmp_path):
    loaded = cli("load", app.url, "--case", tmp_path / "case", "--format", "json")
    assert loaded.status == 0
    files = [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
    assert any(b"recent_messages" in content for content in files)
    assert not any(PASSWORD.encode() in content for content in [*files, (loaded.out + loaded.err).encode()])


@pytest.mark.parametrize(
    "spoil",
    [
        lambda url: url.replace("tester:", "nobody:"),
        lambda url: f"{url}_absent",
        lambda url: f"{url}?no_such_option={PASSWORD}",
        lambda url: url.replace("tester:", "tester:a@"),
        lambda url: url.replace("://", ":/"),
        lambda url: url.replace("127.0.0.1:", "127.0.0.1:port"),
        lambda url: "nosuch://" + url.partition("://")[2],
    ],
)
def test_the_password_is_in_no_error(app, spoil):
    with pytest.raises(ForensicsError) as refusal:
        read(spoil(app.url))
    assert PASSWORD not in "".join(traceback.format_exception(refusal.value))


def test_a_missing_driver_names_the_extra(app, monkeypatch):
    monkeypatch.setitem(sys.modules, app.engine.driver, None)
    with pytest.raises(ForensicsError, match=rf'pip install "\.\[{app.engine.name}\]"'):
        read(app.url)


def test_rows_that_the_account_may_not_see_are_warned_of(postgresql_url):
    engine = sa.create_engine(new_database(postgresql_url), poolclass=sa.NullPool)
    with engine.begin() as connection:
        connection.exec_driver_sql(
            f"""CREATE TABLE messages AS SELECT n AS id, 'user' AS role, 'hi' AS content FROM generate_series(1, 12) n;
            CREATE ROLE reader LOGIN PASSWORD '{PASSWORD}'; GRANT SELECT ON messages TO reader;
            ALTER TABLE messages ENABLE ROW LEVEL SECURITY; CREATE POLICY few ON messages USING (id <= 8)"""
        )

    def seen(account):
        url = engine.url.set(username=account, query={"schema": "public", "pgbouncer": "true", "connection_limit": "1"})
        info = forensics.load(url.render_as_string(hide_password=False)).info
        return info.tables["messages"].loaded, "row-level security" in " ".join(info.warnings)

    assert (seen("reader"), seen("tester")) == ((8, True), (12, False))
