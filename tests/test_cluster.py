"""A real scheduler on this machine, with two worker processes."""

import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from distributed import Client, LocalCluster, get_task_stream

from forensics.case import cluster as clusters
from forensics.case import executor, shards
from tests.cases import write_rows
from tests.diagnosis.test_problems import app
from tests.incident import re_answered


@pytest.fixture(scope="module")
def workers():
    options = {"host": "127.0.0.1", "dashboard_address": None, "memory_limit": None}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        client.run(lambda: setattr(shards, "SHARD_ROWS", 20))
        yield client


@pytest.fixture
def export(tmp_path, monkeypatch):
    monkeypatch.setattr(shards, "SHARD_ROWS", 20)
    messages, requests = app({2, 3, 9}, days=12)
    messages += [row | {"id": 900 + n, "app_version": "v1"} for n, row in enumerate(re_answered())]
    (folder := tmp_path / "export").mkdir()
    for part in range(4):
        write_rows(folder / f"messages-{part}.csv", [*messages[part::4], messages[0] | {"created_at": "never"}])
    write_rows(folder / "requests.csv", requests)
    return folder


def scanned(cli, export, case, *more):
    loaded = cli("load", export, "--case", case, "--format", "json", *more)
    done = cli("scan", case, "--format", "json", *more)
    assert (loaded.status, done.status) == (0, 0), loaded.err + done.err
    return json.loads(loaded.out), json.loads(done.out)


def test_two_workers_give_what_one_machine_gives(workers, export, tmp_path, cli):
    with get_task_stream(workers) as tasks:
        shared = scanned(cli, export, tmp_path / "shared", "--cluster", workers.scheduler.address)
    assert shared == scanned(cli, export, tmp_path / "alone")
    assert {each["kind"] for each in shared[1]["findings"]} == {"role_stripped", "re_answered_question"}
    assert len({task["worker"] for task in tasks.data}) == 2
    assert sorted(path.name for path in tmp_path.iterdir()) == ["alone", "export", "shared"]


def test_a_worker_killed_in_mid_scan_changes_nothing(workers, export, tmp_path, cli, monkeypatch):
    marker, attempt = tmp_path / "killed", executor._attempt

    def dying_once(work, shard, may_build):
        shards.SHARD_ROWS = 20  # in the worker that replaces this one too
        if shard.keys.start > 0 and "_check_shard" in repr(work) and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return executor._attempt(work, shard, may_build)

    monkeypatch.setattr(executor, "_attempt", dying_once)
    shared = scanned(cli, export, tmp_path / "shared", "--cluster", workers.scheduler.address)
    monkeypatch.setattr(executor, "_attempt", attempt)
    assert marker.exists() and shared == scanned(cli, export, tmp_path / "alone")


@pytest.mark.parametrize("fault", ["Cannot reach a Dask scheduler", "cannot see", "different versions"])
def test_a_fault_is_named_and_the_old_case_stays_whole(workers, export, tmp_path, cli, monkeypatch, fault):
    case, address = tmp_path / "case", workers.scheduler.address
    cli("load", export, "--case", case)
    before = (case / "evidence.duckdb").read_bytes()
    with socket.socket() as unused:
        if "reach" in fault:
            unused.bind(("127.0.0.1", 0))  # held, and never listened on
            address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
            monkeypatch.setattr(clusters, "PATIENCE_S", 1)
        elif "see" in fault:
            monkeypatch.chdir(tmp_path)
            export = Path("/proc/self/cwd/export")  # another folder in each process
        else:
            monkeypatch.setattr(clusters, "_installed", lambda: "code 00000000")
        refused = cli("load", export, "--case", case, "--cluster", address)
    assert refused.status == 2 and fault in refused.err
    assert (case / "evidence.duckdb").read_bytes() == before


def test_without_the_flag_dask_is_not_imported(export):
    script = "import sys, atexit; from forensics.cli import main; atexit.register(lambda: print(*sys.modules)); main()"
    done = subprocess.run([sys.executable, "-c", script, "scan", export], capture_output=True, text=True, check=True)
    assert "duckdb" in done.stdout.split() and {"dask", "distributed"}.isdisjoint(done.stdout.split())
