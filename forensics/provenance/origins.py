"""Where each block came from, as far as its own user's rows and calls show. `others` looks at everyone else's."""

import re
from collections import Counter
from collections.abc import Container, Iterable
from functools import cached_property, lru_cache
from itertools import chain
from typing import TYPE_CHECKING

from forensics.provenance.blocks import Piece, cut, names_a_summary
from forensics.provenance.inlined import without_label
from forensics.provenance.passages import Found, Passages
from forensics.provenance.placement import template_of
from forensics.provenance.records import Block, Call, Item, Person, Row
from forensics.text.matching import DISTINCTIVE_BYTES, Stems, flat, pairs, stems
from forensics.text.statements import sentences_of

if TYPE_CHECKING:
    from forensics.text.embedding import Model

# A block goes back to a row that accounts for this much of it. Less will do where a side call shows that one does.
MIN_OVERLAP, _MIN_OVERLAP_VIA = 0.25, 0.15
_MIN_OVERLAP_PROSE = 0.35
# Plain prose in a system prompt is mostly instructions, which share words with any conversation about their subject.
_MIN_OVERLAP_UNMARKED = 0.6
# A withdrawn row is often a version of a live one, which has the better claim.
_WITHDRAWN = 0.9
# A memory is mostly written just after its row.
_RECENCY = 1.2
# Words in the same order, and in one sentence, count for so much more. A long row has more words by chance.
_IN_ORDER, _IN_ONE_SENTENCE, _LENGTH_POWER = 0.4, 0.3, 0.25
# A longer result of a tool is data, and no memory in other words.
LONGEST_RECALL = 2000
# A word that opens so many notes is how they speak of the user.
FEWEST_OPENINGS = 3
# A field with a value of one word is data too.
FIELD = re.compile(r'\W*"\w+": *[!-~]*')


class Origins:
    """Give it the calls in order of time: a block cannot come from what was written after it was first sent."""

    def __init__(self, person: Person, common_prompts: Container[int], model: "Model | None") -> None:
        self.blocks: dict[str, Block] = {}
        self._person, self._common, self._model = person, common_prompts, model
        self._traced: dict[int, list[Block]] = {}
        self._announces: set[int] = set()
        self._returned: dict[int, Call] = {}  # by an item's fingerprint
        self._written: list[tuple[Call, str]] = []

    @cached_property
    def passages(self) -> Passages:
        live = (row for each in self._person.conversations.values() for row in each.rows if row.is_dialogue)
        return Passages([*live, *self._person.withdrawn], self._model)

    def trace(self, call: Call) -> None:
        """Sets `own_items` and `traced`."""
        is_plain = call.is_plain
        stands_for = {} if is_plain else {each.position: each for each in call.history}
        if call.current:
            stands_for[call.current.position] = call.current
        positions = sorted({*call.special, *stands_for}) if is_plain else range(len(call.items))
        for position in positions:
            item = call.items[position]
            placed = None if position in call.inlined else stands_for.get(position)
            is_same = item.is_dialogue and (placed.form == "same" if placed else is_plain)
            if is_same and not item.tool_text:
                continue
            is_wrapped = placed is not None and placed.form == "wrapped"
            if item.number not in self._traced:
                text = (
                    "" if is_same else template_of(item.text, placed.row.text) if placed and is_wrapped else item.text
                )
                self._examine(item, text, call, is_row=placed is not None and not is_wrapped)
            call.own_items.append(item.number)
            traced = self._traced[item.number]
            if traced and (position in call.inlined or is_wrapped):
                rows = {each.row.fingerprint for each in (*call.history, call.current) if each}
                traced = [each for each in traced if not (each.is_quote and each.row and each.row.fingerprint in rows)]
            call.traced += traced
            is_summary = item.number in self._announces or (traced and any(map(_is_summarisers, traced)))
            if is_summary and (position in call.extra or item.role == "system"):
                call.summary_position = position
        if call.tools:
            call.own_items.append(call.tools.number)
            if call.tools.number not in self._traced:
                self._examine(call.tools, call.tools.text, call, is_row=False)
        for item in call.answer:
            self._returned[item.fingerprint] = call
        if (
            call.response
            and call.purpose in ("summary", "memory", "other")
            and not (call.parent_id or call.is_rewriter)
        ):
            self._written.append((call, flat(call.response)))
        call.has_summary = not self._announces.isdisjoint(call.own_items) or bool(call.traced and _has_summary(call))

    def _examine(self, item: Item, text: str, call: Call, *, is_row: bool) -> None:
        own_role, blocks, number = item.role or "system", self.blocks, item.number
        spoken, of_tools = cut(text), cut(item.tool_text) if item.tool_text else ()
        is_sought = number not in self._common and item is not call.tools
        is_sought &= item.role != "tool" or item.size <= LONGEST_RECALL
        # What a model said with its tool calls, or earlier in this turn, may be no row of the history.
        writer = None if is_row else self._returned.get(item.fingerprint)
        is_returned = writer is not None and (writer.stream == call.stream if item.calls else writer.turn is call.turn)
        frame, traced = None, self._traced.setdefault(number, [])
        for pieces, role in ((spoken, own_role), (of_tools, "tool")):
            for words, heading, is_listed, is_heading in pieces:
                if (block := blocks.get(words)) is None:
                    block = blocks[words] = Block(len(blocks), words, role, heading, is_listed, call, [number])
                    # The arguments of a tool's call are the model's own words.
                    if is_sought and not is_heading and role == own_role:
                        frame = _frame((*spoken, *of_tools)) if frame is None else frame
                        self._seek(block, frame)
                    if is_returned and role == own_role and block.row is None:
                        block.method, block.score = "exact", 1.0
                elif block.items[-1] == number:
                    continue
                else:
                    block.items.append(number)
                if (block.row or block.via) and not is_row:
                    traced.append(block)
        if own_role != "tool" and not is_row:
            self._note_summaries(item, text, [blocks[piece.text] for piece in spoken], call)

    def _note_summaries(self, item: Item, text: str, blocks: list[Block], call: Call) -> None:
        """Instructions may speak of summaries from the first turn on, and a transcript may be headed as one."""
        is_named = item.compacts or (item.role != "system" and names_a_summary(text[:60]))
        of_memories = {block.heading for block in blocks if block.via and block.via.purpose == "memory"} - {""}
        for block in blocks:
            if block.heading in of_memories or not ((turn := block.first.turn) and (turn.place or block.row)):
                continue
            opening = block.heading or (block.text[:60] if block.role == "system" else "")
            is_transcript = bool(call.inlined) and (block.is_quote or "summar" not in opening.lower())
            if not is_transcript and (is_named or names_a_summary(opening)):
                block.is_announced = True
                self._announces.add(item.number)

    def _seek(self, block: Block, frame: Stems) -> None:
        text = without_label(block.text)
        text = text.partition(": ")[2] if block.heading and text.startswith(f"{block.heading}: ") else text
        block.words = stems(text) - frame
        whole, call = flat(text), block.first
        if len(whole.encode()) < DISTINCTIVE_BYTES or not block.words or FIELD.fullmatch(text):
            return
        block.via = next((side for side, written in reversed(self._written) if whole in written), None)
        if block.via and block.via.purpose == "other" and block.role != "tool":
            block.via.purpose = "memory" if block.is_listed else "summary"
        writer = block.via or call
        found = self.passages.find(text, lambda row: precedes(row, writer), frame)
        if not found:
            return
        quoting = [each for each in found[:8] if whole in each.row.flat or _is_held(each, whole)]
        rivals = quoting or found[:8]
        best = max(rivals, key=lambda each: _claim(each, text, writer)) if rivals[1:] else rivals[0]
        block.score = 1.0 if quoting and whole in best.row.flat else best.match.score
        is_enough = len(best.match.shared) >= min(2, len(block.words)) and self.passages.texts.has_rare(
            best.match.shared
        )
        is_enough |= best.match.method == "meaning"
        # A tool's result has the words of the question that it answers, and of replies that passed on earlier results.
        is_echo = best.row.role == "assistant" or (call.turn is not None and best.row.place >= call.turn.place)
        if block.role == "tool" and best.row.stream == call.stream and is_echo:
            return
        # So have the instructions of an agent that is made for one task, and nothing is yet remembered of that.
        if block.role == "system" and best.row is call.turn and not (best.row.place or quoting or block.via):
            return
        is_instruction = block.role == "system" and not (block.heading or block.is_listed)
        least = _MIN_OVERLAP_UNMARKED if is_instruction else MIN_OVERLAP if block.is_listed else _MIN_OVERLAP_PROSE
        least = _MIN_OVERLAP_VIA if block.via else least
        if quoting or ((is_enough or block.via) and block.score >= least):
            block.row, block.passage = best.row, best.passage
            block.method = ("exact" if whole == best.row.flat else "contained") if quoting else best.match.method


def _has_summary(call: Call) -> bool:
    sent = set(call.history_rows)
    return any(
        block.part == "summary" and (block.via or (not block.is_quote and block.row not in sent))
        for block in call.traced
        if block.row is not call.turn and block.first.stream == call.stream
    )


def _is_summarisers(block: Block) -> bool:
    return block.via is not None and block.via.purpose == "summary"


def _frame(pieces: Iterable[Piece]) -> Stems:
    """Words that open many notes of a list, such as the user's name."""
    openers = Counter(chain.from_iterable(_opener(piece.text) for piece in pieces))
    return frozenset(stem for stem, times in openers.items() if times >= FEWEST_OPENINGS)


@lru_cache(maxsize=4096)
def _opener(text: str) -> Stems:
    return stems(" ".join(text.split(maxsplit=1)[:1]))


def _is_held(found: Found, whole: str) -> bool:
    return len(found.row.flat.encode()) >= DISTINCTIVE_BYTES and found.row.flat in whole


def precedes(row: Row, call: Call) -> bool:
    if call.turn and row.stream == call.stream and row.key is not None:
        # A side call may follow the reply.
        return row.place <= call.turn.place + call.is_side_call
    return row.at is None or call.at is None or row.at <= call.at


def _claim(found: Found, text: str, call: Call) -> float:
    row, shared = found.row, found.match.shared
    in_order = len(pairs(text) & pairs(found.passage)) / len(stems(text))
    together = max(len(stems(each) & shared) for each in sentences_of(found.passage)) / max(len(shared), 1)
    claim = (found.rank + _IN_ORDER * in_order) * (1 - _IN_ONE_SENTENCE * (1 - together))
    claim *= (len(stems(found.passage)) + 3) ** -_LENGTH_POWER
    return float(claim * (_WITHDRAWN if row.key is None else _RECENCY if row.stream == call.stream else 1))
