"""Turns from calls in order of time: each call opens a turn, goes on with one, or works for one.

History only says where a call belongs. It may be wrong in any one row, so no single row decides.
"""

import re
from bisect import insort
from collections import defaultdict
from datetime import timedelta
from itertools import islice, takewhile
from operator import attrgetter

from forensics.chat.calls.compaction import Compactions
from forensics.chat.calls.dialogue import Dialogue, Line, Logged, follows_command, spoken_parts
from forensics.chat.calls.histories import learn_from_history, quoted_turn, shown_turns
from forensics.chat.calls.scripts import take_as_rewritten, take_as_step
from forensics.chat.calls.side_calls import note_use, starts_sub_agent
from forensics.chat.calls.turns import TELLING_CHARS, Call, Conversation, Scope, Turn
from forensics.chat.calls.unsent import unsent_opening, unsent_turns

_RETRY_WITHIN = timedelta(seconds=30)
_NEAREST_TURNS = 8
_WRITTEN_CALL = re.compile(r"""['"]name['"]: ?['"][\w.-]+['"], ?['"]arguments['"]:""")


class Conversations:
    def __init__(self) -> None:
        self.turns: list[Turn] = []
        self.loose: dict[Call, None] = {}  # the calls that are no turn's
        self._scopes: dict[tuple[str | None, ...], Scope] = defaultdict(Scope)
        self._named: dict[tuple[str | None, ...], Conversation] = {}
        self._seen: set[Line] = set()
        self._compactions = Compactions()
        self._rewriting_cues: set[str] = set()

    def add(self, sent: Dialogue) -> None:
        request = sent.request
        scope = self._scopes[request.tenant_id, request.user_id, request.conversation_id]
        call = Call(request, sent.instructions[0] if sent.instructions else "", [], sent.reply)
        call.asked = next((line.text for line in reversed(sent.lines) if line.role == "user" and not line.is_note), "")
        call.ends_with_reply = bool(sent.lines) and _is_reply(sent.lines[-1])
        call.purpose = request.purpose or ("summary" if sent.only_compacts else None)
        if request.is_ping and len(sent.lines) == 1 and not sent.instructions:
            call.purpose = call.purpose or "other"
        turn = None
        if not call.purpose:
            self._open_unsent(sent, scope)
            sent, summed_up, loop = self._compactions.taken_out(sent, scope, self._seen)
            if summed_up and loop is not None:
                turn, call.loop = summed_up, loop
                for each in self._scopes_of(turn):
                    each.by_question[turn.question].append(turn)
            else:
                turn = self._serve(sent, call, scope, summed_up)
        self._seen.update(sent.lines)
        if call.answer and not (sent.lines or call.purpose or request.provider_history):
            scope.unasked[call.answer] = call, turn
        if turn is None:
            self.loose[call] = None
            return
        turn.add(call)
        self._index(call, turn)

    def _index(self, call: Call, turn: Turn) -> None:
        request, reply = call.request, call.reply
        ids = [request.response_id, f"call {request.id}", request.message_id and f"turn {request.message_id}"]
        for each in self._scopes_of(turn):
            each.by_id |= dict.fromkeys(filter(None, (*ids, *(reply.tool_ids if reply else ()))), turn)
            if reply and reply.text and not call.is_delegated:
                each.by_reply[reply.text].append(turn)

    def _open_unsent(self, sent: Dialogue, scope: Scope) -> None:
        """The turns of the messages that a history shows, and that their own calls lacked."""
        if turn := unsent_opening(sent.lines, scope):
            request = turn.request
            name = (request.tenant_id, request.user_id, request.conversation_id)
            conversation = self._named.get(name) or Conversation(request)
            if request.conversation_id:
                self._named[name] = conversation
            conversation.add(turn)
            self.loose.pop(turn.latest, None)
            self._index_unsent(turn, None)
        for seeming, turn in unsent_turns(sent.lines, scope):
            self._index_unsent(turn, seeming)

    def _index_unsent(self, turn: Turn, seeming: Turn | None) -> None:
        self._seen.add(Line("user", turn.question))
        for each in self._scopes_of(turn):
            each.by_question[turn.question].append(turn)
            if turn is seeming and turn in (asking := each.by_question.get(turn.latest.asked, [])):
                asking.remove(turn)
        if turn is not seeming:
            insort(self.turns, turn, key=attrgetter("at"))
            for each in self._scopes_of(turn):
                each.recent.append(turn)
                each.with_history.append(turn)
            for call in turn.calls:
                self._index(call, turn)

    def _scopes_of(self, turn: Turn) -> list[Scope]:
        """A call that leaves out its user or its conversation may still belong here."""
        request = turn.conversation.first
        users, conversations = {request.user_id, None}, {request.conversation_id, None}
        return [self._scopes[request.tenant_id, user, each] for user in users for each in conversations]

    def _serve(self, sent: Dialogue, call: Call, scope: Scope, summed_up: Turn | None) -> Turn | None:
        if relayed := _relayed(sent, call, scope):
            return relayed
        history, question, after = sent.around(place := self._asked(sent, scope))
        if question and question.is_note and (question.tool_ids or (history and history[-1].tool_ids)):
            history, question, after = [], None, sent.lines
        call.loop = [line for line in after if line.tool_ids and line not in self._seen]
        if turn := _working_for(sent, call, question, scope):
            return turn
        if question is None or place is None:
            if (turn := _awaiting(sent, scope)) and not (sent.lines or sent.instructions):
                call.instructions = turn.latest.instructions  # its prompt was not recorded, which is no change of agent
            return _joined(call, turn)
        if question.text not in scope.by_question and (turn := _awaiting_result(after, scope)):
            note_use(sent, turn, [turn], scope)  # a summary has taken its question's place, in mid-loop
            return _joined(call, turn)
        if turn := _written_call(history, scope):
            call.loop.append(Line("tool", question.text, ("",)))
            return _joined(call, turn)
        sent_as = sent.lines[place].text
        if not place and (
            turn := next((each for each in reversed(scope.recent) if take_as_step(each, call, sent_as)), None)
        ):
            return _joined(call, turn)
        if not place and (turn := self._rewritten(sent, sent_as, scope)):
            return turn
        if turn := _continued(sent.request, history, question, after, scope):
            if turn.latest.answer and any(line.text == turn.latest.answer for line in after):
                call.loop.append(Line("assistant", turn.latest.answer))  # it goes on after that reply, and keeps it
            return _joined(call, turn)
        if turn := _awaiting_result(after, scope):  # an older question was kept, and its own was not
            note_use(sent, turn, [turn], scope)
            return _joined(call, turn)
        call.loop = [line for line in after if line.tool_ids]
        turn = Turn(question.text, sent_as, spoken_parts(question), history=(len(history), history[-2:]))
        turn.has_own_history = bool(
            sent.request.provider_history or summed_up or any(map(_is_reply, sent.lines[:place]))
        )
        turn.results, turn.follows_command = _results_before(question, history), follows_command(question)
        self._place(turn, sent, history, scope, summed_up)
        self.turns.append(turn)
        for each in self._scopes_of(turn):
            each.recent.append(turn)
            if turn.has_own_history:
                each.with_history.append(turn)
            for text in {turn.question, question.text}:
                each.by_question[text].append(turn)
        return turn

    def _rewritten(self, sent: Dialogue, message: str, scope: Scope) -> Turn | None:
        """The turn whose first call has just written this message."""
        latest = takewhile(lambda turn: sent.request.created_at - turn.at <= _RETRY_WITHIN, reversed(scope.recent))
        return next((turn for turn in latest if take_as_rewritten(turn, message, self._rewriting_cues)), None)

    def _asked(self, sent: Dialogue, scope: Scope) -> int | None:
        """The last user message, unless that is an old one and a new one was put before it."""
        place, lines = sent.last_asked(), sent.lines
        if place is None or lines[place].text not in scope.by_question or lines[place] in lines[:place]:
            return place
        new = [at for at in range(place) if lines[at].role == "user" and lines[at] not in self._seen]
        if len(new) != 1 or lines[new[0]].is_note or (lines[-1].tool_ids and lines[-1] not in self._seen):
            return place
        # An old row that was changed looks new too, but then its own text is nowhere.
        texts = {line.text for line in lines}
        answered = scope.by_reply.get(lines[new[0] + 1].text, [])
        is_whole = all(turn.question in texts for turn in (*answered[-1:], scope.recent[-1]))
        is_misplaced = bool(answered) or (new[0] > 0 and lines[new[0] + 1].role == "user")
        return new[0] if is_whole and is_misplaced else place

    def _place(self, turn: Turn, sent: Dialogue, history: list[Line], scope: Scope, summed_up: Turn | None) -> None:
        request = sent.request
        shown = shown_turns(history, scope, is_owned=bool(request.user_id or request.conversation_id))
        if summed_up and not shown:
            shown = [summed_up]
        if not shown and (linked := scope.by_id.get(request.previous_id)):
            shown = [linked]
        is_held = request.provider_history or sent.is_compacted
        if not shown and is_held and (request.user_id or request.conversation_id):
            shown = list(scope.recent)[-1:]
        for each in shown:
            each.is_carried = True
            learn_from_history(each, history)
        if shown and not shown[0].latest.answer and self._seen.issuperset(shown[0].sent_back):
            # Its reply is not after its question, but may be the one that no call had sent before.
            new = [line for line in history if _is_reply(line) and not line.tool_ids and line not in self._seen]
            shown[0].sent_back = new if len(new) == 1 and new[0].text not in scope.by_reply else shown[0].sent_back
        summarised = note_use(sent, turn, shown, scope)
        if not shown and (quoted := quoted_turn(turn, sent, history, scope)):
            shown = [quoted]
        turn.before = shown[0] if shown else summarised
        name = (request.tenant_id, request.user_id, request.conversation_id)
        conversation = self._named.get(name) or (turn.before and self._merged(shown or [turn.before]))
        if not conversation:
            conversation = Conversation(request)
        # A transcript in the system prompt is more likely an example. Any turns so far may yet prove side calls.
        is_sent = len(sent.lines) > 1 or turn.question != turn.sent_as
        if is_sent and not turn.before and not any(each.is_carried for each in conversation.turns[-_NEAREST_TURNS:]):
            turn.inherited = history
        if request.conversation_id:
            self._named[name] = conversation
        for each in takewhile(lambda each: each is not turn.before, reversed(conversation.turns[-_NEAREST_TURNS:])):
            each.is_skipped |= bool(turn.before) and each not in shown
        conversation.add(turn)

    @staticmethod
    def _merged(shown: list[Turn]) -> Conversation:
        """One call that was sent no history looked like a new conversation, until this one went on from both."""
        latest = shown[0]
        earlier = next((each for each in shown if each.conversation is not latest.conversation), None)
        is_stray = len(latest.conversation.turns) == 1 and not latest.request.conversation_id
        if (
            earlier
            and is_stray
            and earlier.at <= latest.at
            and earlier.request.user_id == latest.request.user_id
            and not _later(earlier)
        ):
            latest.inherited = []
            earlier.conversation.add(latest)
        return latest.conversation


def _is_reply(line: Line) -> bool:
    return line.role == "assistant"


def _results_before(question: Line, history: list[Line]) -> list[Line]:
    if question.tool_ids:
        return [Line("tool", question.tool_text, question.tool_ids)]
    return list(takewhile(lambda line: line.role == "tool", reversed(history)))[::-1]


def _joined(call: Call, turn: Turn | None) -> Turn | None:
    """A call under other instructions than the one before it is another agent's."""
    if turn:
        latest = turn.latest
        is_handed_on = turn.awaits_tools and call.instructions[:200] != latest.instructions[:200]
        call.parent = latest if is_handed_on else latest.parent
    return turn


def _relayed(sent: Dialogue, call: Call, scope: Scope) -> Turn | None:
    """Some frameworks tell the next agent what the last one did in the user's name, after the user's own message."""
    latest = scope.recent[-1] if scope.recent and (sent.request.user_id or sent.request.conversation_id) else None
    if latest and not latest.relayed and call.instructions == latest.latest.instructions:
        return None
    asked = list(islice((at for at in range(len(sent.lines) - 1, -1, -1) if sent.lines[at].role == "user"), 12))
    for count, place in enumerate(asked):
        if not (turn := next(scope.asked(sent.lines[place].text), None)):
            continue
        if not count or turn.conversation.turns[-1] is not turn:
            return None
        new = [line for at in reversed(asked[:count]) if (line := sent.lines[at]).text not in turn.relayed]
        reply = turn.latest.reply
        if new:
            said = (reply.tool_text.partition("(")[0] or reply.text) if reply else ""
            is_sent_itself = any(line.role == "assistant" for line in sent.lines[place:]) and not turn.relayed
            is_quoted = bool(said) and any(said in line.text for line in new)
            if not is_quoted or is_sent_itself or call.instructions == turn.latest.instructions:
                return None
            if not turn.awaits_tools and said not in new[-1].text:  # the user has spoken since
                return None
        turn.relayed.update(line.text for line in new)
        call.loop = [line for line in sent.lines[asked[0] :] if line.tool_ids]
        call.parent = turn.latest if new else turn.latest.parent
        return turn
    return None


def _working_for(sent: Dialogue, call: Call, question: Line | None, scope: Scope) -> Turn | None:
    """The turn that the log names for this call, or one of whose tools started it."""
    request = sent.request
    turn = scope.by_id.get(f"call {request.parent_id}") if request.parent_id else None
    if turn:
        call.parent = next(each for each in reversed(turn.calls) if each.request.id == request.parent_id)
    elif question and (started := starts_sub_agent(sent, call, question, scope)):
        turn, call.parent = started
    else:
        turn = scope.by_id.get(f"turn {request.message_id}") if request.message_id else None
        return _joined(call, turn) if turn and (question is None or question.text == turn.question) else None
    call.is_delegated = question is not None and question.text != turn.question
    if question and call.is_delegated:
        turn.delegated[question.text] = call.parent
    return turn


def _awaiting(sent: Dialogue, scope: Scope) -> Turn | None:
    """For a call with no message of a user's: it returns a tool's result, or has the conversation in another form."""
    request = sent.request
    ids = (request.previous_id, *(call for line in sent.lines[-2:] for call in line.tool_ids))
    if turn := next(filter(None, map(scope.by_id.get, ids)), None):
        return turn
    if request.user_id or request.conversation_id:
        return scope.recent[-1] if scope.recent else None
    texts = [line.text for line in sent.lines[-2:]]
    return next((turn for turn in reversed(scope.recent) if any(turn.question in text for text in texts)), None)


def _awaiting_result(lines: list[Line], scope: Scope) -> Turn | None:
    """The turn whose latest call asked for the tool's result with which these lines end."""
    ids = filter(None, lines[-1].tool_ids if lines and lines[-1].role == "tool" else ())
    turns = ((call, scope.by_id.get(call)) for call in ids)
    return next(
        (turn for call, turn in turns if turn and turn.latest.reply and call in turn.latest.reply.tool_ids), None
    )


def _written_call(history: list[Line], scope: Scope) -> Turn | None:
    """Some agents write a tool's call into the reply that they send back, and its result as the user's message."""
    text = history[-1].text if history and _is_reply(history[-1]) else ""
    if not text.endswith(("}", "}]")) or text in scope.by_reply or not _WRITTEN_CALL.search(text):
        return None
    for turn in reversed(scope.recent):
        if (reply := turn.latest.reply) and any(
            len(each) >= TELLING_CHARS and each in text for each in (reply.text, *reply.tool_ids)
        ):
            return turn
    return None


def _continued(request: Logged, history: list[Line], question: Line, after: list[Line], scope: Scope) -> Turn | None:
    """The turn of which this is a retry, or a later step of the tool loop."""
    loop = [line for line in after if line.tool_ids]
    is_anonymous = not (request.user_id or request.conversation_id)
    for turn in scope.asked(question.text):
        if request.message_id and turn.request.message_id not in (None, request.message_id):
            continue
        if any(scope.by_id.get(call) is turn for line in loop for call in line.tool_ids):
            return turn
        length, end = turn.history
        shared = min(len(end), len(history))  # a window may lose its oldest messages in the course of a loop
        is_same = len(history) <= length and end[len(end) - shared :] == history[len(history) - shared :]
        latest = turn.latest
        is_last = all(each.before is not turn and not each.has_own_history for each in _later(turn))
        if not is_last or (request.previous_id != turn.request.previous_id and not loop):
            continue
        is_soon = request.created_at - latest.request.ended_at <= _RETRY_WITHIN and not latest.answer
        if turn.awaits_tools and is_soon and not is_anonymous and question not in history[length:]:
            return turn  # a hand-off, which may filter the history
        if not is_same:
            continue
        if loop:
            known = [line for call in turn.calls for line in call.loop]
            # A log may keep only the text of a response that also called a tool.
            if not is_anonymous or loop[0] in known or (not known and latest.answer in ("", loop[0].text)):
                return turn
        elif len(history) == length:
            is_first = bool(request.conversation_id) and len(turn.conversation.turns) == 1
            if history or after or request.previous_id or latest.request.has_failed or (is_soon and not is_anonymous):
                return turn
            if is_first and not request.provider_history:
                return turn
    return None


def _later(turn: Turn) -> list[Turn]:
    turns = turn.conversation.turns[-_NEAREST_TURNS:]
    return turns[turns.index(turn) + 1 :] if turn in turns else turns
