"""Measures the product beside its baselines, and prints the tables of docs/benchmarks.md."""

import argparse
import os
import platform
import sys
import tempfile
import time
from importlib.metadata import version
from pathlib import Path

from benchmarks.results import GB, Table
from benchmarks.sections import SECTIONS
from benchmarks.workbench import Workbench


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"any of {', '.join(SECTIONS)}; default: all")
    parser.add_argument("--scale", type=float, default=1, help="multiplies every size; the targets are meant for 1")
    parser.add_argument(
        "--only", action="append", metavar="TEXT", help="only the rows whose first cell holds this text; repeatable"
    )
    parser.add_argument("--timeout", type=float, default=900, metavar="SECONDS", help="for any one process")
    default_data = Path(tempfile.gettempdir()) / "forensics-benchmark"
    parser.add_argument("--data", type=Path, default=default_data, help="keeps generated logs; default: %(default)s")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(SECTIONS):
        parser.error(f"there is no section {', '.join(sorted(unknown))}")
    return arguments


def _machine() -> str:
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / GB
    libraries = ", ".join(f"{name} {version(name)}" for name in ("DuckDB", "Polars", "pandas", "datasketch"))
    hardware = f"{os.cpu_count()} cores, {memory:.0f} GB of memory, {platform.system()} on {platform.machine()}"
    return f"{hardware}. Python {platform.python_version()}, {libraries}."


def main() -> None:
    arguments, table, started = _arguments(), Table(), time.monotonic()
    data = arguments.data.resolve()
    data.mkdir(parents=True, exist_ok=True)
    print(_machine())
    with tempfile.TemporaryDirectory(prefix="run-", dir=data) as scratch:
        bench = Workbench(data, Path(scratch), arguments.scale, arguments.timeout)
        bench.run("compileall", "-q", "forensics", "benchmarks", "pages")
        for name in arguments.sections or SECTIONS:
            table.start(SECTIONS[name].__doc__ or name)
            for work, measure in SECTIONS[name](bench):
                if any(text in work for text in arguments.only or [""]):
                    table.add(work, measure)
    counts = ", ".join(f"{table.outcomes[outcome]} {outcome}" for outcome in ("met", "missed", "failed"))
    print(f"\n{counts}, in {(time.monotonic() - started) / 60:.0f} min.")
    sys.exit(1 if table.outcomes["failed"] else 0)


if __name__ == "__main__":
    main()
