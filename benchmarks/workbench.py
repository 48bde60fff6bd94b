"""One run's logs, cases and measurements. Each is made once, when a row first needs it."""

import hashlib
import shutil
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import NamedTuple

from benchmarks.processes import Measured, MeasurementError, median, run_module

_SHORT_S = 5
_SMALLEST = 1000
# The shapes whose generators share no code with the others.
_WRITTEN_ALONE = {"requests": "requests_data.py", "agent": "data/agent_logs.py", "many_memories": "data/agent_logs.py"}


class Log(NamedTuple):
    shape: str
    size: int

    @property
    def name(self) -> str:
        return f"{self.shape}-{self.size}"


@dataclass
class Workbench:
    data: Path  # generated logs, kept between runs
    scratch: Path
    scale: float
    timeout_s: float
    _made: dict[Hashable, Measured | MeasurementError] = field(default_factory=dict)

    def log(self, full_size: int, shape: str = "realistic") -> Log:
        return Log(shape, max(_SMALLEST, round(full_size * self.scale)))

    def files(self, log: Log) -> Path:
        folder = self.data / f"{log.name}-{_generator_version(log.shape)}"
        if not folder.exists():
            partial = folder.with_suffix(".partial")
            shutil.rmtree(partial, ignore_errors=True)
            self.run("benchmarks.data.logs", log.shape, log.size, partial)
            partial.rename(folder)
        return folder

    def run(self, module: str, *arguments: object) -> Measured:
        environment = {"FORENSICS_HOME": str(self.scratch / "home"), "TMPDIR": str(self.scratch)}
        environment["PYTHONDONTWRITEBYTECODE"] = ""  # as in an installed copy, no process compiles the package again
        return run_module(module, arguments, environment, self.timeout_s)

    def once(self, key: Hashable, measure: Callable[[], Measured]) -> Measured:
        if key not in self._made:
            try:
                self._made[key] = measure()
            except MeasurementError as error:
                self._made[key] = error
        if isinstance(made := self._made[key], MeasurementError):
            raise made
        return made

    def bare_load(self, log: Log) -> Measured:
        database = self.scratch / "bare"
        return self.once(("bare", log), lambda: self._loading(log, database, "benchmarks.baselines.bare_load"))

    def load(self, log: Log) -> Measured:
        case = self.scratch / log.name
        return self.once(("load", log), lambda: self._loading(log, case, "forensics", "load", "--case"))

    def case(self, log: Log) -> Path:
        self.load(log)
        return self.scratch / log.name

    def command(self, log: Log, name: str, *arguments: object) -> Measured:
        """A command on the log's case with nothing cached, whichever commands ran before it."""

        def measure() -> Measured:
            case = _alias(self.case(log), "scan") if name == "scan" else self.unscanned(log)
            return self.run("forensics", name, case, *arguments)

        return self.once((log, name, arguments), measure)

    def unscanned(self, log: Log) -> Path:
        return _alias(self.case(log), "other")

    def scanned_case(self, log: Log) -> Path:
        """As the first scan left it. What would add to its cache takes `as_scanned`."""
        self.command(log, "scan")
        return self.scratch / f"{log.name}-scan"

    def as_scanned(self, log: Log) -> Path:
        return _alias(self.scanned_case(log), "other")

    def after_scan(self, log: Log, name: str, *arguments: object) -> Measured:
        key = ("after scan", log, name, arguments)
        return self.once(key, lambda: self.run("forensics", name, self.as_scanned(log), *arguments))

    def _loading(self, log: Log, target: Path, module: str, *arguments: str) -> Measured:
        """Both loads find the files in the system's cache. Short ones are noisy, so they get the median of three."""
        files = self.files(log)
        for path in files.iterdir():
            with path.open("rb") as file:
                while file.read(1 << 20):
                    pass
        runs: list[Measured] = []
        while not runs or (len(runs) < 3 and runs[0].seconds < _SHORT_S and log.shape == "realistic"):
            shutil.rmtree(target, ignore_errors=True)
            runs.append(self.run(module, *arguments, target, files))
        return median(runs)


def _alias(case: Path, purpose: str) -> Path:
    """The same files, by hard link, in a folder of their own, so that no row gains from what another cached."""
    alias = case.with_name(f"{case.name}-{purpose}")
    shutil.rmtree(alias, ignore_errors=True)
    shutil.copytree(case, alias, copy_function=lambda file, link: Path(link).hardlink_to(file))
    return alias


@cache
def _generator_version(shape: str) -> str:
    """So that a changed generator never meets the logs of an older one."""
    here = Path(__file__).parent
    if shape in _WRITTEN_ALONE:
        sources = [here / _WRITTEN_ALONE[shape]]
    else:
        sources = sorted(set(here.glob("data/*.py")) - {here / name for name in _WRITTEN_ALONE.values()})
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:8]
