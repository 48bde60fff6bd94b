"""A load on a cluster: the workers read and sort what they can, and then one builds the case from that."""

import tempfile
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from forensics.case.cluster import Cluster
from forensics.case.database import Database, sql_files, sql_text
from forensics.case.info import CaseInfo
from forensics.case.scratch import Scratch
from forensics.config.errors import ForensicsError
from forensics.ingest.cluster.sorting import sort_on_workers
from forensics.ingest.columns.staging import READING, Staged, stage
from forensics.ingest.dispatch import read_source
from forensics.ingest.fields.names import TableName
from forensics.ingest.formats.raw_table import ROW, LoadContext, RawTable, ReadAhead
from forensics.ingest.load import check_options, load_case
from forensics.ingest.options import SIDE_TABLES, LoadOptions, Source
from forensics.ingest.small_files import is_small
from forensics.ingest.sources import context_for, files_of, named_sources, shorten_requests
from forensics.ingest.store.parts import NotSharedError
from forensics.ingest.store.provenance import file_digest

SHARED_BYTES = 2**25  # below which sharing out the messages costs more than it gains
_BY_LINE = (".csv", ".tsv", ".jsonl", ".ndjson")


def load_on_cluster(cluster: Cluster, sources: Sequence[Source], folder: Path, options: LoadOptions) -> CaseInfo:
    check_options(options)
    folder, sources = folder.resolve(), list(map(_absolute, sources))
    options = replace(options, **{table: list(map(_absolute, getattr(options, table))) for table in SIDE_TABLES})  # type: ignore[arg-type]
    named = [(file, table, source) for source, table in named_sources(sources, options) for file in files_of(source)]
    files = [(file, table, Path(source)) for file, table, source in named if isinstance(file, Path) and file.is_file()]
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(
        prefix=f".{folder.name}.reading-", dir=folder.parent, ignore_cleanup_errors=True
    ) as shared:
        cluster.require_paths([Path(shared), *(file for file, *_ in files)])
        build = partial(_build, cluster, partial(load_case, sources, folder, options))
        large = [each for each in files if not is_small(each[0])]
        # What is added to a case is read with that case's choices, which only the load itself knows.
        if options.append or options.keep_tables or cluster.workers == 1:
            return build()
        read_ahead = partial(_read_files, cluster, options=options, shared=Path(shared))
        try:
            if sum(file.stat().st_size for file, *_ in large) >= SHARED_BYTES:
                _require_plain_files([file for file, *_ in named], options)
                hashing = {file: cluster.submit(partial(file_digest, file)) for file, *_ in large}
                if parts := sort_on_workers(cluster, sources, options, Path(shared)):
                    digests = {file: cluster.result(future, READING) for file, future in hashing.items()}
                    others = [each for each in large if each[0] not in parts.files]
                    return build(parts=replace(parts, digests=digests), read_ahead=read_ahead(others))
        except NotSharedError as cause:
            return build(read_ahead=read_ahead(large), note=f"One worker sorted all the messages, since {cause}.")
        return build(read_ahead=read_ahead(large))


def _build(cluster: Cluster, load: Callable[..., CaseInfo], **done: Any) -> CaseInfo:
    [info] = cluster.run_all([partial(load, **done)], "Building the case")
    return info


def _require_plain_files(files: list[Source], options: LoadOptions) -> None:
    """The first rows of any other source cannot be had without reading much of it."""
    if options.sample_users is not None:
        raise NotSharedError("only a sample of the users is kept")
    if not all(isinstance(file, Path) and file.suffix.lower() in _BY_LINE for file in files):
        raise NotSharedError("not every source is a file of CSV or JSON Lines")


def _read_files(
    cluster: Cluster, files: list[tuple[Path, TableName | None, Path]], options: LoadOptions, shared: Path
) -> ReadAhead:
    """A file alone is better read by the worker that builds the case."""
    if len(files) < 2:
        return {}
    reading = [partial(_read_ahead, *each, options, shared / str(number)) for number, each in enumerate(files)]
    read = zip(files, cluster.run_all(reading, READING), strict=True)
    return {(file, table): tables for (file, table, _), tables in read if tables}


def _absolute(source: Source) -> Source:
    return source if "://" in str(source) else Path(source).absolute()


def _read_ahead(file: Path, table: TableName | None, named: Path, options: LoadOptions, target: Path) -> list[RawTable]:
    """Its tables, each as a scan of a Parquet file. None for what the load must read itself, or must refuse."""
    scratch = Scratch()
    try:
        with closing(Database(scratch.path / "spill", options.memory_limit)) as db:
            context, staged = context_for(LoadContext(options, scratch.path, db, folder=named), table), list[Staged]()
            for raw in read_source(file, context):
                # A database's tables are joined as they are read, and request logs share their messages.
                if raw.database or shorten_requests(raw, context):
                    return []
                staged.append(stage(db, raw, f"staged_{len(staged)}"))
            return [_saved(each, target.with_suffix(f".{number}.parquet")) for number, each in enumerate(staged)]
    except (ForensicsError, OSError):
        return []
    finally:
        scratch.remove()


def _saved(staged: Staged, path: Path) -> RawTable:
    cells = "".join(f"{staged.cell(column)}, " for column in staged.columns)
    staged.db.rows(f"COPY (SELECT {cells}{staged.row_number} AS {ROW} FROM {staged.name} r) TO {sql_text(path)}")
    [(size,)] = staged.select(f"coalesce(sum(strlen(concat({cells}''))), 0)")
    scan = {"scan": f"FROM {sql_files([path])}", "scan_bytes": size, "is_scan_serial": False}
    return replace(staged.raw, columns=staged.columns, batches=(), repeats=None, **scan)
