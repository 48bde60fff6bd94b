"""The account of every call and block, worked out once for each shard and kept. It does not depend on the gap."""

import re
from collections.abc import Iterator
from functools import lru_cache, partial, reduce
from operator import attrgetter, iadd
from typing import Any, NamedTuple
from zlib import crc32

import duckdb
import polars as pl

from forensics.case.case import Case
from forensics.case.cluster import cluster_in_use
from forensics.case.processes import map_parts, start_early
from forensics.case.python_rows import arrow_column
from forensics.case.shards import Shard
from forensics.case.steps import Columns, case_step, step
from forensics.config.progress import report_progress
from forensics.config.settings import CapturedPrompt, Rules
from forensics.provenance.batches import in_batches
from forensics.provenance.calls import sort_out_calls
from forensics.provenance.context import work_out_context
from forensics.provenance.fates import judge_fates, window
from forensics.provenance.inlined import LABEL
from forensics.provenance.memories import Memories
from forensics.provenance.needs import note_needs
from forensics.provenance.origins import Origins
from forensics.provenance.people import people
from forensics.provenance.placement import place_rows
from forensics.provenance.records import Block, Call, Conversation, Person, PlainHistory
from forensics.provenance.tool_traffic import judge_tools
from forensics.provenance.withdrawals import Elsewhere, find_edits
from forensics.text.embedding import Model, open_model

VERSION = 16
DOING = "Accounting for the requests"
# A system prompt that so many people get, word for word, holds nobody's memories.
_COMMON_PEOPLE = 20
_MANY_REQUESTS = 10_000
# A summary is known by so much of its start.
_SUMMARY_CHARS = 80
# What changes in a system prompt that nobody has edited.
_TIME = re.compile(
    r"\s|\d{1,4}[-/.]\d\d?[-/.]\d{1,4}T?|\d\d?(?::\d\d)+(?:\.\d+)?(?:Z|[+-]\d\d:?\d\d| ?[ap]m)?|\b20\d\d\b"
    r"|\b(?:mon|tues|wednes|thurs|fri|satur|sun)day\b|\b\d{10,13}\b"
    r"|(?:\d\d?\w{0,2} )?\b(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*,? \d+\w{0,2}",
    re.IGNORECASE,
)

_KEY, _SIZE = attrgetter("key"), attrgetter("size")
_KEYS = pl.List(pl.Int64)
DEPARTURE = pl.Struct({"what": pl.String, "key": pl.Int64, "item": pl.Int64, "block": pl.Int64, "is_usual": pl.Boolean})
_LOGGED: Columns = {
    **dict.fromkeys(("request", "key", "reply_key", "input_tokens", "output_tokens", "cached_tokens"), pl.Int64),
    **dict.fromkeys(("person", "stream", "system_item", "tools_item"), pl.Int32),
    **dict.fromkeys(("request_id", "linked_by", "epoch", "model", "agent", "parent_id", "finish_reason"), pl.String),
    **dict.fromkeys(("reply", "stored_reply", "turn_fingerprint"), pl.UInt64),
    **dict.fromkeys(("cache_hit", "ran_tools", "provider_history", "is_bare_text"), pl.Boolean),
    "created_at": pl.Datetime("us"),
}
_OF_ANY_CALL: Columns = {
    "request": pl.Int64,
    "near": pl.Int64,  # its turn, or for a side call the turn in whose course it was made
    "purpose": pl.String,
    **dict.fromkeys(("is_main", "is_hidden", "is_partial"), pl.Boolean),
    "unseen": pl.List(pl.String),
    "context": _KEYS,  # the items that the model could read, where those are not the logged ones
    "own_items": _KEYS,  # those that have blocks
    "departures": pl.List(DEPARTURE),
    "response_item": pl.Int64,  # the one that holds its reply
    "chars": pl.Int64,  # in bytes, as the other sizes are
}
_OF_A_TURN: Columns = {
    "keys": _KEYS,  # the earlier rows that were sent, in that order
    "positions": pl.List(pl.Int32),  # and in which items
    **dict.fromkeys(("inlined", "quoted", "reworded", "edited", "dropped"), _KEYS),
    "removed_by": pl.String,  # what took the rows that were `dropped` since the call before
    **dict.fromkeys(("has_summary", "is_rewritten"), pl.Boolean),
    **dict.fromkeys(("turn_position", "wrote", "first_key", "pause_us", "earlier_rows", "turn_chars"), pl.Int64),
    **dict.fromkeys(("system_chars", "system_fingerprint", "preamble_chars", "extra_items", "history_chars"), pl.Int64),
    **dict.fromkeys(("window_rows", "window_exchanges", "window_span", "window_pause_us", "left_out"), pl.Int64),
    # Where the window starts with a reply: the message that it answers, and its size.
    **dict.fromkeys(("cut_reply_key", "cut_reply_chars"), pl.Int64),
    "leading_items": pl.Int64,  # messages ahead of the history that are no rows; `extra_items` counts the others
}
CALLS: Columns = {**_LOGGED, **_OF_ANY_CALL, **_OF_A_TURN}
BLOCKS: Columns = {
    "person": pl.Int32,
    "block": pl.Int64,
    **dict.fromkeys(
        ("text", "role", "heading", "part", "method", "source_id", "source_role", "source_text"), pl.String
    ),
    "is_listed": pl.Boolean,
    "is_announced": pl.Boolean,  # as a summary
    "is_withdrawn": pl.Boolean,
    "score": pl.Float64,
    **dict.fromkeys(("source", "via", "first_request"), pl.Int64),
    "source_stream": pl.Int32,
    "first_sent": pl.Datetime("us"),
    "is_standing": pl.Boolean,  # it was there before the user had said anything
    "items": _KEYS,
}


class Given(NamedTuple):
    prompts: tuple[CapturedPrompt, ...]
    model: str | None


def given_by(rules: Rules) -> Given:
    is_there = rules.semantic_model and isinstance(open_model(rules.semantic_model), Model)
    return Given(rules.prompts, rules.semantic_model if is_there else None)


def _reads(given: Given) -> object:
    """The hash of a text may differ between versions."""
    return duckdb.__version__, pl.__version__, given


@step(version=VERSION, columns=CALLS, reads=_reads, doing=DOING)
def calls(shard: Shard, given: Given) -> pl.DataFrame:
    """A row per readable request that has an owner. `key` is its turn, and null if it served none that is stored."""
    own_blocks.file(shard, given)
    parts = shard.once(_calls_beside_blocks, given)
    parts = parts or [each for each, _ in accounts(shard.case, given, shard.covers("person"))]
    return pl.concat([pl.DataFrame(schema=CALLS), *parts]).sort("key", "request", nulls_last=True)


@step(version=VERSION, columns=BLOCKS, reads=_reads, doing=DOING)
def own_blocks(shard: Shard, given: Given) -> Iterator[pl.DataFrame]:
    """A row per person and distinct block, with the row of theirs that it goes back to."""
    parts = []
    for their_calls, blocks in accounts(shard.case, given, shard.covers("person")):
        parts.append(their_calls)
        yield blocks
    shard.once(_calls_beside_blocks, given).extend(parts)


def _calls_beside_blocks(shard: Shard, given: Given) -> list[pl.DataFrame]:
    """Both come of one pass, in which the blocks are written as they come, since they are many."""
    return []


@case_step(version=1, columns={"item": pl.Int64})
def _common_prompts(case: Case, _: None) -> pl.DataFrame:
    return case.db.frame(
        f"""SELECT system_item AS item FROM requests WHERE system_item IS NOT NULL
        GROUP BY 1 HAVING count(DISTINCT person) >= {_COMMON_PEOPLE}"""
    )


def accounts(case: Case, given: Given, whose: str) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
    """CALLS and BLOCKS, for some people at a time. `whose` is SQL on `person`."""
    work = partial(_of_batch, given=given, common=set(_common_prompts(case, None)["item"]))
    parts = in_batches(case, whose)
    # A model uses every core itself.
    return (work(case, part) for part in parts) if given.model else map_parts(case, DOING, work, parts)


def prepare(case: Case, given: Given) -> None:
    """For the account of everyone, which is soon to be asked for."""
    requests = case.info.tables["requests"].loaded if case.info.has_rows("requests") else 0
    if requests >= _MANY_REQUESTS and not (given.model or cluster_in_use() or calls.is_built(case, given)):
        start_early(case, _of_batch)


def _of_batch(case: Case, whose: str, given: Given, common: set[int]) -> tuple[pl.DataFrame, pl.DataFrame]:
    model = given.model and open_model(given.model)
    logged = [pl.DataFrame(schema=_LOGGED)]
    of_calls, of_turns, blocks = _Table(_OF_ANY_CALL), _Table({"request": pl.Int64, **_OF_A_TURN}), _Table(BLOCKS)
    for number, person in people(case, whose, given.prompts, logged):
        report_progress(DOING)
        origins = account_for(person, common, model if isinstance(model, Model) else None)
        of_calls.add(map(_call_row, person.calls))
        of_turns.add(_turn_row(call, person.conversations[call.turn.stream]) for call in person.calls if call.turn)
        blocks.add(_block_row(number, block) for block in origins.blocks.values())
    found = pl.concat(frame.select(pl.col(name).cast(kind) for name, kind in _LOGGED.items()) for frame in logged)
    for table in (of_calls, of_turns):
        found = found.join(table.frame(), on="request", how="left", maintain_order="left")
    return found.with_columns(pl.col("cache_hit").fill_null(False)), blocks.frame()


def account_for(person: Person, common_prompts: set[int], model: Model | None) -> Origins:
    work_out_context(person)
    latest: dict[int | None, int] = {}
    elsewhere, origins = Elsewhere(person), Origins(person, common_prompts, model)
    summaries = [call.response[:_SUMMARY_CHARS] for call in person.calls if call.purpose == "summary" and call.response]
    for conversation in person.conversations.values():
        conversation.summaries = [text for text in summaries if len(text) == _SUMMARY_CHARS]
        for call in conversation.calls:
            place_rows(call, conversation, elsewhere)
        sort_out_calls(conversation, is_rebuilt=person.is_rebuilt)
    for call in person.calls:
        if call.turn_key is not None:
            latest[call.stream] = latest[None] = call.turn_key
        call.near = latest.get(call.stream)
        if not call.is_hidden:
            origins.trace(call)
    for conversation in person.conversations.values():
        find_edits(conversation, is_rebuilt=person.is_rebuilt)
    memories = Memories(person, origins)
    remembers = any(each.row and each.row.stream != call.stream for call in person.calls for each in call.traced)
    for conversation in person.conversations.values():
        judge_fates(conversation, is_rebuilt=person.is_rebuilt)
        judge_tools(conversation)
        for call in conversation.calls:
            if call.extra:
                elsewhere.explain_extras(call, conversation)
            if call.traced:
                memories.judge(call)
        note_needs(person, conversation, remembers=remembers)
    return origins


class _Table:
    """Rows of Python values, turned into columns now and then so that they take little room."""

    _ROWS_AT_ONCE = 5000

    def __init__(self, columns: Columns) -> None:
        self._columns = pl.Schema(columns)
        self._values: list[Any] = []  # the rows end to end
        self._parts = [pl.DataFrame(schema=columns)]

    def add(self, rows: Iterator[tuple[Any, ...]]) -> None:
        reduce(iadd, rows, self._values)
        if len(self._values) >= self._ROWS_AT_ONCE * len(self._columns):
            self._flush()

    def frame(self) -> pl.DataFrame:
        self._flush()
        return pl.concat(self._parts)

    def _flush(self) -> None:
        values, width = self._values, len(self._columns)
        if values:
            columns = enumerate(self._columns.items())
            self._parts.append(
                pl.DataFrame({name: arrow_column(values[n::width], kind) for n, (name, kind) in columns})
            )
        values.clear()


def _call_row(call: Call) -> tuple[Any, ...]:
    is_as_logged = call.items is call.logged and call.request >= 0
    return (
        call.request,
        call.near,
        call.purpose or (None if call.turn is None else "other"),
        call.is_main,
        call.is_hidden,
        call.is_partial,
        call.unseen,
        None if is_as_logged else [item.number for item in call.items],
        call.own_items,
        list(map(tuple, call.departures)) if call.departures and not call.is_hidden else (),
        next((item.number for item in reversed(call.answer) if item.is_dialogue), None) if call.answer else None,
        sum([item.size for item in call.items]),
    )


def _turn_row(call: Call, conversation: Conversation) -> tuple[Any, ...]:
    turn, run = call.turn, window(call)
    assert turn is not None
    start = run[0] if run else turn
    system = [item for item in call.items[:3] if item.role == "system"]
    system_chars, history, traced = sum(map(_SIZE, system)), call.history, call.traced
    if isinstance(history, PlainHistory):
        keys, positions = conversation.keys[start.place : turn.place], history.positions
        chars, turns = conversation.totals
        run_chars, exchanges = chars[turn.place] - chars[start.place], turns[turn.place] - turns[start.place]
    else:
        keys, positions = [each.row.key for each in history], [each.position for each in history]
        run_chars, exchanges = sum(len(row.text) for row in run), sum(row.role == "user" for row in run)
    leading = [call.items[n] for n in call.extra if n < positions[0]] if call.extra and positions else []
    end = call.current.position if call.current else len(call.items)
    older = conversation.dialogue[start.place - 1] if start.role == "assistant" and start.place else None
    answered = older if older and older.role == "user" else None
    quoted = (
        [*call.quoted, *(each.row for each in traced if each.row and each.method == "exact")] if traced else call.quoted
    )
    return (
        call.request,
        keys,
        positions,
        sorted(call.inlined) if call.inlined else (),
        list(map(_KEY, quoted)) if quoted else (),
        sorted({each.row.key for each in traced if each.row and each.row.key is not None}) if traced else (),
        [row.key for row, by in conversation.edited.items() if by.place <= turn.place] if conversation.edited else (),
        list(map(_KEY, call.dropped)) if call.dropped else (),
        call.removed_by,
        call.has_summary,
        call.is_rewritten,
        call.current and call.current.position,
        call.wrote and call.wrote.key,
        conversation.first_key,
        turn.pause_us,
        turn.place,
        len(turn.text) * turn.is_dialogue,
        system_chars,
        _instructions_print(system[0].text[:4000]) if system else None,
        0 if call.inlined else system_chars + sum(map(_SIZE, leading)),
        sum(n < end for n in call.extra) - len(leading) if call.extra else 0,
        run_chars,
        len(run),
        exchanges,
        (turn.key or 0) - (start.key or 0),
        start.pause_us,
        start.place,
        answered and answered.key,
        answered and len(answered.text),
        len(leading),
    )


@lru_cache(maxsize=64)
def _instructions_print(text: str) -> int:
    """The same whatever time the instructions give, and whatever transcript follows them."""
    digest = 0
    for timeless, is_last in map(_timeless, text.split("\n")):
        digest = crc32(timeless, digest)
        if is_last:
            break
    return digest


@lru_cache(maxsize=4096)
def _timeless(line: str) -> tuple[bytes, bool]:
    before, *transcript = LABEL.split(line, maxsplit=1)
    return _TIME.sub("", before).encode(), bool(transcript)


def _block_row(person: int, block: Block) -> tuple[Any, ...]:
    row, first = block.row, block.first
    return (
        person,
        block.number,
        block.text,
        block.role,
        block.heading,
        block.part,
        block.method,
        row and row.id,
        row and row.role,
        block.passage or None,
        block.is_listed,
        block.is_announced,
        bool(row and row.key is None),
        block.score,
        row and row.key,
        block.via and block.via.request,
        first.request,
        row and row.stream,
        first.at,
        bool(first.turn and not first.turn.place),
        block.items,
    )
