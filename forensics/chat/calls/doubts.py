"""The turns that a log leaves in doubt: they travel in the user's name, and an app may have written them.

Each sign also fits something that a person does now and then, so the turn stays, and the load says why it is in doubt.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import NamedTuple

from forensics.chat.calls.dialogue import UNTIMED_YEAR
from forensics.chat.calls.turns import TELLING_CHARS, Turn, is_other_prompt

MACHINE_TIME = timedelta(seconds=2)  # from the end of a response
IN_ONE_TRACE = "sharing a trace with another turn, as an agent's steps do"
_COMMAND = "following a slash command, as its expansion does"
_SUMMING_UP = "left out of every later call and like an order to sum up the history"
_OTHER_PROMPT = "going on from a reply under another system prompt"
_TOO_SOON = "sent too soon after a response for a person to have written it"
_LABELLED = "starting with a label that the conversation's first message lacks, as tools' results do"
_MEANWHILE = "sent alone under another system prompt, while another turn was at work"
_SHARED = "long, and sent word for word by several users"

_WITH_A_RESPONSE = timedelta(seconds=10)  # from the start of a call, where the log has no end
_LONG_CHARS = 200
_NEAREST = 24
_MOST_NAMED = 3
_SHOWN_CHARS = 40
_LABEL = re.compile(r"\s*(<[\w-]+>|\[[^\W\d]+|[^\W\d][\w ]{2,30}:(?=\s))")
_SUM_UP = re.compile(r"summar|zusammenfass|r[eé]sum[eéo]|riassu|samenvat|要約|总结|摘要|요약", re.I)


class Doubt(NamedTuple):
    reason: str
    turn_id: str
    text: str


class Doubts:
    """Those of one load."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._named: dict[str, list[Doubt]] = defaultdict(list)
        self._senders: dict[int, tuple[str, Doubt | None]] = {}  # of each long text; its doubt, until that is counted

    def add(self, doubt: Doubt) -> None:
        self._counts[doubt.reason] += 1
        if len(self._named[doubt.reason]) < _MOST_NAMED:
            self._named[doubt.reason].append(doubt)

    def compare(self, user: str | None, turn_id: str, text: str) -> None:
        """A turn that its own conversation leaves in no doubt, with other users' turns."""
        if not user or len(text) < _LONG_CHARS:
            return
        doubt = Doubt(_SHARED, turn_id, _start(text))
        sender, first = self._senders.setdefault(hash(text), (user, doubt))
        if sender != user:
            self._senders[hash(text)] = sender, None
            for each in filter(None, (first, doubt)):
                self.add(each)

    def notes(self) -> list[str]:
        if not self._counts:
            return []
        listed = "; ".join(
            f"{count:,} {reason} ({', '.join(f'{each.turn_id} {_start(each.text)!r}' for each in self._named[reason])}"
            f"{', and more' * (count > _MOST_NAMED)})"
            for reason, count in self._counts.most_common()
        )
        return [
            f"Turns in doubt ({self._counts.total():,}) are kept, but may be the app's words and not a person's: "
            f"{listed}. An export of the app's stored messages would settle it."
        ]


def _start(text: str) -> str:
    return " ".join(text[: 4 * _SHOWN_CHARS].split())[:_SHOWN_CHARS]


def reasons_to_doubt(turns: Sequence[Turn]) -> dict[Turn, str]:
    """For one owner's turns, in order of time."""
    labelled = set(_labelled(turns))
    found = {}
    for place, turn in enumerate(turns):
        if turn.follows_command:
            found[turn] = _COMMAND
        elif turn.before and not turn.before.purpose and (reason := _as_next_step(turn, turn.before)):
            found[turn] = reason
        elif turn in labelled:
            found[turn] = _LABELLED
        elif not (turn.before or turn.has_own_history or turn.is_carried):
            nearest = turns[max(0, place - _NEAREST) : place]
            if any(_is_meanwhile(turn, other) for other in nearest):
                found[turn] = _MEANWHILE
            elif nearest and _is_fed_back(turn, nearest[-1]):
                found[turn] = _TOO_SOON
    return found


def _as_next_step(turn: Turn, before: Turn) -> str | None:
    is_long = len(turn.question) >= _LONG_CHARS
    if is_long and not turn.is_carried and not turn.awaits_tools and _sums_up(turn, before):
        return _SUMMING_UP
    is_at_once = _is_at_once(turn, before)
    if (is_at_once or (is_long and not turn.is_carried)) and _is_other_task(turn, before):
        return _OTHER_PROMPT
    # A script sends a person's short questions as quickly, and a person may have queued one.
    return _TOO_SOON if is_at_once and (is_long or "\n" in turn.question.strip()) else None


def _sums_up(turn: Turn, before: Turn) -> bool:
    """It breaks into a tool loop, its response goes over the earlier questions, or it says so."""
    asked = [each.question[:_LONG_CHARS] for each in (before, before.before) if each]
    is_retold = all(len(text) >= TELLING_CHARS and text in turn.latest.answer for text in asked)
    return bool(turn.results) or is_retold or bool(_SUM_UP.search(turn.question))


def _is_at_once(turn: Turn, before: Turn) -> bool:
    last = before.calls[-1].request
    if turn.at.year <= UNTIMED_YEAR or turn.at <= last.created_at:  # one time for all calls says nothing
        return False
    return turn.at - last.ended_at <= (MACHINE_TIME if last.ended_at > last.created_at else _WITH_A_RESPONSE)


def _is_other_task(turn: Turn, other: Turn) -> bool:
    return all(is_other_prompt(turn.calls[0].instructions, call.instructions) for call in other.calls)


def _is_meanwhile(turn: Turn, other: Turn) -> bool:
    own, first, last = turn.request, other.request, other.calls[-1].request
    is_inside = (first.created_at, first.seq) < (own.created_at, own.seq) < (last.created_at, last.seq)
    may_serve = own.user_id in (None, first.user_id) and own.conversation_id in (None, first.conversation_id)
    return is_inside and may_serve and _is_other_task(turn, other)


def _is_fed_back(turn: Turn, other: Turn) -> bool:
    """A pipeline gives one step's output to the next."""
    output = other.latest.answer
    return len(output) >= 2 * TELLING_CHARS and output in turn.question and _is_at_once(turn, other)


def _labelled(turns: Sequence[Turn]) -> Iterator[Turn]:
    """An agent with no tool calls of the API's own sends each result as the user's message, under one heading."""
    for conversation in dict.fromkeys(turn.conversation for turn in turns):
        own = [turn for turn in conversation.turns if not turn.purpose]
        earlier = [line.text for line in own[0].inherited if line.role == "user" and not line.is_note]
        first, *later = map(_label, [*earlier, *(turn.question for turn in own)])
        counts = Counter(later)
        common = {label for label, count in counts.items() if label and count > 1 and 3 * count >= len(later)}
        if common := common - {first}:
            yield from (turn for turn in own if _label(turn.question) in common)


def _label(text: str) -> str | None:
    return found[1] if (found := _LABEL.match(text)) else None
