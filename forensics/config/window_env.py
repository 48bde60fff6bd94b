"""The history window as an app's environment file sets it."""

import io
import re
import warnings
from pathlib import Path

from dotenv.parser import parse_stream

from forensics.config.errors import ForensicsError

EXCHANGES = "CONVERSATION_HISTORY_EXCHANGES"
DEPRECATED = "WORKING_MEMORY_RECENT_TURNS"
DEFAULT_EXCHANGES = 5


def history_exchanges(path: Path) -> int:
    """Only the file is read, never this process's environment."""
    variables, origin = _variables(path), path.name
    sizes = {name: _size(name, variables[name], origin) for name in (EXCHANGES, DEPRECATED) if name in variables}
    if len(set(sizes.values())) > 1:
        raise ForensicsError(
            f"{origin} sets {EXCHANGES}={sizes[EXCHANGES]} and {DEPRECATED}={sizes[DEPRECATED]}, and neither wins. "
            f"Remove {DEPRECATED}, or make the two equal."
        )
    if DEPRECATED in sizes:
        warnings.warn(
            f"{DEPRECATED} in {origin} is deprecated. It counts exchanges, so {sizes[DEPRECATED]} means up to "
            f"{2 * sizes[DEPRECATED]} rows. Set {EXCHANGES} instead.",
            FutureWarning,
            stacklevel=2,
        )
    return next(iter(sizes.values()), DEFAULT_EXCHANGES)


def _variables(path: Path) -> dict[str, str]:
    try:
        text = path.read_text("utf-8-sig")
    except OSError as error:
        raise ForensicsError(f"Cannot read {path}: {error.strerror}. Give --env the path of a .env file.") from None
    except UnicodeDecodeError:
        raise ForensicsError(f"{path.name} is not text in UTF-8. Save it as UTF-8.") from None
    variables = {}
    for binding in parse_stream(io.StringIO(text)):
        # The line is not quoted back, since these files hold secrets.
        if binding.error and (EXCHANGES in binding.original.string or DEPRECATED in binding.original.string):
            raise ForensicsError(f"Cannot read line {binding.original.line} of {path.name}. Write it as NAME=value.")
        if binding.key:
            variables[binding.key] = binding.value or ""
    return variables


def _size(name: str, value: str, origin: str) -> int:
    if not re.fullmatch(r"[+-]?[0-9]{1,9}", value.strip()):
        raise ForensicsError(f"{name} in {origin} is {value[:40]!r}. Set it to a whole number of exchanges, such as 5.")
    if int(value) < 0:
        raise ForensicsError(f"{name} in {origin} is negative. Set it to 0 for no history, or to a number above that.")
    return int(value)
