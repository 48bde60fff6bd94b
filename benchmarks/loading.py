"""The rows about loads that are awkward for their number of files, the length of their rows, or their size."""

import hashlib
import os
import shutil
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, partial

from benchmarks.processes import Measured, MeasurementError, median
from benchmarks.results import Result, Rows, cost, faster, in_memory, ratio_within, seconds, within
from benchmarks.workbench import Log, Workbench

LIMIT, LIMITED_PEAK_GB = ("--memory-limit", "1GB"), 1.5
_FILES, _ROWS_IN_A_FILE = 2000, 20  # as data/session_files.py writes them
_SPEED_UP = 1.6


def loading(bench: Workbench) -> Rows:
    """Many files, and long replies under `--memory-limit 1GB`"""
    many, one = (bench.log(_FILES * _ROWS_IN_A_FILE, shape) for shape in ("session_files", "one_file"))
    long, longer = bench.log(250_000, "long_replies"), bench.log(2_500_000, "long_replies")

    def load(log: Log, *options: str) -> Measured:
        case = bench.scratch / f"{log.name}-loading"
        shutil.rmtree(case, ignore_errors=True)
        return bench.run("forensics", "load", bench.files(log), "--case", case, *options)

    def limited(log: Log) -> Measured:
        return bench.once(("limited load", log), partial(load, log, *LIMIT))

    def small_files() -> Result:
        return within(3, *(median([load(log) for _ in range(3)]) for log in (many, one)))

    def load_and_scan() -> Result:
        bare = bench.bare_load(long)
        runs = limited(long), bench.run("forensics", "scan", bench.scratch / f"{long.name}-loading", *LIMIT)
        taken = " + ".join(seconds(run.seconds) for run in runs)
        time = ratio_within(4, sum(run.seconds for run in runs) / bare.seconds, taken, cost(bare))
        return in_memory(time, LIMITED_PEAK_GB, max(runs, key=lambda run: run.peak_bytes))

    def grown() -> Result:
        result = in_memory(within(12, limited(longer), limited(long)), LIMITED_PEAK_GB, limited(longer))
        shutil.rmtree(bench.scratch / f"{longer.name}-loading")
        return result

    yield f"{many.size // _ROWS_IN_A_FILE:,} small files of JSON Lines, beside the same rows in one", small_files
    yield f"Long replies, {long.size:,} messages: `load` and `scan`, beside the bare load", load_and_scan
    yield f"Long replies at ten times the size: `load`, {longer.size:,} against {long.size:,}", grown


def cluster(bench: Workbench) -> Rows:
    """Two workers against one, each on a core of its own"""
    log = bench.log(3_000_000)

    @cache
    def run(workers: int) -> tuple[dict[str, float], str]:
        """The seconds that each command took, and a digest of the findings."""
        files, case = bench.files(log), bench.scratch / f"cluster-{workers}"
        with _workers(workers, bench) as address:
            taken = {
                name: bench.run("forensics", name, *arguments, "--cluster", address).seconds
                for name, arguments in {"load": (files, "--case", case), "scan": (case,)}.items()
            }
        bench.run("forensics", "scan", case, "--format", "csv", "-o", listed := case / "findings.csv")
        with listed.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        shutil.rmtree(case)
        return taken, digest

    def compared(*commands: str) -> Result:
        if run(1)[1] != run(2)[1]:
            raise MeasurementError("the findings differ")
        two, one = (sum(run(workers)[0][command] for command in commands) for workers in (2, 1))
        result = faster(_SPEED_UP, two, one)
        return result if len(commands) > 1 else Result(result.product, result.baseline, result.figure, "none", None)

    for commands in (("load", "scan"), ("load",), ("scan",)):
        named = " and ".join(f"`{command}`" for command in commands)
        yield f"{named}, {log.size:,} messages", partial(compared, *commands)


@contextmanager
def _workers(count: int, bench: Workbench) -> Iterator[str]:
    """A scheduler on this machine, and its address once the workers have joined."""
    if len(cores := sorted(os.sched_getaffinity(0))) < count:
        raise MeasurementError(f"it needs {count} cores")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    address, local = f"tcp://127.0.0.1:{port}", ("--host", "127.0.0.1", "--no-dashboard")
    environment = os.environ | {"TMPDIR": str(bench.scratch), "POLARS_MAX_THREADS": "1"}
    with ExitStack() as running:

        def start(*command: str) -> None:
            process = subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL)
            running.callback(process.wait)
            running.callback(process.kill)

        dask = (sys.executable, "-m", "dask")
        start(*dask, "scheduler", "--port", str(port), "--dashboard-address", "127.0.0.1:0", *local)
        for core in cores[:count]:
            alone = ("--nthreads", "1", "--no-nanny", "--memory-limit", "0", "--dashboard-address", "127.0.0.1:0")
            start("taskset", "-c", str(core), *dask, "worker", address, *alone, *local)
        bench.run("benchmarks.inside.workers", address, count)
        yield address
