"""Turns and requests from a trace: the outermost span says what was asked and answered, the innermost what was sent."""

from collections import defaultdict
from collections.abc import Iterator

from forensics.ingest.products.framework.product import Caveat, Grouping, MessageRow, Result
from forensics.ingest.products.framework.rows import epoch_seconds
from forensics.ingest.products.framework.spans import (
    Span,
    answer_of,
    continues_turn,
    dialogue_of,
    question_of,
    requests_of,
)

_FROM_CALLS = Caveat(
    "Some traces record no input of their own, so their turns are the last user message of a model call, "
    "which may include the app's template."
)
_UNREADABLE = Caveat("Some traces hold no user message that could be recognised, and were skipped.")


def _settle_trace(spans: list[Span]) -> Iterator[Result | Span]:
    user = next((span.user for span in spans if span.user), None)
    conversation = next((span.conversation for span in spans if span.conversation), None)
    spans = [span._replace(user=user, conversation=conversation) for span in spans]
    is_alone = len(spans) == 1
    if (user or conversation or is_alone) and all(span.kind == "call" for span in spans):
        yield from spans  # each call of a tool loop is a trace of its own, so the whole conversation is needed
    else:
        yield from _settle(spans)


def _settle(spans: list[Span]) -> Iterator[Result]:
    tree = _Tree(spans)
    user, conversation = spans[0].user, spans[0].conversation
    if not user:
        user, conversation = conversation or spans[0].trace, None
    turns = _turns(tree.outermost())
    if not turns:
        yield _UNREADABLE
    traces = set()
    for steps in turns:
        first, last = steps[0], steps[-1]
        # Named after the trace, so that exports of it that begin at different spans agree.
        name = first.id if first.trace in traces else first.trace
        traces.add(first.trace)
        calls = [call for step in steps for call in tree.calls(step)]
        if first.kind == "call":
            yield _FROM_CALLS
        answer = answer_of(last) or (answer_of(calls[-1]) if calls else None)
        end = last.end or tree.end(last)
        asked = MessageRow(first.row, f"{name}:q", "user", question_of(first)[0], first.start, user, conversation)
        yield asked._replace(split=not end)
        if answer is not None:
            reply = asked._replace(row=last.row, id=f"{name}:a", role="assistant", content=answer, parent_id=asked.id)
            yield reply._replace(created_at=end or first.start, split=not end)
        for call in calls:
            yield from requests_of(call._replace(user=user, conversation=conversation), asked.id)


def _conversation_key(span: Span) -> str:
    return f"{span.user}/{span.conversation}" if span.user or span.conversation else "".join(dialogue_of(span)[:1])


def _settle_calls(calls: list[Span]) -> Iterator[Result]:
    """Calls that name no owner are one conversation where the history of one goes on from that of another."""
    if calls[0].user or calls[0].conversation:
        yield from _settle(calls)
        return
    conversations: dict[str, list[Span]] = defaultdict(list)
    by_history: dict[tuple[str | None, ...], str] = {}
    for call in sorted(calls, key=_start):
        dialogue = dialogue_of(call)
        earlier = by_history.get(dialogue if continues_turn(call) else dialogue[:-1])
        name = earlier or call.trace
        by_history[dialogue] = by_history[(*dialogue, answer_of(call))] = name
        conversations[name].append(call)
    for spans in conversations.values():
        yield from _settle(spans)


_BY_CONVERSATION = Grouping(Span, key=_conversation_key, settle=_settle_calls)
BY_TRACE = Grouping(Span, key=lambda span: span.trace, settle=_settle_trace, then=_BY_CONVERSATION)


def _turns(steps: list[Span]) -> list[list[Span]]:
    turns: list[list[Span]] = []
    latest = None
    for step in steps:
        question = question_of(step)
        # Where the provider holds the history, a call that returns a tool's result has no question at all.
        is_same = turns and (question == latest or not question[1])
        if is_same and (step.trace == turns[-1][-1].trace or continues_turn(step)):
            turns[-1].append(step)
        elif question[1]:
            turns.append([step])
            latest = question
    return turns


class _Tree:
    """A trace's spans, less whatever runs inside a tool: a sub-agent's prompt is no turn of the user's."""

    def __init__(self, spans: list[Span]) -> None:
        unique = {span.id: span for span in spans}
        self._children: dict[str | None, list[Span]] = defaultdict(list)
        for span in _outside_tools(list(unique.values())):
            self._children[span.parent if span.parent in unique and span.parent != span.id else None].append(span)
        self._above_calls: set[str] = set()
        for span in reversed(self._below(None)):
            if span.parent and (span.kind == "call" or span.id in self._above_calls):
                self._above_calls.add(span.parent)

    def outermost(self) -> list[Span]:
        """Spans with a user's message, and none above them. Steps that reach no model, like a search, are not asked."""
        found, pending = [], list(self._children[None])
        while pending:
            span = pending.pop()
            converses = span.parent is None or span.kind == "call" or span.id in self._above_calls
            if converses and (question_of(span)[1] or continues_turn(span)):
                found.append(span)
            else:
                pending += self._children[span.id]
        return sorted(found, key=_start)

    def calls(self, top: Span) -> list[Span]:
        """Innermost only, since some SDKs wrap each call in another."""
        spans = [top, *self._below(top.id)]
        return sorted((span for span in spans if span.kind == "call" and span.id not in self._above_calls), key=_start)

    def end(self, top: Span) -> str | None:
        return max((span.end for span in self._below(top.id)), key=lambda end: epoch_seconds(end) or 0, default=None)

    def _below(self, parent: str | None) -> list[Span]:
        spans = list(self._children[parent])
        for span in spans:
            spans += self._children[span.id]
        return spans


def _outside_tools(spans: list[Span]) -> Iterator[Span]:
    """In order of time. Some instrumentation hangs a sub-agent on the root, where only its times give it away."""
    tool_until = 0.0
    for span in sorted(spans, key=lambda span: (_start(span), span.kind == "tool")):
        end = epoch_seconds(span.end)
        if span.kind == "tool":
            tool_until = max(tool_until, end or 0)
        elif end is None or end > tool_until or _start(span) >= tool_until:
            yield span


def _start(span: Span) -> float:
    return epoch_seconds(span.start) or 0
