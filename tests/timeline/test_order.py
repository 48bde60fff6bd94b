from contextlib import closing

from hypothesis import given, settings
from hypothesis import strategies as st

from forensics.case.database import Database
from forensics.timeline.chains import climb_chains
from tests.ingest.loading import load

RANK = {"system": 0, "user": 1, "assistant": 2, "tool": 2}


def ordered(folder, rows, *, timed=True):
    """Rows are (id, user, role, second, parent). Returns their positions in the file, in stored order."""
    lines = [
        f"{id_},{user},{role},{n},{f'2026-07-14 09:15:0{second}' if timed else ''},{parent}\n"
        for n, (id_, user, role, second, parent) in enumerate(rows)
    ]
    header = "id,user_id,role,content,created_at," + ("parent_id\n" if any(row[4] for row in rows) else "other\n")
    return load(folder, header + "".join(lines)).messages("content::INTEGER")


def slow_order(rows):
    by_id = {row[0]: row for row in rows}

    def depth(row):
        parent = by_id.get(row[4])
        return 1 + depth(parent) if parent and (parent[1], parent[3]) == (row[1], row[3]) else 0

    def place(n):
        id_, user, role, second, _ = rows[n]
        if all(row[0].isdigit() for row in rows if row[1] == user):
            return user, second, int(id_)
        return user, second, depth(rows[n]), RANK[role], n

    return sorted(range(len(rows)), key=place)


@st.composite
def exports(draw):
    numbers = draw(st.lists(st.integers(0, 120), min_size=1, max_size=14, unique=True))
    spell = {user: draw(st.sampled_from(["{}", "{:04}", "9000000000000000000{}", "x{}"])) for user in "ab"}
    has_parents, rows = draw(st.booleans()), []
    for number in numbers:
        parent = draw(st.sampled_from(["", *(row[0] for row in rows)])) if has_parents else ""
        user, role, second = draw(st.sampled_from("ab")), draw(st.sampled_from(list(RANK))), draw(st.integers(0, 2))
        rows.append((spell[user].format(number), user, role, second, parent))
    return draw(st.permutations(rows))


@settings(max_examples=20)
@given(exports())
def test_true_order_matches_the_slow_version(tmp_path_factory, rows):
    assert ordered(tmp_path_factory.mktemp("t"), rows) == slow_order(rows)


def test_integer_ids_break_ties_as_numbers_and_outrank_roles(tmp_path):
    assert ordered(tmp_path, [("10", "a", "user", 0, ""), ("9", "a", "assistant", 0, "")]) == [1, 0]


def test_random_ids_put_the_user_first_unless_a_parent_link_says_otherwise(tmp_path):
    assert ordered(tmp_path, [("a", "a", "assistant", 0, ""), ("b", "a", "user", 0, "")]) == [1, 0]
    assert ordered(tmp_path, [("b", "a", "user", 0, "a"), ("a", "a", "assistant", 0, "")]) == [1, 0]


def test_without_ids_ties_follow_the_file_in_its_direction(tmp_path):
    rows = [("", "a", role, second, "") for role, second in [("user", 0), ("assistant", 1), ("user", 1)]]
    assert ordered(tmp_path, rows) == [0, 1, 2]
    assert ordered(tmp_path, rows[::-1]) == [2, 1, 0]


def test_one_missing_id_does_not_cost_the_others_their_order(tmp_path):
    rows = [
        ("2", "a", "user", 0, ""),
        ("1", "a", "assistant", 0, ""),
        ("4", "a", "assistant", 1, ""),
        ("", "a", "user", 1, ""),
    ]
    assert ordered(tmp_path, rows) == [1, 0, 3, 2]


def test_without_times_the_sides_are_not_pulled_apart(tmp_path):
    rows = [(id_, "a", role, 0, "") for id_, role in zip("zyxw", ["user", "assistant"] * 2, strict=True)]
    assert ordered(tmp_path, rows, timed=False) == [0, 1, 2, 3]
    numbered = [(str(9 - n), *row[1:]) for n, row in enumerate(rows)]
    assert ordered(tmp_path, numbered, timed=False) == [3, 2, 1, 0]


def test_a_long_chain_is_climbed_and_a_cycle_is_left_out(tmp_path):
    links = "SELECT range + 1 AS seq, range AS parent FROM range(5000) UNION ALL VALUES (-1, -2), (-2, -1), (-3, -3)"
    with closing(Database(tmp_path)) as db:
        climb_chains(db, links, "found")
        assert db.rows("SELECT count(*), count(*) FILTER (top = 0 AND depth = seq) FROM found") == [(5000, 5000)]
