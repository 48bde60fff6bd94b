"""Text files, and a window that slides over one for parsers that must not hold all of it."""

import codecs
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from forensics.config.errors import ForensicsError
from forensics.config.progress import report_progress
from forensics.ingest.formats.limits import MAX_RECORD_BYTES

CHUNK_CHARS = 4 * 2**20
UTF8 = "utf-8-sig"  # with or without a byte-order mark
_DETECTED_BYTES = 2**20
_START_BYTES = 2**18
_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
# What Windows and old Macs save. With every encoding to choose from, one accent can read as Baltic or EBCDIC.
_CODE_PAGES = (
    *("mac-roman", "koi8-r", "cp874", "cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256"),
    *("cp932", "cp949", "gb18030", "big5", "euc-jp"),
)
_WIDE = re.compile(rb"[\0\xfe\xff]")  # UTF-16 and UTF-32 have these in their mark, and in any comma or line end
_AS_UNICODE: dict[str, Any] = {"include_encodings": _UNICODE, "max_bytes": 256, "no_match_encoding": "utf-8"}
_AS_ANY: dict[str, Any] = {"include_encodings": (*_UNICODE, *_CODE_PAGES), "max_bytes": _DETECTED_BYTES}


class TextFile:
    """`start` is its first lines, from which its format is told."""

    def __init__(self, path: Path, name: str, encoding: str | None) -> None:
        self.path, self.name = path, name
        with path.open("rb") as file:
            head = file.read(_DETECTED_BYTES)
        found = encoding or _detected(head)
        try:
            self.encoding = codecs.lookup(found or UTF8).name
            self.encoding = UTF8 if self.encoding in ("ascii", "utf-8") else self.encoding
            self.start = head[:_START_BYTES].decode(self.encoding, "replace")
        except (LookupError, ValueError):
            raise ForensicsError(f"{found!r} is not an encoding. Give one such as utf-8 or cp1252.") from None
        if len(head) > _START_BYTES:
            self.start = self.start.rpartition("\n")[0] or self.start

    @contextmanager
    def window(self, newline: str | None = None) -> Iterator["TextWindow"]:
        """Bytes that cannot be decoded are kept as surrogates, and cost only their row."""
        with self.path.open(encoding=self.encoding, errors="surrogateescape", newline=newline) as file:
            yield TextWindow(file, self.name, self.path.stat().st_size)


def _detected(head: bytes) -> str | None:
    is_unicode = _is_mostly_utf8(head)
    if is_unicode and not _WIDE.search(head, 0, _AS_UNICODE["max_bytes"]):
        return UTF8
    import chardet

    return chardet.detect(head, **(_AS_UNICODE if is_unicode else _AS_ANY))["encoding"]


def _is_mostly_utf8(head: bytes) -> bool:
    """Guessing a code page is not safe for such text: one damaged byte makes chardet rule UTF-8 out."""
    text = head.decode("utf-8", "replace")
    return len(text) - len(text.encode("ascii", "ignore")) >= 2 * text.count("\ufffd")


class TooLargeError(ForensicsError):
    def __init__(self, place: str) -> None:
        super().__init__(
            f"{place}: one record is larger than {MAX_RECORD_BYTES // 2**20} MiB, the limit. "
            "Look there for a quote that is never closed, or export without attachments."
        )


class TextWindow:
    """`text[position:]` is what has been read and not yet parsed."""

    def __init__(self, file: TextIO, name: str, size: int = 0) -> None:
        self.name = name
        self.text = ""
        self.position = 0
        self.ended = False
        self._file, self._size = file, size
        self._line = 1
        self._counted = 0

    def extend(self) -> bool:
        """Read on. False at the end of the file."""
        held = len(self.text) - self.position
        if held > MAX_RECORD_BYTES:
            raise TooLargeError(self.place())
        # Doubling, so that a long record is parsed again only a few times.
        try:
            more = "" if self.ended else self._file.read(max(CHUNK_CHARS, min(held, MAX_RECORD_BYTES - held)))
        except UnicodeError:
            raise ForensicsError(
                f"{self.name} is cut short or is not {self._file.encoding}. Save it as UTF-8, or see --encoding."
            ) from None
        if not more:
            self.ended = True
            return False
        self.line()
        self.text, self.position, self._counted = self.text[self.position :] + more, 0, 0
        if self._size:
            report_progress("Reading the export", self._file.buffer.tell() / self._size)
        return True

    def match(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        """Match here without moving, reading on for as long as more text could lengthen the match."""
        while True:
            found = pattern.match(self.text, self.position)
            # The margin is for a token that only looks complete: "12" of "12.5", or "-" of "--".
            if (found.end() if found else self.position) + 256 < len(self.text) or not self.extend():
                return found

    def take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := self.match(pattern):
            self.position = found.end()
        return found

    def pass_lines(self, count: int, position: int) -> None:
        """Move on over lines that the caller has counted from the start of the text."""
        self._line, self._counted, self.position = self._line + count, position, position

    def line(self) -> int:
        self._line += self.text.count("\n", self._counted, self.position)
        self._counted = self.position
        return self._line

    def place(self) -> str:
        return f"{self.name}, line {self.line()}"
