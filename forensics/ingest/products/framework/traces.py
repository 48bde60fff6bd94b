"""Turns and requests from a trace: the outermost span says what was asked and answered, the innermost what was sent.

Where the app has no span of its own, the calls are read as those of a request log are.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from forensics.chat.calls.dialogue import Dialogue, Line, Logged, line_of
from forensics.chat.calls.doubts import IN_ONE_TRACE, MACHINE_TIME, Doubt, reasons_to_doubt
from forensics.chat.calls.placing import Placed, placed_calls
from forensics.chat.calls.turns import Turn
from forensics.chat.request_fields import previous_id
from forensics.ingest.products.framework.product import Caveat, Grouping, MessageRow, Result
from forensics.ingest.products.framework.rows import epoch_seconds
from forensics.ingest.products.framework.span_trees import Tree, start_of
from forensics.ingest.products.framework.spans import (
    Span,
    answer_of,
    is_cut,
    output_of,
    prompt_of,
    question_of,
    requests_of,
)

_FROM_CALLS = Caveat(
    "Some traces record no input of their own, so their turns are the last user message of a model call, "
    "which may include the app's template."
)
_UNREADABLE = Caveat("Some traces hold no user message that could be recognised, and were skipped.")
_CUT = Caveat(
    "A limit on the length of attributes cut some prompts before the user's message, so those turns have no text. "
    "Raise OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT."
)
_UNKNOWN = "\0"  # starts what stands in for a message that was cut off, which is like no other
_EPOCH = datetime(1970, 1, 1)


def _settle_trace(spans: list[Span]) -> Iterator[Result | Span]:
    user = next((span.user for span in spans if span.user), None)
    conversation = next((span.conversation for span in spans if span.conversation), None)
    tree = Tree([span._replace(user=user, conversation=conversation) for span in spans])
    if steps := tree.asking():
        yield from _settle_steps(tree, steps)
    elif not (calls := tree.calls()):
        yield _UNREADABLE
    elif user or conversation or len(calls) == 1:
        yield from calls  # each call may be a trace of its own, so the whole conversation is needed
    else:
        yield from _settle_calls([call._replace(conversation=call.trace) for call in calls])


def _settle_steps(tree: Tree, steps: list[Span]) -> Iterator[Result]:
    """Calls outside those spans, such as for a title, go with the turn before them."""
    turns: list[list[Span]] = []
    for step in steps:
        if turns and question_of(step) == question_of(turns[-1][0]):
            turns[-1].append(step)
        else:
            turns.append([step])
    left = {call.id: call for call in tree.calls()}
    names: list[str] = []
    free_at = None  # when a person could first have answered the turn before
    for first, *rest in turns:
        last = [first, *rest][-1]
        # Named after the trace, so that exports of it that begin at different spans agree.
        names.append(first.id if names else first.trace)
        calls = [left.pop(call.id) for step in (first, *rest) for call in tree.calls(step)]
        own = [call for call in calls if not call.is_in_tool]
        answer = answer_of(last) or (answer_of(own[-1]) if own else None)
        end = last._replace(end=last.end or tree.end(last))
        if free_at and start_of(first) <= free_at:
            yield Doubt(IN_ONE_TRACE, f"{names[-1]}:q", question_of(first)[0])
        free_at = (epoch_seconds(end.end) or start_of(last)) + MACHINE_TIME.total_seconds()
        yield from _exchange(names[-1], first, question_of(first)[0], end, answer, first.trace)
        for call in calls:
            yield from requests_of(call, f"{names[-1]}:q")
    for call in left.values():
        place = sum(start_of(turn[0]) <= start_of(call) for turn in turns[1:])
        yield from requests_of(call, f"{names[place]}:q", None if call.is_in_tool else "other")


def _exchange(name: str, first: Span, question: str, last: Span, answer: str | None, trace: str) -> Iterator[Result]:
    """`trace` stands in for an owner that the spans do not name."""
    owner = (first.user, first.conversation) if first.user else (first.conversation or trace, None)
    asked = MessageRow(first.row, f"{name}:q", "user", question, first.start, *owner, split=not last.end)
    yield asked
    if answer is not None:
        reply = asked._replace(row=last.row, id=f"{name}:a", role="assistant", content=answer, parent_id=asked.id)
        yield reply._replace(created_at=last.end or first.start)


def _conversation_key(span: Span) -> str:
    if span.user or span.conversation:
        return f"{span.user}/{span.conversation}"
    return next((message.text for message in prompt_of(span) if message.role == "user"), "")


def _settle_calls(calls: list[Span]) -> Iterator[Result]:
    calls = sorted({call.id: call for call in calls}.values(), key=start_of)
    turns, placed = placed_calls(_dialogue(number, call) for number, call in enumerate(calls))
    yield _FROM_CALLS if turns else _UNREADABLE
    heads = _heads(turns, calls)
    lasts = {head: turn for turn, head in heads.items()}
    names: dict[Turn, str] = {}
    traces: set[str] = set()
    reasons, per_trace = reasons_to_doubt(turns), Counter(calls[turn.request.seq].trace for turn in lasts)
    for turn, last_turn in lasts.items():
        first, last = calls[turn.request.seq], calls[last_turn.own_calls[-1].request.seq]
        names[turn] = first.id if first.trace in traces else first.trace
        traces.add(first.trace)
        if is_unknown := turn.question.startswith(_UNKNOWN):
            yield _CUT
        question = "" if is_unknown else turn.question
        if reason := IN_ONE_TRACE if per_trace[first.trace] > 1 else reasons.get(turn):
            yield Doubt(reason, f"{names[turn]}:q", question)
        yield from _exchange(names[turn], first, question, last, answer_of(last), _first_trace(turn, calls))
    for each in sorted(placed, key=lambda each: each.call.request.seq):
        if each.turn:
            name = None if each.purpose else f"{names[heads[each.turn]]}:q"
            yield from requests_of(_as_placed(each, calls), name, each.purpose)


def _as_placed(placed: Placed, calls: Sequence[Span]) -> Span:
    call = calls[placed.call.request.seq]
    if placed.turn and not (call.user or call.conversation):
        call = call._replace(conversation=_first_trace(placed.turn, calls))
    return call._replace(started_by=call.started_by or placed.parent_id)


def _first_trace(turn: Turn, calls: Sequence[Span]) -> str:
    return calls[turn.conversation.first.seq].trace


def _heads(turns: list[Turn], calls: Sequence[Span]) -> dict[Turn, Turn]:
    """The steps of a pipeline share a trace, and each has its own task and no history. They are one turn."""
    heads: dict[Turn, Turn] = {}
    for before, turn in zip([None, *turns], turns, strict=False):
        heads[turn] = turn
        if before and calls[before.request.seq].trace == calls[turn.request.seq].trace:
            is_other = turn.calls[0].instructions != before.calls[-1].instructions
            is_step = is_other and not (turn.before or turn.has_own_history or turn.is_carried or before.is_carried)
            heads[turn] = heads[before] if is_step else turn
    return heads


def _dialogue(number: int, call: Span) -> Dialogue:
    prompt, output = prompt_of(call), [message for message in output_of(call) if not message.compacts]
    lines = [
        line_of(message.role, message.text, message.tool_ids, message.tool_text, message.parts)
        for message in prompt
        if message.role and message.role != "system" and not message.compacts
    ]
    if is_cut(call.input):
        lines.append(Line("user", f"{_UNKNOWN}{call.id}"))
    ids = tuple(each for message in output for each in message.tool_ids)
    tool_text = "\n".join(filter(None, (message.calls_as_text for message in output)))
    reply = Line("assistant", answer_of(call) or "", ids, tool_text) if output else None
    start, end = (_EPOCH + timedelta(seconds=epoch_seconds(time) or start_of(call)) for time in (call.start, call.end))
    previous = previous_id(call.settings or {})
    request = Logged(
        *(number, 0, call.row, call.id, None, start, end, None, call.user, call.conversation),
        provider_history=bool(previous or call.hides_chain),
        response_id=call.response_id,
        previous_id=previous,
        parent_id=call.started_by,
        purpose="other" if call.is_in_tool and not call.started_by else None,
    )
    instructions = [message.text for message in prompt if message.role == "system"]
    return Dialogue(request, instructions, lines, reply, any(message.compacts for message in prompt))


_BY_CONVERSATION = Grouping(Span, key=_conversation_key, settle=_settle_calls)
BY_TRACE = Grouping(Span, key=lambda span: span.trace, settle=_settle_trace, then=_BY_CONVERSATION)
