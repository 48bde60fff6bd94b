"""What people attach to single messages: a mark on the pause before one, or the prompt that was sent for it."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import polars as pl
from sqlalchemy import Column

from forensics.case.case import Case
from forensics.config.settings import CapturedPrompt
from forensics.review.store import MARKS, PROMPTS, now, read, writing
from forensics.timeline.identity import identities, keys_of

Mark = Literal["same", "new"]  # conversation


@dataclass(frozen=True)
class _Annotations:
    case: Case
    column: ClassVar[Column[str]]

    def save(self, key: int, value: str | None) -> None:
        """None takes it back."""
        row = identities(self.case, pl.Series([key])).select("identity", "user_id", message_id="id").row(0, named=True)
        with writing(self.case.folder) as store:
            store.execute(self.column.table.insert().values({"written_at": now(), self.column.name: value, **row}))

    def _by_key(self) -> dict[int, Any]:
        """For the rows that are in the evidence. The others stay stored, for an export that has them."""
        latest = {row["identity"]: row for row in read(self.case.folder, self.column.table.select().order_by("entry"))}
        standing = [row for row in latest.values() if row[self.column.name] is not None]
        return {key: latest[identity][self.column.name] for identity, key in keys_of(self.case, standing).items()}


class Marks(_Annotations):
    column = MARKS.c.mark

    def all(self) -> dict[int, Mark]:
        return self._by_key()


class CapturedPrompts(_Annotations):
    column = PROMPTS.c.prompt

    def all(self) -> tuple[CapturedPrompt, ...]:
        return tuple(CapturedPrompt(*item) for item in sorted(self._by_key().items()))
