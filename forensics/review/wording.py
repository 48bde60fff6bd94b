"""Findings in words that claim no more than their grade."""

import re

_HEDGE = "Possibly: "


def hedged_title(title: str, grade: str) -> str:
    """A title or a summary. What is only suspected is never stated as a fact."""
    return _HEDGE + re.sub("^[A-Z](?=[a-z ])", lambda first: first[0].lower(), title) if grade == "suspect" else title
