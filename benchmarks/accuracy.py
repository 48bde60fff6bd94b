"""How often the checks are right: python -m benchmarks.accuracy [SECTION...], with the data in FORENSICS_TEST_DATA.

A section is a module of this package named SECTION_accuracy, whose `report(data, scratch)` yields tables.
"""

import argparse
import os
import pkgutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

_SUFFIX = "_accuracy"


@dataclass(frozen=True)
class Table:
    title: str
    headers: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""

    def __str__(self) -> str:
        lines = (f"| {' | '.join(row)} |" for row in (self.headers, ["---"] * len(self.headers), *self.rows))
        return "\n".join([f"## {self.title}", "", *lines, "", self.note]).rstrip() + "\n"


def share(count: int, total: int) -> str:
    return f"{count / total:.1%} ({count:,} of {total:,})" if total else "none"


def share_true(outcomes: Sequence[bool]) -> str:
    return share(sum(outcomes), len(outcomes))


def main() -> None:
    modules = pkgutil.iter_modules([str(Path(__file__).parent)])
    known = [module.name.removesuffix(_SUFFIX) for module in modules if module.name.endswith(_SUFFIX)]
    parser = argparse.ArgumentParser(prog="python -m benchmarks.accuracy")
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(known)}; default: all")
    sections = parser.parse_args().sections or known
    if unknown := set(sections) - set(known):
        parser.error(f"There is no section {min(unknown)}. Choose from {', '.join(known)}.")
    if not (data := os.environ.get("FORENSICS_TEST_DATA")):
        parser.error("Set FORENSICS_TEST_DATA to the folder of public data that docs/accuracy.md describes.")
    for section in sections:
        with tempfile.TemporaryDirectory() as scratch:
            for table in pkgutil.resolve_name(f"benchmarks.{section}{_SUFFIX}:report")(Path(data), Path(scratch)):
                print(table, flush=True)


if __name__ == "__main__":
    main()
