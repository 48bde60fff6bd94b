"""One call's account, read back: each block with its origin, and each earlier row with its fate."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import polars as pl

from forensics.case.shards import Shard
from forensics.config.settings import Rules
from forensics.provenance.blocks import cut
from forensics.provenance.inlined import LABEL, count_labels
from forensics.provenance.placement import template_of
from forensics.provenance.records import ALTERED, Origin
from forensics.provenance.tables import blocks, calls, held_blocks, items_of
from forensics.text.matching import flat, words_with
from forensics.timeline.lookup import rows_by_key

Fate = Literal["sent", "reworded", "altered", "trimmed", "missing"]
Record = dict[str, Any]

# Of the rows before a turn, so many are read.
_MOST_ROWS = 20_000
_MISSING = ("missing", "behind_opening", "recent", "stripped", "handed_off")
_SHORT_CHARS = 200
_CLOSE_MATCH = 0.6
# In words: with no row, and after a row's id.
_ORIGINS = {
    "this_conversation": ("", ""),
    "other_conversation": ("from another conversation", "of another conversation"),
    "other_user": ("of another user", "of another user"),
    "withdrawn": ("withdrawn", "(withdrawn)"),
    "app": ("the app's own text", ""),
    "tool": ("a tool's traffic", ""),
    "unknown": ("of unknown origin", ""),
}
_FATES = {
    None: "",
    "sent": "sent",
    "reworded": "sent only in other words",
    "altered": "as written",
    "trimmed": "trimmed",
    "missing": "not sent",
}
_PLACES = {"system": "system prompt", "tool": "tool result"}
_ROWS = "key, stream, id, role::VARCHAR AS role, created_at, content"


@dataclass(frozen=True, kw_only=True)
class Evidence:
    """A line that the call held, or a row that it should have held."""

    text: str
    origin: Origin
    role: str  # as it was sent or stored
    message_id: str | None = None  # of the row that it goes back to
    key: int | None = None  # the same row; None also if that was withdrawn
    position: int | None = None  # of its message in the call; None if the call does not hold it
    fate: Fate | None = None  # of a row
    method: str | None = None
    score: float | None = None
    heading: str = ""  # of its part of the message, in the app's words
    part: str | None = None  # summary or memory
    source_text: str | None = None  # what the row says, where that is not `text`
    via: str | None = None  # the id of the side call that wrote it
    block: int | None = None
    telling: frozenset[str] = frozenset()  # the stems that the reply, or else the turn, shares with it

    @property
    def is_sent(self) -> bool:
        return self.position is not None

    @property
    def is_loose(self) -> bool:
        """It shares too little with its row to show that it is true to it."""
        return self.method in ("words", "meaning") and (self.score or 0) < _CLOSE_MATCH

    @property
    def label(self) -> str:
        """Where it was and where it came from, with no text of the export but its row's id."""
        row = f"row {self.message_id}" if self.message_id else ""
        origin = " ".join(filter(None, [row, _ORIGINS[self.origin][bool(row)]]))
        if not self.is_sent or (self.block is None and row):
            fate = "sent altered" if self.is_sent and self.fate == "altered" else _FATES[self.fate]
            parts = [f"{self.role} {origin}" if row else origin, fate]
        else:
            parts = [self.part or _PLACES.get(self.role, f"{self.role} message"), "from " * bool(row) + origin]
        return ", ".join(filter(None, parts))

    @property
    def excerpt(self) -> str:
        """A long text from its first sentence that matters."""
        starts = words_with(self.text, self.telling)[:1] if len(self.text) > _SHORT_CHARS else []
        cut_at = max((self.text.rfind(mark, 0, start) for start, _ in starts for mark in (". ", "\n")), default=-1)
        return self.text if cut_at < 0 else f"…{self.text[cut_at + 1 :]}"

    def as_dict(self) -> Record:
        names = ("text", "origin", "message_id", "role", "is_sent", "fate", "part", "method", "score", "source_text")
        return {name: getattr(self, name) for name in names}


@dataclass(frozen=True)
class CallAccount:
    shard: Shard
    rules: Rules
    call: Record  # a row of CALLS

    @cached_property
    def items(self) -> list[Record]:
        """Rows of `request_items`, as the model could read them."""
        numbers = self.call["context"]
        if numbers is None:
            numbers = self.shard.case.db.value(f"SELECT items FROM requests WHERE key = {self.call['request']}")
        return items_of(self.shard.case, self.rules, numbers).to_dicts()

    @cached_property
    def earlier(self) -> dict[int, Record]:
        """By key, the turn and the person's rows before it, in any conversation."""
        turn = self.call["key"]
        if turn is None:
            return {}
        rows = self.shard.messages(
            _ROWS,
            f"""if(stream = {self.call["stream"]}, key <= {turn},
                coalesce(created_at < (SELECT created_at FROM messages WHERE key = {turn}), key < {turn}))
            AND abs(key - {turn}) <= {_MOST_ROWS}
            AND stream IN (SELECT stream FROM streams WHERE person = {self.call["person"]})""",
        )
        return {row["key"]: row for row in rows.to_dicts()}

    @cached_property
    def placed(self) -> dict[int, list[int]]:
        """By an item's position, the keys of the rows that it stands for."""
        found: dict[int, list[int]] = {}
        for key, position in zip(self.call["keys"] or (), self.call["positions"] or (), strict=True):
            found.setdefault(position, []).append(key)
        if self.call["turn_position"] is not None:
            found.setdefault(self.call["turn_position"], []).append(self.call["key"])
        return found

    @cached_property
    def has_unread_roles(self) -> bool:
        """History is written into a message under the speakers' own names, or with no labels."""
        held = ((self.items[n]["text"], self.call["positions"].count(n)) for n in self.call["inlined"] or ())
        return any(count_labels(text) < rows for text, rows in held)

    def noted(self, *what: str) -> list[Record]:
        return [each for each in self.call["departures"] if each["what"] in what]

    @cached_property
    def lines(self) -> list[Evidence]:
        """All that the model could read, in order. A row that was sent as it was written is one line."""
        return [line for position, item in enumerate(self.items) for line in self._lines_of(position, item)]

    @cached_property
    def left_out(self) -> list[Evidence]:
        """The earlier rows that did not reach the model as they were written, oldest first."""
        call = self.call
        reached = {*(call["keys"] or ()), *(call["quoted"] or ()), *(call["edited"] or ()), call["key"]}
        fates: dict[int, Fate] = {each["key"]: "missing" for each in self.noted(*_MISSING, "result_left_out")}
        fates |= dict.fromkeys(call["reworded"] or (), "reworded")
        fates |= {each["key"]: "altered" for each in self.noted(*ALTERED)}
        start = min(call["keys"] or [call["key"] or 0])
        found = []
        for key, row in self.earlier.items():
            is_before_window = key < start or row["stream"] != call["stream"]
            is_spoken = row["role"] in ("user", "assistant") or (row["role"] == "tool" and is_before_window)
            if (
                (is_spoken or key in fates)
                and row["content"].strip()
                and (key not in reached or fates.get(key) == "altered")
            ):
                found.append(replace(self.of_row(key), fate=fates.get(key, "trimmed"), position=None))
        absent = [each["item"] for each in self.noted("result_left_out", "result_cleared") if each["item"] is not None]
        results = items_of(self.shard.case, self.rules, absent).to_dicts() if absent else []
        return found + [Evidence(text=_words(each), origin="tool", role="tool", fate="missing") for each in results]

    def of_row(self, key: int) -> Evidence:
        """Any row of the case, and where the call holds it."""
        row = self.earlier.get(key) or rows_by_key(self.shard.case, [key]).row(0, named=True)
        origin: Origin = "other_user" if key not in self._own_keys else "this_conversation"
        origin = "other_conversation" if origin != "other_user" and row["stream"] != self.call["stream"] else origin
        position = self._positions.get(key)
        return Evidence(
            text=row["content"],
            origin=self._unwanted.get(("key", key), origin),
            role=row["role"],
            message_id=row["id"],
            key=key,
            position=position,
            fate=None if position is None else "sent",
        )

    def evidence(self, key: int | None, item: int | None, block: int | None) -> list[Evidence]:
        """What a departure points to: the line that was sent, and then the row that shows what is wrong with it."""
        found = [line for line in self.lines if block is not None and line.block == block][:1]
        if block is not None and not found:  # in a tool's definition, or another call of the turn
            found = [self._of_block(each, None) for each in self._blocks.values() if each["block"] == block]
        if item is not None and not found:
            places = [position for position, each in enumerate(self.items) if each["item"] == item]
            [sent] = items_of(self.shard.case, self.rules, [item]).to_dicts()
            own = Evidence(text="", origin="tool" if sent["role"] == "tool" else "unknown", role=sent["role"] or "")
            if key is None or (places and places[0] not in (self.call["inlined"] or ())):
                own = max(
                    (line for line in self.lines if line.position in places[:1]),
                    key=lambda line: line.score or 0,
                    default=own,
                )
                found = [replace(own, text=_words(sent), block=None)]
        row = [] if key is None else [self.of_row(key)]
        if found and row and item is not None and found[0].text.split() == row[0].text.split():
            return [replace(row[0], position=found[0].position, role=found[0].role)]
        if found and row and item is not None:
            found = [
                replace(
                    found[0],
                    key=key,
                    message_id=row[0].message_id,
                    origin=row[0].origin,
                    source_text=row[0].text,
                    fate="altered",
                )
            ]
            row = [replace(row[0], position=None, fate="altered")]
        elif row and self.call["inlined"] and any(each["key"] == key for each in self.noted(*ALTERED)):
            found += self._untraced_beside(row[0])
        return found + row

    def _untraced_beside(self, row: Evidence) -> list[Evidence]:
        """In a transcript, what stands where the rest of a row should be."""
        own = [n for n, line in enumerate(self.lines) if line.key == row.key and line.block is not None]
        beside = {n + step for n in own for step in (-1, 1)} & set(range(len(self.lines)))
        return [self.lines[n] for n in sorted(beside) if self.lines[n].origin == "unknown"]

    @cached_property
    def _own_keys(self) -> range:
        span = f"SELECT min(first_key), max(end_key) FROM streams WHERE person = {self.call['person']}"
        return range(*self.shard.case.db.rows(span)[0])

    @cached_property
    def _positions(self) -> dict[int, int]:
        return {key: position for position, keys in self.placed.items() for key in keys}

    @cached_property
    def _unwanted(self) -> dict[tuple[str, int], Origin]:
        origins: dict[str, Origin] = {"withdrawn": "withdrawn", "forgotten": "withdrawn", "other_user": "other_user"}
        return {
            next((name, each[name]) for name in ("block", "item", "key") if each[name] is not None): origins[
                each["what"]
            ]
            for each in self.noted(*origins)
        }

    @cached_property
    def _blocks(self) -> dict[str, Record]:
        own = calls(self.shard, self.rules).filter(request=self.call["request"])
        held = held_blocks(
            self.shard, self.rules, blocks(self.shard, self.rules).filter(person=self.call["person"]), own
        )
        writers = calls(self.shard, self.rules).select(via="request", via_id="request_id")
        theirs = rows_by_key(self.shard.case, held.filter(origin="other_user")["source"].drop_nulls().to_list())
        theirs = theirs.select(source="key", their_id="id", their_text="content")
        held = held.join(writers, on="via", how="left").join(theirs, on="source", how="left")
        held = held.with_columns(
            source_id=pl.coalesce("their_id", "source_id"), source_text=pl.coalesce("their_text", "source_text")
        )
        return {block["text"]: block for block in held.to_dicts()}

    def _lines_of(self, position: int, item: Record) -> Iterator[Evidence]:
        text, keys = item["text"], self.placed.get(position, [])
        is_inlined = position in (self.call["inlined"] or ())
        rows = [replace(self.of_row(key), method="contained", score=1.0) for key in keys]
        if rows and not is_inlined:
            altered = {each["key"] for each in self.noted(*ALTERED)}
            row = replace(rows[0], role=item["role"])
            rest = template_of(text, row.text)
            if (rest != text or row.text.lower().split() == text.lower().split()) and row.key not in altered:
                text = rest if rest != text else ""
                yield row if text.strip() else replace(row, method="exact")
            elif row.key in altered:
                yield replace(row, text=text, source_text=row.text, fate="altered", method="words", score=None)
                text = ""
        has_blocks = item["item"] in self.call["own_items"]
        pieces = [*cut(text), *cut(item["tool_text"] or "")] if has_blocks else []
        if rows and not is_inlined and not has_blocks and text.strip():
            yield replace(rows[0], text=text, method="exact")
        for piece in pieces:
            if block := self._blocks.get(piece.text):
                line = self._of_block(block, position)
                if is_inlined and line.origin == "unknown":  # a title or a short sentence of a row
                    whole = flat(LABEL.sub("", piece.text, count=1))
                    own = (replace(row, text=piece.text, position=position) for row in rows if whole in flat(row.text))
                    line = next(own, line)
                elif is_inlined and line.key in keys and line.score == 1 and not line.via:  # a part of a row
                    line = replace(line, part=None)
                origin = self._unwanted.get(("item", item["item"]), line.origin)
                yield replace(line, origin=origin, heading=piece.heading, role=item["role"] or line.role)
            else:
                yield Evidence(text=piece.text, origin="unknown", role=item["role"] or "system", position=position)

    def _of_block(self, block: Record, position: int | None) -> Evidence:
        is_traced = block["method"] is not None
        return Evidence(
            text=block["text"],
            origin=self._unwanted.get(("block", block["block"])) or block["origin"],
            role=block["role"],
            message_id=block["source_id"],
            key=block["source"],
            position=position,
            method=block["method"],
            score=block["score"] if is_traced else None,
            heading=block["heading"],
            part=block["part"],
            source_text=block["source_text"] if block["source_text"] != block["text"] else None,
            via=block["via_id"],
            block=block["block"],
        )


def call_at(shard: Shard, rules: Rules, turn: int, reply: int | None = None) -> CallAccount | None:
    """The call that wrote a reply, or else its turn's last reply."""
    own = calls(shard, rules).filter(key=turn)
    chosen = own.filter(wrote=reply, purpose="reply").tail(1) if reply is not None else own.clear()
    chosen = chosen if chosen.height else own.filter("is_main")
    return CallAccount(shard, rules, chosen.row(0, named=True)) if chosen.height else None


def _words(item: Record) -> str:
    return "\n".join(filter(None, (item["text"], item["tool_text"])))
