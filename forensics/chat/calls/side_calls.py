"""Telling the calls that an app makes for itself from those that answer a person, by what becomes of each.

A person's message comes back in the next history. A summariser's prompt never does, and quotes what was said.
"""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import timedelta
from itertools import islice
from typing import Any

from forensics.chat.calls.dialogue import Dialogue, Line
from forensics.chat.calls.scripts import cue_of
from forensics.chat.calls.turns import TELLING_CHARS, Call, Scope, Turn, is_other_prompt
from forensics.chat.values import decoded

_BESIDE = timedelta(seconds=15)  # an app's own calls come with a turn's, and a person takes longer
_AT_ONCE = timedelta(seconds=1)
_QUOTED_WITHIN = timedelta(minutes=2)
_LONGEST_TOOL = timedelta(minutes=30)
_NEAREST = 6
_TASK_CHARS = 120
_NOT_WORD = re.compile(r"\\[nrt]|[\W_]+")


def starts_sub_agent(sent: Dialogue, call: Call, question: Line, scope: Scope) -> tuple[Turn, Call] | None:
    """The turn, and its call, whose tool was given this question as its task."""
    is_owned = bool(sent.request.user_id or sent.request.conversation_id)
    is_opening = len(sent.lines) <= 2
    for nearness, turn in enumerate(reversed(scope.recent)):
        latest = turn.latest
        if not is_opening and question.text not in turn.delegated:
            continue
        if latest.answer or sent.request.created_at - turn.calls[-1].request.ended_at > _LONGEST_TOOL:
            continue
        if question.text in turn.delegated and call.instructions != latest.instructions:
            return turn, turn.delegated[question.text]
        if question.text == turn.question or any(line.text in scope.by_question for line in sent.lines[-3:]):
            continue
        for asking in (each for each in reversed(turn.calls[-_NEAREST:]) if each.reply and each.reply.tool_ids):
            if asking.reply and _sets_task(asking.reply.tool_text, question.text) and is_opening:
                return turn, asking
        is_other = len(sent.lines) == 1 and is_other_prompt(call.instructions, latest.instructions)
        is_soon = sent.request.created_at - turn.calls[-1].request.ended_at <= _BESIDE
        if is_owned and not nearness and turn.awaits_tools and is_other and is_soon and call.instructions:
            return turn, latest
    return None


def note_use(sent: Dialogue, new: Turn, shown: list[Turn], scope: Scope) -> Turn | None:
    """Mark the calls whose output this one holds in place of an exchange. Returns a turn whose summary it holds."""
    if not shown and (unlogged := _unlogged_summary(sent, scope)):
        unlogged.reply_used, unlogged.replaces_history = "whole", True
        return unlogged
    places = (*sent.lines[:3], *(line for line in sent.lines[3:][-2:-1] if line.role == "user"))
    summarised, texts = None, [*sent.instructions, *(line.text for line in places), new.sent_as]
    for turn in islice(reversed(scope.recent), _NEAREST):
        output = turn.latest.answer
        if turn.reply_used or len(output) < TELLING_CHARS or (turn.is_carried and turn not in shown):
            continue
        # An order in the system's name follows the last exchange, whose question is then not the call's own.
        is_order = any(output in t for t in sent.instructions) and turn.before and _is_other_task(turn, turn.before)
        is_asked = any(line.text == turn.question for line in reversed(sent.lines)) and not is_order
        if is_asked or any(turn.question in text for text in texts if not is_order):
            continue
        if is_read_by_a_side_call(turn, sent):
            continue
        is_reply = turn.has_own_history and any(line[:2] == ("assistant", output) for line in sent.lines)
        # A summary may come back in the assistant's name, at once and without the order that it answers.
        is_reply &= not (turn is scope.recent[-1] and turn.before and _is_other_task(turn, turn.before))
        if output != new.sent_as and not is_reply and any(output in text for text in texts):
            turn.reply_used = "whole"
            new.holds = turn if output in new.question else new.holds
            quoted = [each for each in scope.recent if each is not turn and _holds(turn.sent_as, each.question)]
            held = {line.text for line in sent.lines}
            # An app may keep the first message, or all of the user's.
            oldest = (quoted[0].question, quoted[0].latest.answer) if quoted else ()
            turn.replaces_history = not quoted or not held.issuperset(filter(None, oldest))
            summarised = turn if turn.before and turn.replaces_history else summarised
        elif not turn.is_carried and any(_holds(text, piece) for piece in entries_of(output) for text in texts):
            turn.reply_used = "in part"
    return summarised


def is_read_by_a_side_call(turn: Turn, sent: Dialogue) -> bool:
    """It ran under the chat's own prompt, and this call runs under another."""
    if not (turn.before and turn.has_own_history and sent.instructions) or turn.latest.answer in sent.instructions[0]:
        return False
    return not _is_other_task(turn, turn.before) and is_other_prompt(sent.instructions[0], turn.latest.instructions)


def _unlogged_summary(sent: Dialogue, scope: Scope) -> Turn | None:
    """With no responses in the log: the history goes to another task, and at once the chat has a text in its place."""
    turn = scope.recent[-1] if scope.recent and (sent.request.user_id or sent.request.conversation_id) else None
    if not turn or not turn.before or len(turn.calls) > 1 or turn.latest.reply or turn.is_carried:
        return None
    usual, prompt = turn.before.latest.instructions, sent.instructions[0] if sent.instructions else ""
    has_more = len(sent.instructions) + len(sent.lines) > 2 or len(prompt) > len(usual) + TELLING_CHARS
    is_at_once = sent.request.created_at - turn.request.ended_at <= _BESIDE
    is_between = _is_other_task(turn, turn.before) and not is_other_prompt(prompt[: len(usual)], usual)
    return turn if has_more and is_at_once and is_between else None


def set_side_calls_apart(turns: list[Turn]) -> None:
    """Give a `purpose` and a `host` to those of one owner's turns, in order of time, that no person opened."""
    skipped = Counter(turn.sent_as for turn in turns if turn.is_skipped and not turn.is_carried)
    carried = {turn.sent_as for turn in turns if turn.is_carried and not turn.reply_used}
    structured = {turn.conversation for turn in turns if turn.has_own_history}
    orders = {turn.sent_as for turn in turns if turn.purpose and _is_long(turn.sent_as)} - carried
    for place, turn in enumerate(turns):
        _mark_siblings(turn)
        if not turn.purpose and turn.before and turn.sent_as in orders:  # its summary was not used, or not yet
            turn.host, turn.purpose = turn.before, "summary"
        if turn.purpose or (turn.is_carried and not turn.reply_used):
            continue
        nearby = [*reversed(turns[max(0, place - 4 * _NEAREST) : place]), *turns[place + 1 : place + 4 * _NEAREST]]
        nearby = [other for other in nearby if not other.purpose and _may_serve(turn, other)]
        if turn.has_own_history:
            is_routine = skipped[turn.sent_as] > 1 and turn.sent_as not in carried and _is_long(turn.sent_as)
            following = next((other for other in nearby if other.at > turn.at), None)
            host = _host_of_instruction(turn, following, is_routine=is_routine)
        else:
            host = next((other for other in nearby if _works_on(turn, other, other.conversation in structured)), None)
            host = host or _host_by_time(turn, nearby)
        if host:
            turn.host, turn.purpose = host, _purpose(turn)
    _mark_candidates(turns)
    _mark_colleagues(turns)
    _mark_namesakes([turn for turn in turns if turn.request.message_id and not turn.purpose])
    _mark_mirrors([turn for turn in turns if not turn.purpose])


def _may_serve(turn: Turn, other: Turn) -> bool:
    own, theirs = turn.request, other.request
    return own.user_id in (None, theirs.user_id) and own.conversation_id in (None, theirs.conversation_id)


def _is_other_task(turn: Turn, other: Turn) -> bool:
    task = (turn.own_calls or turn.calls)[0].instructions
    if not task and (cue := cue_of(turn.sent_as)) and cue_of(other.sent_as) not in (None, cue):
        return is_other_prompt(turn.sent_as.partition("\n")[0], other.sent_as.partition("\n")[0])
    return all(is_other_prompt(task, call.instructions) for call in other.own_calls[:3])


def _opens_otherwise(call: Call, other: Call) -> bool:
    """Two prompts may hold the same memories, but they open with their tasks."""
    return is_other_prompt(call.instructions[:_TASK_CHARS], other.instructions[:_TASK_CHARS])


def _is_chat(turn: Turn) -> bool:
    return turn.has_own_history or (turn.is_carried and not turn.reply_used)


def _host_of_instruction(turn: Turn, following: Turn | None, *, is_routine: bool) -> Turn | None:
    """The history with an order after it, such as to sum it up. An edited message is left behind in the same way."""
    host = turn.before
    while host and host.host:
        host = host.host
    if not host or len(turn.calls) > 1:
        return None
    is_at_once = turn.at - host.calls[-1].request.ended_at <= _BESIDE
    # If the summary was empty, nothing shows it but that the chat goes on under its own prompt.
    is_resumed = following is not None and not turn.latest.answer and not _is_other_task(following, host)
    is_left = is_at_once and (is_routine or ((turn.is_skipped or is_resumed) and _is_other_task(turn, host)))
    return host if is_left or turn.reply_used == "whole" else None


def _works_on(turn: Turn, other: Turn, has_structure: bool) -> bool:
    """Whether a call with no history of its own is about what was said in another turn."""
    text, answer = turn.sent_as, other.latest.answer
    is_other = _is_other_task(turn, other)
    if text == other.question and other.has_own_history and abs(turn.at - other.at) <= _BESIDE:
        is_other |= _opens_otherwise(turn.calls[0], other.calls[0])
    if (
        other.at <= turn.at
        and _holds(text, other.question)
        and (not answer or answer in text)
        and text != other.sent_as
    ):
        # An app that writes the history into each prompt sends the same, and does so at every turn.
        return is_other or (has_structure and not turn.calls[0].instructions)
    if not is_other or abs(turn.at - other.at) > _QUOTED_WITHIN:
        return other.at <= turn.at and is_other and _holds(text, answer)
    if other.at <= turn.at and _holds(text, answer):
        return True
    is_owned = turn.request.user_id or turn.request.conversation_id
    if not is_owned and text == other.sent_as and turn.calls[-1].loop and turn.latest.answer:
        return False  # it used tools and answered, so the same words were put to another agent
    is_typed_so_far = len(text) >= TELLING_CHARS // 2 and other.question.startswith(text)
    is_about = _holds(text, other.question) or _holds(other.sent_as, text) or is_typed_so_far
    # A message too short to be told inside another text may still be a whole line of it.
    is_about = is_about or (abs(turn.at - other.at) <= _BESIDE and other.question in text.splitlines()[1:])
    is_about = is_about or (bool(is_owned) and text == other.question)
    return is_about and (_is_chat(other) or _weight(other) > _weight(turn))


def _host_by_time(turn: Turn, nearby: list[Turn]) -> Turn | None:
    """Another task for the same person, in the moments around a turn of the chat, and never heard of again."""
    if not (turn.request.user_id or turn.request.conversation_id) or len(turn.calls) > 1:
        return None
    beside = [other for other in nearby if other.at - _BESIDE <= turn.at <= other.calls[-1].request.ended_at + _BESIDE]
    chat = [other for other in nearby if _is_chat(other)]
    if not all(_is_other_task(turn, other) for other in chat):
        return None
    return min((other for other in beside if other in chat), key=lambda other: abs(other.at - turn.at), default=None)


def _weight(turn: Turn) -> tuple[bool, int]:
    """Of two calls on one message, the answer is the one in prose, and the longer."""
    return isinstance(decoded(turn.latest.answer), str), len(turn.latest.answer)


def _purpose(turn: Turn) -> str:
    if turn.reply_used == "whole":
        return "summary" if turn.replaces_history else "memory"
    return "memory" if turn.reply_used else "other"


def _mark_siblings(turn: Turn) -> None:
    """Calls that were sent the same history for different tasks, such as routing and answering, are no retries."""
    answered = [call for call in turn.calls if call.answer and not call.parent]
    if not answered or (len(answered) < 2 and answered[0] is turn.calls[-1]):
        return
    kept = {line.text for line in turn.sent_back}
    usual = turn.before.own_calls[-1].instructions if turn.before else None
    main = max(
        reversed(answered),
        key=lambda call: (call.answer in kept, call.instructions == usual, len(call.answer) > 4 * TELLING_CHARS),
    )
    afterwards = turn.calls[turn.calls.index(main) + 1 :] if main.answer in kept else []
    for call in (*answered, *(each for each in afterwards if each.reply and not each.parent)):
        # Two agents may both speak in a turn, and a later history then has both replies.
        is_spoken = call.reply is not None and call.reply.text in kept - {main.answer, ""}
        if (is_other_prompt(call.instructions, main.instructions) or _opens_otherwise(call, main)) and not is_spoken:
            call.purpose = call.purpose or "other"


def _mark_candidates(turns: list[Turn]) -> None:
    """Some apps ask for several answers at once at most turns, and keep one."""
    chat = [turn for turn in turns if not turn.purpose]
    answered = ((turn, [call for call in turn.own_calls if call.answer]) for turn in chat if turn.calls[1:])
    sampled = {
        turn: calls
        for turn, calls in answered
        if calls[1:] and calls[-1].request.created_at - calls[0].request.created_at < _AT_ONCE
    }
    for turn, calls in sampled.items() if 2 * len(sampled) > max(len(chat), 4) else ():
        kept = {line.text for line in turn.sent_back}
        if any(call.answer in kept for call in calls):
            for call in calls:
                call.purpose = None if call.answer in kept else "other"


def _mark_colleagues(turns: list[Turn]) -> None:
    """Several calls under these instructions were side calls, and no answer under them ever came back as a reply."""
    tasks: dict[str, list[Turn]] = defaultdict(list)
    for turn in turns:
        tasks[turn.calls[0].instructions].append(turn)
    for task, own in tasks.items():
        rest = [turn for turn in own if not turn.purpose]
        if not (task and rest) or len(own) - len(rest) < 2 or any(map(_came_back, own)):
            continue
        others = [turn for turn in turns if not turn.purpose and turn.calls[0].instructions != task]
        for turn in rest:
            place = bisect_left(others, turn.at, key=lambda other: other.at)
            near = [each for each in others[max(0, place - _NEAREST) : place + _NEAREST] if _may_serve(turn, each)]
            host = min(near, key=lambda other: abs(other.at - turn.at), default=None)
            if host and abs(host.at - turn.at) <= _LONGEST_TOOL and _is_other_task(turn, host):
                turn.host, turn.purpose = (
                    host,
                    Counter(each.purpose for each in own if each.purpose).most_common()[0][0],
                )


def _came_back(turn: Turn) -> bool:
    return len(turn.calls) > 1 or any(line.text == turn.latest.answer for line in turn.sent_back)


def _mark_namesakes(turns: list[Turn]) -> None:
    """The log says that these calls were for one message."""
    named: dict[tuple[str | None, ...], list[Turn]] = defaultdict(list)
    for turn in turns:
        named[turn.request.user_id, turn.request.conversation_id, turn.request.message_id].append(turn)
    for alike in (each for each in named.values() if len(each) > 1):
        main = max(reversed(alike), key=lambda turn: (turn.is_carried and not turn.reply_used, turn.has_own_history))
        for turn in alike:
            if turn is not main and abs(turn.at - main.at) <= _QUOTED_WITHIN:
                turn.host, turn.purpose = main, _purpose(turn)


def _mark_mirrors(turns: list[Turn]) -> None:
    """A model that plays the user has a conversation of its own, in which the two sides are swapped."""
    threads: dict[Turn, list[Turn]] = defaultdict(list)
    roots: dict[Turn, Turn] = {}
    for turn in turns:
        roots[turn] = roots.get(turn.before, turn) if turn.before else turn
        threads[roots[turn]].append(turn)
    said_by = {(turn.conversation, turn.latest.answer): roots[turn] for turn in turns if turn.latest.answer}
    echoes = Counter((roots[turn], said_by.get((turn.conversation, turn.question))) for turn in turns)
    for (own, other), count in echoes.items():
        if not other or other is own or 2 * count < len(threads[own]):
            continue
        # The agent is the one with tool steps, or else the one that did not speak first.
        player, agent = sorted((own, other), key=lambda root: (sum(len(turn.calls) for turn in threads[root]), root.at))
        is_only_opening = player is other and threads[other] == [other] and len(own.calls) > 1
        for turn in threads[player] if (echoes[other, own] or is_only_opening) and not agent.host else ():
            turn.host, turn.purpose = agent, "other"


def _is_long(text: str) -> bool:
    return len(text) >= 2 * TELLING_CHARS


def _holds(text: str, part: str) -> bool:
    return len(part) >= TELLING_CHARS and part in text


def _sets_task(tool_text: str, question: str) -> bool:
    """The task is an argument, perhaps inside a template."""
    task = _NOT_WORD.sub("", question[:2000])
    if _holds(_NOT_WORD.sub("", tool_text), task):
        return True
    arguments = (decoded(call.partition("(")[2].removesuffix(")")) for call in tool_text.splitlines())
    return any(_is_long(text) and text in question for each in arguments for text in _strings(each))


def entries_of(output: str) -> Iterator[str]:
    """The entries of a list of facts, in JSON or a line each."""
    value = decoded(output.removeprefix("```json").strip("`\n "))
    if not isinstance(value, str):
        yield from islice(_strings(value), 20)
    elif "\n" in value:
        yield from (line.lstrip("-*• ") for line in value.splitlines()[:20])


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _strings(each)
