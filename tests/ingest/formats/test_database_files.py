import pickle
import sqlite3
from contextlib import closing

import duckdb
import pytest

from forensics.config.errors import ForensicsError
from tests.ingest.containers import read, write_sqlite, written

HI = {"user_id": "ann", "role": "user", "content": "hi"}
ENTRY = {"user_id": "ann", "content": "try tea", "created_at": "2026-03-01 10:00:00"}


@pytest.fixture
def app(tmp_path):
    tables = {
        "recent_messages": HI,
        "session_suggestions": ENTRY,
        "comments": {"author": "ed", "body": "nice post"},
        "jobs": {"queue": "mail", "data": "{}", "created_at": "2026-03-01 10:00:00"},
        "users": {"email": "ann@example.com", "role": "admin", "password": "secret"},
    }
    for name, row in tables.items():
        write_sqlite(tmp_path / "app #1?.db", [row], name)
    return tmp_path / "app #1?.db"


def test_the_likely_tables_are_read_and_a_doubtful_one_is_named(app):
    messages, ledger = read(app)
    assert (messages.rows, ledger.rows) == ([HI], [ENTRY])
    assert "'comments'" in messages.raw.warnings[0]
    assert [table.raw.source_table for table in read(app, "ledger")] == ["session_suggestions"]


def test_a_table_or_a_query_may_be_named(app):
    assert read(app, table="Comments")[0].column("body") == ["nice post"]
    (joined,) = read(app, query="SELECT m.*, u.role FROM recent_messages m, users u WHERE email LIKE '%:x%' OR 1;")
    assert joined.rows == [HI | {"role_2": "admin"}]
    with pytest.raises(ForensicsError, match=r"no table called 'chats'.*'recent_messages'"):
        read(app, table="chats")


@pytest.mark.parametrize("container", ["app.sqlite", "app.duckdb"])
@pytest.mark.parametrize("query", ["DELETE FROM messages", "SELECT 1; DROP TABLE messages", "ATTACH '{}' AS new"])
def test_a_query_changes_nothing(container, query, tmp_path):
    path = written(tmp_path, container, [HI])
    before = path.read_bytes()
    with pytest.raises(ForensicsError):
        read(path, query=query.format(tmp_path / "new.db"))
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (before, [path])


def test_a_mistyped_url_creates_no_file(tmp_path):
    with pytest.raises(ForensicsError, match="no file"):
        read(f"sqlite:///{tmp_path}/typo.db")
    assert not list(tmp_path.iterdir())


def test_rows_in_the_log_are_read_and_a_closed_database_gains_no_files(tmp_path):
    path = written(tmp_path, "app.sqlite", [HI])
    with closing(sqlite3.connect(path)) as running:
        running.executescript("PRAGMA journal_mode = WAL; INSERT INTO messages SELECT * FROM messages")
        assert read(f"sqlite:///{path}")[0].rows == [HI, HI]
    assert read(path)[0].rows == [HI, HI]
    assert list(tmp_path.iterdir()) == [path]


def test_a_column_may_mix_types_and_bytes_stay_bytes(tmp_path):
    path = written(tmp_path, "app.sqlite", [HI])
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.executemany("INSERT INTO messages VALUES (7, 'user', ?)", [(1.5,), (pickle.dumps("x"),)])
    (table,) = read(path)
    assert table.column("content") == ["hi", "1.5", pickle.dumps("x").hex()]
    assert "hexadecimal" in table.raw.warnings[0]


def test_a_database_without_a_conversation_lists_its_tables(tmp_path):
    for name in ("orders", "stock"):
        write_sqlite(tmp_path / "shop.db", [{"item": "tea"}], name)
    with pytest.raises(ForensicsError, match=r"holds no conversation.*'orders', 'stock'"):
        read(tmp_path / "shop.db")


def test_duckdb_types_become_text_and_a_view_reads_no_other_file(tmp_path):
    (tmp_path / "other.csv").write_text("role,content\nuser,private\n")
    with duckdb.connect(tmp_path / "app.duckdb") as connection:
        connection.execute(
            f"""CREATE TABLE chats AS SELECT 'ann' AS user_id,
                [{{role: 'user', content: 'hi', ts: TIMESTAMPTZ '2026-03-01 12:00:00+02'}}] AS messages;
            CREATE VIEW elsewhere AS FROM '{tmp_path / "other.csv"}'"""
        )
    (table,) = read(tmp_path / "app.duckdb")
    assert (table.column("content"), table.column("ts")) == (["hi"], ["2026-03-01 10:00:00+00"])
    with pytest.raises(ForensicsError, match="Cannot read"):
        read(tmp_path / "app.duckdb", table="elsewhere")
