"""Findings in words that claim no more than their grade."""

import re


def hedged(words: str, grade: str) -> str:
    """A title or a summary. What is only suspected is never stated as a fact."""
    if grade != "suspect":
        return words
    return "Possibly: " + re.sub("^[A-Z](?=[a-z ])", lambda first: first[0].lower(), words)
