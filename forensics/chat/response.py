"""The response of any model API: its reply, and the provider's own token counts."""

import re
from typing import Any, NamedTuple

from forensics.chat.message import COMMENTARY, UNKNOWN_RESPONSE, Message, ToolCall, parse_message, separated
from forensics.chat.streams import whole_response
from forensics.chat.values import as_list, as_object, as_text, decoded, first_of

_USAGE = ("usage", "usageMetadata", "usage_metadata", "token_usage", "tokenUsage")
_INPUT = (
    *("prompt_tokens", "input_tokens", "inputTokens", "promptTokens"),
    *("promptTokenCount", "prompt_token_count", "prompt_eval_count", "total_input_tokens"),
)
_OUTPUT = (
    *("completion_tokens", "output_tokens", "outputTokens", "completionTokens"),
    *("candidatesTokenCount", "candidates_token_count", "eval_count", "total_output_tokens"),
)
_DETAILS = ("prompt_tokens_details", "input_tokens_details", "input_token_details", "inputTokenDetails")
_CACHED = (
    *("cached_tokens", "cache_read", "cacheReadTokens", "cachedInputTokens", "prompt_cache_hit_tokens"),
    "total_cached_tokens",
    *("cache_read_input_tokens", "cacheReadInputTokens", "cachedContentTokenCount", "cached_content_token_count"),
)
# Anthropic and Bedrock leave these out of their count of the input.
_UNCOUNTED = ("cache_read_input_tokens", "cache_creation_input_tokens", "cacheReadInputTokens", "cacheWriteInputTokens")
_HOLDERS = (
    *("choices", "candidates", "generations", "results", "output", "outputs", "steps"),
    *("message", "content", "response", "body"),
)
FINISH_KEYS = ("finish_reason", "finishReason", "stop_reason", "stopReason", "done_reason")
_STREAM = re.compile(r'\s*(:.*\s+)*(event: ?[\w.]+\s+(id:.*\s+)?data:|(id:.*\s+)?data: ?[{\[]|\{".*\}\s*\n\s*\{")')
_JSON = re.compile(r'\s*(\[\s*)?\{\s*"')  # that was cut short, since it could not be decoded
_DEEPEST = 5


class Response(NamedTuple):
    text: str | None = None  # None if no reply was found, and empty if the reply only calls tools
    calls: tuple[ToolCall, ...] = ()
    input_tokens: int | None = None  # the whole prompt, with its cached part
    output_tokens: int | None = None
    cached_tokens: int | None = None
    model: str | None = None
    finish_reason: str | None = None  # in the provider's own word
    id: str | None = None
    items: tuple[Any, ...] = ()  # its messages, tool calls and compaction blocks, for parse_message
    cleared_results: bool | None = None  # whether the provider cleared tool results from the request, if it says


def parse_response(value: Any, *, among_texts: bool = False) -> Response:
    """`value` is a response, a message, their JSON, an event stream, or the reply as plain text. Never fails.

    JSON of unknown shape is a reply only `among_texts`: where the log's other responses are the model's bare words.
    """
    body = decoded(value)
    if isinstance(body, str) and not _STREAM.match(body):
        if not _JSON.match(body):
            return _as_reply(body)
    elif isinstance(body, str) or _is_events(body):
        body = whole_response(as_text(body) or "") or body
    facts: dict[str, Any] = {}
    found = _items(body, facts, 0)
    usage = as_object(first_of(facts, *_USAGE)) or facts
    counts = as_object(first_of(usage, *_DETAILS)) | usage
    prompt = _count(counts, *_INPUT)
    if prompt is not None and "prompt_tokens" not in counts:
        prompt += sum(_count(counts, key) or 0 for key in _UNCOUNTED)
    replies = [message for _, message in found if message.role == "assistant" and not message.compacts]
    if not found and body and not (facts.get("error") or any(facts.get(key) == [] for key in _HOLDERS)):
        if among_texts and isinstance(value, str) and not _STREAM.match(value):
            return _as_reply(value)
        found = [({"type": UNKNOWN_RESPONSE}, Message(None))]
    edits = as_object(facts.get("context_management")).get("applied_edits")
    return Response(
        "\n".join(each.text for each in replies if each.text and each.kind != COMMENTARY) if replies else None,
        tuple(call for reply in replies for call in reply.calls),
        prompt,
        _count(counts, *_OUTPUT),
        _count(counts, *_CACHED),
        as_text(first_of(facts, "model", "modelVersion", "model_version", "model_name")),
        as_text(first_of(facts, *FINISH_KEYS)),
        as_text(first_of(as_object(body), "id", "responseId", "response_id")),
        tuple(item for item, _ in found),
        None if edits is None else any("clear_tool" in str(edit) for edit in as_list(edits)),
    )


def _as_reply(text: str) -> Response:
    return Response(text, items=({"role": "assistant", "content": text},) if text else ())


def _is_events(body: Any) -> bool:
    """A stream that a logger kept as a list."""
    first = as_object(body[0]) if isinstance(body, list) and body else {}
    is_chunk = "candidates" in first or any("delta" in as_object(each) for each in as_list(first.get("choices")))
    return is_chunk or first.get("type") in ("message_start", "response.created")


def _items(value: Any, facts: dict[str, Any], depth: int) -> list[tuple[Any, Message]]:
    """Also gathers into `facts` what the objects around the reply say of it."""
    if depth == _DEEPEST:
        return []
    if isinstance(value, list):
        return [found for item in value for found in _items(item, facts, depth + 1)]
    item = as_object(value)
    inner = as_object(item.get("kwargs") or item.get("data"))
    for level in (item, inner, as_object((inner or item).get("response_metadata"))):
        facts |= {key: fact for key, fact in level.items() if fact is not None and key not in facts}
    if "choices" not in item and (message := parse_message(item)).role:
        if message.role != "assistant":
            return []
        parts = separated(_as_sent_back(item))
        return [(part, message if len(parts) == 1 else parse_message(part)) for part in parts]
    for key in _HOLDERS:
        held = item.get(key)
        if key in ("choices", "candidates", "results"):  # the others are alternatives to the first
            held = as_list(held)[:1]
        if key == "results" and held and isinstance(text := first_of(as_object(held[0]), "text", "outputText"), str):
            held = {"index": 0} | held[0] | {"text": text}  # KoboldAI's API, and Amazon Titan
        if key == "outputs" and any(as_object(part).get("type") == "text" for part in as_list(held)):
            held = {"role": "assistant", "content": held}
        if held and (found := _items(held, facts, depth + 1)):
            return found
    is_bare = "index" in item or any(key in item for key in (*_USAGE, *FINISH_KEYS))  # older APIs, and Vercel's results
    text = first_of(item, "text", "output_text", "completion", "response", "generation")
    if is_bare and isinstance(text, str):
        return [({"role": "assistant", "content": text}, Message("assistant", text))]
    return [(item, parse_message(item))] if depth and isinstance(item.get("type"), str) else []


def _as_sent_back(item: dict[str, Any]) -> dict[str, Any]:
    """Without what describes the call, so that it is stored once with its copy in the next request."""
    item = as_object(item.get("message")) if "role" in as_object(item.get("message")) and "role" not in item else item
    if "stop_reason" in item and "role" in item:
        return {key: item[key] for key in ("role", "content", "tool_calls") if key in item}
    return {key: value for key, value in item.items() if value or key in ("content", "parts")}


def _count(counts: dict[str, Any], *keys: str) -> int | None:
    count = str(first_of(counts, *keys)).removesuffix(".0")
    return int(count) if count.isdecimal() and len(count) < 10 else None
