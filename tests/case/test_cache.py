import os

import polars as pl
import pytest

from forensics.case.cache import Cache, with_rows
from forensics.case.database import Database, sql_files
from tests.cases import build_case, chat

FRAME = pl.DataFrame({"who": ["ann"]})


def test_a_result_is_built_once_for_each_setting_and_again_if_damaged(tmp_path):
    cache, builds = Cache(tmp_path / "cache" / "id"), []

    def read(gap):
        return cache.read(cache.path("step", 1, gap), lambda: builds.append(gap) or [FRAME])

    read(30), read(30), read(45)
    cache.path("step", 1, 30).write_bytes(b"PAR1 not really PAR1")
    assert read(30).equals(FRAME)
    assert builds == [30, 45, 30]


def test_interrupted_work_leaves_no_file(tmp_path):
    def batches():
        yield FRAME
        raise KeyboardInterrupt

    cache = Cache(tmp_path / "cache" / "id")
    with pytest.raises(KeyboardInterrupt):
        cache.built(cache.path("step", 1), batches)
    assert list(cache.folder.iterdir()) == []


def test_a_folders_name_is_neither_a_pattern_nor_a_column(tmp_path):
    cache = Cache(tmp_path / "x[1] o'clock" / "who=bob")
    path = cache.built(cache.path("step", 1), lambda: [FRAME])
    assert Database(tmp_path / "spill").frame(f"FROM {sql_files([path])}").equals(FRAME)


def test_reloads_keep_a_cache_that_is_in_use_and_drop_an_idle_one(tmp_path):
    rows = chat(("user", "Hi"))
    held, idle = (build_case(tmp_path, rows * copies).cache for copies in (1, 2))
    for cache in (held, idle):
        cache.folder.mkdir(parents=True, exist_ok=True)
        os.utime(cache.folder, (0, 0))
    held.path("any", 1)
    for copies in (3, 4):
        build_case(tmp_path, rows * copies)
    assert (held.folder.exists(), idle.folder.exists()) == (True, False)


def test_a_result_is_the_same_when_it_is_built_and_when_it_is_read(tmp_path):
    cache = Cache(tmp_path / "cache" / "evidence")
    parts = [pl.DataFrame({"key": [n], "covers": [[n, None]], "text": ["é"]}) for n in range(3)]
    path = cache.path("step", 1)
    built, read = cache.read(path, lambda: iter(parts)), cache.read(path, lambda: [])
    assert built.schema == read.schema
    assert built.rows() == read.rows() == [(n, [n, None], "é") for n in range(3)]


def test_only_files_that_are_known_to_be_empty_are_left_out_of_a_query(tmp_path):
    empty, full, damaged, missing = (tmp_path / f"{name}.parquet" for name in "abcd")
    pl.DataFrame(schema={"key": pl.Int64}).write_parquet(empty)
    pl.DataFrame({"key": [1]}).write_parquet(full)
    damaged.write_bytes(b"PAR1 and no more PAR1")
    assert with_rows([empty, full, damaged, missing]) == [full, damaged, missing]
    assert with_rows([empty, empty]) == [empty]
