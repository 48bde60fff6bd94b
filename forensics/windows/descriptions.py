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
    limit, noun = in_words(definition.duration or 0), item_noun(definition)
    phrase = {
        "last": f"the last {counted(definition.size or 0, 'exchange' if definition.unit == 'exchanges' else noun)}",
        "envelope": f"kept until {limit} without a write",
        "ttl": f"each kept for {limit}",
        "latest": "the latest, of any age" if definition.duration is None else f"the latest, up to {limit} old",
        "spawn": "context fixed at the job's start",
        "shared_slot": "one slot for all users",
        "session": "this session only",
        "history": "counts the history's rows",
        "nothing": "carries nothing over",
        "unknown": "not known for this app",
    }[definition.window]
    return f"{phrase}, in this session" if definition.drop_stale else phrase
