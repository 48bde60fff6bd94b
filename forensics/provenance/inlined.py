"""History that is written into one message or into the system prompt, found by the rows that it quotes."""

import html
import re
from bisect import bisect_left
from functools import lru_cache
from itertools import accumulate, pairwise
from operator import attrgetter
from os.path import commonprefix
from typing import NamedTuple

from forensics.provenance.records import Row
from forensics.text.matching import DISTINCTIVE_BYTES, OPENING_CHARS, flat

# Stand-ins for a speaker's label, which outlast the removal of punctuation.
_ROLES = {"\x01": "user", "\x02": "assistant"}
LABEL = re.compile(r"(?:\b|(?<=\\n))(?:(user|human|customer)|assistant|ai|bot|agent|model)\** ?[:>\]]", re.IGNORECASE)
# A role in a model's chat template, in XML or in JSON.
_MARKED_ROLE = re.compile(
    r"(?:\|>|\brole\W{1,4})(user|assistant)\b(?:<\|\w+\|>|\W+(?:content|text)(?=\W?:))?", re.IGNORECASE
)
# Rows are searched for in runs of this many, back from the turn, until a run has no match.
_SEARCHED_ROWS = 100
# A name, a time or JSON's keys lie between two rows of a transcript.
_LONGEST_SEPARATOR = 200
_ESCAPED = re.compile(r"<br ?/?>|&#?\w+;")
_AFTER_SPEAKER = re.compile(r"^|[:\uff1a>\]]\**")
_CLOSING_TAGS = re.compile(r"(?:</[^<>]+>)+$")
_START = attrgetter("start")


class Quote(NamedTuple):
    row: Row
    start: int
    end: int
    label: str | None  # the role that the prompt gives it
    is_whole: bool

    @property
    def is_long(self) -> bool:
        return len(self.row.flat.encode()) >= DISTINCTIVE_BYTES


@lru_cache(maxsize=4096)
def _searchable(line: str) -> str:
    line = _MARKED_ROLE.sub(r" \1: ", _ESCAPED.sub(lambda found: html.unescape(found[0].replace("<br", " ")), line))
    return flat(LABEL.sub(lambda label: " \x01 " if label[1] else " \x02 ", line)).strip()


def _labelled(text: str) -> str:
    return f" {' '.join(filter(None, map(_searchable, text.splitlines())))} "


@lru_cache(maxsize=4096)
def _has_markup(text: str) -> bool:
    return bool(LABEL.search(text) or _MARKED_ROLE.search(text) or _ESCAPED.search(text))


def without_label(text: str) -> str:
    return LABEL.sub("", text, count=1) if LABEL.match(text) else text


def count_labels(text: str) -> int:
    return sum(map(_labelled(text).count, _ROLES))


def quotes(text: str, rows: list[Row]) -> list[Quote]:
    """Where the rows stand in the text, whole or cut short, in the text's order. The longest match wins."""
    written, text = text, _labelled(text)
    matches: list[tuple[int, bool, int, int]] = []
    short: dict[str, Row] = {}
    searched: set[int] = set()

    def search(places: range) -> bool:
        before = len(matches)
        for place in reversed(places):
            row = rows[place]
            if len(row.flat.encode()) < DISTINCTIVE_BYTES:
                short.setdefault(row.text.strip(), row)
            if row.fingerprint in searched or len(row.flat) < 3:
                continue
            searched.add(row.fingerprint)
            start, content = -1, _labelled(row.text) if _has_markup(row.text) else row.flat
            while (start := text.find(content[:OPENING_CHARS], start + 1)) >= 0:
                held = text[start : start + len(content)]
                length = len(content if held == content else commonprefix([held, content]))  # noqa: RUF071
                matches.append((-length, length < len(content), -place, start))
        return len(matches) > before

    count = len(rows)
    while count > 0 and search(range(max(0, count - _SEARCHED_ROWS), count)):
        count -= _SEARCHED_ROWS
    search(range(min(count, _SEARCHED_ROWS)))

    taken, found, doubtful = bytearray(len(text)), [], []
    before, after = set(_ROLES), {*_ROLES, ""}
    for length, is_cut, place, start in sorted(matches):
        end = start - length - 1  # the space on either side may be a neighbour's too
        if taken.find(1, start + 1, end) >= 0:
            continue
        word_before, word_after = text[text.rfind(" ", 0, start) + 1 : start], text[end + 1 : text.find(" ", end + 1)]
        quote = Quote(rows[-place], start, end, _ROLES.get(word_before), not is_cut)
        # A short row stands in any text by chance, so it must be set off as the long ones are.
        if quote.is_long:
            before.add(word_before)
            after |= {word_before, word_after}
        elif word_before not in before or word_after not in after:
            doubtful.append(quote)
            continue
        taken[start + 1 : end] = b"\1" * (end - start - 1)
        found.append(quote)
    if found and doubtful:
        _add_neighbours(found, doubtful, rows, taken, written)
    if found and short:
        found += _short_lines(written, short, taken)
    return sorted((quote for quote in found if not _is_citation(quote, found, written)), key=_START)


def _is_citation(quote: Quote, found: list[Quote], text: str) -> bool:
    """A row that stands whole under its label may be cited in part amid another's words, which is no second copy."""
    if (
        quote.label
        or quote.is_whole
        or not any(each.row is quote.row and each.label and each.is_whole for each in found)
    ):
        return False
    opening = quote.row.flat[:OPENING_CHARS].strip()
    return not any(_searchable(line).startswith(opening) for line in text.splitlines())


def _times_set_off(row: Row, text: str) -> int:
    """How often it stands between marks or line ends, and not amid other words."""
    return len(re.findall(rf"(?:^|[^\w\s,]) *{re.escape(row.text.strip())} *(?=$|[^\w\s,])", text, re.MULTILINE))


def _add_neighbours(found: list[Quote], short: list[Quote], rows: list[Row], taken: bytearray, text: str) -> None:
    """Short rows that stand next to the row which was said just before or after them."""
    adjacent = {frozenset(pair) for pair in pairwise(row.fingerprint for row in rows)}
    found.sort(key=_START)
    for quote in (*sorted(short, key=_START), *sorted(short, key=_START, reverse=True)):
        place = bisect_left(found, quote.start, key=_START)
        is_in_turn = any(
            frozenset((other.row.fingerprint, quote.row.fingerprint)) in adjacent
            and max(quote.start - other.end, other.start - quote.end) <= _LONGEST_SEPARATOR
            for other in found[max(0, place - 1) : place + 1]
        )
        if not is_in_turn or taken.find(1, quote.start + 1, quote.end) >= 0:
            continue
        if sum(other.row is quote.row for other in found) < _times_set_off(quote.row, text):
            taken[quote.start + 1 : quote.end] = b"\1" * (quote.end - quote.start - 1)
            found.insert(place, quote)


def _short_lines(text: str, short: dict[str, Row], taken: bytearray) -> list[Quote]:
    """Short rows that fill a line, but for a speaker's name, next to a line that holds another row."""
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    starts = list(accumulate((len(words) + bool(words) for words in map(_searchable, lines)), initial=0))
    seen = {number for number, (start, end) in enumerate(pairwise(starts)) if taken.find(1, start, end) >= 0}
    waiting, found = [number + step for number in seen for step in (-1, 1)], {}
    while waiting:
        if (number := waiting.pop()) in seen or not 0 <= number < len(lines):
            continue
        seen.add(number)
        line = _CLOSING_TAGS.sub("", lines[number]) if len(lines[number]) < _LONGEST_SEPARATOR else ""
        for speaker in _AFTER_SPEAKER.finditer(line):
            if (said := line[speaker.end() :].strip()) and (row := short.get(said)):
                label = _ROLES.get(_searchable(line[: speaker.end()])[-1:])
                found[number] = Quote(row, starts[number], starts[number + 1], label, is_whole=True)
                waiting += [number - 1, number + 1]
                break
    return [found[number] for number in sorted(found)]


def _follows(first: Quote, second: Quote) -> bool:
    return first.is_whole and second.start - first.end <= _LONGEST_SEPARATOR


def is_transcript(found: list[Quote], turn: Row, *, is_message: bool) -> bool:
    """One quotation is a summary's or a memory's, unless it has a label. A lone row in a message is in a template."""
    if not any(quote.is_long for quote in found):
        return False
    has_exchange = any(
        first.row.role != second.row.role and _follows(first, second) for first, second in pairwise(found)
    )
    is_labelled = any(quote.label and quote.row is not turn for quote in found)
    # Or it has the user's side alone, up to the turn.
    steps = [second.row.place - first.row.place for first, second in pairwise(found) if _follows(first, second)]
    is_one_side = len(steps) == len(found) - 1 > 1 and found[-1].row is turn and set(steps) <= {1, 2}
    return has_exchange or is_one_side or (is_labelled and (len(found) > 1 or not is_message))
