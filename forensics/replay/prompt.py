"""A call's own messages, and the edits that a repair or a search makes to them. What is not edited stays verbatim."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, Self

from forensics.chat.completions import to_chat_completions
from forensics.chat.message import parse_message
from forensics.chat.parts import text_of
from forensics.provenance.reading import Evidence
from forensics.provenance.sent import ModelView

Messages = list[dict[str, Any]]

_BULLET = r"[ \t]*(?:(?:[-*•]|\d+[.)]|\[\d+\]) )?"


class Change(NamedTuple):
    action: Literal["remove", "restore"]
    line: Evidence

    def as_dict(self) -> dict[str, Any]:
        return self.line.as_dict() | {"action": self.action, "label": self.line.label}


@dataclass(frozen=True)
class Item:
    logged: tuple[Any, ...]  # in any API's form; none once it is removed
    role: str
    text: str
    key: int | None = None  # of the row that it is
    position: int | None = None  # as `Evidence` counts

    @classmethod
    def of(cls, role: str, text: str, key: int | None = None) -> Self:
        return cls(({"role": role, "content": text},), role, text, key)

    def rewritten(self, old: str, new: str) -> Self:
        """A message that is left with nothing goes, unless it is half of a tool's exchange."""
        messages = to_chat_completions(self.logged, invent_ids=False)
        for place, message in enumerate(messages):
            content = message.get("content")
            if old not in text_of(content):
                continue
            if isinstance(content, list) and any(old in part.get("text", "") for part in content):
                parts = [part | {"text": _swap(part["text"], old, new)} if "text" in part else part for part in content]
                content = [part for part in parts if part.get("text", "-").strip()] or ""
            else:
                content = _swap(text_of(content), old, new)
            is_kept = content or message["role"] == "tool" or "tool_calls" in message
            messages[place : place + 1] = [message | {"content": content}] if is_kept else []
            return replace(self, logged=tuple(messages), text=_swap(self.text, old, new))
        return self


@dataclass(frozen=True)
class Prompt:
    items: tuple[Item, ...]
    turn_key: int

    @classmethod
    def of(cls, view: ModelView) -> Self:
        sent = [Item((each.item,), each.role, each.content, each.key, place) for place, each in enumerate(view.items)]
        lists = view.as_sent()[:1] if view.basis != "recorded" else []
        added = [Item.of("system", each["content"]) for each in lists if each != sent[0].logged[0]]
        return cls((*added, *sent), view.turn["key"])

    @property
    def messages(self) -> Messages:
        return to_chat_completions(each for item in self.items for each in item.logged)

    def of_items(self, items: Iterable[Item]) -> Self:
        return replace(self, items=tuple(items))

    def changed(self, changes: Iterable[Change]) -> Self:
        prompt = self
        for action, line in sorted(changes, key=lambda change: (change.action, change.line.key or 0)):
            prompt = prompt.rewritten(line, "") if action == "remove" else prompt.restored(line)
        return prompt

    def rewritten(self, line: Evidence, text: str) -> Self:
        """With other words in place of a line, where the call holds it."""
        holders = [place for place, item in enumerate(self.items) if line.text.strip() and line.text in item.text]
        own = [place for place in holders if self.items[place].position == line.position]
        # A line of a list that was rebuilt knows no place of its own.
        for place in own or (holders if line.block is None and line.key is None else []):
            items = list(self.items)
            items[place] = items[place].rewritten(line.text, text)
            return self.of_items(items)
        return self

    def restored(self, row: Evidence) -> Self:
        """In its place among the rows that were sent, or in place of what was sent for it."""
        items = list(self.items)
        if row.role == "system" and row.key is None:
            first = next((place for place, item in enumerate(items) if item.role != "system"), len(items))
            return self.of_items([*items[:first], Item.of("system", row.text), *items[first:]])
        for place, item in enumerate(items):
            if row.key is not None and item.key == row.key:
                items[place] = item.rewritten(item.text, row.text)
                return self.of_items(items)
        key = row.key if row.origin == "this_conversation" else None
        rows = [(place, item.key) for place, item in enumerate(items) if item.key is not None and item.role != "tool"]
        if row.key is None:
            later = [place for place, other in rows if other == self.turn_key]
        else:
            later = [place for place, other in rows if key is None or other > key]
        if not later and row.key != self.turn_key:  # the turn is inside another message
            later = [place for place, item in enumerate(items) if item.role == "user" and item.position is not None][
                -1:
            ]
        # An endpoint refuses a result without its call.
        role, text = ("user", f"A tool returned: {row.text}") if row.role == "tool" else (row.role, row.text)
        items.insert(later[0] if later else len(items), Item.of(role, text, key))
        return self.of_items(items)

    def in_order(self) -> Self:
        """The rows as they were written. What is no row, such as a tool's result, moves with the row before it."""
        keys, key = [], -1
        for item in self.items:
            keys.append(key := key if item.key is None else item.key)
        return self.of_items(item for _, item in sorted(zip(keys, self.items, strict=True), key=lambda pair: pair[0]))

    def without_orphans(self) -> Self:
        parsed = [parse_message(each) for each in self.messages]
        made = {call.id for message in parsed for call in message.calls}
        paired = made & {result.call_id for message in parsed for result in message.results}
        kept: Messages = []
        for message in self.messages:
            if calls := message.pop("tool_calls", None):
                calls = [call for call in calls if call["id"] in paired]
                kept += [message | {"tool_calls": calls}] if calls else [message] * bool(message["content"])
            elif message["role"] != "tool" or message.get("tool_call_id") in paired:
                kept.append(message)
        return self.of_items(Item((each,), each["role"], text_of(each.get("content"))) for each in kept)


def _swap(text: str, old: str, new: str) -> str:
    """Where `old` is a line of its own, or else whole words, or else anywhere. Its bullet goes with it."""
    literal = re.escape(old)
    alone = rf"(?m)^{_BULLET}{literal}[ \t]*(?:\r?\n|\Z)" if not new else rf"(?m)^{literal}$"
    for pattern in (alone, rf"(?<!\w){literal}(?!\w){' ?' * (not new)}", literal):
        swapped, count = re.subn(pattern, lambda _: new, text)
        if count:
            return swapped.strip()
    return text
