"""Calls that lack the user's new message: the request before was sent again, or the history as it was before the save.

Such a call looks like a retry. A later history tells them apart: it has both replies, and a message between them.
"""

from bisect import insort
from collections.abc import Iterator
from operator import attrgetter

from forensics.chat.calls.dialogue import Line
from forensics.chat.calls.turns import Call, Scope, Turn, is_other_prompt

_LATEST_LINES = 12


def unsent_turns(lines: list[Line], scope: Scope) -> Iterator[tuple[Turn, Turn]]:
    """Takes such calls from the turn that they seemed to serve. Gives that, and the one that they did serve."""
    for place in range(max(2, len(lines) - _LATEST_LINES), len(lines)):
        later = lines[place]
        if later.role != "assistant" or not (writers := scope.by_reply.get(later.text)) or writers[-1].is_carried:
            continue
        seeming, earlier, asked = writers[-1], lines[place - 2], lines[place - 1]
        if (earlier.role, asked.role) != ("assistant", "user") or asked.is_note or asked.tool_ids:
            continue
        # Some apps add the question again when they regenerate its reply.
        if asked.text in ("", seeming.question, lines[max(0, place - 3)].text) or earlier.text not in scope.by_reply:
            continue
        before = scope.by_reply[earlier.text][-1]
        first, second = _writer(before, earlier.text), _writer(seeming, later.text)
        is_alike = (before.sent_as, before.history) == (seeming.sent_as, seeming.history)
        if first and second and is_alike and _repeats(second, first):
            turn = _opened(asked.text, before, seeming, second)
            turn.history = place - 1, lines[: place - 1][-2:]
            yield seeming, turn


def unsent_opening(lines: list[Line], scope: Scope) -> Turn | None:
    """An app that is always a message behind sends none at first, and then only that first exchange."""
    if len(lines) != 2 or (lines[0].role, lines[1].role) != ("user", "assistant") or lines[1].text not in scope.unasked:
        return None
    call, seeming = scope.unasked.pop(lines[1].text)
    if seeming and call not in seeming.calls[1:]:
        return None
    if seeming:
        seeming.keep([each for each in seeming.calls if each is not call])
    turn = Turn(lines[0].text, lines[0].text)
    turn.add(call)
    return turn


def _writer(turn: Turn, reply: str) -> Call | None:
    return next((call for call in turn.calls if call.answer == reply and not call.parent), None)


def _repeats(call: Call, first: Call) -> bool:
    is_later = (call.request.created_at, call.request.seq) > (first.request.created_at, first.request.seq)
    is_unasked = call.ending is not None and (call.ending == first.ending or call.ending.text == first.answer)
    return is_later and is_unasked and not is_other_prompt(call.instructions, first.instructions)


def _opened(question: str, before: Turn, seeming: Turn, call: Call) -> Turn:
    place = seeming.calls.index(call)
    if place:
        turn = Turn(question, seeming.sent_as)
        turn.keep(seeming.calls[place:])
        seeming.keep(seeming.calls[:place])
    else:  # a first turn that is sent again looks like a new conversation
        turn = seeming
        turn.question, turn.parts = question, ()
        turn.conversation.turns.remove(turn)
    turn.before, turn.has_own_history, turn.conversation = before, True, before.conversation
    insort(before.conversation.turns, turn, key=attrgetter("at"))
    return turn
