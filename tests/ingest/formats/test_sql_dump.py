from pathlib import Path

import pytest

from forensics.config.errors import ForensicsError
from forensics.ingest.formats import text_window
from tests.ingest.containers import read

DUMPS = Path(__file__).parents[1] / "dumps"
TABLE = "CREATE TABLE `messages` (`role` text, `content` text);\n"


@pytest.fixture
def dumped(tmp_path):
    def read_text(text):
        (tmp_path / "dump.sql").write_bytes(text if isinstance(text, bytes) else text.encode())
        return read(tmp_path / "dump.sql")[0]

    return read_text


@pytest.mark.parametrize("chunk", [37, 2**20])
@pytest.mark.parametrize("dump", sorted(DUMPS.iterdir()), ids=lambda path: path.name)
def test_each_tool_spells_the_same_rows_in_its_own_way(dump, chunk, monkeypatch):
    monkeypatch.setattr(text_window, "CHUNK_CHARS", chunk)
    (table,) = read(dump)
    assert [(row["id"], row["role"], row.get("content")) for row in table.rows] == [
        ("1", "user", 'It\'s "late"; -- really\nC:\\new'),
        ("2", "assistant", "Schlaf schön 😴"),
        ("3", "user", None),
    ]
    assert (table.reasons, table.raw.warnings) == ([], [])


def test_only_a_mysql_timestamp_takes_the_zone_of_the_dump():
    (table,) = read(DUMPS / "phpmyadmin.sql")
    assert table.column("created_at")[0] == "2026-03-01 22:00:00+00:00"
    assert table.column("seen_at")[0] == "2026-03-01 23:00:00"


def test_bad_rows_are_rejected_and_nothing_is_evaluated(dumped):
    rows = b"('user', 'a'),\n('user'),\n('user', LOAD_FILE('x')),\n('user', 1 + 1),\n('user', '\xff'),\n('user', 'b');"
    table = dumped(b"/*!40101 SET NAMES utf8mb4 */;" + TABLE.encode() + b"INSERT INTO `messages` VALUES " + rows)
    assert table.column("content") == ["a", "b"]
    assert [place for place, _ in table.reasons] == [
        "row 2, on line 3",
        "row 3, on line 4",
        "row 4, on line 5",
        "row 5",
    ]


def test_bad_lines_of_a_copy_block_are_rejected(dumped):
    table = dumped("COPY messages (role, content) FROM stdin;\r\nuser\ta\\101\r\nuser\r\nuser\t\\\\N\r\n\\.\r\n")
    assert table.column("content") == ["aA", "\\N"]
    assert table.reasons == [("row 2", "1 values for 2 columns")]


def test_a_dump_cut_between_statements_is_doubted(dumped):
    table = dumped("-- MySQL dump 10.13\n" + TABLE + "INSERT INTO `messages` VALUES ('user', 'a');")
    assert "rows may be missing" in table.raw.warnings[0]


def test_old_mac_line_ends(dumped):
    assert dumped("-- dump\rCOPY messages (role, content) FROM stdin;\ruser\ta\r\\.\r").column("content") == ["a"]


def test_backslashes_of_an_unknown_database_are_kept_and_said(dumped):
    table = dumped(r"INSERT INTO messages (role, content) VALUES ('user', 'a\nb');")
    assert table.column("content") == [r"a\nb"]
    assert "backslashes" in table.raw.warnings[0]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (TABLE, "no INSERT or COPY rows"),
        ("INSERT INTO `messages` VALUES ('user', 'a');", "--complete-insert"),
        (TABLE + "INSERT INTO `messages` VALUES ('user', 'a'),\n('user', 'b", "line 3: the dump ends in the middle"),
        (TABLE + "INSERT INTO `messages` VALUES ('user', 'a'),", "ends in the middle"),
        (TABLE + "INSERT INTO `messages` VALUES ('user', 'a') ('user', 'b');", "expected a comma"),
        (TABLE + "stray words\nINSERT INTO `messages` VALUES ('user', 'a');", "a semicolon before this INSERT"),
        ("COPY messages (role, content) FROM stdin;\nuser\ta\n", "ends in the middle of a table"),
        (TABLE + "INSERT INTO `messages` VALUES ('user', 'a')", "ends in the middle"),
        (TABLE + "INSERT INTO `messages` VALUES ('user', 'a'); /* INSERT INTO", "ends in the middle"),
        ("PGDMP\1\16", "pg_restore"),
    ],
)
def test_refusals(dumped, text, cause):
    with pytest.raises(ForensicsError, match=cause):
        dumped(text)
