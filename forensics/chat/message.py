"""One message in the JSON of any model API or framework.

OpenAI Chat and Responses, Anthropic, Bedrock, Gemini, LangChain, LlamaIndex, Vercel, OpenTelemetry and OpenInference.
"""

from typing import Any, NamedTuple

from forensics.chat.parts import (
    CUT_TEXT,
    TEXT_PARTS,
    hosted_text,
    is_cut,
    is_providers_own,
    named,
    part_text,
    text_of,
    unseen_in,
)
from forensics.chat.roles import known_role
from forensics.chat.values import as_list, as_object, as_text, first_of, unflattened
from forensics.config.vocabulary import Role

REFERENCE = "item_reference"  # the kind of an item that only names one which the provider holds
UNKNOWN_RESPONSE = "unreadable_response"  # the kind of the item that stands in for one
COMMENTARY = "commentary"  # the kind of what a model says while it works, which is not its answer
_CALL_PARTS = ("tool_use", "tool_call", "tool-call", "function_call", "custom_tool_call")
_RESULT_PARTS = (
    *("tool_result", "tool-result", "tool_call_response"),
    *("function_call_output", "custom_tool_call_output", "function_result"),
)
_STEPS = {"user_input": "user", "model_output": "assistant"}  # of Gemini's Interactions
_CALL_ID = ("call_id", "tool_call_id", "toolCallId", "tool_use_id", "toolUseId", "id")
_CONTENT = ("content", "parts", "contents", "blocks", "text", "refusal")
_PLAIN = {"role", "content"}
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
    unseen: str | None = None  # what the model could read in it and we cannot
    compacts: bool = False  # the provider drops all that is before it, and its text is the summary
    hosted: str = ""  # the readable traffic of tools that the provider ran
    parts: tuple[str, ...] = ()  # the texts that a user's was joined from, if there are several

    @property
    def is_opaque(self) -> bool:
        return self.role is None

    @property
    def calls_as_text(self) -> str:
        return "\n".join(f"{call.name}({call.arguments})" for call in self.calls)

    @property
    def tool_text(self) -> str:
        """Its tool traffic, less what its text already is."""
        results = [] if self.role == "tool" else [result.text for result in self.results]
        return "\n".join(filter(None, (self.calls_as_text, *results, self.hosted)))

    @property
    def tool_ids(self) -> tuple[str, ...]:
        """Of the calls that it makes or answers; empty strings where the log has none."""
        return tuple(tool[0] for tool in (*self.calls, *self.results))

    @property
    def tool_call_ids(self) -> list[str] | None:
        return list(dict.fromkeys(filter(None, self.tool_ids))) or None


def parse_message(value: Any) -> Message:
    """Never fails: what is no message, such as reasoning or a search that the provider ran, is opaque."""
    is_plain = isinstance(value, dict) and value.keys() == _PLAIN and isinstance(value["content"], str)
    if is_plain and value["role"] in ("user", "assistant", "system"):  # as nearly all are
        return _message(value["role"], value["content"])
    item, speaker = _unwrapped(value)
    role = known_role(speaker)
    if "role" not in item and (role is None or speaker in _RESULT_PARTS):
        bare = _message("assistant", [item])  # the Responses API lists calls and results beside the messages
        if bare.calls or bare.results or bare.compacts:
            return bare
    content = next((item[key] for key in _CONTENT if item.get(key)), None)
    if role is None or _MESSAGE_KEYS.isdisjoint(item):
        return _opaque(item, speaker, content)
    if item.get("name") in ("example_user", "example_assistant") or item.get("example") is True:
        role = "system"
    message = _message(role, content)
    if item.get("phase") == COMMENTARY:
        message = message._replace(kind=COMMENTARY)
    if item.get("images") and not message.unseen:  # Ollama
        message = message._replace(unseen="an image")
    extra = as_object(item.get("additional_kwargs"))
    if role == "tool" and not message.results:
        call_id = first_of(item, "tool_call_id", "toolCallId") or extra.get("tool_call_id")
        text = message.text or as_text(content) or ""
        return message._replace(text=text, results=(ToolResult(as_text(call_id) or "", text),))
    calls = _listed_calls(item) or _listed_calls(extra)
    return message._replace(calls=calls) if calls else message


def separated(value: Any) -> list[Any]:
    """Anthropic puts a compaction block in one message with the reply that follows it. Each is an item of its own."""
    parts = value.get("content") if isinstance(value, dict) else None
    if isinstance(parts, list) and len(parts) > 1:
        for place, part in enumerate(parts):
            if _summary(as_object(part)):
                return [value | {"content": each} for each in (parts[:place], [part], parts[place + 1 :]) if each]
    return [value]


def _opaque(item: dict[str, Any], kind: str, content: Any) -> Message:
    if kind == REFERENCE or (not kind and {key for key in item if item[key] is not None} == {"id"}):
        return Message(None, kind=REFERENCE, unseen="an item reference")
    if kind in ("compaction", "compaction_summary"):
        return Message(None, kind=kind, unseen="an encrypted compaction item")
    if kind == UNKNOWN_RESPONSE:
        return Message(None, kind=kind, unseen="a response of unknown shape")
    if is_providers_own(kind):
        return Message(None, kind=kind, hosted=hosted_text(item))
    if known_role(kind) == "assistant" and item.keys() <= {"role", "type", "id"}:  # an empty reply
        return Message(None, kind=kind)
    unseen = "a message of unknown shape" if "role" in item else named("an item of unknown type", kind)
    return Message(None, text_of(content) if "role" in item else "", kind=kind, unseen=unseen)


def _summary(part: dict[str, Any]) -> str:
    """A compaction that failed has no content, and the provider then drops nothing."""
    return text_of(part.get("content")) if part.get("type") == "compaction" else ""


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
    classes = as_list(item.get("id"))[-1:] or [item.get("type")]
    if "content" not in item:
        item = as_object(item.get("kwargs") or item.get("data")) or item
    speaker = item.get("role") or classes[0] or ("user" if item.keys() == {"parts"} else "")  # Gemini's default
    word = as_text(speaker) or ""
    return item, _STEPS.get(word, word)


def _message(role: Role, content: Any) -> Message:
    if isinstance(content, str):
        return Message(role, content, unseen=CUT_TEXT if is_cut(content) else None)
    parts = [part for part in (content if isinstance(content, list) else [content]) if isinstance(part, dict)]
    calls, results, unseen, summary = [], [], None, ""
    hosted: list[str] = []
    for part in parts:
        if part.get("type") in TEXT_PARTS:
            continue
        call, result = _call(part), _result(part)
        calls += [call] if call else []
        results += [result] if result else []
        if result:
            unseen = unseen or _unseen_in_result(part)
        elif part.get("type") == "compaction":
            summary = _summary(part)
        elif not call:
            unseen = unseen or unseen_in(part)
            hosted += filter(None, [hosted_text(part)])
    is_value = role == "tool" and not results  # a tool may return any JSON
    text = text_of(content if isinstance(content, list) or is_value else parts or content)
    if is_value and unseen and unseen.startswith("a part"):
        text, unseen = as_text(content) or "", None
    if results and not calls and (not text or role == "tool"):
        # Anthropic, Bedrock and Gemini hand a tool's result back in the user's name.
        role, text = "tool", "\n".join(result.text for result in results)
    text = "\n".join(filter(None, (summary, text)))
    unseen = unseen or (CUT_TEXT if is_cut(text) else None)
    texts = tuple(filter(None, map(part_text, parts))) if role == "user" and len(parts) > 1 else ()
    joined = texts if len(texts) > 1 else ()
    return Message(role, text, tuple(calls), tuple(results), "", unseen, bool(summary), "\n".join(hosted), joined)


def _unseen_in_result(part: dict[str, Any]) -> str | None:
    """Such as a screenshot. Any other JSON is the result itself."""
    listed = as_list(first_of(as_object(part.get("toolResult")) or part, "content", "output", "result"))
    found = (unseen_in(inner) for inner in listed if isinstance(inner, dict))
    return next((unseen for unseen in found if unseen and not unseen.startswith("a part")), None)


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
