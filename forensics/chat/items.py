"""One item of a request, in any of the common chat formats."""

from typing import Any, NamedTuple

from pydantic_core import from_json

from forensics.chat.parser import text_of
from forensics.ingest.columns.roles import known_role

_CALL_PARTS = ("tool_use", "tool_call", "tool-call", "function_call", "custom_tool_call")
_RESULT_PARTS = ("tool_result", "tool-result", "tool_call_response", "function_call_output", "custom_tool_call_output")


class Item(NamedTuple):
    """A role of None marks what is no message. An id that the log left out is the empty string."""

    role: str | None
    text: str = ""
    calls: tuple[str, ...] = ()
    answers: tuple[str, ...] = ()


def parse_item(raw: str) -> Item:
    try:
        return item_of(from_json(raw))
    except ValueError:
        return Item(None)


def item_of(value: object) -> Item:
    if isinstance(value, list) and len(value) == 2:
        value = {"role": value[0], "content": value[1]}
    if not isinstance(value, dict):
        return Item(None)
    named, kind = value.get("role"), value.get("type")
    if named is None and (kind in _CALL_PARTS or kind in _RESULT_PARTS):
        return _of_parts("assistant", [value])
    if named is None and kind == "reasoning":
        return Item("assistant")
    if kind == "constructor" and isinstance(value.get("kwargs"), dict):  # as LangChain's dumps() writes a message
        return item_of(value["kwargs"])
    role = known_role(str(named or kind))
    if isinstance(value.get("data"), dict):
        value = value["data"]
    if role is None or not value.keys() & {"content", "parts", "text", "tool_calls", "function_call"}:
        return Item(None)
    if value.get("name") in ("example_user", "example_assistant") or value.get("example") is True:
        role = "system"
    item = _of_parts(role, value.get("content") or value.get("parts") or value.get("text"))
    listed = value.get("tool_calls")
    calls = tuple(_call_id(call) for call in listed if isinstance(call, dict)) if isinstance(listed, list) else ()
    answers = (str(value.get("tool_call_id") or ""),) if role == "tool" and not item.answers else item.answers
    return Item(item.role, item.text, item.calls + calls + (("",) if value.get("function_call") else ()), answers)


def _of_parts(role: str, content: object) -> Item:
    said, results, calls, answers = [], [], [], []
    for part in content if isinstance(content, list) else [] if content is None else [content]:
        if not isinstance(part, dict):
            said.append(str(part))
        elif part.get("type") in _CALL_PARTS or _has(part, "functionCall", "function_call"):
            calls.append(_call_id(part))
        elif part.get("type") in _RESULT_PARTS or _has(part, "functionResponse", "function_response"):
            answers.append(_call_id(part))
            results.append(_of_parts("tool", part.get("content") or part.get("output")).text)
        elif text := text_of([part]):
            said.append(text)
    if answers and not said:
        return Item("tool", "\n".join(results), tuple(calls), tuple(answers))
    return Item(role, "\n".join(said), tuple(calls), tuple(answers))


def _has(part: dict[str, Any], in_json: str, in_python: str) -> bool:
    """Gemini's Python client spells its keys otherwise, and writes the unused ones as null."""
    return part.get(in_json, part.get(in_python)) is not None


def _call_id(part: dict[str, Any]) -> str:
    return str(next((part[name] for name in ("call_id", "tool_use_id", "toolCallId", "id") if part.get(name)), ""))


def items_of_body(body: str | None) -> list[Any] | None:
    try:
        return items_in(from_json(body)) if body else None
    except ValueError:
        return None


def items_in(document: object) -> list[Any] | None:
    """A system prompt that is sent apart from the messages comes first."""
    if isinstance(document, dict):
        system = document.get("system") or document.get("instructions")
        if gemini := document.get("systemInstruction") or document.get("system_instruction"):
            system = gemini.get("parts") if isinstance(gemini, dict) else gemini
        listed = document.get("messages") or document.get("input") or document.get("contents")
        if isinstance(listed, list):
            return [{"role": "system", "content": system}, *listed] if system else listed
    return document if isinstance(document, list) else None
