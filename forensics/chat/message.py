"""One message in the JSON of any model API or framework.

OpenAI Chat and Responses, Anthropic, Bedrock, Gemini, LangChain, LlamaIndex, Vercel, OpenTelemetry and OpenInference.
"""

from typing import Any, NamedTuple

from forensics.chat.roles import known_role
from forensics.chat.values import as_list, as_object, as_text, first_of, unflattened
from forensics.config.vocabulary import Role

TEXT_PARTS = ("text", "input_text", "output_text", "audio_transcription", "refusal")
_CALL_PARTS = ("tool_use", "tool_call", "tool-call", "function_call", "custom_tool_call")
_RESULT_PARTS = ("tool_result", "tool-result", "tool_call_response", "function_call_output", "custom_tool_call_output")
_CALL_ID = ("call_id", "tool_call_id", "toolCallId", "tool_use_id", "toolUseId", "id")
_CONTENT = ("content", "parts", "contents", "blocks", "text", "refusal")
_MESSAGE_KEYS = frozenset((*_CONTENT, "tool_calls", "function_call"))


class ToolCall(NamedTuple):
    id: str  # empty if the log left it out
    name: str = ""
    arguments: str = ""


class ToolResult(NamedTuple):
    call_id: str  # empty if the log left it out
    text: str = ""


class Message(NamedTuple):
    """The text of a tool's message is that of its results. An opaque item has no role, only the `kind` that it gave."""

    role: Role | None
    text: str = ""
    calls: tuple[ToolCall, ...] = ()
    results: tuple[ToolResult, ...] = ()
    kind: str = ""

    @property
    def is_opaque(self) -> bool:
        return self.role is None

    @property
    def calls_as_text(self) -> str:
        return "\n".join(f"{call.name}({call.arguments})" for call in self.calls)

    @property
    def tool_call_ids(self) -> list[str] | None:
        return list(dict.fromkeys(tool[0] for tool in (*self.calls, *self.results) if tool[0])) or None


def parse_message(value: Any) -> Message:
    """Never fails: what is no message, such as reasoning or a search that the provider ran, is opaque."""
    item, speaker = _unwrapped(value)
    role = known_role(speaker)
    if "role" not in item and (role is None or speaker in _RESULT_PARTS):
        bare = _message("assistant", [item])  # the Responses API lists calls and results beside the messages
        if bare.calls or bare.results:
            return bare
    content = next((item[key] for key in _CONTENT if item.get(key)), None)
    if role is None or _MESSAGE_KEYS.isdisjoint(item):
        return Message(None, text_of(content) if "role" in item else "", kind=speaker)
    if item.get("name") in ("example_user", "example_assistant") or item.get("example") is True:
        role = "system"
    message = _message(role, content)
    extra = as_object(item.get("additional_kwargs"))
    if role == "tool" and not message.results:
        call_id = first_of(item, "tool_call_id", "toolCallId") or extra.get("tool_call_id")
        text = message.text or as_text(content) or ""
        return Message(role, text, (), (ToolResult(as_text(call_id) or "", text),))
    calls = _listed_calls(item) or _listed_calls(extra)
    return message._replace(calls=calls) if calls else message


def text_of(content: Any) -> str:
    """The words of a string or a list of parts, without images, reasoning or tool traffic."""
    if isinstance(content, list):
        return "\n".join(filter(None, map(_part_text, content)))
    return (_part_text(content) if isinstance(content, dict) else None) or as_text(content) or ""


def _unwrapped(value: Any) -> tuple[dict[str, Any], str]:
    """The object that holds the content, and its word for who spoke."""
    if isinstance(value, list) and len(value) == 2 and isinstance(value[0], str):
        return {"role": value[0], "content": value[1]}, value[0]
    item = as_object(value)
    if "message.role" in item:  # OpenInference
        item = as_object(unflattened(item))
    if "role" not in item and "role" in as_object(item.get("message")):
        item = item["message"]
    # LangChain names the role by `type`, or by the class at the end of `id`.
    named = as_list(item.get("id"))[-1:] or [item.get("type")]
    if "content" not in item:
        item = as_object(item.get("kwargs") or item.get("data")) or item
    speaker = item.get("role") or named[0] or ("user" if item.keys() == {"parts"} else "")  # Gemini's default
    return item, as_text(speaker) or ""


def _message(role: Role, content: Any) -> Message:
    if isinstance(content, str):
        return Message(role, content)
    parts = [part for part in (content if isinstance(content, list) else [content]) if isinstance(part, dict)]
    calls, results = tuple(filter(None, map(_call, parts))), tuple(filter(None, map(_result, parts)))
    text = text_of(content if isinstance(content, list) or not (calls or results) else parts)
    if results and not calls and (not text or role == "tool"):
        # Anthropic, Bedrock and Gemini hand a tool's result back in the user's name.
        return Message("tool", "\n".join(result.text for result in results), (), results)
    return Message(role, text, calls, results)


def _part_text(part: Any) -> str | None:
    if not isinstance(part, dict):
        return as_text(part)
    part = as_object(part.get("message_content")) or part
    if first_of(part, "type", "content_type", "block_type") not in (None, *TEXT_PARTS) or part.get("thought"):
        return None
    text = first_of(part, "text", "content", "refusal")
    return as_text(text.get("value") if isinstance(text, dict) else text)


def _listed_calls(item: dict[str, Any]) -> tuple[ToolCall, ...]:
    listed = [*as_list(item.get("tool_calls")), *as_list(item.get("invalid_tool_calls"))] or [item.get("function_call")]
    return tuple(_tool_call(as_object(call.get("tool_call")) or call) for call in listed if isinstance(call, dict))


def _call(part: dict[str, Any]) -> ToolCall | None:
    if part.get("type") in _CALL_PARTS:
        return _tool_call(part)
    inner = first_of(part, "functionCall", "function_call", "toolUse") if "role" not in part else None
    inner = _invocation(part) if inner is None else inner
    return None if inner is None else _tool_call(as_object(inner))


def _tool_call(call: dict[str, Any]) -> ToolCall:
    function = as_object(first_of(call, "function", "custom")) or call
    name = first_of(function, "name", "toolName") or str(call.get("type", "")).partition("tool-")[2]
    arguments = first_of(function, "arguments", "args", "input")
    return ToolCall(as_text(first_of(call, *_CALL_ID)) or "", as_text(name) or "", as_text(arguments) or "")


def _result(part: dict[str, Any]) -> ToolResult | None:
    if part.get("type") not in _RESULT_PARTS:
        inner = first_of(part, "functionResponse", "function_response", "toolResult")
        if inner is None and first_of(inner := _invocation(part) or {}, "output", "result", "errorText") is None:
            return None
        part = as_object(inner)
    value = first_of(part, "response", "output", "result", "content", "errorText")
    if isinstance(value, dict) and value.keys() == {"type", "value"}:  # Vercel
        value = value["value"]
    text = text_of(value) if isinstance(value, list) else None
    return ToolResult(as_text(first_of(part, *_CALL_ID)) or "", text or as_text(value) or "")


def _invocation(part: dict[str, Any]) -> dict[str, Any] | None:
    """Vercel's UI messages keep a call and its result in one part, whose type is made from the tool's name."""
    inner = as_object(part.get("toolInvocation")) or part
    return inner if "toolCallId" in inner and "state" in inner else None
