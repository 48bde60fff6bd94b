"""The one loop over shards. DuckDB, Polars and NumPy release the interpreter's lock, so threads are enough."""

from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from threading import Event
from typing import TypeVar

from forensics.case.case import Case
from forensics.case.shards import Shard, shards_of
from forensics.config.progress import listening, report_progress
from forensics.config.selection import EVERYTHING, Selection

Result = TypeVar("Result")

# Each holds a shard in memory, and the libraries spread their own work over any further cores.
_THREADS = 2
_POLL_S = 0.25


class _Abandoned(BaseException):
    """Ends a thread's work at its next report of progress, past any handler of crashes."""


def map_shards(
    case: Case, step: str, work: Callable[[Shard], Result], selection: Selection = EVERYTHING
) -> Generator[Result]:
    """work(shard) for each shard, in order. Progress is reported, and so can be cancelled, in the caller's thread.

    `work` is a module's function or a partial of one, so that it could be sent to another process.
    """
    shards = deque(shards_of(case, selection))
    total, abandoned = len(shards), Event()
    if total == 1:
        report_progress(step)
        yield work(shards.pop())
        return
    latest: tuple[str, float | None] = (step, 0)

    def relay(inner_step: str, fraction: float | None) -> None:
        nonlocal latest
        if abandoned.is_set():
            raise _Abandoned
        latest = (inner_step, fraction)

    def run(shard: Shard) -> Result:
        with listening(relay):
            return work(shard)

    running: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(_THREADS) as pool:
        try:
            for done in range(total):
                while shards and len(running) <= _THREADS:
                    running.append(pool.submit(run, shards.popleft()))
                latest = (step, done / total)
                report_progress(*latest)
                while wait([running[0]], _POLL_S).not_done:
                    report_progress(*latest)
                yield running.popleft().result()
        finally:
            abandoned.set()
            pool.shutdown(cancel_futures=True)
