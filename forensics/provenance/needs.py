"""Facts that a user gave, that the conversation came to need, and that the call no longer held."""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache, partial
from typing import NamedTuple
from weakref import WeakKeyDictionary

from forensics.provenance.records import Call, Conversation, Departure, Person, Row
from forensics.text.matching import Stems, stems
from forensics.text.statements import (
    clauses_of,
    has_cues,
    is_demand,
    is_denial,
    is_intent,
    is_personal,
    is_question,
    names,
    numbers,
    own_subjects,
    refers_back,
    refers_to_self,
    ruled_out,
    sentences_of,
    signals_change,
    words_of_fact,
)

REMOVALS = {
    "summary": "a summary took its place, and the summary does not mention it",
    "window": "the window of history had moved past it",
    "reset": "the history had started afresh",
    "handoff": "it was not passed on when another agent took over",
    "cleared": "the app had cut it or left it out",
    "conversation": "it was said in another conversation, and no memory of it was sent",
}
_LOOKBACK_FACTS = 400
_ONE_QUESTION = re.compile(r"[^.!?;؟。！？\n]*+\?")  # as many turns are, and quicker to tell than its clauses
# A fact and a question about it are both short. Longer ones share a word by chance.
_LONGEST_FACT, _LONGEST_QUESTION = 8, 4
# Of a fact's words: what the user must repeat to have stated it again, and what a call must hold to have kept it.
_RESTATED, KEPT = 0.75, 0.5

# Those of some words that a call holds.
Held = Callable[[Stems], Stems]
_stems_of_item, _ruled_out = lru_cache(maxsize=1024)(stems), lru_cache(maxsize=4096)(ruled_out)


class Fact(NamedTuple):
    row: Row
    text: str
    words: Stems


_STATED = WeakKeyDictionary[Conversation, list[Fact]]()


def facts_of(row: Row) -> list[Fact]:
    """What a user's message states of them, or demands."""
    if _ONE_QUESTION.fullmatch(row.text):
        return []
    clauses = (each for each in clauses_of(row.text[:2000]) if is_personal(each) or not has_cues(each))
    facts = (Fact(row, clause, words) for clause in clauses if 1 < len(words := words_of_fact(clause)) <= _LONGEST_FACT)
    return [fact for fact in facts if not is_intent(fact.text) or is_demand(fact.text) or numbers(fact.words)]


def note_needs(person: Person, conversation: Conversation, *, remembers: bool) -> None:
    """`remembers` in an app whose memories reach across conversations."""
    others = [each for each in person.conversations.values() if remembers and each is not conversation]
    stated = elsewhere = None
    for call in conversation.calls:
        turn = call.turn
        if not call.is_main or call.is_partial or call.unseen or turn is None:
            continue
        if not others and call.is_plain and len(call.history) == turn.place:
            continue
        if stated is None or elsewhere is None:
            stated = _stated(conversation) if others else _facts_in(_ever_left_out(conversation))
            elsewhere = [fact for each in others for fact in _stated(each)]
        if not (stated or elsewhere):
            return
        whole = call.history_rows if call.is_plain else (each.row for each in call.history if each.form != "cut")
        sent = {*whole, *call.quoted, *conversation.edited}
        lost = [fact for fact in elsewhere if fact.row.at and call.at and fact.row.at < call.at]
        lost += [fact for fact in stated if fact.row.place < turn.place and fact.row not in sent]
        if not (lost := lost[-_LOOKBACK_FACTS:]):
            continue
        replies = conversation.replies(turn)
        following = conversation.dialogue[turn.place + len(replies) + 1 :][:1]
        reply, held = replies[-1].text if replies else call.response or "", partial(_held, call)
        if fact := asked_for(lost, turn.text, reply, held) or overridden(lost, turn.text, reply, held):
            call.departures.append(Departure("needed", fact.row.key))
        elif following and (fact := _restated(lost, following[0].text, turn.text, held)):
            call.departures += [Departure("needed", fact.row.key), Departure("restated", following[0].key)]


def _stated(conversation: Conversation) -> list[Fact]:
    if conversation not in _STATED:
        _STATED[conversation] = _facts_in(conversation.dialogue)
    return _STATED[conversation]


def _facts_in(rows: list[Row]) -> list[Fact]:
    return [fact for row in rows if row.role == "user" for fact in facts_of(row)]


def _ever_left_out(conversation: Conversation) -> list[Row]:
    """The earlier rows that some call does not hold whole. Only these need be read, and reading is slow."""
    rows, places = conversation.dialogue, set[int]()
    before_a_window = 0
    for call in conversation.calls:
        assert call.turn is not None
        if call.is_plain:
            before_a_window = max(before_a_window, call.turn.place - len(call.history))
        elif call.turn.place > before_a_window:
            held = {each.row.place for each in call.history if each.form != "cut"}
            places |= set(range(before_a_window, call.turn.place)) - held
    return [rows[place] for place in sorted(places.union(range(before_a_window)))]


def _held(call: Call, words: Stems) -> Stems:
    """Those of the words that the call has, beside its turn."""
    assert call.turn is not None
    texts = (item.text.replace(call.turn.text, " ") + (item.tool_text or "") for item in call.items)
    return frozenset().union(*(words & _stems_of_item(text) for text in texts))


def asked_for(lost: list[Fact], turn: str, reply: str, held: Held) -> Fact | None:
    """The turn asks for a fact or names a demand's subject, and neither the call nor the reply has the rest of it."""
    for sentence in sentences_of(turn[:600]):
        asked = stems(sentence)
        is_short = len(asked) <= _LONGEST_QUESTION and is_question(sentence)
        subjects = own_subjects(sentence)
        if is_short and refers_to_self(sentence):
            subjects = subjects if subjects and has_cues(sentence) else asked
        elif is_short and not has_cues(sentence):  # the reply says that it does not know
            subjects = asked & stems(reply)
        if not subjects or signals_change(sentence):
            continue
        # Of equals the latest: an earlier one may have been corrected.
        for fact in sorted(_sharing(lost, subjects), key=lambda fact: len(fact.words & asked))[::-1]:
            rest = fact.words - stems(turn)
            gives_value = (numbers(asked) | names(sentence)) - fact.words and not is_question(sentence)
            if not rest or gives_value or not rest.isdisjoint(stems(reply)):
                return None
            # To mention "my booking" is not to need all that was said of it.
            is_asked_for = is_short and (len(asked - fact.words) <= 1 or not has_cues(sentence))
            is_wanted = is_asked_for or is_demand(fact.text) or refers_back(sentence)
            is_gone = is_wanted and len(held(rest)) < KEPT * len(rest)
            return fact if is_gone and held(fact.words & subjects) != fact.words & subjects else None
    return None


def overridden(lost: list[Fact], turn: str, reply: str, held: Held) -> Fact | None:
    """The reply offers, unprompted, what the user had ruled out."""
    for fact in reversed(lost):
        if not (unwanted := _ruled_out(fact.text)) or not unwanted.isdisjoint(stems(turn)):
            continue
        if is_demand(turn) and not fact.words.isdisjoint(stems(turn)):  # it was asked what is ruled out
            continue
        offers = (each for each in sentences_of(reply) if not unwanted.isdisjoint(stems(each)))
        # A reply that knew would name it in order to avoid it.
        is_offered = [not (is_denial(each) or is_demand(each) or fact.words <= stems(each)) for each in offers]
        if is_offered and all(is_offered) and not held(unwanted):
            return fact
    return None


def _sharing(facts: Iterable[Fact], words: Stems) -> list[Fact]:
    return [fact for fact in facts if not words.isdisjoint(fact.words)]


def _restated(lost: list[Fact], following: str, turn: str, held: Held) -> Fact | None:
    """The user says it again, since the reply ignored it."""
    said = frozenset().union(*map(stems, clauses_of(following[:600])))
    for fact in reversed(_sharing(lost, said)):
        again = fact.words & said
        is_restated = len(again) >= max(2, _RESTATED * len(fact.words))
        if is_restated and len(held(again) | again & stems(turn)) < KEPT * len(again):
            return fact
    return None
