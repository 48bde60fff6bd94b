"""What a person may say about an export, where it cannot be guessed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, get_args

from forensics.config.errors import ForensicsError

Source = str | Path  # a file, a folder or a SQLAlchemy URL
DateOrder = Literal["day_first", "month_first"]


@dataclass(frozen=True, kw_only=True)
class LoadOptions:
    """`mapping` is FIELD to COLUMN, with `ledger.FIELD` and the like for side tables; an empty COLUMN means none."""

    ledger: Sequence[Source] = ()
    requests: Sequence[Source] = ()
    retrievals: Sequence[Source] = ()
    mapping: Mapping[str, str] = field(default_factory=dict)
    roles: Mapping[str, str] = field(default_factory=dict)  # a value of the role column to a role, or to "skip"
    timezone: str = "UTC"  # of times that carry none
    date_order: DateOrder | None = None
    encoding: str | None = None  # of CSV files, when the guess is wrong
    strict: bool = False
    table: str | None = None  # the table or sheet that holds the messages
    query: str | None = None
    sample_users: float | None = None  # the share of users to keep: 0.05 for 5%
    memory_limit: str | None = None
    name: str | None = None

    def __post_init__(self) -> None:
        for side in ("ledger", "requests", "retrievals"):
            if isinstance(source := getattr(self, side), str | Path):  # a string is a sequence too, of letters
                object.__setattr__(self, side, (source,))
        if self.date_order not in (None, *get_args(DateOrder)):
            raise ForensicsError(f"date_order is {self.date_order!r}. Give 'day_first' or 'month_first'.")


DEFAULT_OPTIONS = LoadOptions()
