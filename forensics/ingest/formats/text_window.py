"""A window that slides over a text file, for parsers that must not hold all of it."""

import re
from pathlib import Path
from typing import TextIO

from forensics.config.errors import ForensicsError
from forensics.config.progress import report_progress
from forensics.ingest.formats.limits import MAX_RECORD_BYTES

CHUNK_CHARS = 4 * 2**20


class TooLargeError(ForensicsError):
    def __init__(self, place: str) -> None:
        super().__init__(
            f"{place}: one record is larger than {MAX_RECORD_BYTES // 2**20} MiB, the limit. "
            "Look there for a quote that is never closed, or export without attachments."
        )


class TextWindow:
    """`text[at:]` is what has been read and not yet parsed."""

    def __init__(self, file: TextIO, name: str, step: str) -> None:
        self.text = ""
        self.at = 0
        self.ended = False
        self._file, self._name, self._step = file, name, step
        self._size = Path(file.name).stat().st_size
        self._line = 1
        self._counted = 0

    def extend(self) -> bool:
        """Read on. False at the end of the file."""
        held = len(self.text) - self.at
        if held > MAX_RECORD_BYTES:
            raise TooLargeError(self.place())
        # Doubling, so that a long record is parsed again only a few times.
        try:
            more = "" if self.ended else self._file.read(max(CHUNK_CHARS, min(held, MAX_RECORD_BYTES - held)))
        except UnicodeError:
            raise ForensicsError(
                f"{self._name} is damaged, or is not {self._file.encoding}. Save it as UTF-8."
            ) from None
        if not more:
            self.ended = True
            return False
        self.line()
        self.text, self.at, self._counted = self.text[self.at :] + more, 0, 0
        report_progress(self._step, self._file.buffer.tell() / self._size)
        return True

    def match(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        """Match here without moving, reading on for as long as more text could lengthen the match."""
        while True:
            found = pattern.match(self.text, self.at)
            # The margin is for a token that only looks complete: "12" of "12.5", or "-" of "--".
            if (found.end() if found else self.at) + 256 < len(self.text) or not self.extend():
                return found

    def take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if found := self.match(pattern):
            self.at = found.end()
        return found

    def line(self) -> int:
        self._line += self.text.count("\n", self._counted, self.at)
        self._counted = self.at
        return self._line

    def place(self) -> str:
        return f"{self._name}, line {self.line()}"
