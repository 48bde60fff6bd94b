"""Calls that lack the user's new message, as when the history is read before the save or from a stale copy.

Such a call seems to answer the question before for a second time. A later history shows what it did answer: a message
between the two replies.
"""

from bisect import insort
from collections.abc import Iterator
from operator import attrgetter

from forensics.chat.calls.dialogue import Line
from forensics.chat.calls.turns import TELLING_CHARS, Call, Scope, Turn, is_other_prompt

_LATEST_LINES = 12


def unsent_turns(lines: list[Line], scope: Scope) -> Iterator[tuple[Turn, Turn]]:
    """Takes such calls from the turn that they seemed to serve. Gives that, and the one that they did serve."""
    for place in range(max(1, len(lines) - _LATEST_LINES), len(lines)):
        if not (writers := scope.by_reply.get(lines[place].text)) or writers[-1].is_carried:
            continue
        seeming, reply = writers[-1], lines[place]
        spoken = [at for at in range(max(0, place - _LATEST_LINES), place) if not lines[at].tool_ids][-3:]
        if reply.role != "assistant" or not spoken or not (call := _writer(seeming, reply.text)):
            continue
        *earlier, asked = (lines[at] for at in spoken)
        if _is_new(asked, earlier, seeming, call) and (answered := _answered_before(earlier, seeming, call, scope)):
            turn = _opened(asked.text, *answered, seeming)
            turn.history = spoken[-1], lines[: spoken[-1]][-2:]
            yield seeming, turn


def unsent_opening(lines: list[Line], scope: Scope) -> Turn | None:
    """An app that is always a message behind sends none at first.

    Some apps make up a first message for their greeting, but no call ever ends with that, or with that exchange.
    """
    if not scope.unasked or [line.role for line in lines[:2]] != ["user", "assistant"]:
        return None
    if lines[1].text not in scope.unasked or (lines[2:] and lines[0].text not in scope.by_question):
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


def _is_new(asked: Line, earlier: list[Line], seeming: Turn, call: Call) -> bool:
    if asked.role != "user" or asked.is_note or not asked.text:
        return False
    # Some apps add the question again when they regenerate its reply.
    is_again = asked.text in (seeming.question, *(line.text for line in earlier[-2:-1]))
    return not is_again or (call.ends_with_reply and bool(earlier) and call is not seeming.calls[0])


def _answered_before(earlier: list[Line], seeming: Turn, call: Call, scope: Scope) -> tuple[Turn, Call] | None:
    """The turn and the call that had already answered what this call was asked."""
    if earlier and earlier[-1].role == "assistant" and earlier[-1].text in scope.by_reply:
        before = scope.by_reply[earlier[-1].text][-1]
        first = _writer(before, earlier[-1].text)
    elif not earlier and call.ends_with_reply:  # a window has cut off that exchange
        before = seeming
        first = next((each for each in reversed(seeming.calls[: seeming.calls.index(call)]) if each.answer), None)
    else:
        return None
    if not first or (call.request.created_at, call.request.seq) <= (first.request.created_at, first.request.seq):
        return None
    # A short message may be said twice, and the later history be the one that is wrong.
    is_same = call.asked == before.question and (before is seeming or len(call.asked) >= TELLING_CHARS)
    is_same |= call.asked == first.asked and before.history == seeming.history
    return (before, first) if is_same and not is_other_prompt(call.instructions, first.instructions) else None


def _opened(question: str, before: Turn, first: Call, seeming: Turn) -> Turn:
    if before is seeming:
        turn, place = Turn(question, seeming.sent_as), seeming.calls.index(first) + 1
        turn.keep(seeming.calls[place:])
        seeming.keep(seeming.calls[:place])
    else:
        turn = seeming
        turn.question, turn.parts, turn.inherited = question, (), []
        turn.conversation.turns.remove(turn)
    turn.before, turn.has_own_history, turn.conversation = before, True, before.conversation
    insort(before.conversation.turns, turn, key=attrgetter("at"))
    return turn
