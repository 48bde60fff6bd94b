"""What a window type is. Each is one file in windows/types, or comes from another package's entry point."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

from forensics.config.plugins import installed


@dataclass(frozen=True, kw_only=True)
class WindowType:
    """The functions' arguments belong to later layers, so their types are given in the comments."""

    name: str  # as a profile writes it
    words: str  # its rule as a phrase, which may hold {duration}, and {size} (with its noun) or {number}
    select: Callable[[Any, Any], Any] | None = None  # (Entries, Definition) -> Range; None holds nothing
    needs: Literal["size", "duration"] | None = None
    words_without_limit: str | None = None  # the phrase when an optional duration is left out
    reads: Literal["messages", "ledger", "either"] = "either"
    has_evidence: Callable[[Any, Any], bool] | None = None  # (Case, Definition)
    sentence: Callable[[Any], str | None] | None = None  # (Lane); None leaves it to the usual one
    finding: str | None = None  # a simulated finding's summary, in which {} stands for the items
    is_known: bool = True
    follows_history: bool = False
    keeps_last: bool = False  # a fixed number of items, which can be worked out without times
    reaches_back: bool = False  # it can outlast a session, so a form offers to limit it to one
    is_race: bool = False  # any item is a fault, and none is part of a prompt
    is_slot: bool = False  # its item is another user's turn, and its value the user in the slot

    @property
    def is_empty(self) -> bool:
        return self.is_known and not (self.select or self.follows_history)


@cache
def window_types() -> dict[str, WindowType]:
    return {found.name: found for found in installed("forensics.window_types", WindowType)}
