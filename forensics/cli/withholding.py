"""Under --redact, an error's words are shown only if they are known to hold nothing of the export."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from typer import Exit

from forensics.cli.terminal import warn
from forensics.config.errors import ForensicsError, ShareableError

_TO_READ = "may quote the export. Run without --redact to read"


@contextmanager
def withholding(redact: bool, instead: str) -> Iterator[None]:
    """`instead` is a sentence that says what failed, for any error of bad input."""
    if not redact:
        yield
        return
    if logging.getLogger("forensics").isEnabledFor(logging.DEBUG):
        raise ShareableError(
            "The log of --debug quotes the export, so it cannot be redacted. Leave out one of the two."
        )
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda _, kind, *__, **___: warn(f"A {kind.__name__}, which {_TO_READ} it.")
            yield
    except (ShareableError, Exit, SystemExit, KeyboardInterrupt):
        raise
    except ForensicsError:
        raise ShareableError(f"{instead} The full reason {_TO_READ} it.") from None
    except OSError as error:  # its file name may be the export's
        cause = error.strerror or type(error).__name__
        raise ShareableError(f"{cause}. Check the paths, their permissions and the free disk space.") from None
    except BaseException as error:  # a panic in Polars is no Exception
        crash = RuntimeError(f"{type(error).__name__}, whose message {_TO_READ} it.")
        raise crash.with_traceback(error.__traceback__) from None
