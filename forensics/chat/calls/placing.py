"""Each logged call with the turn that it served or worked beside."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from forensics.chat.calls.conversations import Conversations
from forensics.chat.calls.dialogue import Dialogue
from forensics.chat.calls.side_calls import set_side_calls_apart
from forensics.chat.calls.templates import unwrap_questions
from forensics.chat.calls.turns import Call, Turn


class Placed(NamedTuple):
    call: Call
    turn: Turn | None
    purpose: str | None

    @property
    def parent_id(self) -> str | None:
        return self.call.parent.request.id if self.call.parent else None


def placed_calls(dialogues: Iterable[Dialogue]) -> tuple[list[Turn], list[Placed]]:
    """The turns that persons opened, and every call. `dialogues` are in order of time."""
    found = Conversations()
    for dialogue in dialogues:
        found.add(dialogue)
    by_tenant = defaultdict(list)
    for turn in found.turns:
        by_tenant[turn.request.tenant_id].append(turn)
    for own in by_tenant.values():
        set_side_calls_apart(own)
    turns = [turn for turn in found.turns if not turn.purpose]
    unwrap_questions(turns, [turn for turn in found.turns if turn.purpose])
    placed = [Placed(call, _host(turn), turn.purpose or call.purpose) for turn in found.turns for call in turn.calls]
    return turns, placed + list(_loose(list(found.loose), turns))


def _host(turn: Turn) -> Turn:
    while turn.host:
        turn = turn.host
    return turn


def _loose(calls: list[Call], turns: list[Turn]) -> Iterator[Placed]:
    """A call that is no turn's goes with its owner's latest turn, or else the first."""
    owned: dict[tuple[str | None, ...], list[Turn]] = defaultdict(list)
    for turn in turns if calls else ():
        tenant, user, conversation = turn.request.tenant_id, turn.request.user_id, turn.request.conversation_id
        for name in {(user, conversation), (user, None), (None, conversation)} - {(None, None)}:
            owned[tenant, *name].append(turn)
    for call in calls:
        request = call.request
        own = owned.get((request.tenant_id, request.user_id, request.conversation_id))
        nearest = own[max(0, bisect_right(own, request.created_at, key=lambda turn: turn.at) - 1)] if own else None
        yield Placed(call, nearest, call.purpose or "other")
