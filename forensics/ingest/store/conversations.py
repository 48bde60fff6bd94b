"""Conversations from one owner's requests: each request asks a new question, or goes on with the last one."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from forensics.ingest.store.logged import Dialogue, Line, Logged

_RETRY_WITHIN = timedelta(seconds=30)
_MOST_COMPARED = 50
_PROMPT_OPENING = 40  # characters; the rest of a system prompt may change with every request
_SUMMARY = re.compile(r"\b(summar|recap)", re.I)
_ABOUT_THE_CHAT = re.compile(
    r"\b(summari[sz]e|summary|title|condense|rephrase|reformulate|standalone)\b.{0,200}"
    r"\b(conversation|chat|dialogue|transcript|messages|history)\b"
    r"|\b(conversation|chat|dialogue)\b.{0,200}\b(summari[sz]e|title|rephrase|reformulate|standalone)\b",
    re.I | re.S,
)


@dataclass(eq=False)
class Turn:
    conversation: list["Turn"]
    request: Logged  # the first that sent it
    question: str
    is_logged: bool = True  # false for one that is known only as another's history
    history: tuple[int, list[Line]] = (0, [])  # how much was sent before it, and the end of that
    answers: list[Line] = field(default_factory=list)
    latest: Logged | None = None

    @property
    def is_answered(self) -> bool:
        return bool(self.answers) and self.answers[-1].role == "assistant" and not self.answers[-1].tool_ids

    @property
    def is_last(self) -> bool:
        return self.conversation[-1] is self

    @property
    def answered_at(self) -> datetime:
        return (self.latest or self.request).created_at

    def add(self, lines: list[Line]) -> None:
        for line in lines:
            known = {call for answer in self.answers if answer.role == line.role for call in answer.tool_ids if call}
            if line not in self.answers and not (line.tool_ids and known.issuperset(line.tool_ids)):
                self.answers.append(line)


class Conversations:
    """`is_one` when the log names the conversation, and `is_anonymous` when its requests may be anyone's."""

    def __init__(self, *, is_one: bool, is_anonymous: bool) -> None:
        self.all: list[list[Turn]] = []
        self._is_one, self._is_anonymous = is_one, is_anonymous
        self._by_question: dict[str, list[Turn]] = defaultdict(list)
        self._by_response: dict[str | None, Turn] = {}
        self._recent: list[Turn] = []
        self._instructions: list[str] | None = None  # of the latest turn

    def add(self, sent: Dialogue) -> tuple[list[Turn] | None, Turn | None]:
        """The request's conversation, if it has one, and the turn that it served, unless it served the app itself."""
        request = sent.request
        if sent.question is None:
            turn = self._followed(sent) or self._latest()
        elif not (turn := self._continued(sent)):
            exchanges = _exchanges(sent.history)
            before, unknown = self._place(exchanges)
            before = before or self._followed(sent)
            if self._is_side_call(sent):
                before = before or self._latest()
                return before.conversation if before else None, None
            turn = self._new_turn(sent, before, unknown)
        if turn is None:
            return None, None
        if sent.reply and turn.is_answered:  # asked for again, and the later reply is the one that the user kept
            turn.answers.pop()
        turn.add([*sent.tool_loop, *filter(None, [sent.reply])])
        turn.latest = request
        if request.response_id:
            self._by_response[request.response_id] = turn
        return turn.conversation, turn

    def _latest(self) -> Turn | None:
        return self._recent[-1] if self._recent and not self._is_anonymous else None

    def _followed(self, sent: Dialogue) -> Turn | None:
        """For a request whose history the provider holds."""
        request = sent.request
        return self._by_response.get(request.previous_response_id) or (
            self._latest() if request.provider_history else None
        )

    def _continued(self, sent: Dialogue) -> Turn | None:
        """The turn of which this is a retry, or a later step of the tool loop."""
        for turn in reversed(self._by_question.get(sent.question or "", [])[-_MOST_COMPARED:]):
            length, end = turn.history
            # A window may lose its oldest messages in the course of a loop.
            shared = min(len(end), len(sent.history))
            is_same = (
                len(sent.history) <= length and end[len(end) - shared :] == sent.history[len(sent.history) - shared :]
            )
            if not (turn.is_last and is_same and turn.latest):
                continue
            if sent.tool_loop:
                is_open = not turn.is_answered and turn.answers[:1] in ([], sent.tool_loop[:1])
                if is_open or not self._is_anonymous or sent.tool_loop[-1] in turn.answers or _shares_call(turn, sent):
                    return turn
            elif len(sent.history) == length:
                is_soon = sent.request.created_at - turn.answered_at <= _RETRY_WITHIN and not turn.is_answered
                if sent.history or turn.latest.has_failed or (is_soon and not self._is_anonymous):
                    return turn
        return None

    def _place(self, exchanges: list[tuple[str, list[Line]]]) -> tuple[Turn | None, list[tuple[str, list[Line]]]]:
        """The latest turn of a history that is known, and the exchanges after it. That turn learns its reply."""
        for index in reversed(range(len(exchanges))):
            question, answers = exchanges[index]
            previous = exchanges[index - 1][1][-1:] if index else []
            found = self._by_question.get(question, [])[-_MOST_COMPARED:]
            # An app may wrap the question in a template while it is the current one.
            found = found or [turn for turn in self._recent if turn.is_last and question and question in turn.question]
            if not found:
                continue
            turn = max(
                reversed(found),
                key=lambda turn: (
                    turn.is_answered and turn.answers[-1:] == answers[-1:],
                    turn.history[1][-1:] == previous,
                    turn.is_last and not turn.is_answered,
                ),
            )
            if turn.question != question:
                turn.question = question
                self._by_question[question].append(turn)
            if not turn.is_answered:
                turn.add(answers)
            return turn, exchanges[index + 1 :] if turn.is_last else []
        return None, exchanges

    def _is_side_call(self, sent: Dialogue) -> bool:
        """A request for a summary, a title or a search query, made under other instructions than the chat's."""
        if self._instructions is not None and _opening(sent.instructions) == _opening(self._instructions):
            return False
        texts = [sent.question or "", *(sent.instructions[:1] if self._instructions is not None else [])]
        return self._instructions is not None and any(_ABOUT_THE_CHAT.search(text[:600]) for text in texts)

    def _new_turn(self, sent: Dialogue, before: Turn | None, unknown: list[tuple[str, list[Line]]]) -> Turn:
        is_summarised = any(
            _SUMMARY.search(text) for text in sent.instructions if text not in (self._instructions or ())
        )
        if not before and (self._is_one or is_summarised):
            before = self._latest()
            unknown = [] if before else unknown
        conversation = before.conversation if before else []
        if not conversation:
            self.all.append(conversation)
        # A user message that nothing answers is more likely context that the app put there.
        conversation += [
            Turn(conversation, sent.request, text, False, answers=lines) for text, lines in unknown if lines
        ]
        turn = Turn(conversation, sent.request, sent.question or "", history=(len(sent.history), sent.history[-2:]))
        conversation.append(turn)
        self._by_question[turn.question].append(turn)
        self._recent = [*self._recent[1 - _MOST_COMPARED :], turn]
        self._instructions = sent.instructions
        return turn


def _exchanges(history: list[Line]) -> list[tuple[str, list[Line]]]:
    exchanges: list[tuple[str, list[Line]]] = []
    for line in history:
        if line.role == "user":
            exchanges.append((line.text, []))
        elif exchanges:
            exchanges[-1][1].append(line)
    return exchanges


def _shares_call(turn: Turn, sent: Dialogue) -> bool:
    return any(call and call in line.tool_ids for line in turn.answers for call in sent.tool_loop[0].tool_ids)


def _opening(instructions: list[str]) -> str:
    return instructions[0][:_PROMPT_OPENING] if instructions else ""
