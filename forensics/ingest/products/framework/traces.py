"""Turns and requests from a trace: the outermost span says what was asked and answered, the innermost what was sent."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from typing import Any, Literal, NamedTuple

from forensics.chat.parser import Said, as_sent, said, text_of
from forensics.ingest.products.framework.product import Caveat, Grouping, Message, Request, Result
from forensics.ingest.products.framework.rows import as_list, as_object, as_text, epoch_seconds, unwrapped

_HOLDS_INPUT = (
    *("messages", "contents", "new_message", "message", "input", "question", "query", "prompt"),
    *("user_input", "user_message", "text", "kwargs", "args"),
)
_HOLDS_OUTPUT = (
    *("choices", "candidates", "messages", "message", "answer", "output", "response", "content", "completion"),
    *("reply", "result", "text"),
)
_WRAPPERS = 4  # levels of them that are searched for messages

_FROM_CALLS = Caveat(
    "Some traces record no input of their own, so their turns are the last user message of a model call, "
    "which may include the app's template."
)
_UNREADABLE = Caveat("Some traces hold no user message that could be recognised, and were skipped.")


class Span(NamedTuple):
    row: int
    trace: str
    id: str
    parent: str | None
    kind: Literal["call", "tool", "step"]  # a call is to a model
    start: str | None
    end: str | None
    user: str | None
    conversation: str | None
    model: str | None
    input: Any
    output: Any
    instructions: Any = None  # a system prompt that is recorded apart from the input


def _settle(spans: list[Span]) -> Iterator[Result]:
    tree = _Tree(spans)
    user = next((span.user for span in spans if span.user), None)
    conversation = next((span.conversation for span in spans if span.conversation), None)
    if not user:
        user, conversation = conversation or spans[0].trace, None
    turns = [list(steps) for _, steps in groupby(tree.outermost(), key=_question)]
    if not turns:
        yield _UNREADABLE
    for steps in turns:
        first, last = steps[0], steps[-1]
        # Named after the trace, so that exports of it that begin at different spans agree.
        name = first.trace if steps is turns[0] else first.id
        calls = [call for step in steps for call in tree.calls(step)]
        if first.kind == "call":
            yield _FROM_CALLS
        answer = _answer(last) or (_answer(calls[-1]) if calls else None)
        end = last.end or tree.end(last)
        asked = Message(first.row, f"{name}:q", "user", _question(first)[0], first.start, user, conversation)
        yield asked._replace(split=not end)
        if answer is not None:
            reply = asked._replace(row=last.row, id=f"{name}:a", role="assistant", content=answer, parent_id=asked.id)
            yield reply._replace(created_at=end or first.start, split=not end)
        for call in calls:
            yield from requests_of(call._replace(user=user, conversation=conversation), asked.id)


BY_TRACE = Grouping(Span, key=lambda span: span.trace, settle=_settle)


def requests_of(call: Span, message_id: str | None) -> Iterator[Request]:
    prompt = _messages(call.input, _HOLDS_INPUT, "user")
    if not prompt:
        return
    wrapper = as_object(unwrapped(call.input))
    settings = as_object(wrapper.get("config"))
    system = call.instructions or wrapper.get("system") or settings.get("system_instruction")
    if system and prompt[0].role != "system":
        prompt.insert(0, Said("system", text_of(unwrapped(system)), [], []))
    owner = (call.user, call.conversation)
    yield Request(call.row, call.id, as_sent(prompt), call.start, *owner, message_id, call.model, _answer(call), True)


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
            if converses and _question(span)[1]:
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


def _question(span: Span) -> tuple[str, int]:
    """The last user message and how many there are: the same for each call of one turn's tool loop."""
    asked = [message.text for message in _messages(span.input, _HOLDS_INPUT, "user") if message.role == "user"]
    return asked[-1] if asked else "", len(asked)


def _answer(span: Span) -> str | None:
    # An agent's output may be its whole state, whose earlier replies do not answer this turn.
    for message in reversed(_messages(span.output, _HOLDS_OUTPUT, "assistant")):
        if message.role == "user":
            break
        if message.role == "assistant" and message.text:
            return message.text
    return None


def _messages(value: Any, holders: tuple[str, ...], role: str, depth: int = 0) -> list[Said]:
    """The messages in an untyped input or output. Bare text is one message of `role`."""
    value = unwrapped(value)
    if isinstance(value, str):
        return [Said(role, value, [], [])] if value else []
    if message := said(value):
        return [message]
    if depth == _WRAPPERS:
        return []
    if isinstance(value, list):
        items = [item for item in as_list(value) if not _defines_tool(item)]
        return [message for item in items for message in _messages(item, holders, role, depth + 1)]
    wrapper = as_object(value)
    if as_text(wrapper.get("type")) == "reasoning":
        return []
    found = (_messages(wrapper[key], holders, role, depth + 1) for key in holders if key in wrapper)
    return next(filter(None, found), [])


def _defines_tool(item: Any) -> bool:
    """Langfuse's LangChain integration appends the tools on offer to the prompt, as if they were messages."""
    item = as_object(item)
    return item.get("role") == "tool" and isinstance(item.get("content"), dict) and "tool_call_id" not in item
