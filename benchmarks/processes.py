"""Times whole processes. A child inherits its parent's peak memory, so the parent imports nothing heavy."""

import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

_CHECKOUT = Path(__file__).resolve().parents[1]
_RSS_UNIT = 1 if sys.platform == "darwin" else 1024
_SAMPLE_S = 0.25


class MeasurementError(Exception):
    pass


@dataclass(frozen=True)
class Measured:
    seconds: float
    peak_bytes: int
    output: str


def median(runs: Sequence[Measured]) -> Measured:
    return sorted(runs, key=lambda run: run.seconds)[len(runs) // 2]


def run_module(module: str, arguments: Sequence[object], environment: Mapping[str, str], timeout_s: float) -> Measured:
    command = [sys.executable, "-m", module, *map(str, arguments)]
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        started = time.perf_counter()
        child = subprocess.Popen(
            command, stdout=output, stderr=errors, cwd=_CHECKOUT, env={**os.environ, **environment}
        )
        limit = threading.Timer(timeout_s, child.kill)
        limit.start()
        ended, peaks = threading.Event(), [0]
        threading.Thread(target=_watch, args=(psutil.Process(child.pid), ended, peaks), daemon=True).start()
        try:
            _, status, usage = os.wait4(child.pid, 0)
            seconds = time.perf_counter() - started
            child.returncode = os.waitstatus_to_exitcode(status)
        finally:
            ended.set()
            limit.cancel()
            child.kill()
        if seconds >= timeout_s:
            raise MeasurementError(f"stopped after {timeout_s:g} s")
        output.seek(0)
        errors.seek(0)
        if child.returncode:
            print(complaint := errors.read().strip(), file=sys.stderr)
            last_line = (complaint or "no message").splitlines()[-1]
            raise MeasurementError(f"exit status {child.returncode}: {last_line[:200]}")
        return Measured(seconds, max(usage.ru_maxrss * _RSS_UNIT, *peaks), output.read())


def _watch(process: psutil.Process, ended: threading.Event, peaks: list[int]) -> None:
    """The system only knows the peak of one process, so the sum over a command's processes is sampled."""
    while not ended.wait(_SAMPLE_S):
        with suppress(psutil.Error):
            peaks.append(sum(each.memory_info().rss for each in (process, *process.children(recursive=True))))
