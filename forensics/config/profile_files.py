"""Profiles as TOML."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Any

import tomli_w
from pydantic import ValidationError

from forensics.config.errors import ForensicsError
from forensics.config.profile import PROFILE_FORMAT, Profile

SHIPPED = ("legacy", "fixed")


@cache
def shipped_profile(name: str) -> Profile:
    return parse_profile((Path(__file__).parent / "profiles" / f"{name}.toml").read_text("utf-8"), name)


def load_profile(name_or_path: str | Path) -> Profile:
    """The profile `legacy` or `fixed`, or the one in a TOML file."""
    if name_or_path in SHIPPED:
        return shipped_profile(str(name_or_path))
    path = Path(name_or_path)
    try:
        content = path.read_bytes()
    except OSError as error:
        raise ForensicsError(
            f"Cannot read the profile {path}: {error.strerror}. Give legacy, fixed or the path of a TOML file."
        ) from None
    return parse_profile(content, path.name)


def parse_profile(content: str | bytes, origin: str) -> Profile:
    try:
        fields = tomllib.loads(content if isinstance(content, str) else content.decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise ForensicsError(f"The profile {origin} is not TOML in UTF-8: {error}. Correct it there.") from None
    if (found := fields.pop("format", PROFILE_FORMAT)) != PROFILE_FORMAT:
        raise ForensicsError(
            f"The profile {origin} has format {found!r}, and this version reads {PROFILE_FORMAT}. Upgrade to open it."
        )
    fields.setdefault("name", Path(origin).stem)
    if "extends" in fields:
        if (base := fields.pop("extends")) not in SHIPPED:
            raise ForensicsError(f'The profile {origin} extends {base!r}. Write extends = "legacy" or "fixed".')
        fields = _merged(shipped_profile(base).model_dump(exclude_none=True, exclude={"description"}), fields)
    try:
        return Profile.model_validate(fields)
    except ValidationError as error:
        raise ForensicsError(f"The profile {origin} needs correcting. {_problems(error)}") from None


def profile_toml(profile: Profile) -> str:
    """Every value is written out, so that a later change of default cannot change a saved profile."""
    return tomli_w.dumps({"format": PROFILE_FORMAT} | profile.model_dump(exclude_none=True))


def _merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    merged = base | changes
    for name, change in changes.items():
        if isinstance(change, dict) and isinstance(base.get(name), dict):
            merged[name] = _merged(base[name], change)
    return merged


def _problems(error: ValidationError) -> str:
    sentences = []
    for problem in error.errors():
        place = ".".join(map(str, problem["loc"])) or "its top level"
        cause = "no such setting; check the spelling" if problem["type"] == "extra_forbidden" else problem["msg"]
        sentences.append(f"At {place}: {cause.removeprefix('Value error, ').rstrip('.')}.")
    return " ".join(sentences)
