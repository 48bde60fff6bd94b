"""The history that an app sends, as measured, and the same in words."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from forensics.config.durations import in_words
from forensics.config.wording import counted

Floats = NDArray[np.float64]
Window = Literal["all", "last", "budget", "session", "nothing", "unknown"]

TURN_COLUMNS: dict[str, pl.DataType | type[pl.DataType]] = {
    "key": pl.Int64,
    "created_at": pl.Datetime("us"),
    "model": pl.String,
}


@dataclass(frozen=True, kw_only=True)
class History:
    window: Window = "unknown"
    rows: int | None = None  # in a full window, without the current message
    exchanges: int | None = None  # the same window, if it always holds whole exchanges
    unit: Literal["rows", "exchanges"] | None = None
    budget_chars: int | None = None
    sends_assistant_turns: bool | None = None
    resets_after_s: tuple[float, float] | None = None  # the longest pause crossed, and the shortest not
    basis: Literal["requests", "token_counts", "none"] = "none"
    fit: float | None = None
    turns: int = 0  # those that the measure rests on
    longest_rows: int | None = None
    longest_pause_s: float | None = None  # that history was carried across
    remark: str | None = None

    @property
    def behaviour(self) -> tuple[object, ...]:
        return self.window, self.rows, self.sends_assistant_turns, self.resets_after_s is None

    @property
    def window_words(self) -> str:
        if self.window == "last":
            rows, exchanges = counted(self.rows or 0, "row"), counted(self.exchanges or 0, "exchange")
            sizes = {"rows": rows, "exchanges": exchanges, None: f"{rows} ({exchanges})" if self.exchanges else rows}
            return f"the last {sizes[self.unit]}"
        return {
            "all": "the whole conversation",
            "budget": f"the newest rows that fit in about {self.budget_chars or 0:,} characters",
            "session": "the rows since the last long pause",
            "nothing": "no history",
            "unknown": "unknown",
        }[self.window]

    @property
    def reset_words(self) -> str | None:
        if not self.resets_after_s:
            return None
        return "between {} and {}".format(*map(in_words, self.resets_after_s))

    @property
    def brief(self) -> str:
        replies = ", without replies" if self.sends_assistant_turns is False else ""
        return self.window_words + replies + (f", reset after {self.reset_words}" if self.resets_after_s else "")

    @property
    def summary(self) -> str:
        """Free of the export's text. What rests on token counts is worded as a suspicion."""
        seems = "seems to send" if self.basis == "token_counts" else "sends"
        sentences = [
            "The window is unknown." if self.window == "unknown" else f"The app {seems} {self.window_words}.",
            self.window == "all" and f"No limit shows in histories of up to {counted(self.longest_rows or 0, 'row')}.",
            self.sends_assistant_turns is False and "The assistant's replies are left out.",
            self.resets_after_s and f"History starts afresh after a pause of {self.reset_words}.",
            self.remark,
        ]
        return " ".join(sentence for sentence in sentences if isinstance(sentence, str))

    @property
    def evidence(self) -> str:
        if self.fit is None:
            return ""
        turns = counted(self.turns, "turn")
        if self.basis == "requests":
            return f"Observed in the requests of {turns} with earlier rows, of which {self.fit:.0%} agree."
        return f"Suspected from the token counts of {turns}, of which {self.fit:.0%} are within a quarter of the fit."


@dataclass(frozen=True)
class Fitted:
    """`misfit` gives each turn of any frame of the same evidence a cost from 0 to 1 under the best guess."""

    history: History
    misfit: Callable[[pl.DataFrame], Floats]


@dataclass(frozen=True)
class Period:
    history: History
    first_at: datetime | None
    last_at: datetime | None
    model: str | None  # set when the model, and not the time, tells the periods apart


def is_sampled(every: int, column: str = "key") -> pl.Expr:
    """One in `every`, scattered so that the sample does not fall into step with a conversation's rhythm."""
    return (pl.col(column).cast(pl.Int64) * 2654435761 % 2**32) < 2**32 / every
