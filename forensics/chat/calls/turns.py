"""The turns that a log shows, and the calls that served each."""

import re
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache

from forensics.chat.calls.dialogue import Line, Logged

MOST_COMPARED = 50
TELLING_CHARS = 12  # a shorter text may be found inside any other
_WORD = re.compile(r"[^\W\d]+")


@dataclass(eq=False, slots=True)
class Call:
    request: Logged
    instructions: str  # its first system message
    loop: list[Line]  # the tool traffic that it was the first to send
    reply: Line | None
    parent: "Call | None" = None
    is_delegated: bool = False  # a sub-agent's, whose answer goes to another model
    purpose: str | None = None
    asked: str = ""  # the last message that it was sent in the user's name
    ends_with_reply: bool = False

    @property
    def answer(self) -> str:
        return self.reply.text if self.reply and not self.reply.tool_ids else ""


@dataclass(eq=False)
class Turn:
    question: str
    sent_as: str  # the whole message, where the history was written into it
    parts: Sequence[str] = ()  # of that message, without the app's notes
    calls: list[Call] = field(default_factory=list)
    latest: Call = field(init=False)  # of its calls, those of sub-agents aside
    conversation: "Conversation" = field(init=False)
    before: "Turn | None" = None  # the latest turn that its first call shows
    history: tuple[int, list[Line]] = (0, [])  # how much was sent before it, and the end of that
    results: Sequence[Line] = ()  # of tools, with which that history ends
    has_own_history: bool = False  # as messages, or held by the provider
    follows_command: bool = False
    inherited: list[Line] = field(default_factory=list)  # the history of a conversation's first logged call
    relayed: set[str] = field(default_factory=set)  # what agents told each other in the user's name
    delegated: dict[str, Call] = field(default_factory=dict)  # each sub-agent's task, and the call that set it
    sent_back: list[Line] = field(default_factory=list)  # what followed it in a later history
    bare_question: str | None = None  # as a later history has it, if that is a part of the question
    is_carried: bool = False  # a later call has it as history
    is_skipped: bool = False  # a later call went on from an earlier turn
    reply_used: str | None = None  # a later call holds its reply inside another text: 'whole' or 'in part'
    replaces_history: bool = False  # and that call lacks what this one quoted
    holds: "Turn | None" = None  # whose whole answer is inside its message
    host: "Turn | None" = None  # set when it proves to be a side call of that turn
    purpose: str | None = None

    @property
    def request(self) -> Logged:
        return self.calls[0].request

    @property
    def at(self) -> datetime:
        return self.request.created_at

    @property
    def own_calls(self) -> list[Call]:
        """Those whose words were for the user. An agent that never hands back speaks to the user itself."""
        calls = [call for call in self.calls if not call.purpose]
        own = [call for call in calls if not call.is_delegated]
        has_handed_over = len(own) < len(calls) and calls[-1].is_delegated and not any(call.answer for call in own)
        return [*own, calls[-1]] if has_handed_over else own

    def add(self, call: Call) -> None:
        self.calls.append(call)
        if not call.is_delegated:
            self.latest = call

    def keep(self, calls: list[Call]) -> None:
        """Its other calls have proved to be another turn's."""
        self.calls = []
        for call in calls:
            self.add(call)

    @property
    def awaits_tools(self) -> bool:
        return bool(self.latest.reply and self.latest.reply.tool_ids)

    def answers(self) -> list[Line]:
        """Each call's response. Only where the log lacks the last one is a later history believed."""
        lines: list[Line] = []
        calls, previous = self.own_calls, None
        for call in calls:
            is_retry = previous and previous.answer and call.reply and call.parent is previous.parent
            if lines and ((is_retry and not call.loop) or _renames_calls_of(call.loop, lines[-1])):
                lines.pop()
            _add_new(lines, [*(line for line in call.loop if line.tool_ids), *filter(None, [call.reply])])
            previous = call if call.reply else previous
        if not any(call.answer for call in calls):
            _add_new(lines, self.sent_back)
        return lines


@dataclass(eq=False)
class Conversation:
    first: Logged
    turns: list[Turn] = field(default_factory=list)

    def add(self, turn: Turn) -> None:
        turn.conversation = self
        self.turns.append(turn)


class Scope:
    """The turns that one owner's next call may go on from."""

    def __init__(self) -> None:
        self.recent: deque[Turn] = deque(maxlen=MOST_COMPARED)
        self.with_history: deque[Turn] = deque(maxlen=MOST_COMPARED)  # which no run of side calls pushes out
        self.by_question: dict[str, list[Turn]] = defaultdict(list)
        self.by_reply: dict[str, list[Turn]] = defaultdict(list)
        self.unasked: dict[str, tuple[Call, Turn | None]] = {}  # by reply: the calls that were sent no message
        self.by_id: dict[str | None, Turn] = {}  # of a response, a call, a tool call or the log's message

    def asked(self, text: str) -> Iterator[Turn]:
        return reversed(self.by_question.get(text, [])[-MOST_COMPARED:])

    def holding(self, line: Line) -> list[Turn]:
        """A role may have been changed on the way."""
        return self.by_question.get(line.text, [])[-MOST_COMPARED:] + self.by_reply.get(line.text, [])[-MOST_COMPARED:]


def is_other_prompt(first: str, second: str) -> bool:
    """Whether two system prompts set different tasks. One task's may vary in its date, its user and its memories."""
    if first == second:
        return False
    one, other = _words(first), _words(second)
    return 2 * len(one & other) <= min(len(one), len(other)) or 4 * len(one & other) < min(len(one | other), 40)


@lru_cache(maxsize=256)
def _words(prompt: str) -> frozenset[str]:
    return frozenset(_WORD.findall(prompt[:2000].casefold()))


def _names_calls_of(line: Line, reply: Line) -> bool:
    """Some providers give a tool call no id, and the client makes one up when it sends that reply back."""
    is_alike = line.role == reply.role == "assistant" and len(line.tool_ids) == len(reply.tool_ids)
    return is_alike and any(line.tool_ids) and not any(reply.tool_ids)


def _renames_calls_of(loop: list[Line], reply: Line) -> bool:
    """A client may send a reply's tool calls back under other ids, such as those of the response's items."""
    sent = [line for line in loop if line.role == reply.role == "assistant" and line.tool_ids]
    ids = {call for line in sent for call in line.tool_ids}
    is_alike = bool(sent) and "\n".join(line.tool_text for line in sent) == reply.tool_text
    keeps_text = not reply.text or any(line.text == reply.text for line in sent)
    return is_alike and keeps_text and ids.isdisjoint(reply.tool_ids)


def _add_new(lines: list[Line], more: list[Line]) -> None:
    known = {(line.role, call) for line in lines for call in line.tool_ids if call}
    for line in more:
        ids = {(line.role, call) for call in line.tool_ids}
        was_text_only = ids and line.text and lines[-1:] == [Line(line.role, line.text)]  # logged without its calls
        if was_text_only or (lines and _names_calls_of(line, lines[-1]) and not ids <= known):
            lines.pop()
        if not (ids and ids <= known) and ((ids and all(line.tool_ids)) or line not in lines):
            lines.append(line)
            known |= {pair for pair in ids if pair[1]}
