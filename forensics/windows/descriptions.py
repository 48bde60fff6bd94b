"""Definitions in plain words."""

from forensics.config.durations import in_words
from forensics.config.profile import Definition
from forensics.config.wording import counted

_TITLES = {
    "history_fetch": "Chat history",
    "session_suggestions": "Already-said list",
    "session_ledger": "User's constraints",
    "conversation_depth": "Turn counter",
    "topic_cache": "Cached topic",
    "bridge_jobs": "Background jobs",
    "current_user": "Current user",
    "active_threads": "Open threads",
    "do_not_suggest": "Do-not-suggest list",
    "recent_openings": "Recent openers",
}
_NOUNS = {"messages": "row", "turns": "turn", "do_not_suggest": "item", "opening": "opener"}


def title(name: str) -> str:
    """A team's own definition goes by its name, which is their text."""
    return _TITLES.get(name, name)


def item_noun(definition: Definition) -> str:
    return _NOUNS.get(definition.reads, definition.reads)


def rule(definition: Definition) -> str:
    """How the definition decides what is current, as a phrase."""
    window, noun = definition.type, item_noun(definition) if definition.unit == "rows" else definition.unit[:-1]
    words = (definition.duration is None and window.words_without_limit) or window.words
    size = definition.size or 0
    phrase = words.format(size=counted(size, noun), number=f"{size:,}", duration=in_words(definition.duration or 0))
    return f"{phrase}, in this session" if definition.drop_stale else phrase
