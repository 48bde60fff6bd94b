"""As many of the newest entries as fit in a length. A length in characters stands in for one in tokens."""

import numpy as np
import polars as pl

from forensics.config.profile import Definition
from forensics.config.window_type import WindowType
from forensics.windows.entries import Entries, Range


def _select(entries: Entries, definition: Definition) -> Range:
    shard, columns = entries.shard, "key, coalesce(length(content), 0) AS chars"
    texts = shard.messages(columns) if entries.table == "messages" else shard.side_table("ledger", columns)
    chars: pl.Series = entries.frame.join(texts, on="key", how="left", maintain_order="left")["chars"]
    before = np.concatenate([[0], chars.to_numpy().cumsum()])
    return Range(np.searchsorted(before, before[entries.end] - (definition.size or 0)))


BUDGET = WindowType(
    name="budget", words="the newest that fit in {number} characters", select=_select, needs="size", reaches_back=True
)
