"""What a case was built from: each file's size and SHA-256, and an id for the evidence as a whole."""

import hashlib
import json
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Self

from forensics.case.info import SourceInfo
from forensics.ingest.columns.mapping import Plan
from forensics.ingest.columns.staging import Staged
from forensics.ingest.options import LoadOptions


class Provenance:
    """Files are hashed in a thread of their own while DuckDB reads them."""

    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(1)
        self._digests: dict[Path, Future[tuple[int, str]]] = {}
        self._tables: list[tuple[Staged, Plan]] = []
        self._contents: list[object] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)

    def add(self, staged: Staged, plan: Plan) -> None:
        self._tables.append((staged, plan))
        path = staged.raw.origin.path
        if path and path not in self._digests:
            self._digests[path] = self._pool.submit(_digest, path)
        if not (path and staged.raw.spells_nulls):
            # A live database has no file, and a SQLite file's latest rows may lie in a log beside it.
            cells = ", ".join(["r.rowid", *map(staged.cell, staged.columns)])
            self._contents.append([staged.columns, staged.select(f"sum(hash({cells}))::VARCHAR")])

    def sources(self) -> list[SourceInfo]:
        sources = []
        for staged, plan in self._tables:
            raw = staged.raw
            size, sha256 = self._digests[raw.origin.path].result() if raw.origin.path else (None, None)
            sources.append(
                SourceInfo(
                    name=raw.origin.name,
                    size=size,
                    sha256=sha256,
                    table=plan.table,
                    source_table=raw.source_table,
                    product=raw.product,
                    nested=raw.nested,
                    mapping=plan.mapping,
                )
            )
        return sources

    def evidence_id(self, options: LoadOptions) -> str:
        choices = [dict(options.roles), options.timezone, options.date_order, options.encoding, options.sample_users]
        described = [_loader_digest(), [source.model_dump() for source in self.sources()], self._contents, choices]
        return hashlib.sha256(json.dumps(described, sort_keys=True).encode()).hexdigest()[:24]


def _digest(path: Path) -> tuple[int, str]:
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256")
        return file.tell(), digest.hexdigest()


@cache
def _loader_digest() -> str:
    """A changed loader may store the same file differently, and results cached for the old keys must not be reused."""
    package = Path(__file__).parents[2]
    files = sorted(file for layer in ("chat", "case", "ingest", "timeline") for file in (package / layer).rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
