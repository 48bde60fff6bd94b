"""Which row each message of a call stands for, and in what form."""

import re
from bisect import bisect_left
from collections.abc import Container
from itertools import count, pairwise, takewhile

from forensics.provenance.blocks import names_a_summary
from forensics.provenance.inlined import Quote, is_transcript, quotes
from forensics.provenance.records import Call, Conversation, Form, Item, Placed, PlainHistory, Row
from forensics.text.matching import DISTINCTIVE_BYTES, OPENING_CHARS, OTHER_ROLE, flat, likeness, stems

# An item in another form is sought among so many rows before the last that was placed, and then before the turn.
_NEAR_ROWS, _FAR_ROWS = 8, 60
# A first item that adds more than this to a row's text is a summary that quotes it, unless a template adds the same.
_QUOTING_CHARS = 25
_SAME_TEXT, _SAME_MASKED_TEXT = 0.7, 0.5
CUT_MARK = re.compile(r"(…|\.\.\.|[\[(<]\s*(truncated|shortened|cut|trimmed)).*$", re.IGNORECASE | re.DOTALL)
_ADDRESS = re.compile(r"^\s*(?:[/!@]\w+|<@\w+>)[,:]?\s+")
_PLACEHOLDER = re.compile(r"(?i:redacted)|[\[<{][A-Z][A-Z_0-9 ]+[\]>}]|\*{3}|X{4}|█")


def place_rows(call: Call, conversation: Conversation, elsewhere: Container[int]) -> None:
    """Sets `current`, `history`, `extra` and `quoted`. `elsewhere` has the fingerprints of all else that was said."""
    items, turn = call.items, call.turn
    assert turn is not None
    spoken = list(range(len(items)))
    for position in reversed(call.special):
        if not items[position].is_dialogue:
            del spoken[position]
    _find_turn(call, conversation, spoken)
    end = call.current.position if call.current else len(items)
    if spoken and spoken[-1] == end:
        earlier, later = spoken[:-1], []
    else:
        earlier, later = [n for n in spoken if n < end], [n for n in spoken if n > end]
    start = turn.place - len(earlier)
    if earlier and not later and [items[n].fingerprint for n in earlier] == conversation.prints[start : turn.place]:
        call.history = PlainHistory(earlier, conversation.dialogue[start : turn.place])
    else:
        misplaced = [n for n in later if _is_history(items[n], call, conversation)]
        # What else follows the turn is a tool loop, a reminder or the start of the reply.
        call.extra = [n for n in later if n not in misplaced]
        _place_history(call, conversation, earlier + misplaced, elsewhere)
    _find_inlined(call, conversation)


def form_of(text: str, row: Row, *, is_expected: bool) -> Form | None:
    """`is_expected` where its place in the call suggests that row, so that even a short text counts."""
    sent, least = flat(text), 0 if is_expected else DISTINCTIVE_BYTES
    if text.strip() == _spoken(row.text):
        return "same"
    if sent == row.flat:
        return "same" if stems(text) == stems(row.text) else "changed"
    if row.flat in sent and len(row.flat.encode()) >= max(least, 3):
        return "wrapped"
    kept = flat(CUT_MARK.sub("", text)).rstrip()  # it may end inside a word
    is_start = row.flat.startswith(kept) and (is_expected or len(kept.encode()) >= DISTINCTIVE_BYTES) and len(kept) > 2
    if is_start or (sent in row.flat and len(sent.encode()) >= DISTINCTIVE_BYTES):
        return "cut"
    alike = likeness(stems(text), stems(row.text))
    if is_expected and alike >= _SAME_MASKED_TEXT and _PLACEHOLDER.search(text + row.text):
        return "masked"
    return "changed" if alike >= _SAME_TEXT and (is_expected or len(row.text) >= OPENING_CHARS) else None


def template_of(text: str, written: str) -> str:
    """What an app put around a row."""
    said = written if written in text else _spoken(written)
    # The turn comes last, and what was retrieved for it may quote it.
    return "\n".join(text.rsplit(said, 1)) if said else text


def _spoken(text: str) -> str:
    """Without the command or the mention by which a user addressed the bot."""
    return _ADDRESS.sub("", text).strip() or text


def _find_turn(call: Call, conversation: Conversation, spoken: list[int]) -> None:
    items, turn = call.items, call.turn
    assert turn is not None
    if spoken and items[spoken[-1]].fingerprint == turn.fingerprint:
        call.current = Placed(spoken[-1], turn, "same")
        return
    if not spoken or _ends_before_turn(call, conversation, last := items[spoken[-1]]):
        return
    for rank, position in enumerate(n for n in reversed(spoken) if items[n].role == "user"):
        item = items[position]
        known = conversation.forms.get(item.fingerprint, (item.fingerprint, "same"))
        if known[0] == turn.fingerprint:
            call.current = Placed(position, turn, known[1])
            return
        is_new = rank < 3 and known[0] not in conversation.places
        if is_new and turn.is_dialogue and (turn.text in item.text or flat(_spoken(turn.text)) in flat(item.text)):
            call.current = Placed(position, turn, "wrapped")
            conversation.templates.add(template_of(item.text, turn.text))
            conversation.forms[item.fingerprint] = (turn.fingerprint, "wrapped")
            return
    if last.role == "user" and last.fingerprint not in conversation.forms:
        is_summary = last.compacts or (names_a_summary(last.text[:60]) and not names_a_summary(turn.text))
        if last.fingerprint in conversation.places or is_summary or _is_summarisers(last, conversation):
            return
        form = form_of(last.text, turn, is_expected=True)
        call.current, call.is_rewritten = Placed(spoken[-1], turn, form or "replaced"), form is None
        if turn not in conversation.asked_verbatim:  # or else this is a version of it that was edited away
            conversation.forms[last.fingerprint] = (turn.fingerprint, form or "replaced")


def _is_summarisers(item: Item, conversation: Conversation) -> bool:
    return any(start in item.text for start in conversation.summaries)


def _ends_before_turn(call: Call, conversation: Conversation, last: Item) -> bool:
    """It ends with the reply before its turn, so what looks like the turn in it is an earlier one."""
    turn = call.turn
    assert turn is not None
    if last.role == "user" or not turn.place or last.fingerprint != conversation.prints[turn.place - 1] or last.calls:
        return False
    # Some logs are written once the reply has been appended, and a bot may give one reply twice.
    if any(reply.fingerprint == last.fingerprint for reply in conversation.replies(turn)):
        return False
    copies = sum(item.fingerprint == turn.fingerprint for item in call.items)
    return copies <= bisect_left(conversation.places.get(turn.fingerprint, []), turn.place)


def _is_history(item: Item, call: Call, conversation: Conversation) -> bool:
    """For an item that follows the turn."""
    assert call.turn is not None
    fingerprint = conversation.forms.get(item.fingerprint, (item.fingerprint,))[0]
    if item.calls or conversation.places.get(fingerprint, [call.turn.place])[0] >= call.turn.place:
        return False
    return all(reply.fingerprint != fingerprint for reply in conversation.replies(call.turn))


def _place_history(call: Call, conversation: Conversation, positions: list[int], elsewhere: Container[int]) -> None:
    """Back from the turn, each item takes the latest row with its text that keeps the order, if there is one."""
    turn, items = call.turn, call.items
    assert turn is not None
    prints = [conversation.forms.get(items[n].fingerprint, (items[n].fingerprint,))[0] for n in positions]
    is_known = [fingerprint in conversation.places for fingerprint in prints]
    is_confused = [
        not known and conversation.places.get(fingerprint ^ OTHER_ROLE, [turn.place])[0] < turn.place
        for known, fingerprint in zip(is_known, prints, strict=True)
    ]
    if any(items[n].size >= DISTINCTIVE_BYTES for n, flag in zip(positions, is_confused, strict=True) if flag):
        prints = [fingerprint ^ flag for fingerprint, flag in zip(prints, is_confused, strict=True)]
    # A text that recurs is best known by the one before it, unless that puts the rest out of order.
    noted, extra = len(call.departures), list(call.extra)
    for by_neighbour in (True, False):
        del call.departures[noted:]
        call.extra = list(extra)
        call.history = _walk_back(call, conversation, positions, prints, is_known, elsewhere, by_neighbour)
        if all(first.row.place < second.row.place for first, second in pairwise(call.history)):
            break
    call.extra.sort()


def _walk_back(
    call: Call,
    conversation: Conversation,
    positions: list[int],
    prints: list[int],
    is_known: list[bool],
    elsewhere: Container[int],
    by_neighbour: bool,
) -> list[Placed]:
    turn, rows = call.turn, conversation.dialogue
    assert turn is not None
    bound, used, found = turn.place, set[int](), list[Placed]()
    for index in reversed(range(len(positions))):
        item, before = call.items[positions[index]], prints[index - 1] if index else None
        is_new = prints[index] not in conversation.places and item.fingerprint not in elsewhere
        if is_new and (like := _in_other_form(item, conversation, turn, bound, used, before, is_leading=index < 2)):
            conversation.forms[item.fingerprint], prints[index] = like, like[0]
        own = conversation.places.get(prints[index], [])
        free = [place for place in own[: bisect_left(own, turn.place)] if place not in used]
        # What a model said with its tool calls may stand between a turn and its reply, and be no row.
        between = takewhile(lambda n: n != found[-1].position, (positions[n] for n in range(index + 1, len(positions))))
        is_joined = bool(found) and all(call.items[n].calls for n in between)
        if item.size < DISTINCTIVE_BYTES and not is_joined and _is_amid_others(index, is_known):
            free = []  # such as "Thanks" in an example
        elif not free and not item.calls and (copied := _copied(call, own, used, prints, index)) is not None:
            call.note("doubled", rows[copied], item)
        if not free:
            call.extra.append(positions[index])
            continue
        # Rows of one moment may come in any order.
        moment = rows[bound].at if bound < len(rows) else None
        in_order = [place for place in free if place < bound or (moment and rows[place].at == moment)] or free
        fitting = [place for place in in_order if by_neighbour and place and conversation.prints[place - 1] == before]
        bound = in_order[-1] if in_order[-1] >= bound - 1 or not fitting else fitting[-1]
        used.add(bound)
        found.append(Placed(positions[index], rows[bound], conversation.forms.get(item.fingerprint, (0, "same"))[1]))
        if rows[bound].role != item.role:
            call.note("confused", rows[bound], item)
    return found[::-1]


def _is_amid_others(index: int, is_known: list[bool]) -> bool:
    # At the very start, it takes two other lines to tell an example from a pinned first message and a summary.
    around = (index - 1, index + 1) if index else (1, 2)
    return around[1] < len(is_known) and not any(is_known[n] for n in around)


def _copied(call: Call, own: list[int], used: set[int], prints: list[int], index: int) -> int | None:
    """The place of the row that an item repeats. One short line may have a row's text by chance."""
    assert call.turn is not None
    beside = [*prints, call.turn.fingerprint][max(0, index - 1) : index + 2]
    if beside.count(prints[index]) < 2 and len(set(prints)) >= len(prints) - 1 and len(own) > 1:
        return None
    is_turn = prints[index] == call.turn.fingerprint and call.current
    return call.turn.place if is_turn else max(used.intersection(own), default=None)


def _in_other_form(
    item: Item,
    conversation: Conversation,
    turn: Row,
    bound: int,
    used: set[int],
    before: int | None,
    *,
    is_leading: bool,
) -> tuple[int, Form] | None:
    rows = conversation.dialogue
    near = range(bound - 1, max(-1, bound - _NEAR_ROWS - 1), -1)
    far = range(turn.place - 1, max(-1, turn.place - _FAR_ROWS - 1), -1)
    candidates = [rows[n] for n in dict.fromkeys((*near, *far)) if rows[n].role == item.role and n not in used]
    # A summary has the words of the rows that it replaces, and is no version of one.
    if is_summary := item.compacts or names_a_summary(item.text[:30]) or _is_summarisers(item, conversation):
        candidates = [row for row in candidates if names_a_summary(row.text[:60])]
    for rank, row in enumerate(candidates):
        is_expected = rank == 0 and row.place >= bound - 2
        if not (form := form_of(item.text, row, is_expected=is_expected)):
            continue
        is_template = template_of(item.text, row.text) in conversation.templates
        if form == "wrapped" and not is_template:
            follows = row.place and conversation.prints[row.place - 1] == before
            is_quote = is_leading and not follows and len(item.text) - len(row.text) > _QUOTING_CHARS
            if is_quote or len(quotes(item.text, rows[: turn.place + 1])) > 1:
                return None
        return row.fingerprint, form
    # Whatever stands just between a row's two neighbours has taken its place.
    is_between = bound > 1 and conversation.prints[bound - 2] == before and rows[bound - 1].role == item.role
    is_between = is_between and len(rows[bound - 2].text) >= DISTINCTIVE_BYTES and not (item.calls or is_summary)
    return (rows[bound - 1].fingerprint, "replaced") if is_between else None


def _find_inlined(call: Call, conversation: Conversation) -> None:
    turn, listed = call.turn, call.history
    assert turn is not None
    holders = [n for n in call.special[:2] if n < 2 and call.items[n].role == "system"] + call.extra
    if call.current and call.current.form != "same":
        holders.append(call.current.position)
    for position in sorted(holders):
        item, rows = call.items[position], call.history_rows
        # Beside a history, only a second copy of it is looked for in the instructions and the turn's template.
        if rows and position not in call.extra and rows[-1].text[:OPENING_CHARS] not in item.text:
            continue
        if (found := conversation.quotes.get(item.number)) is None:
            found = conversation.quotes[item.number] = quotes(item.text, conversation.dialogue[: turn.place + 1])
        is_current = call.current is not None and call.current.position == position
        if not is_transcript(found, turn, is_message=item.role != "system" and not is_current):
            call.quoted += [each.row for each in found if each.is_whole and each.is_long and each.row is not turn]
            continue
        found = _assigned(found, call, conversation, holds_turn=is_current or not call.current, position=position)
        if listed and position < listed[-1].position + 2 and not _repeats(found, listed):
            call.quoted += [quote.row for quote in found if quote.is_whole]
            continue
        seen = {each.row for each in listed}
        call.history = listed = list(listed)
        call.inlined.add(position)
        for quote in found:
            if quote.row in seen:
                call.note("doubled", quote.row, item)
                continue
            seen.add(quote.row)
            listed.append(Placed(position, quote.row, "inlined" if quote.is_whole else "cut"))
            if quote.label not in (None, quote.row.role):
                call.note("confused", quote.row, item)
        if is_current:
            conversation.forms.pop(item.fingerprint, None)


def _repeats(found: list[Quote], listed: list[Placed] | PlainHistory) -> bool:
    """The whole history is there a second time, and not some rows that were recalled."""
    return len(listed) > 1 and {quote.row for quote in found} >= {each.row for each in listed}


def _assigned(
    found: list[Quote], call: Call, conversation: Conversation, *, holds_turn: bool, position: int
) -> list[Quote]:
    """The quotes less the turn's own, each with its row among those that share a text."""
    turn = call.turn
    assert turn is not None
    last = max((n for n, quote in zip(count(), found) if quote.row.fingerprint == turn.fingerprint), default=None)
    is_first = conversation.places.get(turn.fingerprint, [turn.place])[0] == turn.place
    if holds_turn and last is not None and (is_first or last >= len(found) - 1):
        call.current = call.current or Placed(position, turn, "inlined")
        found = found[:last] + found[last + 1 :]
    elif call.current and call.current.position == position and call.current.form != "cut":
        call.current, call.is_rewritten = None, False
    bound, used, assigned = turn.place, set[int](), []
    for quote in reversed(found):
        own = [place for place in conversation.places[quote.row.fingerprint] if place < turn.place]
        if not own and not quote.label:  # a template may give the question twice
            continue
        free = [place for place in own if place not in used]
        bound = ([place for place in free if place < bound] or free or own or [turn.place])[-1]
        used.add(bound)
        if bound == turn.place:
            call.note("doubled", turn, call.items[position])
        else:
            assigned.append(quote._replace(row=conversation.dialogue[bound]))
    return assigned[::-1]
