"""No command writes its result over something that it reads, or over a case's own files."""

import hashlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from forensics.config.errors import ForensicsError

if TYPE_CHECKING:
    from forensics.results import CaseInfo

# By the names of commands' parameters. A baseline is read whole first, and is meant to be replaced by the next.
_WRITTEN = ("output", "save_mapping", "task")
_READ = (
    *("source", "sources", "ledger", "requests", "retrievals"),
    *("mapping", "profile", "env", "prompt", "labels"),
)
# What a folder of exports may hold without its being loaded.
_NEVER_LOADED = (".html", ".md", ".toml", ".yaml", ".py")


def refuse_overwriting(given: Mapping[str, Any]) -> None:
    """`given` holds a command's arguments."""
    from forensics.library import is_case_file

    written = _written(given)
    for number, target in enumerate(written):
        if is_case_file(target, given.get("case")):
            raise _refusal(target, "is one of a case's own files")
        if any(_is_same(target, other) for other in written[:number]):
            raise _refusal(target, "is named for two different results")
        for source in _read(given):
            is_loaded = source.is_dir() and target.is_file() and target.suffix.lower() not in _NEVER_LOADED
            if _is_same(target, source) or (is_loaded and _is_export(source) and target.is_relative_to(source)):
                raise _refusal(target, "is read by this command")


def refuse_overwriting_sources(given: Mapping[str, Any], info: "CaseInfo") -> None:
    """A case knows the files that it was built from by their size and hash."""
    for target in filter(Path.is_file, _written(given)):
        if hashes := {source.sha256 for source in info.sources if source.size == target.stat().st_size}:
            with target.open("rb") as file:
                if hashlib.file_digest(file, "sha256").hexdigest() in hashes:
                    raise _refusal(target, "is an export that this case was loaded from")


def _written(given: Mapping[str, Any]) -> list[Path]:
    targets = (Path(given[name]).resolve() for name in _WRITTEN if given.get(name))
    return [target for target in targets if target.is_file() or not target.exists()]  # not /dev/null or a pipe


def _read(given: Mapping[str, Any]) -> Iterator[Path]:
    for name in _READ:
        values = given.get(name) or []
        for value in map(str, values if isinstance(values, list | tuple) else [values]):
            _, is_url, path = value.partition(":///")
            if is_url:  # of a database in a file
                yield Path(unquote(path.removeprefix("file:").partition("?")[0])).resolve()
            elif "://" not in value:
                yield Path(value).resolve()


def _is_export(folder: Path) -> bool:
    from forensics.library import holds_case

    return not holds_case(folder)


def _is_same(target: Path, other: Path) -> bool:
    return target == other or (target.exists() and other.exists() and target.samefile(other))


def _refusal(target: Path, reason: str) -> ForensicsError:
    return ForensicsError(f"{target} {reason}, so nothing was written. Choose another name for the result.")
