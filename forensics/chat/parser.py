"""One message in the JSON of any model API or framework: OpenAI, Anthropic, Gemini, LangChain, Vercel, OTel."""

from collections import deque
from typing import Any, NamedTuple

from forensics.chat.values import as_list, as_object, as_text

_ROLES = {
    "human": "user",
    "ai": "assistant",
    "model": "assistant",
    "developer": "system",
    "function": "tool",
    **{role: role for role in ("user", "assistant", "system", "tool")},
}
TEXT_PARTS = ("text", "input_text", "output_text", "audio_transcription", "refusal")
_CALL_PARTS = {"tool_call", "tool-call", "tool_use", "function_call"}
_RESULT_PARTS = {"tool_call_response", "tool-result", "tool_result", "function_call_output"}


class ToolCall(NamedTuple):
    id: str | None
    name: str
    arguments: str


class ToolResult(NamedTuple):
    call_id: str | None
    text: str


class Said(NamedTuple):
    role: str
    text: str
    calls: list[ToolCall]
    results: list[ToolResult]

    @property
    def content(self) -> str:
        return self.text or "\n".join(result.text for result in self.results)

    @property
    def tool_call_ids(self) -> list[str] | None:
        return [tool[0] for tool in (*self.calls, *self.results) if tool[0]] or None


def said(value: Any) -> Said | None:
    """None for what is not a message, such as a reasoning item."""
    item = as_object(value)
    if call := _call(item):
        return Said("assistant", "", [call], [])
    if result := _result(item):
        return Said("tool", "", [], [result])
    body = as_object(item.get("kwargs") or item.get("data")) if "content" not in item else item
    body = body or item
    role = _role(item, body)
    if role is None:
        return None
    content = next((body[key] for key in ("content", "parts", "text") if body.get(key)), None)
    parts = [as_object(part) for part in as_list(content)]
    listed = body.get("tool_calls") or as_object(body.get("additional_kwargs")).get("tool_calls")
    calls = [_listed_call(as_object(call)) for call in as_list(listed)] or list(filter(None, map(_call, parts)))
    results = list(filter(None, map(_result, parts)))
    text = text_of(content)
    if role == "tool" and not results:
        return Said(role, "", [], [ToolResult(as_text(body.get("tool_call_id")), text or as_text(content) or "")])
    # Anthropic and Gemini hand a tool's result back in the user's name.
    return Said("tool" if results and not text else role, text, calls, results)


def text_of(content: Any) -> str:
    """The words of a string or a list of parts, without images, reasoning or tool traffic."""
    if isinstance(content, list):
        return "\n".join(filter(None, map(_part_text, content)))
    return (_part_text(content) if isinstance(content, dict) else None) or as_text(content) or ""


def as_sent(messages: list[Said]) -> list[dict[str, Any]]:
    """A prompt in the shape of the `requests` table, which is that of OpenAI's chat completions."""
    items: list[dict[str, Any]] = []
    # Some instrumentation records a Responses API call under the item's id, which its result does not carry.
    misnamed: deque[dict[str, Any]] = deque()
    for message in messages:
        for result in message.results:
            if misnamed and (result.call_id or "").startswith("call_"):
                misnamed.popleft()["id"] = result.call_id
            link = {"tool_call_id": result.call_id} if result.call_id else {}
            items.append({"role": "tool", "content": result.text, **link})
        if message.role == "tool":
            continue
        calls = [
            {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
            for call in message.calls
        ]
        misnamed += (call for call in calls if str(call["id"]).startswith("fc_"))
        if calls and not message.text and items and "tool_calls" in items[-1]:
            items[-1]["tool_calls"] += calls  # parallel calls, which the Responses API lists one by one
        else:
            items.append({"role": message.role, "content": message.text, **({"tool_calls": calls} if calls else {})})
    return items


def _role(item: dict[str, Any], body: dict[str, Any]) -> str | None:
    if isinstance(role := body.get("role"), str):
        return _ROLES.get(role.lower(), role)
    # LangChain names the role by `type`, or by the class at the end of `id`.
    kind = as_list(item.get("id"))[-1:] or [item.get("type")]
    has_content = "content" in body
    return _ROLES.get(str(kind[0]).lower().removesuffix("chunk").removesuffix("message")) if has_content else None


def _part_text(part: Any) -> str | None:
    if not isinstance(part, dict):
        return as_text(part)
    if as_text(part.get("type") or part.get("content_type")) not in (None, *TEXT_PARTS) or part.get("thought"):
        return None
    text = part.get("text", part.get("content", part.get("refusal")))
    return as_text(text.get("value") if isinstance(text, dict) else text)


def _call(part: dict[str, Any]) -> ToolCall | None:
    if as_text(part.get("type")) in _CALL_PARTS:
        return _listed_call(part)
    gemini = None if "role" in part else part.get("function_call") or part.get("functionCall")
    return _listed_call(as_object(gemini)) if gemini else None


def _listed_call(call: dict[str, Any]) -> ToolCall:
    function = as_object(call.get("function")) or call
    return ToolCall(
        _first(call, "call_id", "toolCallId", "id"),
        _first(function, "name", "toolName") or "",
        _first(function, "arguments", "args", "input") or "",
    )


def _result(part: dict[str, Any]) -> ToolResult | None:
    gemini = as_object(part.get("function_response") or part.get("functionResponse"))
    if not gemini and as_text(part.get("type")) not in _RESULT_PARTS:
        return None
    part = gemini or part
    return ToolResult(
        _first(part, "call_id", "toolCallId", "tool_use_id", "id"),
        _first(part, "response", "output", "result", "content") or "",
    )


def _first(item: dict[str, Any], *keys: str) -> str | None:
    return next((as_text(item[key]) for key in keys if item.get(key) is not None), None)
