"""Checks, products and window types are found through entry points, the built-in ones too."""

import importlib
import pkgutil
from collections.abc import Iterator
from importlib.metadata import entry_points
from types import ModuleType
from typing import TypeVar

from forensics.config.errors import ForensicsError

Plugin = TypeVar("Plugin")


def installed(group: str, kind: type[Plugin]) -> list[Plugin]:
    """Each `kind` that the group's entry points offer. One names an object, or a module or package to search."""
    points = sorted(entry_points(group=group), key=lambda point: point.value)
    if not points:
        raise ForensicsError(f"No {group} are installed. In the project's folder, run: pip install -e .")
    found: dict[int, Plugin] = {}
    for point in points:
        try:
            found |= {id(value): value for value in _offered(point.load()) if isinstance(value, kind)}
        except Exception as error:
            raise ForensicsError(
                f"The extension {point.name} ({point.value}) cannot be loaded: {error}. Repair or uninstall it."
            ) from error
    return list(found.values())


def _offered(target: object) -> Iterator[object]:
    if not isinstance(target, ModuleType):
        yield from target if isinstance(target, list | tuple) else [target]
        return
    for value in list(vars(target).values()):
        yield from value if isinstance(value, list | tuple) else [value]
    for module in pkgutil.iter_modules(getattr(target, "__path__", [])):
        yield from _offered(importlib.import_module(f"{target.__name__}.{module.name}"))
