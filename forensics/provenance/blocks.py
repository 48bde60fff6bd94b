"""A message cut into blocks: a list item, a value of JSON, or a sentence."""

import re
from functools import lru_cache
from typing import NamedTuple

from forensics.provenance.inlined import LABEL
from forensics.text.statements import sentences_of

# A heading on a line of its own: "## Memories", "<context>", "[Notes]", "**Rules**" or "What you know:".
_HEADING = re.compile(
    r"#{1,6} +(.{2,80})|<([a-zA-Z][\w-]{1,40})>|\[([^\]\d]{2,60})\]:?|\*\*([^*]{2,60})\*\*:?|([^:]{2,80}):"
)
_INLINE_HEADING = re.compile(r"([^\W\d][^:.!?\"{}]{2,70}): +\S")  # "Summary so far: ..."
_MARKS_OF_HEADINGS = "#<[*:"
_NUMBERING = re.compile(r"\s*#?\d+")
_BULLET = re.compile(r"([-*•]|\d+[.)]|\[\d+\]) ")
_BETWEEN_VALUES = re.compile(r'\\n|(?<=["}\]]), ?(?=["{])')
_HAS_WORD = re.compile(r"\w")
_NAMES_A_SUMMARY = re.compile(
    r"summar|recap|so far|compact(ed|ion)|(earlier|previous|prior) (conv|chat|mess|turn)", re.I
)


class Piece(NamedTuple):
    text: str
    heading: str = ""  # the app's own title for that part of the message
    is_listed: bool = False
    is_heading: bool = False


@lru_cache(maxsize=4096)
def names_a_summary(opening: str) -> bool:
    return bool(_NAMES_A_SUMMARY.search(opening))


@lru_cache(maxsize=16)  # a template comes again at each turn
def cut(text: str) -> tuple[Piece, ...]:
    found: list[Piece] = []
    heading, ends_at_blank, has_lines = "", False, False
    for line in text.splitlines():
        pieces = _of_line(line)
        if not pieces and ends_at_blank and has_lines:
            heading = ""
        for piece in pieces:
            if piece.heading:
                heading, ends_at_blank = piece.heading, piece.text[0] not in "#<"
            has_lines = not piece.is_heading
            found.append(Piece(piece.text, heading, *piece[2:]) if heading else piece)
            if heading and piece.text.startswith("</"):
                heading = ""
    return tuple(found)


@lru_cache(maxsize=16_384)
def _of_line(line: str) -> tuple[Piece, ...]:
    line = line.strip()
    bullet = _BULLET.match(line)
    values = _BETWEEN_VALUES.split(line) if '"' in line else [line[bullet.end() :] if bullet else line]
    is_listed = bool(bullet) or len(values) > 1
    texts = [each.strip() for value in values for each in sentences_of(value) if _HAS_WORD.search(each)]
    if is_listed or not any(map(line.__contains__, _MARKS_OF_HEADINGS)):
        return tuple([Piece(text, "", is_listed) for text in texts])
    pieces: list[Piece] = []
    for text in texts:
        title = None if LABEL.match(text.lstrip("<[*")) else _HEADING.fullmatch(text)
        inline = None if pieces or LABEL.match(text) else _INLINE_HEADING.match(text)
        name = next(filter(None, title.groups())) if title else inline[1] if inline else ""
        # Numbered headings, as of documents, are one part.
        pieces.append(Piece(text, name and _NUMBERING.sub("", name).strip(" *:#"), is_heading=bool(title)))
    return tuple(pieces)
