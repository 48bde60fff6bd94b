"""Any API's messages as those of OpenAI's Chat Completions, which nearly every endpoint accepts."""

from collections.abc import Iterable, Iterator
from itertools import count
from typing import Any

from forensics.chat.message import Message, parse_message
from forensics.chat.values import as_list, as_object

_ROLES = ("system", "developer", "user", "assistant", "tool")
_KEYS = {"role", "content", "name", "tool_calls", "tool_call_id"}
_PARTS = ("text", "image_url", "input_audio", "file", "refusal")


def to_chat_completions(items: Iterable[Any], *, invent_ids: bool = True) -> list[dict[str, Any]]:
    """`items` are Messages, or JSON as logged. What is valid already stays as it is, and what is opaque is left out.

    An endpoint needs an id on each call and result, which Gemini does not give. Evidence is kept without.
    """
    converted: list[dict[str, Any]] = []
    for item in items:
        if _is_valid(item):
            converted.append(dict(item))
            continue
        for new in _converted(item if isinstance(item, Message) else parse_message(item)):
            if "tool_calls" in new and not new["content"] and converted and converted[-1].get("tool_calls"):
                # Parallel calls, which the Responses API lists one by one.
                converted[-1]["tool_calls"] = converted[-1]["tool_calls"] + new["tool_calls"]
            else:
                converted.append(new)
    _pair_ids(converted, invent_ids)
    return converted


def _is_valid(item: Any) -> bool:
    if not isinstance(item, dict) or item.get("role") not in _ROLES or not item.keys() <= _KEYS:
        return False
    content, calls = item.get("content"), [as_object(call) for call in as_list(item.get("tool_calls"))]
    parts = [as_object(part) for part in as_list(content)]
    has_parts = parts and all(part.get("type") in _PARTS and part.keys() == {"type", part["type"]} for part in parts)
    has_calls = calls and all(call.get("id") and call.get("type") and _has_arguments(call) for call in calls)
    has_content = isinstance(content, str) or has_parts or (content is None and has_calls)
    is_linked = item["role"] != "tool" or item.get("tool_call_id")
    return bool(has_content and is_linked and (has_calls or "tool_calls" not in item))


def _has_arguments(call: dict[str, Any]) -> bool:
    return isinstance(as_object(call.get("function")).get("arguments"), str)


def _converted(message: Message) -> Iterator[dict[str, Any]]:
    calls = [
        {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments or "{}"}}
        for call in message.calls
    ]
    if calls:
        yield {"role": "assistant", "content": "" if message.results else message.text, "tool_calls": calls}
    for result in message.results:
        yield {"role": "tool", "content": result.text, "tool_call_id": result.call_id}
    if message.role not in (None, "tool") and (message.text if message.results else not calls):
        yield {"role": message.role, "content": message.text}


def _pair_ids(messages: list[dict[str, Any]], invent_ids: bool) -> None:
    """Results answer calls in order where their ids cannot say."""
    invented = (f"call_{number}" for number in count(1))
    waiting: list[dict[str, Any]] = []
    for message in messages:
        if "tool_calls" in message:
            message["tool_calls"] = waiting = [dict(call) for call in message["tool_calls"]]
            for call in waiting:
                call["id"] = call["id"] or (next(invented) if invent_ids else None)
            waiting = waiting.copy()
        elif message["role"] == "tool":
            given = message.pop("tool_call_id")
            call = next((call for call in waiting if call["id"] == given), waiting[0] if waiting else {})
            # Some instrumentation records a Responses API call under the item's id, which its result does not carry.
            if str(call.get("id")).startswith("fc_") and str(given).startswith("call_"):
                call["id"] = given
            waiting = [other for other in waiting if other is not call]
            if link := given or (invent_ids and (call.get("id") or next(invented))):
                message["tool_call_id"] = link
