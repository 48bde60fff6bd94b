"""A Dask cluster as the place where steps run. Workers are given paths on shared storage, and never rows."""

import hashlib
import logging
import pickle
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar

from forensics.config.errors import ForensicsError, missing_extra
from forensics.config.progress import report_progress

Result = TypeVar("Result")

PATIENCE_S = 15
_POLL_S = 0.25
_in_use: ContextVar["Cluster | None"] = ContextVar("cluster", default=None)


def cluster_in_use() -> "Cluster | None":
    return _in_use.get()


@contextmanager
def on_cluster(address: str | None) -> Iterator[None]:
    """Loads and steps within the block run there. With no address nothing changes, and Dask is not imported."""
    if address is None:
        yield
        return
    if find_spec("distributed") is None:
        raise missing_extra("--cluster", "cluster")
    from distributed import Client

    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    try:
        client = Client(address, timeout=PATIENCE_S, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise ForensicsError(
            f"Cannot reach a Dask scheduler at {address}: {str(error).splitlines()[0].rstrip('.')}. "
            "Start one with `dask scheduler`, and give its address, such as tcp://10.0.0.5:8786."
        ) from None
    token = _in_use.set(Cluster(client))
    try:
        with client:
            yield
    finally:
        _in_use.reset(token)


class Cluster:
    def __init__(self, client: Any) -> None:
        self._client = client
        self._checked: set[Path] = set()

    def require_paths(self, paths: Sequence[Path]) -> None:
        """Every worker must run this version, and see these paths."""
        if not (unchecked := set(paths) - self._checked):
            return
        try:
            self._client.wait_for_workers(1, timeout=PATIENCE_S)
        except TimeoutError:
            raise ForensicsError("The cluster has no worker. Start one with `dask worker ADDRESS`.") from None
        try:
            found = self._client.run(_as_seen, sorted(unchecked))
        except (ImportError, AttributeError) as error:
            raise ForensicsError(
                f"A worker lacks this version ({error}). Install the same one on every worker."
            ) from None
        for worker, (installed, unseen) in found.items():
            _require_version(installed, worker)
            if unseen:
                raise ForensicsError(
                    f"The worker {worker} cannot see {unseen[0]}. Keep the sources and the case on storage that "
                    "every machine has under the same path."
                )
        self._checked |= unchecked

    @property
    def workers(self) -> int:
        return max(1, len(self._client.nthreads()))

    def run_all(self, works: Sequence[Callable[[], Result]], step: str) -> list[Result]:
        futures = list(map(self.submit, works))
        try:
            return [self.result(future, step, done / len(futures)) for done, future in enumerate(futures)]
        finally:
            self._client.cancel([future for future in futures if not future.done()])

    def submit(self, work: Callable[[], Any]) -> Any:
        import cloudpickle

        # As bytes, so that a worker that joins later has its version checked before it unpacks anything.
        return self._client.submit(_run, _installed(), cloudpickle.dumps(work), pure=False)

    def result(self, future: Any, step: str, fraction: float | None = None) -> Any:
        """Dask itself gives a lost worker's task to another."""
        from concurrent.futures import CancelledError

        from distributed import KilledWorker

        while True:
            report_progress(step, fraction)
            try:
                future.exception(_POLL_S)  # only waits: a timeout would abandon a result that is on its way
                return future.result()
            except (TimeoutError, UnboundLocalError):  # the second is how Dask says that a fetch was broken off
                if future.status == "error" and isinstance(future.exception(), (TimeoutError, UnboundLocalError)):
                    raise  # the task's own
            except KilledWorker:
                raise ForensicsError(
                    "Several workers died at the same task, most likely for want of memory. Lower --memory-limit."
                ) from None
            except CancelledError:
                raise ForensicsError("The scheduler went away. Start it, and run this again.") from None


@cache
def _installed() -> str:
    """Hashes are kept in results that workers share, so the libraries must agree as well as the code."""
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    code = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:8]
    return f"code {code}, DuckDB {version('duckdb')}, Polars {version('polars')}"


def _as_seen(paths: list[Path]) -> tuple[str, list[Path]]:
    return _installed(), [path for path in paths if not path.exists()]


def _require_version(other: str, worker: str) -> None:
    if other != _installed():
        raise ForensicsError(
            f"The worker {worker} and this command are different versions ({other}, against {_installed()}). "
            "Install the same one on both."
        )


def _run(sender: str, work: bytes) -> Any:
    _require_version(sender, "that took the task")
    return pickle.loads(work)()
