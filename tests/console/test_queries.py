import json

import pytest

from forensics import Analysis, ForensicsError, Settings
from forensics.config.progress import listening
from forensics.console.views import EXAMPLES, TABLES
from forensics.exports.tables import with_iso_times
from tests.cases import build_case, chat
from tests.incident import AWKWARD, re_answered

ENDLESS = "SELECT max(hash(range)) FROM range(1000000000000)"


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    return build_case(tmp_path_factory.mktemp("small"), re_answered(statement=AWKWARD, **{'odd "name"; --': "kept"}))


def rows(case, query, **settings):
    return Analysis(case, Settings(**settings)).console.run(query, 10_000).rows


@pytest.mark.parametrize("gap", ["5m", "45m"])
def test_sessions_are_the_products_own_at_the_current_gap(whitaker, gap):
    listed = with_iso_times(Analysis(whitaker, Settings(gap=gap)).sessions())
    assert rows(whitaker, "SELECT * EXCLUDE (session) FROM sessions ORDER BY session", gap=gap).equals(listed)


def test_messages_keep_their_text_extra_columns_and_turn_numbers(small):
    found = rows(small, "SELECT * FROM session_messages ORDER BY key")
    assert found["content"][2] == AWKWARD
    assert found['odd "name"; --'].to_list() == ["kept"] * 4
    assert found.select("session", "session_turn").rows() == [(0, 1), (0, 1), (2, 1), (2, 1)]
    assert rows(small, "SELECT max(session_turn) FROM session_messages", gap="3h").item() == 2


def test_findings_are_those_of_a_scan(whitaker):
    found = rows(whitaker, "SELECT id FROM Findings")["id"]
    assert sorted(found) == sorted(Analysis(whitaker).scan().frame()["id"])


def test_findings_are_never_silently_empty(small):
    with pytest.raises(ForensicsError, match="Write findings out"):
        rows(small, "SELECT count(*) FROM query_table('find' || 'ings')")


@pytest.mark.parametrize("name", EXAMPLES)
def test_each_example_finds_something_in_the_sample(whitaker, name):
    assert rows(whitaker, EXAMPLES[name]).height


def test_every_table_is_described(small):
    assert set(rows(small, "SHOW TABLES")["name"]) == set(TABLES)


@pytest.mark.parametrize(
    "query",
    [
        "SELECT * FROM read_text('{folder}/mine.csv')",
        "SELECT * FROM '{folder}/mine.csv'",
        "SELECT * FROM glob('{folder}/*')",
        "SELECT * FROM read_blob('{evidence}')",
        "COPY (SELECT 1) TO '{folder}/new.csv'",
        "WITH a AS (COPY (SELECT 1) TO '{folder}/new.csv') SELECT 1",
        "WITH a AS (COPY (SELECT 1) TO '{evidence}') SELECT 1",
        "EXPLAIN ANALYZE COPY (SELECT 1) TO '{folder}/new.csv'",
        "WITH a AS (DELETE FROM evidence.messages RETURNING key) SELECT * FROM a",
        "DETACH evidence; COPY (SELECT 1) TO '{evidence}'",
        "ATTACH '{folder}/new.duckdb'",
        "SET enable_external_access = true",
        "DELETE FROM messages",
        "CREATE TABLE kept AS SELECT 1",
        "",
        "SELEC 1",
    ],
)
def test_a_query_reads_and_writes_no_file(small, tmp_path, query):
    (tmp_path / "mine.csv").write_text("a\n1\n")
    evidence = small.folder / "evidence.duckdb"
    before = evidence.read_bytes()
    with pytest.raises(ForensicsError):
        rows(small, query.format(folder=tmp_path, evidence=evidence))
    assert evidence.read_bytes() == before
    assert [path.name for path in tmp_path.iterdir()] == ["mine.csv"]


def test_any_type_and_repeated_names_come_back(small):
    found = rows(
        small,
        """SELECT INTERVAL 90 MINUTE AS a, sum(2) AS a, 1.5 AS "A", {'x': 1} AS s, [1, 2] AS l, NULL AS n,
        TIMESTAMPTZ '2026-01-01 02:00:00+02' AS t, 'infinity'::TIMESTAMP AS i, 'x'::BLOB AS b""",
    )
    assert found.columns[:3] == ["a", "a_", "A__"]
    assert found.row(0) == ("01:30:00", 2, 1.5, "{'x': 1}", [1, 2], None, "2026-01-01T00:00:00Z", "infinity", "x")
    assert rows(small, "PIVOT (SELECT role FROM messages) ON role").row(0) == (2, 2)


def test_a_query_stops_at_the_time_limit_or_when_cancelled(small):
    console = Analysis(small).console
    with pytest.raises(ForensicsError, match="time limit"):
        console.run(ENDLESS, time_limit_s=0.1)

    def cancel(step, fraction):
        raise KeyboardInterrupt

    with listening(cancel), pytest.raises(KeyboardInterrupt):
        console.run(ENDLESS)


def test_a_reloaded_case_is_not_mixed_with_the_old_one(tmp_path):
    old = build_case(tmp_path, re_answered())
    build_case(tmp_path, chat(("user", "hello")))
    with pytest.raises(ForensicsError, match="reloaded"):
        rows(old, "SELECT 1")


def test_without_times_there_are_no_sessions(make_case):
    case = make_case([{"user_id": "ann", "role": "user", "content": "hello"}])
    assert rows(case, "SELECT count(*) FROM messages").item() == 1
    with pytest.raises(ForensicsError, match="no times"):
        rows(case, "SELECT count(*) FROM sessions")


def test_the_command_says_when_it_cut_the_result(small, cli):
    query = "SELECT content FROM messages ORDER BY key"
    cut = cli("sql", small.folder, query, "--limit", 3, "--format", "json")
    assert (json.loads(cut.out)["truncated"], json.loads(cut.out)["rows"][2]["content"]) == (True, AWKWARD)
    assert "cut at 3 rows" in cut.err
    whole = cli("sql", small.folder, query, "--limit", 4)
    assert "4 rows." in whole.out and "\x1b" not in whole.out and "cut" not in whole.err
    assert "\"'=1+1" in cli("sql", small.folder, query, "--format", "csv").out
    assert cli("sql", small.folder, "SELECT nothing FROM messages").status == 2
