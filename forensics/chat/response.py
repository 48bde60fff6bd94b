"""The response of any model API: its reply, and the provider's own token counts."""

from typing import Any, NamedTuple

from forensics.chat.message import Message, ToolCall, parse_message
from forensics.chat.values import as_list, as_object, as_text, decoded, first_of

_USAGE = ("usage", "usageMetadata", "usage_metadata", "token_usage", "tokenUsage")
_INPUT = (
    *("prompt_tokens", "input_tokens", "inputTokens", "promptTokens"),
    *("promptTokenCount", "prompt_token_count", "prompt_eval_count"),
)
_OUTPUT = (
    *("completion_tokens", "output_tokens", "outputTokens", "completionTokens"),
    *("candidatesTokenCount", "candidates_token_count", "eval_count"),
)
_DETAILS = ("prompt_tokens_details", "input_tokens_details", "input_token_details", "inputTokenDetails")
_CACHED = (
    *("cached_tokens", "cache_read", "cacheReadTokens", "cachedInputTokens", "prompt_cache_hit_tokens"),
    *("cache_read_input_tokens", "cacheReadInputTokens", "cachedContentTokenCount", "cached_content_token_count"),
)
# Anthropic and Bedrock leave these out of their count of the input.
_UNCOUNTED = ("cache_read_input_tokens", "cache_creation_input_tokens", "cacheReadInputTokens", "cacheWriteInputTokens")
_HOLDERS = ("choices", "candidates", "generations", "output", "message", "content", "response", "body")
_FINISH = ("finish_reason", "finishReason", "stop_reason", "stopReason", "done_reason")
_DEEPEST = 5


class Response(NamedTuple):
    text: str | None = None  # None if no reply was found, and empty if the reply only calls tools
    calls: tuple[ToolCall, ...] = ()
    input_tokens: int | None = None  # the whole prompt, with its cached part
    output_tokens: int | None = None
    cached_tokens: int | None = None
    model: str | None = None
    finish_reason: str | None = None  # in the provider's own word


def parse_response(value: Any) -> Response:
    """`value` is a response, a message, their JSON, or the reply as plain text. Never fails."""
    body = decoded(value)
    facts: dict[str, Any] = {}
    replies = _replies(body, facts, 0)
    usage = as_object(first_of(facts, *_USAGE)) or facts
    counts = as_object(first_of(usage, *_DETAILS)) | usage
    prompt = _count(counts, *_INPUT)
    if prompt is not None and "prompt_tokens" not in counts:
        prompt += sum(_count(counts, key) or 0 for key in _UNCOUNTED)
    text = "\n".join(reply.text for reply in replies if reply.text) if replies else None
    if text is None and prompt is None and isinstance(value, str) and not facts.get("error"):
        text = body if isinstance(body, str) else value  # a bot may answer in JSON
    return Response(
        text,
        tuple(call for reply in replies for call in reply.calls),
        prompt,
        _count(counts, *_OUTPUT),
        _count(counts, *_CACHED),
        as_text(first_of(facts, "model", "modelVersion", "model_version", "model_name")),
        as_text(first_of(facts, *_FINISH)),
    )


def _replies(value: Any, facts: dict[str, Any], depth: int) -> list[Message]:
    """Also gathers into `facts` what the objects around the reply say of it."""
    if depth == _DEEPEST:
        return []
    if isinstance(value, list):
        return [reply for item in value for reply in _replies(item, facts, depth + 1)]
    item = as_object(value)
    inner = as_object(item.get("kwargs") or item.get("data"))
    for level in (item, inner, as_object((inner or item).get("response_metadata"))):
        facts |= {key: fact for key, fact in level.items() if fact is not None and key not in facts}
    if (message := parse_message(item)).role:
        return [message] if message.role == "assistant" else []
    for key in _HOLDERS:
        held = item.get(key)
        if key in ("choices", "candidates"):  # the others are alternatives to the first
            held = as_list(held)[:1]
        if held and (replies := _replies(held, facts, depth + 1)):
            return replies
    is_bare = "index" in item or any(key in item for key in (*_USAGE, *_FINISH))  # older APIs, and Vercel's results
    text = first_of(item, "text", "output_text", "completion", "response")
    return [Message("assistant", text)] if is_bare and isinstance(text, str) else []


def _count(counts: dict[str, Any], *keys: str) -> int | None:
    count = str(first_of(counts, *keys)).removesuffix(".0")
    return int(count) if count.isdecimal() and len(count) < 10 else None
