"""Which earlier turns a call's history holds, and what it tells of them."""

from collections import Counter
from itertools import islice, takewhile

from forensics.chat.calls.dialogue import Dialogue, Line
from forensics.chat.calls.scripts import after_reply
from forensics.chat.calls.turns import TELLING_CHARS, Conversation, Scope, Turn, is_other_prompt

_VOTING_LINES = 8


def shown_turns(history: list[Line], scope: Scope, *, is_owned: bool) -> list[Turn]:
    """The turns that the end of a history holds. The first is the latest of the conversation with most of them."""
    latest = scope.recent[-1] if scope.recent and is_owned else None
    if latest and latest.before and latest.conversation.turns[-2:] == [latest.before, latest] and history[3:]:
        is_in_order = history[-4].text == latest.before.question and history[-2].text == latest.question
        if is_in_order and latest.before.is_carried and _ends(history, latest):
            return [latest]  # as at nearly every turn
    votes: Counter[Turn] = Counter()
    texts: set[str] = set()
    spoken = (line for line in reversed(history) if line.text and line.role != "tool")
    for number, line in enumerate(spoken):
        if number >= _VOTING_LINES and votes:
            break
        holding = scope.holding(line)
        if len(holding) > 1:  # a text that was said often counts once for a conversation, at its latest
            # A side call may have been sent the same message, and then its answer is not in the history.
            texts = texts or {line.text for line in history if line.text}
            holding = [turn for turn in holding if any(call.answer in texts for call in turn.calls)] or holding
            holding = list({turn.conversation: turn for turn in sorted(holding, key=lambda turn: turn.at)}.values())
        votes.update(holding)
    totals: Counter[Conversation] = Counter()
    for turn, count in votes.items():
        totals[turn.conversation] += count
    if not is_owned:  # anyone may have sent the same greeting, and got another reply
        for turn, count in list(votes.items()):
            is_common = len(turn.question) < 2 * TELLING_CHARS and history[-1].text != turn.latest.answer
            if totals[turn.conversation] == count == 1 and is_common and turn.latest.answer and len(history) > 1:
                del votes[turn]
    if not votes:
        return []
    best = max(votes, key=lambda turn: (totals[turn.conversation], not turn.is_carried, turn.at))
    own = [turn for turn in votes if turn.conversation is best.conversation]
    own.sort(key=lambda turn: turn.at, reverse=True)
    strays = [
        turn
        for turn in votes
        if turn.at > own[0].at and turn.conversation.turns == [turn] and not turn.is_carried and _ends(history, turn)
    ]
    rest = [turn for turn in votes if len(own) == 1 and turn.conversation is not best.conversation and votes[turn] > 1]
    if strays and (len(own) > 1 or not _ends(history, own[0])):
        return [strays[-1], *own]
    return [*own, *(turn for turn in rest if not _ends(history, turn))]


def _ends(history: list[Line], turn: Turn) -> bool:
    """Whether it is the last exchange of that history."""
    question = next((line.text for line in reversed(history) if line.role == "user"), None)
    return question == turn.question and turn.latest.answer in ("", history[-1].text)


def quoted_turn(turn: Turn, sent: Dialogue, history: list[Line], scope: Scope) -> Turn | None:
    """The turn that a call holds in some other form than its own messages. Its question is then what is new."""
    for earlier in reversed(scope.recent):
        answer, text = earlier.latest.answer, turn.sent_as
        goes_on = not history and len(earlier.sent_as) >= TELLING_CHARS and text.startswith(f"{earlier.sent_as}\n")
        if goes_on and not is_other_prompt(next(iter(sent.instructions), ""), earlier.latest.instructions):
            turn.question = after_reply(text.removeprefix(earlier.sent_as).strip(), answer) or text
            earlier.is_carried = True
            return earlier
        if earlier.is_carried or len(earlier.question) + len(answer) < 2 * TELLING_CHARS:
            continue
        for whole in (text, *(sent.instructions if answer else ()), *(line.text for line in history[-2:])):
            if earlier.question in whole and answer in whole and earlier.question != whole:
                if whole is text and answer and not history:
                    turn.question = text.rpartition(answer)[2].strip() or text
                return earlier
        # An app may wrap the question in a template while it is the current one.
        asked = next((line.text for line in reversed(history) if line.role == "user"), "")
        if not answer and asked and asked in earlier.question:
            earlier.is_carried = True
            learn_from_history(earlier, history)
            return earlier
    return None


def learn_from_history(turn: Turn, history: list[Line]) -> None:
    """What the first later history says of a turn. It is used only where the log itself is silent."""
    if turn.sent_back or turn.bare_question:
        return
    asked = (at for at in range(len(history) - 1, -1, -1) if history[at].role == "user" and history[at].text)
    place = next((at for at in islice(asked, _VOTING_LINES) if history[at].text in turn.question), None)
    if place is not None:
        turn.bare_question = history[place].text
        following = takewhile(lambda line: line.role != "user" or line.is_note, history[place + 1 :])
        turn.sent_back = [line for line in following if line.role != "user"]
