import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from forensics import Analysis
from tests.cases import chat


def tree(parents, user="ann"):
    """Rows from {id: parent id}, in order."""
    rows = chat(*((("user", "assistant")[nth % 2], f"row {nth}") for nth in range(len(parents))), user=user)
    return [row | {"id": own, "parent_id": parent} for row, (own, parent) in zip(rows, parents.items(), strict=True)]


def found(case):
    findings = Analysis(case).scan(["broken_chain"])
    assert [run.status for run in findings.runs] == ["ran"]
    return findings.frame().sort("key")


def test_rows_that_name_one_missing_parent_are_one_finding(make_case):
    [finding] = found(make_case(tree({"a": None, "b": "a", "c": "gone", "d": "gone"}))).to_dicts()
    assert (finding["message_ids"], finding["grade"], finding["severity"]) == (["c", "d"], "observed", "medium")


def test_a_first_row_with_a_missing_parent_may_be_a_late_start(make_case):
    [finding] = found(make_case(tree({"b": "a", "c": "b"}))).to_dicts()
    assert finding["severity"] == "low"
    assert "start later" in finding["summary"]


@pytest.mark.parametrize("marker", ["0", "-1", "00000000-0000-0000-0000-000000000000", "ROOT"])
def test_markers_for_no_parent_are_not_broken_links(make_case, marker):
    assert found(make_case(tree({"a": marker, "b": "a"}))).is_empty()


def test_a_parent_may_be_another_users_row(make_case):
    assert found(make_case(tree({"a": None, "b": "a"}) + tree({"c": "b"}, user="bob"))).is_empty()


def test_ids_that_restart_for_each_user_hide_no_missing_parent(make_case):
    whole = {"a": None, "b": "a", "c": "b"}
    rows = tree(whole) + tree(whole, user="bob") + tree({"a": None, "c": "b"}, user="cy")
    assert found(make_case(rows))["user_id"].to_list() == ["cy"]


def test_without_parent_links_the_check_says_what_it_needs(make_case):
    [run] = Analysis(make_case(chat(("user", "hi")))).scan(["broken_chain"]).runs
    assert (run.status, run.reason) == ("skipped", "needs an export that says which message each one follows")


def cycles_by_walking(parents):
    cycles = set()
    for start in parents:
        path = [start]
        while (step := parents[path[-1]]) is not None and step not in path:
            path.append(step)
        if step == start:
            cycles.add(frozenset(path))
    return cycles


@settings(max_examples=5)
@given(st.lists(st.lists(st.integers(0, 9), min_size=1, max_size=9), min_size=10, max_size=10))
def test_cycles_are_those_that_walking_the_links_finds(make_case, streams):
    trees = [
        {f"m{user}-{own}": f"m{user}-{parent}" if parent < len(links) else None for own, parent in enumerate(links)}
        for user, links in enumerate(streams)
    ]
    rows = [row for user, parents in enumerate(trees) for row in tree(parents, user=f"user {user}")]
    cited = found(make_case([*rows, *tree({"first": None, "second": "first"})]))["message_ids"].to_list()
    assert sorted(map(sorted, cited)) == sorted(sorted(cycle) for links in trees for cycle in cycles_by_walking(links))
