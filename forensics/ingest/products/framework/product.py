"""What a product declares, and the messages and requests that it turns rows into."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, NamedTuple, TypeVar

from forensics.chat.calls.doubts import Doubt
from forensics.chat.message import Message
from forensics.ingest.products.framework.rows import Row, folded

NOT_A_MESSAGE = ""  # the role of an item that is counted as skipped, such as a tree's empty root


class MessageRow(NamedTuple):
    """Times stay as exported. A message with no role is rejected, and one with an unknown role is asked about."""

    row: int
    id: str | None
    role: str | None
    content: str
    created_at: str | None = None
    user_id: str | None = None
    conversation_id: str | None = None
    tenant_id: str | None = None
    parent_id: str | None = None
    active: bool = True
    split: bool = False  # shares its time with another message only because both come from one row
    tool_call_ids: list[str] | None = None
    extras: Mapping[str, str] | None = None
    deleted: bool | None = None  # which also makes it inactive
    rating: str | None = None  # like or dislike, in any of the usual words
    rating_comment: str | None = None


def message_row(row: int, id: str | None, message: Message, created_at: str | None = None, **fields: Any) -> MessageRow:
    """A message that only calls tools is a tool's row: as the assistant's, it would be taken for the reply."""
    role, text = message.role or (message.kind if message.text else NOT_A_MESSAGE), message.text
    if message.calls and not text.strip():
        role, text = "tool", message.calls_as_text
    return MessageRow(row, id, role, text, created_at, tool_call_ids=message.tool_call_ids, **fields)


class RequestRow(NamedTuple):
    row: int
    id: str | None
    messages: Any  # a list of them, or a request's body
    created_at: str | None
    user_id: str | None
    conversation_id: str | None
    message_id: str | None
    model: str | None
    response: str | None
    may_be_truncated: bool = False  # the log shows that a limit was reached
    input_tokens: str | None = None
    output_tokens: str | None = None
    cached_tokens: str | None = None
    cache_hit: bool | None = None
    parent_id: str | None = None  # the id of the call whose tool or hand-off started this one
    agent: str | None = None
    purpose: Literal["summary", "memory", "other"] | None = None  # of a side call
    ended_at: str | None = None
    unseen: list[str] | None = None  # noun phrases without any user's text, such as "messages that the tracer dropped"
    provider_history: bool | None = None  # earlier turns reached the model, and the log leaves them out
    extras: Mapping[str, str] | None = None


class Rating(NamedTuple):
    """For a reply that a grouping has yet to make. `read` may give it among the parts."""

    message_id: str
    rating: str
    comment: str | None


class Caveat(NamedTuple):
    """A warning about the export, shown once however often it is raised."""

    text: str


class Rejection(NamedTuple):
    """A row that turns out to be unreadable while its group is settled."""

    row: int
    reason: str


Result = MessageRow | RequestRow | Caveat | Doubt | Rejection
Part = TypeVar("Part", bound=tuple[Any, ...])


@dataclass(frozen=True)
class Grouping(Generic[Part]):
    """For rows that make sense only together, such as a trace's spans. `part` is a NamedTuple of JSON values."""

    part: type[Part]
    key: Callable[[Part], str | None]
    settle: Callable[..., Iterable[Any]]  # from a list of parts to results, or to parts for `then` to settle
    then: "Grouping[Any] | None" = None
    # Other tables of the database, each with its column that holds the key. `settle` also gets their rows, if any.
    joins: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Product:
    """A table is this product's if it has all of `columns`, however spelled, and `confirms` one of its first rows."""

    name: str
    columns: tuple[str, ...]
    read: Callable[[Row], Iterable[Any]]  # gives results, or the parts that `grouping` settles
    confirms: Callable[[Row], bool] = lambda row: True
    grouping: Grouping[Any] | None = None
    copy_of: "Product | None" = None  # a database that has both holds the same messages twice
    keeps_order: bool = False  # it reads history by id, by parent or as one list, so equal times are no fault
    carried: tuple[str, ...] = ()  # columns in which an empty cell stands for the one above
    binary_columns: tuple[str, ...] = ()  # known to hold bytes, which then need no warning
    cure: str = "Export again with the messages' text included."  # for a table in which no message is found

    def fits(self, columns: Iterable[str]) -> bool:
        return set(map(folded, self.columns)) <= set(map(folded, columns))
