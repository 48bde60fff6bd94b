"""Derived results, kept as Parquet files that can be deleted at any time."""

from __future__ import annotations

import hashlib
import json
import os
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

from pydantic_core import to_jsonable_python

from forensics.config.progress import report_progress

if TYPE_CHECKING:
    import polars as pl

# Small enough that reading one user's rows touches little else.
ROW_GROUP_ROWS = 65_536
_ABANDONED_S = 3600
_PATIENCE_S = 3

Build = Callable[[], Iterable["pl.DataFrame"]]


class Cache:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._builders: WeakValueDictionary[Path, Lock] = WeakValueDictionary()
        self._listing = Lock()

    def path(self, step: str, version: int, reads: object = None, keys: range | None = None) -> Path:
        """Where a result lies: that of the whole case, or of the shard with these keys."""
        with suppress(OSError):  # tells a reload that this cache is in use; it may not exist yet
            os.utime(self.folder)
        described = json.dumps(to_jsonable_python(reads), sort_keys=True)
        name = hashlib.sha256(described.encode()).hexdigest()[:20] + (f"_{keys.start}_{keys.stop}" if keys else "")
        return self.folder / f"{step}-v{version}-{name}.parquet"

    def built(self, path: Path, build: Build) -> Path:
        """The file, built first if need be from one or more frames of the same schema."""
        with self.sole_builder(path):
            if not is_whole(path):
                with self.writing(path) as append:
                    for frame in build():
                        append(frame)
        return path

    def read(self, path: Path, build: Build) -> pl.DataFrame:
        """As `built`, read whole. A file that has been damaged or deleted is built again."""
        import polars as pl

        fresh: list[pl.DataFrame] = []

        def build_and_keep() -> list[pl.DataFrame]:
            fresh.extend(build())
            return fresh

        self.built(path, build_and_keep)
        if fresh:
            return pl.concat(fresh, rechunk=True)
        try:
            return pl.read_parquet(path, glob=False, hive_partitioning=False)
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError):
            path.unlink(missing_ok=True)
            return pl.read_parquet(self.built(path, build), glob=False, hive_partitioning=False)

    @contextmanager
    def writing(self, path: Path) -> Iterator[Callable[[pl.DataFrame], None]]:
        """Append frames to a file that appears, whole, only if the block ends well."""
        import pyarrow.parquet

        self.folder.parent.mkdir(mode=0o700, exist_ok=True)
        self.folder.mkdir(mode=0o700, exist_ok=True)
        handle, partial = tempfile.mkstemp(dir=self.folder, suffix=".partial")
        try:
            with ExitStack() as stack:
                file = stack.enter_context(os.fdopen(handle, "wb"))
                writer = None

                def append(frame: pl.DataFrame) -> None:
                    nonlocal writer
                    table = frame.to_arrow()
                    if writer is None:
                        writer = pyarrow.parquet.ParquetWriter(file, table.schema, use_dictionary=False)
                        stack.enter_context(writer)
                    writer.write_table(table, row_group_size=ROW_GROUP_ROWS)

                yield append
            Path(partial).replace(path)
        finally:
            Path(partial).unlink(missing_ok=True)

    @contextmanager
    def sole_builder(self, path: Path) -> Iterator[None]:
        """Threads that want one result wait for the first of them, and can be cancelled meanwhile."""
        with self._listing:
            lock = self._builders.setdefault(path, Lock())
        while not lock.acquire(timeout=_PATIENCE_S):
            report_progress("Waiting for a result that is being computed")
        try:
            yield
        finally:
            lock.release()

    def prune(self, written: Path, keep: int) -> None:
        """Drop the oldest results of the step that wrote this file, and what killed processes left."""
        with suppress(FileNotFoundError):  # another process is pruning too
            for partial in self.folder.glob("*.partial"):
                if time.time() - partial.stat().st_mtime > _ABANDONED_S:
                    partial.unlink()
            for oldest in sorted(same_step(written), key=lambda path: path.stat().st_mtime)[:-keep]:
                oldest.unlink()


def same_step(path: Path) -> list[Path]:
    """The results of a step under any settings."""
    return list(path.parent.glob(path.name.rsplit("-", 1)[0] + "-*.parquet"))


def with_rows(paths: list[Path]) -> list[Path]:
    """Most checks find nothing, and a query is slow to open many files. One is always kept, for its columns."""
    return [path for path in paths if not _is_empty(path)] or paths[:1]


def _is_empty(path: Path) -> bool:
    import pyarrow.parquet

    try:
        return not pyarrow.parquet.read_metadata(path).num_rows
    except (OSError, ValueError):  # the query then says that it is damaged
        return False


def is_whole(path: Path) -> bool:
    """False also for a file cut short, as by a power failure before it reached the disk."""
    try:
        with path.open("rb") as file:
            file.seek(-4, os.SEEK_END)
            return file.read() == b"PAR1"
    except OSError:
        return False
