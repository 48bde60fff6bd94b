"""Most of a request log is history that earlier lines held. Taking it out of each line spares every later pass."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from pydantic_core import from_json

from forensics.case.request_parsing import KnownItems
from forensics.ingest.formats.json.scanner import JSON_DECODER, too_deep
from forensics.ingest.formats.text_window import CHUNK_CHARS

_SHORTEST_LINE = 4000
_OPENING_CHARS = 96
_MOST_ALIKE = 8
_REMEMBERED_CHARS = 2**25
_BETWEEN = re.compile(r"\s*(?:,\s*(?=\{)|(?=\]))")


class Repeats:
    """It does nothing until it is told which column holds the requests."""

    def __init__(self) -> None:
        self._known: KnownItems | None = None
        # By their opening, each with its number. The older half is let go when the newer is full.
        self._newer: dict[str, list[tuple[str, str]]] = {}
        self._older: dict[str, list[tuple[str, str]]] = {}
        self._chars = 0
        self._histories: dict[str, tuple[str, str]] = {}
        self._history_chars = 0

    def begin(self, column: str, known: KnownItems) -> None:
        self._known, self._path = known, column.split(".")
        self._start = re.compile(rf'"{re.escape(self._path[-1])}"\s*:\s*\[\s*')

    def shortened(self, chunks: Iterable[list[str]]) -> Iterator[list[str]]:
        """Shortened chunks are gathered until they are as large as the others."""
        held: list[str] = []
        for lines in chunks:
            known = self._known
            held += (self._shortened(line, known) if known and len(line) > _SHORTEST_LINE else line for line in lines)
            if known is None or sum(map(len, held)) >= CHUNK_CHARS:
                yield held
                held = []
        yield from filter(None, [held])

    def _shortened(self, line: str, known: KnownItems) -> str:
        """The first message shows what the list is, and stays unless it is a system prompt. An odd line stays whole."""
        if not (found := self._start.search(line)):
            return line
        try:
            first, number = self._item(line, found.end(), known)
            start = _after(line, found.end() + len(first))
            numbers, end = self._history(line, start, known)
            if is_prompt := known.is_prompt(int(number)):
                head, numbers = f'{line[: found.end()]}{{"role":"user","content":"",', f"{number},{numbers}"
            else:
                head = f"{line[:start]}{{"
            short = f'{head}"{KnownItems.KEY}":[{numbers}]}}{line[end:]}'
            value: Any = from_json(short)
            for key in self._path:
                value = value[key]
            return short if len(value) == 2 - is_prompt and KnownItems.KEY in value[-1] else line
        except (ValueError, LookupError, TypeError, RecursionError):
            return line

    def _history(self, line: str, start: int, known: KnownItems) -> tuple[str, int]:
        """The numbers of the messages from `start` on, and where they end. Often an earlier line had most."""
        opening, at, numbers = line[start : start + _OPENING_CHARS], start, []
        text, listed = self._histories.get(opening, ("", ""))
        if text and line.startswith(text, start):
            at, numbers = _after(line, start + len(text)), [listed]
        end = start + len(text) * len(numbers)
        while line[at] != "]":
            item, number = self._item(line, at, known)
            numbers.append(number)
            at = _after(line, end := at + len(item))
        if not numbers:
            raise ValueError("no history")
        self._history_chars += end - start - len(text)
        if self._history_chars > _REMEMBERED_CHARS:
            self._histories, self._history_chars = {}, end - start
        self._histories[opening] = line[start:end], ",".join(numbers)
        return self._histories[opening][1], end

    def _item(self, line: str, at: int, known: KnownItems) -> tuple[str, str]:
        opening = line[at : at + _OPENING_CHARS]
        for item in self._newer.get(opening, ()):
            if line.startswith(item[0], at):
                return item
        item = next((each for each in self._older.get(opening, ()) if line.startswith(each[0], at)), ("", ""))
        if not item[0]:
            value, end = JSON_DECODER.raw_decode(line, at)
            text = line[at:end]
            if not isinstance(value, dict) or value.get("type") == "item_reference" or too_deep(text):
                raise ValueError("not a plain message")
            item = text, str(known.add(from_json(text)))
        if (chars := self._chars + len(item[0])) > _REMEMBERED_CHARS:
            self._older, self._newer, chars = self._newer, {}, len(item[0])
        self._newer[opening], self._chars = [item, *self._newer.get(opening, ())][:_MOST_ALIKE], chars
        return item


def _after(line: str, end: int) -> int:
    """Where the next message starts, or the list closes."""
    if not (between := _BETWEEN.match(line, end)):
        raise ValueError("not a list of messages")
    return between.end()
