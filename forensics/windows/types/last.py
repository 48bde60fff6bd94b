import numpy as np

from forensics.config.profile import Definition
from forensics.config.window_type import WindowType
from forensics.windows.entries import Entries, Range


def _select(entries: Entries, definition: Definition) -> Range:
    size = definition.size or 0
    if definition.unit == "rows" or definition.reads != "messages" or size == 0:
        return Range(entries.end - size)
    # An exchange is a turn and all that follows it, and among message rows `end` is the turn's own position.
    earlier = np.arange(len(entries.end)) - size
    return Range(np.where(earlier >= 0, entries.end[np.maximum(earlier, 0)], 0))


LAST = WindowType(
    name="last", words="the last {size}", select=_select, needs="size", keeps_last=True, reaches_back=True
)
