"""A message with some of its words marked."""

from collections.abc import Iterable

from markupsafe import Markup


def marked(text: str, spans: Iterable[tuple[int, int]], context: int = 300) -> Markup:
    """`spans` are in order and do not overlap. A long message is cut down to the part around them."""
    joined: list[tuple[int, int]] = []
    for start, end in spans:
        # Neighbouring words read better as one mark.
        if joined and start - joined[-1][1] <= 2 and not any(map(str.isalnum, text[joined[-1][1] : start])):
            start = joined.pop()[0]
        joined.append((start, end))
    first = done = max(0, joined[0][0] - context) if joined else 0
    shown = Markup("…" if first else "")
    for start, end in joined:
        if start > first + 10 * context:
            break
        shown += text[done:start] + Markup("<mark>{}</mark>").format(text[start:end])
        done = end
    return shown + text[done : done + context] + ("…" if len(text) > done + context else "")
