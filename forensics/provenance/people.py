"""People, one at a time, each with their rows and their linked calls."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from heapq import merge
from itertools import groupby, islice, repeat
from operator import attrgetter, itemgetter
from typing import Any, TypeVar

import numpy as np
import polars as pl

from forensics.case.case import Case
from forensics.provenance.batches import Batch, Prompts, captured_batch, logged_batch
from forensics.provenance.records import Call, Conversation, Item, Person, Row
from forensics.provenance.turn_links import linked_requests
from forensics.text.arrays import Array, starts_of
from forensics.text.matching import fingerprint

# The columns that give the fields of a `Row`, an `Item` and a `Call`, in their order.
_ROW = (
    *("key", "stream", "id", "role", "content", "created_at", "fingerprint", "is_dialogue", "pause_us", "split"),
    *("time_estimated", "tool_call_ids"),
)
_ITEM = (
    *("stored_item", "role", "text", "fingerprint", "is_dialogue", "size", "calls", "answers", "unseen", "compacts"),
    *("tool_text", "is_instructions", "is_plain"),
)
_CALL = (
    *("request", "request_id", "user_id", "created_at", "ended_at", "stream", "key", "items", "response_items"),
    *("tools_item", "reply_text", "reply", "purpose", "agent", "parent_id", "response_id", "previous_id", "held_in"),
    *("unseen", "may_be_truncated", "provider_history"),
)

_FIRST = itemgetter(0)

Record = TypeVar("Record")


def people(case: Case, whose: str, prompts: Prompts, requests: list[pl.DataFrame]) -> Iterator[tuple[int, Person]]:
    """`whose` is SQL on `person`. Adds to `requests` what the log says of each call, and the turn that it served."""
    withdrawn = _withdrawn(case, whose)
    is_theirs = f"SELECT 1 FROM streams WHERE first_key <= $key AND $key < end_key AND {whose}"
    pasted = (captured_batch(case, prompt) for prompt in prompts if case.db.value(is_theirs, key=prompt.key))
    batches = filter(lambda batch: batch.requests.height, (logged_batch(case, whose), *pasted))
    for number, found in groupby(
        merge(*(_records(batch, requests, case.info.rebuilt) for batch in batches), key=_FIRST), _FIRST
    ):
        (_, calls, own), *others = found
        if others:
            calls += [call for _, more, _ in others for call in more]
            if case.info.has_times:
                calls.sort(key=lambda call: (call.at is None, call.at))
        conversations = {stream: Conversation(list(each)) for stream, each in groupby(own, attrgetter("stream"))}
        for call in calls:
            if call.turn_key is not None and call.stream is not None:
                call.turn = conversations[call.stream].row(call.turn_key)
                conversations[call.stream].calls.append(call)
        yield number, Person(conversations, withdrawn.get(number, []), calls, case.info.rebuilt)


def _records(
    batch: Batch, requests: list[pl.DataFrame], is_rebuilt: bool
) -> Iterator[tuple[int, list[Call], list[Row]]]:
    numbers = batch.texts["stored_item"]
    items = np.fromiter(map(Item, *_lists(batch.texts.select(_ITEM))), object, len(numbers))
    linked = linked_requests(batch, is_rebuilt=is_rebuilt)
    linked = linked.with_columns(
        key=batch.rows["key"].gather(linked["turn"]), reply_key=batch.rows["key"].gather(linked["reply_row"])
    )
    requests.append(linked.drop("items", "response_items", "reply_text"))
    values = dict(zip(_CALL, _lists(linked.select(_CALL).with_columns(items=None, response_items=None)), strict=True))
    for name in ("items", "response_items"):
        values[name] = _items_in(linked[name], numbers, items)
    is_tools = numbers.is_in(linked["tools_item"].cast(pl.Int64).implode()).to_numpy()
    values["tools_item"] = map({item.number: item for item in items[is_tools]}.get, values["tools_item"])
    values["unseen"] = (each or [] for each in values["unseen"])
    calls = _by_person(linked, map(Call, *values.values()))
    rows = _by_person(batch.rows, map(Row, *_lists(batch.rows.select(_ROW))))
    return ((person, theirs, own) for (person, theirs), (_, own) in zip(calls, rows, strict=True))


def _items_in(lists: pl.Series, numbers: pl.Series, items: Array) -> Iterator[list[Item]]:
    """`numbers` are those of `items`, which are in their order."""
    flat = items[np.searchsorted(numbers.to_numpy(), lists.explode().drop_nulls().to_numpy())].tolist()
    bounds = starts_of(lists.list.len().fill_null(0).to_numpy()).tolist()
    return map(flat.__getitem__, map(slice, bounds, bounds[1:]))


def _lists(frame: pl.DataFrame) -> list[Iterable[Any]]:
    return list(map(_values, frame))


def _values(column: pl.Series) -> Iterable[Any]:
    if column.null_count() == len(column):
        return repeat(None, len(column))
    if column.dtype == pl.Datetime:  # NumPy makes them several times quicker
        return list(column.to_numpy().tolist())
    # Polars would make a series of each list.
    return column.to_arrow().to_pylist() if column.dtype == pl.List else column.to_list()


def _by_person(frame: pl.DataFrame, records: Iterator[Record]) -> Iterator[tuple[int, list[Record]]]:
    """They are made as they are wanted, since those that are soon let go of cost much less."""
    runs = frame["person"].rle().struct.unnest().iter_rows()
    return ((person, list(islice(records, count))) for count, person in runs)


def _withdrawn(case: Case, whose: str) -> dict[int, list[Row]]:
    found: dict[int, list[Row]] = defaultdict(list)
    any_of_owner = """SELECT min(stream) FROM streams s
        WHERE s.user_id = owner.user_id AND s.tenant_id IS NOT DISTINCT FROM owner.tenant_id"""
    for person, *row, reason, withdrawn_at in case.db.rows(
        f"""SELECT person, NULL, stream, id, role::VARCHAR, content, created_at, {fingerprint("role", "content")}, true,
            reason, withdrawn_at
        FROM (SELECT * REPLACE (coalesce(stream, ({any_of_owner})) AS stream) FROM branches)
        JOIN streams USING (stream)
        WHERE {whose} AND role IN ('user', 'assistant') AND trim(content) <> ''
        ORDER BY source, source_row"""
    ):
        found[person].append(replace(Row(*row), withdrawn=reason or "branch", withdrawn_at=withdrawn_at))
    return found
