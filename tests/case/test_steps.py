import gc
import logging
import multiprocessing
import pickle
import weakref
from concurrent.futures import ProcessPoolExecutor

import polars as pl
import pytest

import forensics
from forensics.case import shards
from forensics.case.executor import map_shards
from forensics.case.shards import shard_of_stream, shards_of
from forensics.case.steps import case_step, step
from forensics.checks.registry import all_checks
from forensics.checks.scan import _check_shard
from tests.cases import build_case, chat
from tests.incident import re_answered

COMPUTED = []
ROWS = chat(("user", "Hi"), ("assistant", "Hello")) + chat(("user", "Good day"), user="bob")


@step(version=1, reads=lambda given: given["role"], columns={"key": pl.Int64, "length": pl.Int32})
def lengths(shard, given):
    COMPUTED.append(shard.keys)
    return shard.messages("length(content) AS length, key", "role = $role", role=given["role"])


@case_step(version=1, reads=lengths.key, columns={"key": pl.Int64})
def longest(case, given):
    return case.db.frame(f"SELECT arg_max(key, length) AS key FROM {lengths.table(case, given)}")


@step(version=1, columns={"key": pl.Int64})
def misnamed(shard, given):
    return shard.messages("key AS row")


@pytest.fixture
def case(make_case, monkeypatch):
    monkeypatch.setattr(shards, "SHARD_ROWS", 1)
    COMPUTED.clear()
    return make_case(ROWS)


def test_a_step_runs_once_per_shard_and_per_setting_that_it_reads(case):
    assert lengths.frame(case, {"role": "user"}).rows() == [(0, 2), (2, 8)]
    assert lengths(shard_of_stream(case, 1), {"role": "user", "unread": 1}).rows() == [(2, 8)]
    assert len(COMPUTED) == 2
    assert lengths.frame(case, {"role": "assistant"}).rows() == [(1, 5)]


def test_a_reduce_follows_the_step_that_it_uses(case):
    assert [longest(case, {"role": role}).item() for role in ("user", "assistant")] == [2, 1]
    assert [longest.rows(shard, {"role": "user"}).height for shard in shards_of(case)] == [0, 1]


def test_other_columns_than_those_declared_fail_at_the_step(case):
    with pytest.raises(TypeError, match=r"misnamed declares \['key'\] but gave \['row'\]"):
        misnamed.frame(case, None)


def test_each_step_and_its_sql_are_logged_by_name(case, caplog):
    with caplog.at_level(logging.DEBUG, "forensics"):
        lengths(shard_of_stream(case, 0), {"role": "user"})
    sql, done = caplog.messages[-2:]
    assert "test_steps.lengths" in sql
    assert "SELECT length(content)" in sql
    assert done.startswith("Step ")


def test_another_process_checks_a_shard_as_this_one_does(make_case):
    case = make_case(re_answered())
    work = (shards_of(case)[0], list(all_checks()), forensics.Analysis(case).rules)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        elsewhere, _ = pool.submit(_check_shard, *work).result()
    assert "re_answered_question" in elsewhere["kind"]
    assert elsewhere.equals(_check_shard(*work)[0])


def test_a_shard_is_small_and_never_opens_other_evidence(case):
    travelling = pickle.dumps((shards_of(case)[1], lengths))
    assert len(travelling) < 1000
    (source := case.folder.parent / "other.csv").write_text("role,content\nuser,Hi\n")
    forensics.load(source, case=case.folder, options=forensics.LoadOptions(replace=True))
    with pytest.raises(forensics.ForensicsError, match="loaded again"):
        pickle.loads(travelling)


class Table:
    def __init__(self, shard):
        self.shard = shard


@pytest.mark.parametrize("shard_rows", [1, 1000])
def test_what_a_shard_kept_is_freed_when_its_work_ends(case, monkeypatch, shard_rows):
    monkeypatch.setattr(shards, "SHARD_ROWS", shard_rows)
    gc.disable()
    try:
        kept = list(map_shards(case, "Testing", lambda shard: weakref.ref(shard.once(Table))))
        assert {table() for table in kept} == {None}
    finally:
        gc.enable()


def test_a_case_that_just_fits_one_shard_gets_two(case, monkeypatch):
    monkeypatch.setattr(shards, "SHARD_ROWS", 1000)
    assert len(shards_of(case)) == 1
    monkeypatch.setattr(shards, "_LEAST_SPLIT_ROWS", 1)
    assert [shard.keys for shard in shards_of(case)] == [range(2), range(2, 3)]


def test_an_open_case_leaves_part_of_the_memory_limit_for_its_shards(tmp_path):
    with forensics.open_case(build_case(tmp_path, ROWS).folder, memory_limit="1GB") as case:
        held = case.db.value("SELECT parse_formatted_bytes(current_setting('memory_limit'))")
        assert (case.db.memory_limit_bytes(), held) == pytest.approx((1e9, 5e8), rel=0.001)


def test_a_shard_is_sampled_by_its_largest_small_person(tmp_path, monkeypatch):
    [shard] = shards_of(build_case(tmp_path, ROWS))
    for most, keys in ((2, [range(2)]), (1, [range(2, 3)]), (0, [])):
        monkeypatch.setattr(shards, "_SAMPLE_ROWS", most)
        assert [sample.keys for sample in shards.samples_of(shard)] == keys
