"""Writing to the terminal, where the export's text must not be able to move the cursor or change colours."""

import io
import logging
import os
import re
import shutil
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import IO, Any, cast

from forensics.config.errors import ShareableError
from forensics.config.progress import listening

# Control characters but the line feed, and those that reverse the direction of text.
_ACTIVE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
# In a pipe, which may end at a terminal: the same as UTF-8, but for what tables and right-to-left text need.
_ESCAPES = re.compile(rb"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]|\xc2[\x80-\x9f]")
_EXCERPT_CHARS = 90
_QUIET_S = 0.5
_CLEAR_LINE = "\r\x1b[K"


def inert(text: str) -> str:
    """Active characters spelled as \\u001b, which inside a JSON string still means the same."""
    return _ACTIVE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def warn(text: str, label: str = "Warning") -> None:
    _clear_progress()
    print(f"{label}: {inert(text)}", file=sys.stderr)


def excerpt(text: str) -> str:
    line = " ".join(text.split())
    return line if len(line) <= _EXCERPT_CHARS else line[: _EXCERPT_CHARS - 1] + "…"


def table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Aligned columns, of which the widest wrap to fit a terminal. A column with no values is left out."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    rows = list(rows)
    shown = [column for column in range(len(headers)) if not rows or any(row[column] is not None for row in rows)]
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for column in shown:
        is_number = any(isinstance(row[column], int | float) for row in rows)
        grid.add_column(Text(inert(headers[column])), justify="right" if is_number else "left", overflow="fold")
    for row in rows:
        grid.add_row(*(Text(inert(_cell(row[column]))) for column in shown))
    drawn = io.StringIO()
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else 200
    Console(file=drawn, width=width, color_system=None).print(grid)
    return "\n".join(line.rstrip() for line in drawn.getvalue().splitlines())


def emit(text: str, path: Path | None = None) -> None:
    """A command's whole result as text: on standard output, or in the file given with -o."""
    with destination(path) as out:
        out.write((text if path else inert(text)).removesuffix("\n").encode() + b"\n")


class _InertPipe(io.RawIOBase):
    def write(self, data: Any) -> int:
        sys.stdout.buffer.write(_ESCAPES.sub(lambda found: inert(found[0].decode()).encode(), data))
        return len(data)


@contextmanager
def destination(path: Path | None, *, is_text: bool = True) -> Iterator[IO[bytes]]:
    """Standard output, or a file that replaces `path` only once it is whole, and that only its owner can read."""
    if path is None and sys.stdout.isatty():
        yield (held := io.BytesIO())
        _clear_progress()
        sys.stdout.write(inert(held.getvalue().decode(errors="replace")))
    elif path is None:
        try:
            sys.stdout.flush()
            yield cast(IO[bytes], _InertPipe()) if is_text else sys.stdout.buffer
            sys.stdout.buffer.flush()
        except BrokenPipeError:
            # The reader, such as `head`, has seen enough. The command goes on, so that its exit status stays true.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    elif path.exists() and not path.is_file() and not path.is_dir():  # such as /dev/null or a pipe
        with path.open("wb") as device:
            yield device
    else:
        partial = path.with_name(f".{path.name}.{time.time_ns()}.partial")
        try:
            with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                yield file
            partial.replace(path)
        except OSError as error:
            raise ShareableError(f"Cannot write {path}: {error.strerror}. Choose another place with -o.") from None
        finally:
            partial.unlink(missing_ok=True)


@contextmanager
def showing_progress() -> Iterator[None]:
    started = time.monotonic()

    def update(step: str, fraction: float | None) -> None:
        if sys.stderr.isatty() and time.monotonic() - started > _QUIET_S:
            share = "" if fraction is None else f" {fraction:.0%}"
            print(f"{_CLEAR_LINE}{step}…{share} (Ctrl+C cancels)", end="", file=sys.stderr, flush=True)

    try:
        with listening(update):
            yield
    finally:
        _clear_progress()


@contextmanager
def logging_steps() -> Iterator[None]:
    logger, handler = logging.getLogger("forensics"), logging.StreamHandler()
    handler.format = lambda record: inert(f"{record.threadName}: {record.getMessage()}")  # type: ignore[method-assign]
    logger.setLevel(logging.DEBUG)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(logging.NOTSET)


def _clear_progress() -> None:
    if sys.stderr.isatty():
        print(_CLEAR_LINE, end="", file=sys.stderr, flush=True)


def _cell(value: object) -> str:
    if isinstance(value, datetime):
        return value.strftime("%Y-%m-%d %H:%M:%S")
    if isinstance(value, int) and not isinstance(value, bool):
        return f"{value:,}"
    return "" if value is None else str(value)
