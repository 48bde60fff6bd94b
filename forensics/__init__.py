"""Explains why a chatbot behaved as if it were in a different conversation.

The names below are the public API; see docs/api.md. They are imported on first use.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from forensics.analysis import Analysis
    from forensics.config.errors import ForensicsError
    from forensics.config.settings import Settings
    from forensics.ingest.opening import load, open_case
    from forensics.ingest.options import LoadOptions

__all__ = ["Analysis", "ForensicsError", "LoadOptions", "Settings", "load", "open_case"]

_HOMES = {
    "Analysis": "forensics.analysis",
    "ForensicsError": "forensics.config.errors",
    "LoadOptions": "forensics.ingest.options",
    "Settings": "forensics.config.settings",
    "load": "forensics.ingest.opening",
    "open_case": "forensics.ingest.opening",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)
