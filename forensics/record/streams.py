"""A streamed reply, put together into the body that the same request would have had without streaming."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

Json = dict[str, Any]

# The pieces of a reply that arrive a few letters at a time. Any other value replaces the one before.
_APPENDED = {"content", "refusal", "arguments", "reasoning", "reasoning_content", "text", "thinking", "partial_json"}
_LAST_RESPONSE_EVENTS = ("response.completed", "response.incomplete", "response.failed")


class Reply(NamedTuple):
    body: Any
    is_complete: bool
    error: Any = None  # that the provider sent in the middle of a stream


def assemble(stream: bytes) -> Reply:
    """As much as has arrived, from Chat Completions, Responses or Anthropic's Messages."""
    events = list(_events(stream))
    error = next((event.get("error") or event for event in events if _is_error(event)), None)
    kinds = [str(event.get("type")) for event in events]
    if "message_start" in kinds:
        return Reply(_anthropic_message(events), "message_stop" in kinds, error)
    if any(kind.startswith("response.") for kind in kinds):
        body = _response(events)
        return Reply(body, not set(kinds).isdisjoint(_LAST_RESPONSE_EVENTS), error or body.get("error"))
    body = _chat_completion(events)
    is_complete = bool(body["choices"]) and all(choice.get("finish_reason") for choice in body["choices"])
    return Reply(body if events else None, is_complete or stream.rstrip().endswith(b"[DONE]"), error)


def _events(stream: bytes) -> Iterator[Json]:
    for block in re.sub(rb"\r\n?", b"\n", stream).split(b"\n\n"):
        data = b"\n".join(line[5:] for line in block.split(b"\n") if line.startswith(b"data:"))
        with suppress(ValueError):  # a comment, [DONE], or an event that was cut off
            if isinstance(event := json.loads(data), dict):
                yield event


def _is_error(event: Json) -> bool:
    return bool(event.get("error")) or event.get("type") == "error"


def _merge(whole: Json, delta: Json) -> None:
    for key, value in delta.items():
        if isinstance(value, dict) and isinstance(whole.get(key), dict):
            _merge(whole[key], value)
        elif key in _APPENDED and isinstance(value, str):
            whole[key] = (whole.get(key) or "") + value
        elif value not in (None, "") or key not in whole:
            whole[key] = value


def _chat_completion(chunks: list[Json]) -> Json:
    body: Json = {}
    choices: dict[int, Json] = {}
    calls: dict[int, dict[Any, Json]] = {}
    for chunk in chunks:
        _merge(body, {key: value for key, value in chunk.items() if key not in ("choices", "obfuscation")})
        for part in chunk.get("choices") or ():
            index, delta = part.get("index", 0), dict(part.get("delta") or {})
            for call in delta.pop("tool_calls", None) or ():
                # Some servers send each call whole, and give it no index.
                _merge(calls.setdefault(index, {}).setdefault(call.pop("index", call.get("id")), {}), call)
            choice = choices.setdefault(index, {"index": index, "message": {"role": "assistant", "content": None}})
            _merge(choice, {"message": delta, "finish_reason": part.get("finish_reason")})
    for index, made in calls.items():
        choices[index]["message"]["tool_calls"] = list(made.values())
    return body | {"object": "chat.completion", "choices": [choices[index] for index in sorted(choices)]}


def _anthropic_message(events: list[Json]) -> Json:
    message: Json = {}
    blocks: dict[int, Json] = {}
    for event in events:
        match event:
            case {"type": "message_start", "message": dict(start)}:
                message = start
            case {"type": "content_block_start", "index": index, "content_block": dict(block)}:
                blocks[index] = block
            case {"type": "content_block_delta", "index": index, "delta": {"citation": citation}}:
                blocks[index]["citations"] = [*(blocks[index].get("citations") or ()), citation]
            case {"type": "content_block_delta", "index": index, "delta": dict(delta)}:
                _merge(blocks[index], {key: value for key, value in delta.items() if key != "type"})
            case {"type": "message_delta", "delta": dict(delta)}:
                _merge(message, delta | {"usage": event.get("usage")})
    for block in blocks.values():
        with suppress(KeyError, ValueError):  # arguments that were cut off stay as they came
            block["input"] = json.loads(block["partial_json"] or "{}")
            del block["partial_json"]
    return message | {"content": list(blocks.values())}


def _response(events: list[Json]) -> Json:
    """The last event holds the whole response. Without it, the items and text so far stand in."""
    response: Json = {}
    items: dict[int, Json] = {}
    for event in events:
        match event:
            case {"response": dict(latest)}:
                response = latest
            case {"output_index": index, "item": dict(item)}:
                items[index] = item
            case {"type": "response.output_text.delta", "output_index": index, "delta": str(text)}:
                item = items.setdefault(index, {"type": "message", "role": "assistant"})
                item["content"] = item.get("content") or [{"type": "output_text", "text": ""}]
                item["content"][-1]["text"] += text
    return response | {"output": response.get("output") or list(items.values())}
