"""A profile: how one app decides what is current, and every threshold of the checks."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainSerializer, model_validator

from forensics.config.durations import parse_duration, spell_duration
from forensics.config.errors import ForensicsError
from forensics.config.thresholds import Thresholds
from forensics.config.window_type import WindowType, window_types

PROFILE_FORMAT = 1
HISTORY, DEPTH, CURRENT_USER = "history_fetch", "conversation_depth", "current_user"
_EXAMPLES = {"size": "24", "duration": '"4h"'}


def _seconds(value: object) -> float:
    try:
        return parse_duration(str(value))
    except ForensicsError as error:
        raise ValueError(str(error)) from None


# Written "30m" in a file or a constructor, and held as seconds.
Duration = Annotated[float, BeforeValidator(_seconds), PlainSerializer(spell_duration)]


class Definition(BaseModel):
    """One part of an app, and the window through which it sees the conversation."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    window: str
    reads: str = Field(default="messages", min_length=1)  # "messages", "turns" or a ledger kind
    size: int | None = Field(default=None, ge=0, le=10**9, strict=True)
    unit: Literal["rows", "exchanges"] = "rows"
    duration: Duration | None = None
    drop_stale: bool = False
    intended: bool = False

    @model_validator(mode="after")
    def _suits_its_window(self) -> Self:
        window = f'the window "{self.window}"'
        if self.window not in window_types():
            known = ", ".join(sorted(window_types()))
            raise ValueError(f"{window} is not known. Choose from {known}, or install the package that adds it")
        if (limit := self.type.needs) and getattr(self, limit) is None:
            raise ValueError(f"{window} needs a {limit}, such as {limit} = {_EXAMPLES[limit]}")
        if self.type.reads == "messages" and self.reads_ledger:
            raise ValueError(f"{window} reads messages, not a ledger kind")
        if self.type.reads == "ledger" and not self.reads_ledger:
            raise ValueError(f'{window} needs a ledger kind, such as reads = "job"')
        return self

    @property
    def type(self) -> WindowType:
        return window_types()[self.window]

    @property
    def reads_ledger(self) -> bool:
        return self.reads not in ("messages", "turns")


# Not validated, since that would load the window types, which import this module.
UNKNOWN = Definition.model_construct(window="unknown")


class Profile(BaseModel):
    """None, for a yes-or-no question about the app, means "don't know"."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str
    description: str = ""
    gap: Duration = Field(default=1800.0, gt=0)
    sends_assistant_turns: bool | None = None
    ties_broken_by_id: bool | None = None
    instructions_follow_topic: bool = False
    earlier_replies_max_chars: int | None = Field(default=None, gt=0)
    definitions: dict[str, Definition]
    side_lists: dict[str, Definition] = {}
    thresholds: Thresholds = Thresholds()

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if HISTORY not in self.definitions or self.history.type.follows_history or self.history.reads != "messages":
            raise ValueError(f'definitions.{HISTORY} must read messages through a window of its own, or be "unknown"')
        if both := self.definitions.keys() & self.side_lists.keys():
            raise ValueError(f"{min(both)!r} is both a definition and a side list; keep one")
        return self

    @property
    def history(self) -> Definition:
        return self.definitions[HISTORY]

    @property
    def all_definitions(self) -> dict[str, Definition]:
        return self.definitions | self.side_lists

    def resolved(self, name: str) -> Definition:
        """The definition, or the history's if it follows that."""
        own = self.all_definitions[name]
        if not own.type.follows_history:
            return own
        return self.history.model_copy(update={"drop_stale": self.history.drop_stale or own.drop_stale})

    def undescribed(self) -> "Profile":
        """The same parts with nothing known of them, so that an example's windows do not become claims about an app."""
        return Profile(name="undescribed", definitions=dict.fromkeys(self.definitions, UNKNOWN))

    def with_definition(self, name: str, **changes: object) -> "Profile":
        """A copy with some fields of one definition or side list changed. A duration is in seconds."""
        group = "side_lists" if name in self.side_lists else "definitions"
        members: dict[str, Definition] = getattr(self, group)
        return self.model_copy(update={group: members | {name: members[name].model_copy(update=changes)}})
