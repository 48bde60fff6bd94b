"""The body of a request to any model API."""

from typing import Any, NamedTuple

from forensics.chat.message import parse_message
from forensics.chat.values import as_list, as_object, as_text, decoded, first_of

SYSTEM_KEYS = ("system", "instructions", "systemInstruction", "system_instruction")
HELD_HISTORY_KEYS = (
    *("previous_response_id", "previousResponseId", "conversation"),
    *("previous_interaction_id", "cachedContent", "cached_content"),
)
_ITEM_KEYS = ("messages", "input", "contents", "prompt")
_WRAPPER_KEYS = ("request", "body")
_DEEPEST = 4


class Request(NamedTuple):
    items: list[Any]  # as they were logged, for parse_message. A system prompt that was sent apart comes first.
    model: str | None = None
    provider_holds_history: bool = False  # so the model saw more than the items
    is_bare_text: bool = False  # one string and nothing else, which may be all that the log kept


def parse_request(body: Any) -> Request | None:
    """`body` is a list of items, an object with one, or the JSON of either. None if it is none of these."""
    settings: dict[str, Any] = {}
    listed, logged = decoded(body), None
    for _ in range(_DEEPEST):
        if not isinstance(listed, dict):
            break
        settings |= {key: value for key, value in (as_object(listed.get("config")) | listed).items() if value}
        key = next((key for key in (*_ITEM_KEYS, *_WRAPPER_KEYS) if listed.get(key)), "messages")
        logged = listed.get(key)
        listed = _items(key, logged)
    if not isinstance(listed, list):
        return None
    if len(listed) == 1 and isinstance(next(iter(as_list(listed[0])), None), dict):  # LangChain logs a batch of one
        listed = listed[0]
    if system := first_of(settings, *SYSTEM_KEYS):
        item = {"role": "system", "content": as_object(system).get("parts", system)}
        if not listed or parse_message(listed[0]) != parse_message(item):
            listed = [item, *listed]
    refers = any(isinstance(item, dict) and item.get("type") == "item_reference" for item in listed)
    is_bare = listed == [{"role": "user", "content": logged}]
    model = as_text(first_of(settings, "model", "modelId", "model_id"))
    return Request(listed, model, refers or not settings.keys().isdisjoint(HELD_HISTORY_KEYS), is_bare)


def _items(key: str, value: Any) -> Any:
    inner = decoded(value)
    if key in ("messages", *_WRAPPER_KEYS):
        return inner
    # The other keys also take what the user said as bare text, which may itself look like JSON.
    if isinstance(value, str) and not any(parse_message(item).role for item in as_list(inner)):
        return [{"role": "user", "content": value}]
    if isinstance(inner, list):
        return [{"role": "user", "content": item} if isinstance(item, str) else item for item in inner]
    return [inner] if parse_message(inner).role else inner
