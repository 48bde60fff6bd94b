"""Opening the dashboard's cases. An open case is read-only, so all tabs share it."""

import hashlib
import os
from functools import lru_cache
from pathlib import Path

import streamlit as st

from forensics.case.case import Case, is_case
from forensics.case.library import case_folder, kept_cases
from forensics.case.schema import EVIDENCE_FILE
from forensics.config.errors import ForensicsError
from forensics.config.paths import sample_folder
from forensics.ingest.load import load_case

SAMPLE_PREFIX = "sample-"
FIRST_SAMPLE = f"{SAMPLE_PREFIX}whitaker"


def samples() -> dict[str, Path]:
    """Each shipped sample's folder, by case id."""
    return {SAMPLE_PREFIX + guide.parent.name: guide.parent for guide in sorted(sample_folder("").glob("*/guide.toml"))}


def case_names() -> dict[str, str]:
    """A distinct name for every case that a link may open, by id."""
    names: dict[str, str] = {}
    for kept in kept_cases():
        if kept.id not in samples():
            try:
                name = _name(kept.folder, _file_identity(kept.folder))
            except OSError:  # deleted in another tab just now
                continue
            names[kept.id] = f"{name} ({kept.id[:4]})" if name in names.values() else name
    return names | {case_id: f"Sample: {folder.name}" for case_id, folder in samples().items()}


def open_case(case_id: str) -> Case:
    folder = case_folder(case_id)
    if (sample := samples().get(case_id)) and not (is_case(folder) and _holds(folder, sample)):
        load_case([sample], folder)
    if not is_case(folder):
        raise ForensicsError("That case has been deleted. Choose another in the sidebar.")
    return _opened(folder, _file_identity(folder))


def close_cases() -> None:
    """Let go of every file, so that a deleted case frees its disk space."""
    _opened.clear()


def opening_parameters(case_id: str) -> dict[str, str | None]:
    """The address of a case just chosen: nothing of the previous case stays in it but the time zone."""
    return {name: None for name in st.query_params if name != "tz"} | {"case": case_id}


def is_exposed() -> bool:
    """Whether other machines can reach the dashboard, which turns off loading by path or URL, and replay."""
    return st.get_option("server.address") not in ("127.0.0.1", "localhost", "::1")


def _file_identity(folder: Path) -> tuple[int, int]:
    status = (folder / EVIDENCE_FILE).stat()
    return status.st_ino, status.st_mtime_ns


@st.cache_resource(max_entries=12, show_spinner=False)
def _opened(folder: Path, file_identity: tuple[int, int]) -> Case:
    return Case(folder, os.environ.get("FORENSICS_MEMORY_LIMIT"))


@lru_cache(maxsize=1000)
def _name(folder: Path, file_identity: tuple[int, int]) -> str:
    try:
        case = Case(folder)
    except ForensicsError:
        return f"Unreadable case {folder.name}"
    case.close()
    return case.info.name


def _holds(folder: Path, sample: Path) -> bool:
    """False after an upgrade has changed the sample's files."""
    loaded = {source.sha256 for source in _opened(folder, _file_identity(folder)).info.sources}
    return loaded <= {hashlib.sha256(path.read_bytes()).hexdigest() for path in sample.iterdir() if path.is_file()}
