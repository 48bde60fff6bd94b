"""Work that is mostly Python, spread over the machine's cores. Threads would take turns at the interpreter's lock."""

import atexit
import gc
import signal
import warnings
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, wait
from contextlib import suppress
from functools import cache, lru_cache, partial
from itertools import islice
from pathlib import Path
from threading import Lock
from typing import TypeVar

import polars as pl

from forensics.case.case import Case
from forensics.case.executor import POLL_S, is_cluster_worker
from forensics.config.errors import ForensicsError
from forensics.config.progress import report_progress

Part = TypeVar("Part")
Result = TypeVar("Result")

# Less work is done before a process has started.
_FEWEST_PARTS = 3
# Of the memory limit, what there must be for each process; and what one takes.
_BYTES_EACH, _BYTES_USED = 900 * 10**6, 550 * 10**6
_READING_LIMIT = "150MB"
_IDLE_S = 10
_one_pool = Lock()


def map_parts(case: Case, step: str, work: Callable[[Case, Part], Result], parts: list[Part]) -> Iterator[Result]:
    """work(case, part) for each part, in order. Another process opens the case itself, so a part is a description."""
    processes = _processes(case) if len(parts) >= _FEWEST_PARTS else 1
    if processes < 2:
        yield from (work(case, part) for part in parts)
        return
    pool = _started(processes)
    elsewhere = partial(_in_case, case.evidence_file.parent, case.info.evidence_id, work)
    started = (pool.submit(elsewhere, part) for part in parts)
    running: deque[Future[Result | None]] = deque()
    try:
        with case.db.lending(processes * _BYTES_USED):
            for part in parts:
                running += islice(started, processes + 1 - len(running))
                while wait([running[0]], POLL_S).not_done:
                    report_progress(step)
                result = running.popleft().result()
                yield work(case, part) if result is None else result
    except BrokenExecutor:
        _pool.cache_clear()
        raise
    finally:
        for future in running:
            future.cancel()


def _in_case(folder: Path, evidence_id: str, work: Callable[[Case, Part], Result], part: Part) -> Result | None:
    """None where it must be left to those who have the case open: after a reload, or if it needs more memory."""
    with suppress(ForensicsError):
        if (case := _opened(folder, evidence_id)).info.evidence_id == evidence_id:
            return work(case, part)
    return None


@lru_cache(maxsize=1)
def _opened(folder: Path, evidence_id: str) -> Case:
    case = Case(folder, _READING_LIMIT)
    case.db.rows("SET threads = 1")
    return case


def start_early(case: Case, work: Callable[..., object]) -> None:
    """Has the processes import some work while this one is still planning it."""
    if (processes := _processes(case)) > 1:
        for _ in range(processes):
            _started(processes).submit(callable, work)


def _started(processes: int) -> Executor:
    with _one_pool:
        return _pool(processes)


def _processes(case: Case) -> int:
    from loky import cpu_count

    return 1 if is_cluster_worker() else min(cpu_count(), case.db.memory_limit_bytes() // _BYTES_EACH)


@cache
def _pool(processes: int) -> Executor:
    """Unlike the standard library's, it does not run a user's script again in each process, and idle ones end."""
    from loky import ProcessPoolExecutor

    warnings.filterwarnings("ignore", module="loky")  # that it replaced an idle process
    settings = {"POLARS_MAX_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "LOKY_MAX_MEMORY_LEAK_SIZE": str(_BYTES_EACH)}
    # Each part needs as much memory as the last, and to get it from the system again is slow.
    settings |= {"MALLOC_TRIM_THRESHOLD_": str(2**27), "MALLOC_MMAP_THRESHOLD_": str(2**25)}
    settings |= {"_RJEM_MALLOC_CONF": "dirty_decay_ms:5000", "ARROW_DEFAULT_MEMORY_POOL": "system"}
    pool: Executor = ProcessPoolExecutor(
        processes, timeout=_IDLE_S, initializer=_prepare, env=settings, result_reducers={pl.DataFrame: _compressed}
    )
    atexit.register(_pool.cache_clear)  # a pool that outlives the modules prints a traceback as it goes
    return pool


def _compressed(frame: pl.DataFrame) -> tuple[Callable[[bytes], pl.DataFrame], tuple[bytes]]:
    """How a frame is sent back: several times smaller than its pickle, and quicker to make."""
    return pl.read_ipc, (frame.write_ipc(None, compression="lz4").getvalue(),)


def _prepare() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the process that started it decides what Ctrl-C ends
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)  # the command waits for this process to end
