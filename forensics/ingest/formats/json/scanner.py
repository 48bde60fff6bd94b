"""JSON text, taken one value at a time."""

import json
import re
from collections.abc import Iterator
from itertools import accumulate

from forensics.config.errors import ForensicsError
from forensics.ingest.formats.limits import MAX_NESTING
from forensics.ingest.formats.text_window import TextWindow

JSON_DECODER = json.JSONDecoder(strict=False)  # a raw tab inside a string is not ambiguous

_SPACE = re.compile(r"\s*")
_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_NOT_BRACKETS = re.compile(r"[^\[\]{}]+")


class TooDeepError(ForensicsError):
    def __init__(self, place: str) -> None:
        super().__init__(f"{place}: the JSON nests more than {MAX_NESTING} levels deep, the limit. Export it flat.")


def too_deep(text: str) -> bool:
    if len(text) <= MAX_NESTING or text.count("[") + text.count("{") <= MAX_NESTING:
        return False
    brackets = _NOT_BRACKETS.sub("", _STRING.sub("", text))
    return any(depth > MAX_NESTING for depth in accumulate(1 if mark in "[{" else -1 for mark in brackets))


class JsonScanner:
    def __init__(self, window: TextWindow) -> None:
        self._window = window

    def peek(self) -> str:
        """The next character that is not space, or nothing at the end."""
        self._window.take(_SPACE)
        return self._window.text[self._window.position : self._window.position + 1]

    def value(self) -> str:
        """The next value, as it is written."""
        window = self._window
        self.peek()
        while True:
            try:
                _, end = JSON_DECODER.raw_decode(window.text, window.position)
            except json.JSONDecodeError as error:
                cut_short = error.msg.startswith("Unterminated") or error.pos + 16 > len(window.text)
                if cut_short and window.extend():
                    continue
                window.position = max(window.position, error.pos)
                raise self._invalid(error.msg.removesuffix(" at").removesuffix(" starting").lower()) from None
            except RecursionError:
                raise TooDeepError(window.place()) from None
            except ValueError:
                raise self._invalid("a number has thousands of digits") from None
            if end + 16 < len(window.text) or not window.extend():
                start, window.position = window.position, end
                return window.text[start:end]

    def items(self) -> Iterator[str]:
        """The values of the array that starts here."""
        for _ in self._entries("]"):
            yield self.value()

    def keys(self) -> Iterator[str]:
        """The keys of the object that starts here. The caller takes each one's value before asking for the next."""
        for _ in self._entries("}"):
            if self.peek() != '"':
                raise self._invalid("expecting a name in double quotes")
            key = JSON_DECODER.decode(self.value())
            if self.peek() != ":":
                raise self._invalid("expecting a colon")
            self._window.position += 1
            yield key

    def _entries(self, closer: str) -> Iterator[None]:
        self._window.position += 1
        while self.peek() != closer:
            yield
            if (mark := self.peek()) == ",":
                self._window.position += 1
            elif mark != closer:
                raise self._invalid(f"expecting a comma or {closer}")
        self._window.position += 1

    def _invalid(self, cause: str) -> ForensicsError:
        window = self._window
        near = window.text[window.position : window.position + 40]
        if not near.strip() or cause.startswith("unterminated"):
            return ForensicsError(f"{window.place()}: the JSON stops before it is complete. Export the file again.")
        return ForensicsError(f"{window.place()}: this is not valid JSON ({cause}, at {near!r}). Correct it there.")
