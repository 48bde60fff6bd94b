"""An open case: its evidence, read-only, and its cache."""

import os
from pathlib import Path
from typing import Self

import duckdb
from pydantic import ValidationError

from forensics.case.cache import Cache
from forensics.case.database import Database, damaged_case
from forensics.case.info import CaseInfo
from forensics.case.schema import CACHE_FOLDER, CASE_FORMAT, EVIDENCE_FILE
from forensics.case.scratch import Scratch
from forensics.config.errors import ForensicsError, NoEvidenceError

NO_TIMES = "The export has no times. If a column holds them, name it on the Load page or with --map created_at=COLUMN."


def is_case(folder: Path) -> bool:
    return (folder / EVIDENCE_FILE).is_file()


class Case:
    """The evidence as it was when opened: a reload swaps the file, and this keeps reading the old one."""

    def __init__(self, folder: str | Path, memory_limit: str | None = None) -> None:
        self.folder = Path(folder).resolve()
        if not is_case(self.folder):
            raise ForensicsError(f"{folder} is not a case. Build one with: forensics load SOURCE --case {folder}")
        self.memory_limit = memory_limit
        self.temporary_home: Scratch | None = None  # set for a case that lasts only as long as this object
        self._scratch = Scratch()
        self.evidence_file = self.folder / EVIDENCE_FILE
        self.info = self._open()
        # A case handed over read-only is still analysed; its results just do not outlive the process.
        cache_parent = self.folder if os.access(self.folder, os.W_OK) else self._scratch.path
        self.cache = Cache(cache_parent / CACHE_FOLDER / self.info.evidence_id)

    @property
    def is_temporary(self) -> bool:
        return self.temporary_home is not None

    def require_times(self) -> None:
        if not self.info.has_times:
            raise NoEvidenceError(NO_TIMES)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.db.close()
        self._scratch.remove()
        if self.temporary_home:
            self.temporary_home.remove()

    def _open(self) -> CaseInfo:
        self.db = Database(self._scratch.path / "spill", self.memory_limit)
        self.db.leave_room()
        try:
            self.db.attach(self.evidence_file, "READ_ONLY")
            [(found, info)] = self.db.rows("SELECT format, info FROM about")
            if found > CASE_FORMAT:
                raise ForensicsError(
                    f"The case {self.folder} was made by a newer version (format {found}; this one reads "
                    f"{CASE_FORMAT}). Upgrade conversation-forensics to open it."
                )
            if found < CASE_FORMAT:
                from forensics.case.migration import migrated

                self.db.close()
                self.evidence_file = migrated(self.folder, self._scratch.path, self.memory_limit)
                return self._open()
            return CaseInfo.model_validate_json(info)
        except (duckdb.Error, ValidationError, ValueError) as error:
            raise damaged_case(self.folder, error) from None
