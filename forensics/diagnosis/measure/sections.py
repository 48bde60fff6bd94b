"""A prompt's text taken apart at its headings, and the stored rows that a line of it quotes."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable

from forensics.chat.roles import known_role

# A heading on a line of its own: "## Memories", "<context>", "[Notes]", "**Rules**" or "What you know:".
_HEADING = re.compile(
    r"#{1,6} +(.{2,80})|<([a-zA-Z][\w-]{1,40})(?: [^>]*)?>(.*)"
    r"|\[([^\]\d]{2,60})\]:?|\*\*([^*]{2,60})\*\*:?|([^:]{2,160}):"
)
_LABEL = re.compile(r"([^\W\d][^:.!?\"{}]{2,70}): +(\S.*)")  # "Summary so far: ..."
_BULLET = re.compile(r"([-*•]|\d+[.)]|\[\d+\]) ")
_CLOSING_TAG = re.compile(r"</[\w -]+>")
_SENTENCE_END = re.compile(r"(?<=[.!?;])\s+")
_WORD = re.compile(r"[\u3040-\u9fff]|\w+")
_RUN = 4  # words in a row that two texts must share


def sections(text: str) -> dict[str, list[str]]:
    """Each heading's lines. Those under no heading are under the empty one."""
    found: dict[str, list[str]] = defaultdict(list)
    heading, ends_at = "", "label"  # the current section ends at the next "label", "blank" line, "heading" or "tag"
    for line in map(str.strip, text.splitlines()):
        if not line:
            heading, ends_at = (
                ("", "label") if ends_at in ("label", "blank") and found.get(heading) else (heading, ends_at)
            )
            continue
        if _is_role(line):
            continue
        if ends_at != "tag" and not _BULLET.match(line):
            if (own := _HEADING.fullmatch(line)) and (ends_at != "heading" or line[0] in "#<"):
                title = own[1] or own[2] or own[4] or own[5] or _SENTENCE_END.split(own[6])[-1]
                if own[6] and (lead := own[6].removesuffix(title).strip()):
                    found[heading].append(lead)
                heading, ends_at, line = _plain(title), {"#": "heading", "<": "tag"}.get(line[0], "blank"), own[3] or ""
            elif ends_at == "label" and (label := _LABEL.fullmatch(line)) and not _is_role(label[1]):
                heading, line = _plain(label[1]), label[2]
        closes = ends_at == "tag" and f"</{heading}" in line
        if line := _CLOSING_TAG.sub("", line).strip():
            found[heading].append(line)
        if closes:
            heading, ends_at = "", "label"
    return dict(found)


def is_list(lines: list[str]) -> bool:
    return sum(bool(_BULLET.match(line)) for line in lines) * 2 > len(lines)


def sentences(lines: Iterable[str]) -> list[str]:
    return [sentence for line in lines for sentence in _SENTENCE_END.split(line)]


class QuoteFinder:
    def __init__(self, rows: Iterable[tuple[int, str]]) -> None:
        self._rows_with: dict[tuple[str, ...], list[int]] = defaultdict(list)
        self._sizes: dict[int, int] = {}
        for key, text in rows:
            runs = _runs(text)
            self._sizes[key] = len(runs)
            for run in runs:
                self._rows_with[run].append(key)

    def source(self, sentence: str, earlier: set[int]) -> int | None:
        """The latest of the earlier rows that has half of the sentence's runs of words, or lies whole within it."""
        runs = _runs(_BULLET.sub("", sentence, count=1))
        shared = Counter(key for run in runs for key in self._rows_with.get(run, ()) if key in earlier)
        quoted = [
            (count, key) for key, count in shared.items() if 2 * count >= len(runs) or count == self._sizes[key] > 1
        ]
        return max(quoted)[1] if quoted else None


def _runs(text: str) -> set[tuple[str, ...]]:
    words = _WORD.findall(text.lower())
    return {tuple(words[start : start + _RUN]) for start in range(len(words) - _RUN + 1)}


def _plain(title: str) -> str:
    """Numbered headings, as of documents, are one part."""
    return re.sub(r"\s*#?\d+", "", title).strip(" *:#") or title


def _is_role(text: str) -> bool:
    """Folded history leaves its labels behind."""
    return len(text) < 20 and known_role(text.strip(" :<>/[]#*")) in ("user", "assistant")
