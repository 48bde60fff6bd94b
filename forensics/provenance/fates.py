"""What became of each earlier row in a call: sent, reworded, altered, trimmed or missing."""

import re
from collections import Counter
from itertools import pairwise

from forensics.provenance.inlined import without_label
from forensics.provenance.placement import CUT_MARK
from forensics.provenance.records import ALTERED, Block, Call, Conversation, Departure, Row
from forensics.provenance.withdrawals import overlaps
from forensics.text.matching import likeness, stems
from forensics.text.statements import sentences_of

# Rows at most this far apart still belong to one window, which may lack replies or a discarded regeneration.
WINDOW_STEP = 3
# Of the rows that one call lacks, this many are noted.
_MOST_NOTED = 30
# An app may keep so many rows of a conversation's opening, and slide its window behind them.
_MOST_PINNED = 4
# With so many calls that bring back different old rows, the app picks history by relevance.
_FEWEST_RECALLS = 3
# An agent is known by so much of its instructions. The rest may change with every call.
_AGENT_CHARS = 40
_SAME_TEXT = 0.6
_COMMAND = re.compile(r"/[a-z][\w@-]*( \S+)?\s*")  # with more words, it may say something


def judge_fates(conversation: Conversation, *, is_rebuilt: bool) -> None:
    calls = conversation.calls
    writers = _writers(conversation)
    regenerated = _regenerated(conversation)
    gaps: dict[Call, list[list[Row]]] = {}
    before = None
    for call in calls:
        if not call.is_plain:
            _note_forms(call)
            _note_order(call, conversation)
        elif call.current and call.current.form in ALTERED:
            _note_forms(call)
        if conversation.edited or regenerated or writers:
            _note_unwanted(call, conversation, regenerated, writers, is_rebuilt)
        if before and not call.is_partial:
            _note_loss(call, before, conversation)
        if not (call.is_plain or call.is_partial or call.removed_by == "handoff"):
            gaps[call] = _gaps(call, conversation, regenerated)
        before = call
    _note_gaps(gaps, conversation)
    _excuse_habits(calls)


def window(call: Call) -> list[Row]:
    """The unbroken run of history that ends at the turn, without older rows that an app pins or recalls."""
    if call.is_plain:
        return call.history_rows
    assert call.turn is not None
    rows = [*sorted((each.row for each in call.history), key=lambda row: row.place), call.turn]
    breaks = (n for n in reversed(range(1, len(rows))) if rows[n].place - rows[n - 1].place > WINDOW_STEP)
    return rows[next(breaks, 0) : -1]


def _note_forms(call: Call) -> None:
    # In a transcript, a row that was changed is not found whole, but its block goes back to it.
    cut = {each.row for each in call.history if each.form == "cut" and each.position in call.inlined}
    sent, changed = {each.row for each in call.history} - cut, set()
    traced = call.traced if call.inlined and call.history else []
    for block in sorted(traced, key=_is_verbatim):  # what differs says more than what was kept
        row = block.row
        if not row or row.key is None or row in sent or row is call.turn or row.stream != call.stream:
            continue
        if block.is_announced or block.via:  # a summary, beside the transcript
            continue
        is_version = row not in cut if _is_verbatim(block) else _is_reworded(block)
        if is_version and block.role != "tool" and _lies_within(row, call) and row not in call.quoted:
            call.departures.append(Departure("cut" if _is_verbatim(block) else "changed", row.key, None, block.number))
            sent.add(row)
            changed.add(row)
    for each in (*call.history, *filter(None, [call.current])):
        item = call.items[each.position]
        if each.form in ALTERED and not item.unseen and each.row not in changed:
            is_rewritten = each is call.current and call.is_rewritten
            call.note(each.form, each.row, item, is_usual=each.form == "masked" or is_rewritten)


def _is_verbatim(block: Block) -> bool:
    """A cut may fall within a word."""
    if block.is_quote or not block.row:
        return block.is_quote
    return CUT_MARK.sub("", without_label(block.text)).strip() in block.row.text


def _is_reworded(block: Block) -> bool:
    """A block is one sentence, and its passage may be several. A listed one may be a memory of that sentence."""
    versions = [block.passage, *([] if block.is_listed else sentences_of(block.passage))]
    return any(likeness(stems(without_label(block.text)), stems(each)) >= _SAME_TEXT for each in versions)


def _lies_within(row: Row, call: Call) -> bool:
    assert call.turn is not None
    return min(each.row.place for each in call.history) - 1 <= row.place < call.turn.place


def _note_order(call: Call, conversation: Conversation) -> None:
    assert call.turn is not None
    placed = [each for each in call.history if each.position not in call.inlined] or call.history
    turn = [call.current] if call.current else []
    rows = [each.row for each in sorted([*placed, *turn], key=lambda each: each.position)]
    rows = [row for row in rows if row not in conversation.edited]
    if all(first.place < second.place for first, second in pairwise(rows)):
        return
    # An old row that is out of order, far from the window, was recalled by relevance.
    start = min((row.place for row in window(call)), default=call.turn.place)
    rows = [row for row in rows if row.place >= start or len(rows) - len(window(call)) > len(window(call))]
    for number, row in enumerate(rows):
        passed = [other for other in rows[:number] if other.place > row.place]
        passed += [other for other in rows[number + 1 :] if other.place < row.place]
        tied = [
            other for other in passed if row.at and other.at == row.at and not (row.is_estimated or other.is_estimated)
        ]
        if len(tied) < len(passed):
            call.note("moved", row)
        elif any(other.role == "assistant" and other.place > row.place for other in tied) and row.role == "user":
            call.note("swapped" if not row.is_split else "moved", row)
        elif tied:
            call.note("tied", row, is_usual=True)


def _writers(conversation: Conversation) -> dict[Row, str]:
    """Who wrote each row by the log, if it names several users where the store names one."""
    if len({call.user_id for call in conversation.calls if call.user_id}) < 2:
        return {}
    turns = {call.turn: call.user_id for call in conversation.calls if call.user_id and call.turn}
    return {row: user for turn, user in turns.items() for row in (turn, *conversation.replies(turn))}


def _regenerated(conversation: Conversation) -> dict[Row, bool]:
    """Stored replies that another took the place of, and whether their calls prove it."""
    found = {}
    for first, second in pairwise(conversation.rows):
        if first.role == second.role == "assistant" and first.is_dialogue and second.is_dialogue and not first.tool_ids:
            found[first] = False
    wrote = {call.wrote: call for call in conversation.calls if call.wrote} if found else {}
    for row in list(found):
        own, following = wrote.get(row), wrote.get(conversation.dialogue[row.place + 1])
        if own and any(item.calls for item in own.answer):
            del found[row]  # the text beside a tool's call
        elif own and following and own is not following and own.items == following.items:
            found[row] = True
    return found


def _note_unwanted(
    call: Call, conversation: Conversation, regenerated: dict[Row, bool], writers: dict[Row, str], is_rebuilt: bool
) -> None:
    assert call.turn is not None
    sent = {each.row for each in call.history}
    for row in (each.row for each in call.history):
        replaced_by = conversation.edited.get(row)
        if is_rebuilt and replaced_by and replaced_by.place <= call.turn.place:
            call.note("withdrawn", row)
        elif regenerated.get(row) and conversation.dialogue[row.place + 1] in sent:
            call.note("withdrawn", row, is_usual=True)
        if call.user_id and writers.get(row, call.user_id) != call.user_id:
            call.note("other_user", row)


def _note_loss(call: Call, before: Call, conversation: Conversation) -> None:
    """The rows that the call before had and this one lacks, and what removed them."""
    if before.is_partial or not before.turn or not call.turn or before.turn.place > call.turn.place:
        return
    if call.is_plain and before.is_plain:
        lost = conversation.dialogue[before.history_rows[0].place : call.history_rows[0].place]
    else:
        held = {each.row for each in call.history} | {call.turn, *call.quoted}
        had = [*(each.row for each in before.history), *conversation.dialogue[before.turn.place : call.turn.place]]
        lost = [row for row in dict.fromkeys(had) if row not in held and row not in conversation.edited]
    if not lost:
        return
    call.dropped = lost
    is_large = len(lost) * 2 > len(before.history) or (before.turn is call.turn and len(lost) > 2)
    if (is_large or not call.history) and _is_other_agent(call, before):
        call.removed_by = "handoff"
        for row in lost[-_MOST_NOTED:] if not call.unseen else ():
            call.note("handed_off", row, is_usual=call.has_summary)
    else:
        call.removed_by = "summary" if call.has_summary else "window" if call.history else "reset"


def _is_other_agent(call: Call, before: Call) -> bool:
    if call.agent == before.agent and call.items[:1] == before.items[:1] and call.items[0].role == "system":
        return False
    agents = (call.agent, before.agent) if call.agent and before.agent else (_role_of(call), _role_of(before))
    return all(agents) and agents[0] != agents[1]


def _role_of(call: Call) -> frozenset[str] | None:
    return stems(call.instructions[:_AGENT_CHARS].rpartition(" ")[0].partition("\n")[0]) or None


def _gaps(call: Call, conversation: Conversation, regenerated: dict[Row, bool]) -> list[list[Row]]:
    """Each run of rows that the call lacks, between two that it has or before its turn."""
    assert call.turn is not None
    positions = {each.row.place: each.position for each in call.history}
    positions[call.turn.place] = call.current.position if call.current else len(call.items)
    changed = {each.key for each in call.departures if each.block is not None}
    texts = {item.fingerprint for item in call.items}
    returned = (
        {
            each.wrote or conversation.dialogue[min(each.turn.place + 1, call.turn.place)]: each.response_print
            for each in conversation.calls
            if each.turn and each.response_print and each.is_main and not each.wrote
        }
        if call.extra
        else {}
    )
    # An item that cannot be read may stand for anything before it, as a compaction does.
    opaque = max((n for n, item in enumerate(call.items) if item.unseen and not item.role), default=-1)
    # Some agents keep the user's messages ahead of the summary, which stands for the replies to them.
    keeps_turns = all(each.row.role == "user" for each in call.history if each.position < call.summary_position)
    found = []
    for low, high in pairwise(sorted(positions)):
        between = call.items[positions[low] + 1 : positions[high]]
        if high == low + 1 or positions[low] < opaque or any(item.unseen for item in between):
            continue
        # A summary between a window and the turn is of older rows, and not of the newest.
        is_last = high == call.turn.place and not keeps_turns and low >= _MOST_PINNED
        if positions[low] < call.summary_position < positions[high] and not is_last:
            continue
        gap = [
            row
            for row in conversation.dialogue[low + 1 : high]
            if row not in conversation.edited and row.key not in changed and row not in call.quoted
            if not (keeps_turns and row.role != "user" and positions[high] < call.summary_position)
            if not (row in regenerated and row.place + 1 in positions) and returned.get(row) not in texts
        ]
        found += [gap] if gap else []
    return found


def _note_gaps(gaps: dict[Call, list[list[Row]]], conversation: Conversation) -> None:
    """A gap behind the opening is a window's if it grows. Many different gaps are picks by relevance."""
    ends: dict[int, set[int]] = {}
    for gap in (gap for own in gaps.values() for gap in own):
        ends.setdefault(gap[0].place, set()).add(gap[-1].place)
    picks = {tuple(gap[0].place for gap in own) for own in gaps.values() if any(len(gap) > 1 for gap in own[1:])}
    for call, own in gaps.items():
        assert call.turn is not None
        sent = sorted(each.row.place for each in call.history)
        roles = {each.row.role for each in call.history}
        lacking = Counter(row.role for gap in own for row in gap)
        is_one_sided = len(roles) == 1 and roles.isdisjoint(lacking) and len(sent) + len(own) > 1
        for gap in own:
            is_last = not sent or gap[0].place > sent[-1]
            pinned = sum(place < gap[0].place for place in sent)
            is_behind_opening = sent[0] == 0 and gap is own[0] and pinned <= _MOST_PINNED
            if is_one_sided:
                what, is_usual = "stripped", len(sent) == 1 and any(each.is_plain for each in conversation.calls)
            elif is_behind_opening and (
                _is_summarised(gap, call) or (len(ends[gap[0].place]) > 1 and (not is_last or pinned == 1))
            ):
                continue
            elif is_last and any(overlaps(each, call) for each in conversation.calls if each.turn is gap[0]):
                what, is_usual = "missing", False  # two calls went on from one history at once
            elif is_last:
                what, is_usual = "recent", is_behind_opening and pinned == 1 and len(gap) > 1
                what = "missing" if len(gap) == 1 and conversation.dialogue[sent[-1]].role == gap[0].role else what
            else:
                what, is_usual = "behind_opening" if is_behind_opening else "missing", len(picks) >= _FEWEST_RECALLS
            # An app carries out a command itself, and need not pass it on.
            is_usual |= all(row.role == "user" and _COMMAND.fullmatch(row.text) for row in gap)
            for row in gap[-_MOST_NOTED:]:
                call.note(what, row, is_usual=is_usual)


def _is_summarised(gap: list[Row], call: Call) -> bool:
    """A summary stands for older rows than those that follow it."""
    later = (each.position for each in call.history if each.row.place > gap[-1].place)
    return call.has_summary and all(position >= call.summary_position for position in later)


def _excuse_habits(calls: list[Call]) -> None:
    """What an app does to every row of a kind is its design."""
    altered = [(call, n) for call in calls for n, each in enumerate(call.departures) if each.what in ALTERED]
    if not altered:
        return
    forms: dict[Row, set[str]] = {}
    kept: dict[str, int] = {}
    for call in calls:
        for each in (*call.history, *filter(None, [call.current])):
            forms.setdefault(each.row, set()).add(each.form)
            if each.form == "cut":
                kept[each.row.role] = max(kept.get(each.row.role, 0), len(call.items[each.position].text))
    by_key = {row.key: row for row in forms}

    def is_habit(what: str, role: str) -> bool:
        rows = [
            row
            for row in forms
            if row.role == role and (what != "cut" or len(row.text) > kept.get(role, 0) or "cut" in forms[row])
        ]
        treated = sum(not forms[row].isdisjoint(("cut",) if what == "cut" else ALTERED) for row in rows)
        return treated > 1 and treated * 2 >= len(rows)

    habits: dict[tuple[str, str], bool] = {
        (what, role): is_habit(what, role) for what in ALTERED for role in ("user", "assistant")
    }
    for call, number in altered:
        noted = call.departures[number]
        if (row := by_key.get(noted.key)) and habits[noted.what, row.role]:
            call.departures[number] = noted._replace(is_usual=True)
