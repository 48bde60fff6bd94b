"""Running a product over a raw table, and accounting for every row."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

from forensics.case.database import Database
from forensics.chat.calls.doubts import Doubt, Doubts
from forensics.chat.values import as_text
from forensics.config.errors import ForensicsError
from forensics.ingest.fields.names import FIELDS, squashed
from forensics.ingest.formats.peeking import first_records
from forensics.ingest.formats.raw_table import NULL_MARKS, LoadContext, RawTable, Record, batches_of
from forensics.ingest.products.framework.product import (
    NOT_A_MESSAGE,
    Caveat,
    Grouping,
    MessageRow,
    Product,
    Rating,
    Rejection,
    RequestRow,
    Result,
)
from forensics.ingest.products.framework.rows import BadRowError, Row, folded
from forensics.ingest.products.framework.spool import Spool

_RESERVED = {folded(name) for name in (*MessageRow._fields, "session_id", "worker", "question", "answer")}
_RESERVED -= {"rating", "ratingcomment"}  # which an app may add to its framework's table
_DELETION = {name: field for field in ("deleted", "deleted_at") for name in FIELDS["messages"][field]}


def product_tables(source: RawTable, product: Product, context: LoadContext) -> Iterator[RawTable]:
    """The product's messages, then the requests found on the way."""
    messages = replace(source, columns=["role", "content"], scan=None, product=product.name, table="messages")
    messages.spells_nulls, messages.keeps_order = False, product.keeps_order
    run = _Run(source, product, context.db)
    messages.batches = batches_of(run.messages(messages))
    requests = replace(messages, table="requests", columns=[])
    if first_records(messages):
        yield messages
        requests.skipped, requests.rejected = run.off_branch, []
    elif run.requests.count:
        requests.skipped = max(0, messages.skipped - run.requests.count)
    else:
        raise ForensicsError(_why_empty(source, product))
    if run.requests.count:
        requests.batches = batches_of(run.timed_requests())
        yield requests


def _why_empty(source: RawTable, product: Product) -> str:
    lead = f"{source.label} is from {product.name} but"
    if not source.rejected:
        return f"{lead} holds no conversation: none of its rows has a user's message. {product.cure}"
    first = min(source.rejected)
    cure = "" if first.reason.endswith(".") else ". Export it again; if it comes from a newer version, see --map."
    return f"{lead} no message in it can be read. At {first.place}: {first.reason}{cure}"


class _Run:
    def __init__(self, source: RawTable, product: Product, db: Database) -> None:
        self._source, self._product, self._db = source, product, db
        self._rows_read = self.off_branch = 0
        self._first_time: str | None = None
        self._ratings: dict[str | None, Rating] = {}
        self._doubts = Doubts()
        self.requests = Spool(db)

    def messages(self, table: RawTable) -> Iterator[tuple[int, Record]]:
        rows_used = last_row = skipped_inside = 0
        for message in self._messages():
            rows_used += message.row != last_row
            last_row = message.row
            if message.role == NOT_A_MESSAGE:
                skipped_inside += 1
            elif rated := self._ratings.get(message.id):
                yield message.row, _record(message._replace(rating=rated.rating, rating_comment=rated.comment))
            else:
                yield message.row, _record(message)
        for note in self._doubts.notes():
            self._warn(note)
        table.skipped = self._source.skipped + self._rows_read - rows_used + skipped_inside
        expected = [f"column {column} holds bytes" for column in self._product.binary_columns]
        table.warnings[:] = [warning for warning in table.warnings if not any(text in warning for text in expected)]

    def timed_requests(self) -> Iterator[tuple[int, Record]]:
        """Where only some have times, as in a cassette of two providers, the others take a neighbour's."""
        time = self._first_time
        for row, record in chain.from_iterable(self.requests.groups()):
            if time and not record.get("created_at"):
                self._warn("Some requests have no time, and took a neighbour's.")
            time = record.get("created_at") or time
            yield row, record | {"created_at": time}

    def _warn(self, text: str) -> None:
        if (warning := f"{self._source.label}: {text}") not in self._source.warnings:
            self._source.warnings.append(warning)

    def _messages(self) -> Iterator[MessageRow]:
        grouping, source = self._product.grouping, self._source
        joins = grouping.joins if grouping else {}
        joined = [(table, column) for name, column in joins.items() if (table := source.sibling(name))]
        if grouping is None:
            for results in self._read():
                yield from self._set_aside(results)
            return
        parts, by_row = Spool(self._db), Spool(self._db)
        for part in chain.from_iterable(self._read()):
            if isinstance(part, Rating):
                self._ratings[part.message_id] = part
            else:
                parts.add(grouping.key(part) or "", part)
        for table, column in joined:
            for number, record in table.records():
                parts.add(Row(number, record).text(column), record)
            if table.rejected:
                source.warnings.append(f"{table.label}: {len(table.rejected):,} rows cannot be read. Export it again.")
        while grouping:
            groups, parts = parts.groups(), Spool(self._db)
            for group in groups:
                for message in self._set_aside(list(_settled(grouping, group, parts))):
                    by_row.add(message.row, message)
            grouping = grouping.then
        yield from (MessageRow(*message) for group in by_row.groups() for message in group)

    def _read(self) -> Iterator[list[Any]]:
        above: dict[str, str] = {}
        for number, record in self._source.records():
            if carried := self._product.carried:
                above |= {name: cell for name in carried if (cell := record.get(name)) and cell not in NULL_MARKS}
            try:
                results = list(self._product.read(Row(number, {**record, **above}, self._source.origin.name)))
            except BadRowError as error:
                self._source.reject(number, str(error), json.dumps(record, ensure_ascii=False))
            else:
                self._rows_read += 1
                yield results

    def _set_aside(self, results: list[Result]) -> Iterator[MessageRow]:
        """Pass the messages on, and keep what else there is."""
        inactive = {result.id for result in results if isinstance(result, MessageRow) and not result.active}
        for result in results:
            if isinstance(result, MessageRow):
                yield result
            elif isinstance(result, Rejection):
                self._rows_read -= 1
                self._source.reject(result.row, result.reason, "")
            elif isinstance(result, Caveat):
                self._warn(result.text)
            elif isinstance(result, Doubt):
                self._doubts.add(result)
            elif result.message_id in inactive:
                # Its history is on a branch too, and would look like history that the store has lost.
                self.off_branch += 1
            else:
                self._first_time = self._first_time or result.created_at
                self.requests.add(result.row, (result.row, _record(result)))


def _settled(grouping: Grouping[Any], group: list[Any], passed_on: Spool) -> Iterator[Result]:
    """In `group`, a list is a part and an object is a row of a joined table."""
    parts = [grouping.part(*part) for part in group if isinstance(part, list)]
    joined = [[Row(0, record) for record in group if isinstance(record, dict)]] if grouping.joins else []
    results: Iterable[Any] = grouping.settle(parts, *joined) if parts else ()
    for result in results:
        if grouping.then and isinstance(result, grouping.then.part):
            passed_on.add(grouping.then.key(result) or "", result)
        else:
            yield result


def _record(item: MessageRow | RequestRow) -> Record:
    fields = item._asdict()
    del fields["row"]
    if isinstance(item, MessageRow) and not item.user_id:
        fields["user_id"], fields["conversation_id"] = item.conversation_id, None
    extras = {name: cell for name, cell in (fields.pop("extras", None) or {}).items() if folded(name) not in _RESERVED}
    extras = {_DELETION.get(squashed(name), name): cell for name, cell in extras.items()}
    return {name: as_text(value) for name, value in fields.items() if value is not None} | extras
