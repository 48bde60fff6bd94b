"""What a JSON object of any size holds. Its lists of objects are put aside on disk, to be read as tables."""

import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

from forensics.ingest.formats.json.scanner import JSON_DECODER, JsonScanner
from forensics.ingest.formats.limits import MAX_COLUMNS
from forensics.ingest.formats.raw_table import storable

_SEARCHED_LEVELS = 3
_SCALAR_CHARS = 500


class InnerList(NamedTuple):
    name: str  # its dotted path
    keys: list[str]  # of its first item
    start: int
    end: int


class Outline:
    def __init__(self, scanner: JsonScanner, scratch: Path) -> None:
        self.keys: list[str] = []
        self.scalars: dict[str, str] = {}  # the short ones, by dotted path
        self.lists: list[InnerList] = []
        self._scanner = scanner
        self._path = scratch / f"{uuid.uuid4().hex}.items"
        with self._path.open("wb") as file:
            self._walk([], file)

    def items(self, inner: InnerList) -> Iterator[str]:
        with self._path.open("rb") as file:
            file.seek(inner.start)
            while file.tell() < inner.end:
                yield file.read(int.from_bytes(file.read(4))).decode(errors="surrogatepass")

    def _walk(self, above: list[str], file: BinaryIO) -> None:
        for key in map(storable, self._scanner.keys()):
            if not above and len(self.keys) <= MAX_COLUMNS:
                self.keys.append(key)
            path = [*above, key]
            mark = self._scanner.peek()
            if mark == "{" and len(path) < _SEARCHED_LEVELS:
                self._walk(path, file)
            elif mark == "[":
                self._put_aside(".".join(path), file)
            else:
                text = self._scanner.value()
                is_short = mark not in "{n" and len(text) <= _SCALAR_CHARS
                if is_short and len(self.scalars) < MAX_COLUMNS:
                    self.scalars[".".join(path)] = storable(JSON_DECODER.decode(text) if mark == '"' else text)

    def _put_aside(self, name: str, file: BinaryIO) -> None:
        start, keys = file.tell(), None
        for text in self._scanner.items():
            if keys is None and text[0] == "{":
                keys = list(map(storable, JSON_DECODER.decode(text)))
            encoded = text.encode(errors="surrogatepass")
            file.write(len(encoded).to_bytes(4) + encoded)
        if keys is not None:
            self.lists.append(InnerList(name, keys, start, file.tell()))
