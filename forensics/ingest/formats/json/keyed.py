"""Messages or conversations filed under their ids, as in Firebase: {"chats": {"c1": {"-Nx1": {...}, ...}}}."""

import json
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

from forensics.ingest.fields.guessing import guess_mapping
from forensics.ingest.fields.tables import likely_table

_SEARCHED_LEVELS = 8
_Object = dict[str, Any]


class Keyed(NamedTuple):
    rows: list[str]
    unread: list[str]  # the parts that hold something, but no message


def keyed_messages(document: _Object) -> Keyed | None:
    """Each message as JSON, with its key as its id. The keys above it are its conversation, unless it names one."""
    found = list(_filed(document, (), {}))
    if len(found) < 2:
        return None
    shared = set.intersection(*(set(enumerate(path[:-1])) for path, _ in found))
    rows = []
    for (*above, key), message in found:
        place = "/".join(name for level, name in enumerate(above) if (level, name) not in shared)
        is_placed = place and "conversation_id" not in _fields(_plain_keys(message))
        filing = {"id": key, "conversation_id": is_placed and place}
        rows.append(json.dumps({name: cell for name, cell in filing.items() if cell} | message, ensure_ascii=False))
    return Keyed(rows, list(_unread(document, [path for path, _ in found])))


def _unread(node: _Object, paths: list[tuple[str, ...]]) -> Iterator[str]:
    """Looks down to the level at which the messages part ways."""
    used = {path[0] for path in paths}
    yield from (key for key, child in node.items() if key not in used and child and isinstance(child, dict | list))
    if len(used) == 1 and len(paths[0]) > 1 and isinstance(child := node[paths[0][0]], dict):
        yield from (f"{paths[0][0]}.{key}" for key in _unread(child, [path[1:] for path in paths]))


def _filed(node: _Object, above: tuple[str, ...], owner: _Object) -> Iterator[tuple[tuple[str, ...], _Object]]:
    """A user named beside the messages, or above them, is theirs."""
    if user := _fields(_plain_keys(node)).get("user_id"):
        owner = {user: node[user]}
    for key, items in node.items():
        if isinstance(items, list) and any(isinstance(item, dict) and _is_message(tuple(item)) for item in items):
            yield from (((*above, key, ""), owner | item) for item in items if isinstance(item, dict))
    children = {key: child for key, child in node.items() if isinstance(child, dict)}
    # One that lacks its text or its role is still a row, to be loaded or rejected like the rest.
    holds_messages = sum(_is_message(_plain_keys(child)) for child in children.values()) * 2 >= len(children)
    for key, child in children.items():
        if holds_messages or _is_message(_plain_keys(child)):
            yield (*above, key), owner | child
        elif len(above) < _SEARCHED_LEVELS:
            yield from _filed(child, (*above, key), owner)


def _plain_keys(node: _Object) -> tuple[str, ...]:
    return tuple(key for key, value in node.items() if not isinstance(value, dict))


@lru_cache(maxsize=256)
def _fields(keys: tuple[str, ...]) -> dict[str, str]:
    return guess_mapping("messages", list(keys), {}, {})


@lru_cache(maxsize=256)
def _is_message(keys: tuple[str, ...]) -> bool:
    return likely_table("", list(keys)) == "messages"
