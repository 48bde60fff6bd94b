"""Exports that can leave the team: no text, and pseudonyms for whatever could name a person."""

import hashlib
import os
from dataclasses import dataclass, field
from typing import Self

import polars as pl

from forensics.config.errors import ShareableError
from forensics.config.own_secrets import own_secret

KEY_VARIABLE = "FORENSICS_REDACT_KEY"
_KEY_FILE = "redaction.key"
_SHORTEST_KEY = 16

# A finding's id is a plain hash of its user and row, so a list of guesses would give the user away.
_PSEUDONYMOUS = {
    **dict.fromkeys(("id", "occurrences"), "finding"),
    **{f"{noun}_id": noun for noun in ("user", "tenant", "conversation")},
}
_ROW_IDS = ("message_id", "message_ids", "ledger_id", "ledger_ids")
# Anything but a short counter could hold a user's id, a phone number or a public post's address.
_COUNTER = r"^[0-9]{1,9}(:[qa])?$"
_TEXT = ("content", "excerpt", "note", "details")


@dataclass(frozen=True)
class Redaction:
    """Pseudonyms are keyed hashes: the same for as long as the key is, and of no use without it."""

    key: bytes = field(repr=False)

    @classmethod
    def with_own_key(cls) -> Self:
        secret = own_secret("the redaction key", KEY_VARIABLE, _KEY_FILE)
        if len(secret) < _SHORTEST_KEY:
            raise ShareableError(
                f"The redaction key is short enough to guess. Set {KEY_VARIABLE} to {_SHORTEST_KEY} or more random "
                "characters."
            )
        return cls(hashlib.sha256(os.fsencode(secret)).digest())

    @property
    def key_id(self) -> str:
        """Tells whether two exports use the same pseudonyms."""
        return self.pseudonym("key", "")

    def pseudonym(self, noun: str, value: str) -> str:
        digest = hashlib.blake2b(value.encode(), key=self.key, person=noun.encode(), digest_size=6)
        return f"{noun}-{digest.hexdigest()}"

    def apply(self, frame: pl.DataFrame) -> pl.DataFrame:
        """Findings or evidence rows, by the names of their columns."""
        changed = []
        for column in frame:
            if column.name in _TEXT:
                changed.append(column.clear(frame.height))
            elif column.name in _PSEUDONYMOUS:
                changed.append(self._replaced(column, _PSEUDONYMOUS[column.name]))
            elif column.name in _ROW_IDS:
                changed.append(self._replaced(column, "row"))
        return frame.with_columns(changed)

    def _replaced(self, column: pl.Series, noun: str) -> pl.Series:
        is_list = column.dtype == pl.List
        values = (column.explode() if is_list else column).drop_nulls().unique()
        if noun == "row":
            values = values.filter(~values.str.contains(_COUNTER))
        if values.is_empty():
            return column
        pseudonyms = pl.Series([self.pseudonym(noun, value) for value in values])
        if is_list:
            return column.list.eval(pl.element().replace(values, pseudonyms))
        return column.replace(values, pseudonyms)
