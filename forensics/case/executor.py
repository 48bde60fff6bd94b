"""The one loop over shards. DuckDB, Polars and NumPy release the interpreter's lock, so threads are enough.

With a cluster in use, the same work goes to its workers.
"""

import pickle
from collections import Counter, deque
from collections.abc import Callable, Generator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextvars import ContextVar
from functools import partial
from pathlib import Path
from threading import Event
from typing import Any, TypeVar

from forensics.case.case import Case
from forensics.case.cluster import Cluster, cluster_in_use
from forensics.case.shards import Shard, samples_of, shards_of
from forensics.config.errors import ForensicsError
from forensics.config.progress import listening, report_progress
from forensics.config.selection import EVERYTHING, Selection

Result = TypeVar("Result")

# Each holds a shard in memory, and the libraries spread their own work over any further cores.
_THREADS = 2
POLL_S = 0.25
_MOST_BUILDS = 3


class _Abandoned(BaseException):
    """Ends a thread's work at its next report of progress, past any handler of crashes."""


class _Unbuilt(BaseException):
    """A worker met a fact about the whole case that nobody has worked out. It is done once, and not by every worker."""

    def __init__(self, build: Callable[[Case], object]) -> None:
        self.build = build


# On a worker: the one case-wide result that its task may build, or an empty path.
_may_build: ContextVar[Path | None] = ContextVar("may_build", default=None)


def is_cluster_worker() -> bool:
    return _may_build.get() is not None


def leave_to_the_cluster(build: Callable[[Case], object], result: Path | None = None) -> None:
    """On a worker, ends a task that needs a case-wide result, so that `build` is run first."""
    if _may_build.get() not in (None, result):
        raise _Unbuilt(build)


def build_on_a_worker(case: Case, step: str, build: Callable[[Case], object], result: Path) -> None:
    """Does nothing without a cluster."""
    if cluster := cluster_in_use():
        list(_on_workers(cluster, step, partial(_of_case, build), shards_of(case)[:1], result))


def map_shards(
    case: Case, step: str, work: Callable[[Shard], Result], selection: Selection = EVERYTHING
) -> Generator[Result]:
    """work(shard) for each shard, in order. Progress is reported, and so can be cancelled, in the caller's thread.

    `work` is a module's function or a partial of one, so that it could be sent to another process.
    """
    shards = deque(shards_of(case, selection))
    if cluster := cluster_in_use():
        yield from _on_workers(cluster, step, work, list(shards))
        return
    total, abandoned = len(shards), Event()
    if total == 1:
        report_progress(step)
        yield shards.pop().run(work)
        return
    latest: tuple[str, float | None] = (step, 0)

    def relay(inner_step: str, fraction: float | None) -> None:
        nonlocal latest
        if abandoned.is_set():
            raise _Abandoned
        latest = (inner_step, fraction)

    def run(shard: Shard) -> Result:
        with listening(relay):
            return shard.run(work)

    running: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(_THREADS) as pool:
        try:
            for done in range(total):
                while shards and len(running) <= _THREADS:
                    running.append(pool.submit(run, shards.popleft()))
                latest = (step, done / total)
                report_progress(*latest)
                while wait([running[0]], POLL_S).not_done:
                    report_progress(*latest)
                yield running.popleft().result()
        finally:
            abandoned.set()
            pool.shutdown(cancel_futures=True)


def _on_workers(
    cluster: Cluster, step: str, work: Callable[[Shard], Result], shards: list[Shard], may_build: Path = Path()
) -> Generator[Result]:
    """Each worker gets one shard, and the rest wait until the first has met what must be built before any can end."""

    def submit(place: int) -> Any:
        cluster.require_paths([shards[place].case.evidence_file])
        return cluster.submit(partial(_attempt, work, shards[place], may_build))

    at_first = range(min(len(shards), cluster.workers))
    futures = {place: submit(place) for place in at_first}
    for done, shard in enumerate(shards):
        outcome, built = partial(cluster.result, step=step, fraction=done / len(shards)), Counter[bytes]()
        result, build = outcome(futures[done])
        while build:
            built[pickle.dumps(build)] += 1
            if max(built.values()) > _MOST_BUILDS:
                raise ForensicsError(
                    f"One worker cannot see what another wrote in {shard.case.folder}. Use storage on which a new "
                    "file shows on every machine at once, such as NFS mounted with lookupcache=positive."
                )
            build(shard.case)
            if done == 0 and built.total() == 1 and len(shards) > 1:
                # Each such fact ends an attempt, so the rest are sought where an attempt costs little.
                list(_on_workers(cluster, step, work, samples_of(shard), may_build))
            futures[done] = submit(done)
            beside = range(done + 1, min(len(shards), done + len(at_first)))
            futures |= {
                place: submit(place) for place in beside if futures[place].done() and outcome(futures[place])[1]
            }
            result, build = outcome(futures[done])
        if done == 0:
            futures |= {place: submit(place) for place in range(len(at_first), len(shards))}
        del futures[done]
        yield result


def _attempt(work: Callable[[Shard], Result], shard: Shard, may_build: Path) -> tuple[Result | None, Any]:
    token = _may_build.set(may_build)
    try:
        return shard.run(work), None
    except _Unbuilt as unbuilt:
        return None, unbuilt.build
    finally:
        _may_build.reset(token)


def _of_case(build: Callable[[Case], object], shard: Shard) -> None:
    build(shard.case)
