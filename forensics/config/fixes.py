"""The fixes, each a named change to a profile. With all of them, legacy behaves as fixed."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from forensics.config.durations import MINUTE
from forensics.config.errors import ForensicsError
from forensics.config.profile import CURRENT_USER, DEPTH, HISTORY, Profile

SHORTENED_REPLY_CHARS = 120


@dataclass(frozen=True)
class Fix:
    name: str
    title: str
    explanation: str
    apply: Callable[[Profile], Profile]

    def is_in(self, profile: Profile) -> bool:
        return self.apply(profile) == profile


def _changed(profile: Profile, *names: str, **changes: object) -> Profile:
    """A part that the profile lacks, or knows nothing about, stays so."""
    for name in names:
        if (definition := profile.definitions.get(name)) and definition.type.is_known and not definition.type.is_empty:
            profile = profile.with_definition(name, **changes)
    return profile


def _send_replies(profile: Profile) -> Profile:
    # Old questions do no harm once their answers come with them, so the long reach becomes intended.
    return _changed(profile, HISTORY, intended=True).model_copy(update={"sends_assistant_turns": True})


def _count_in_session(profile: Profile) -> Profile:
    profile = _changed(profile, DEPTH, window="session", reads="turns")
    topic = profile.definitions.get("topic_cache")
    return _changed(profile, "topic_cache", drop_stale=True, duration=(topic and topic.duration) or 30.0 * MINUTE)


def _shorten_replies(profile: Profile) -> Profile:
    limit = profile.earlier_replies_max_chars or SHORTENED_REPLY_CHARS
    return profile.model_copy(update={"earlier_replies_max_chars": limit})


CLOSING_FIXES = (
    Fix(
        "drop_stale_lists",
        "Drop old suggestions and constraints",
        "Entries from before the session boundary leave the prompt.",
        lambda profile: _changed(profile, "session_suggestions", "session_ledger", drop_stale=True),
    ),
    Fix("send_replies", "Send the assistant's turns", "Old questions no longer look unanswered.", _send_replies),
    Fix(
        "order_by_id",
        "Order history by time, then id",
        "A question and answer from the same second keep their order.",
        lambda profile: profile.model_copy(update={"ties_broken_by_id": True}),
    ),
    Fix(
        "count_in_session",
        "Keep depth and topic within the session",
        "Depth counts this session's turns, and a cached topic ends with the session.",
        _count_in_session,
    ),
    Fix(
        "instructions_on_topic",
        "Give depth instructions only on topic",
        "They apply only when the current message raises the topic. This changes wording and removes no finding.",
        lambda profile: profile.model_copy(update={"instructions_follow_topic": True}),
    ),
    Fix(
        "jobs_read_at_delivery",
        "Read a job's context at delivery",
        "A background job sees the turns that came while it ran.",
        lambda profile: _changed(profile, "bridge_jobs", window="nothing"),
    ),
    Fix(
        "request_local_user",
        "Keep the user local to the request",
        "Another user's turn cannot replace the current user.",
        lambda profile: _changed(profile, CURRENT_USER, window="nothing"),
    ),
)

SHORTEN_REPLIES = Fix(
    "shorten_earlier_replies",
    "Shorten assistant turns from earlier sessions",
    "For a model that quotes itself: old answers stay, cut short.",
    _shorten_replies,
)

FIXES = {fix.name: fix for fix in (*CLOSING_FIXES, SHORTEN_REPLIES)}


def with_fixes(profile: Profile, names: Iterable[str]) -> Profile:
    for name in names:
        if name not in FIXES:
            raise ForensicsError(f"There is no fix named {name!r}. Choose from {', '.join(FIXES)}.")
        profile = FIXES[name].apply(profile)
    return profile
