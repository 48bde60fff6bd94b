"""Prompts that people pasted at a turn, kept in the case."""

import polars as pl

from forensics.case.case import Case
from forensics.config.settings import CapturedPrompt
from forensics.review.store import PROMPTS, now, read, writing
from forensics.timeline.identity import identities, keys_of


class CapturedPrompts:
    def __init__(self, case: Case) -> None:
        self._case = case

    def all(self) -> tuple[CapturedPrompt, ...]:
        """Those whose turn is in the evidence. The others stay stored, for an export that has their turn."""
        latest = {row["identity"]: row for row in read(self._case.folder, PROMPTS.select().order_by(PROMPTS.c.entry))}
        kept = [row for row in latest.values() if row["prompt"] is not None]
        keys = keys_of(self._case, kept)
        return tuple(CapturedPrompt(keys[row["identity"]], row["prompt"]) for row in kept if row["identity"] in keys)

    def save(self, key: int, text: str | None) -> None:
        """None removes the turn's prompt."""
        turn = identities(self._case, pl.Series([key])).row(0, named=True)
        with writing(self._case.folder) as store:
            store.execute(
                PROMPTS.insert().values(
                    written_at=now(),
                    identity=turn["identity"],
                    message_id=turn["id"],
                    user_id=turn["user_id"],
                    prompt=text,
                )
            )
