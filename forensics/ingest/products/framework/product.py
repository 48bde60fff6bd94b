"""What a product declares, and the messages and requests that it turns rows into."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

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
    may_be_truncated: bool


class Caveat(NamedTuple):
    """A warning about the export, shown once however often it is raised."""

    text: str


Result = MessageRow | RequestRow | Caveat
Part = TypeVar("Part", bound=tuple[Any, ...])


@dataclass(frozen=True)
class Grouping(Generic[Part]):
    """For rows that make sense only together, such as a trace's spans. `part` is a NamedTuple of JSON values."""

    part: type[Part]
    key: Callable[[Part], str | None]
    settle: Callable[[list[Part]], Iterable[Any]]  # gives results, or parts for `then` to settle
    then: "Grouping[Any] | None" = None


@dataclass(frozen=True, kw_only=True)
class Product:
    """A table is this product's if it has all of `columns`, however spelled, and `confirms` one of its first rows."""

    name: str
    columns: tuple[str, ...]
    read: Callable[[Row], Iterable[Any]]  # gives results, or the parts that `grouping` settles
    confirms: Callable[[Row], bool] = lambda row: True
    grouping: Grouping[Any] | None = None
    copy_of: "Product | None" = None  # a database that has both holds the same messages twice

    def fits(self, columns: Iterable[str]) -> bool:
        return set(map(folded, self.columns)) <= set(map(folded, columns))
