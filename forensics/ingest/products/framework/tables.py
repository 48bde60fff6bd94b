"""Running a product over a raw table, and accounting for every row."""

import json
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

from forensics.case.database import Database
from forensics.chat.values import as_text
from forensics.config.errors import ForensicsError
from forensics.ingest.formats.peeking import first_records
from forensics.ingest.formats.raw_table import LoadContext, RawTable, Record, batches_of
from forensics.ingest.products.framework.product import (
    NOT_A_MESSAGE,
    Caveat,
    MessageRow,
    Product,
    RequestRow,
    Result,
)
from forensics.ingest.products.framework.rows import BadRowError, Row, folded
from forensics.ingest.products.framework.spool import Spool

_RESERVED = {folded(name) for name in (*MessageRow._fields, "session_id", "worker")}


def product_tables(source: RawTable, product: Product, context: LoadContext) -> Iterator[RawTable]:
    """The product's messages, then the requests found on the way."""
    messages = replace(source, columns=["role", "content"], scan=None, product=product.name, table="messages")
    messages.spells_nulls = False
    run = _Run(source, product, context.db)
    messages.batches = batches_of(run.messages(messages))
    if first_records(messages) or messages.rejected:
        yield messages
    elif not run.requests.count:
        raise ForensicsError(
            f"{source.label} is from {product.name} but holds no conversation: none of its rows has a user's "
            "message. Export again with the messages' text included."
        )
    if run.requests.count:
        batches = batches_of((row, record) for group in run.requests.groups() for row, record in group)
        yield replace(messages, table="requests", columns=[], batches=batches, skipped=run.off_branch, rejected=[])


class _Run:
    def __init__(self, source: RawTable, product: Product, db: Database) -> None:
        self._source, self._product, self._db = source, product, db
        self._rows_read = self.off_branch = 0
        self.requests = Spool(db)

    def messages(self, table: RawTable) -> Iterator[tuple[int, Record]]:
        rows_used = last_row = skipped_inside = 0
        for message in self._messages():
            rows_used += message.row != last_row
            last_row = message.row
            if message.role == NOT_A_MESSAGE:
                skipped_inside += 1
            else:
                yield message.row, _record(message)
        table.skipped = self._source.skipped + self._rows_read - rows_used + skipped_inside

    def _messages(self) -> Iterator[MessageRow]:
        grouping = self._product.grouping
        if grouping is None:
            for results in self._read():
                yield from self._set_aside(results)
            return
        parts, by_row = Spool(self._db), Spool(self._db)
        for part in chain.from_iterable(self._read()):
            parts.add(grouping.key(part) or "", part)
        while grouping:
            groups, parts = parts.groups(), Spool(self._db)
            for group in groups:
                results = []
                for result in grouping.settle([grouping.part(*part) for part in group]):
                    if grouping.then and isinstance(result, grouping.then.part):
                        parts.add(grouping.then.key(result) or "", result)
                    else:
                        results.append(result)
                for message in self._set_aside(results):
                    by_row.add(message.row, message)
            grouping = grouping.then
        yield from (MessageRow(*message) for group in by_row.groups() for message in group)

    def _read(self) -> Iterator[list[Result]]:
        for number, record in self._source.records():
            try:
                results = list(self._product.read(Row(number, record)))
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
            elif isinstance(result, Caveat):
                if (warning := f"{self._source.label}: {result.text}") not in self._source.warnings:
                    self._source.warnings.append(warning)
            elif result.message_id in inactive:
                # Its history is on a branch too, and would look like history that the store has lost.
                self.off_branch += 1
            else:
                self.requests.add(result.row, (result.row, _record(result)))


def _record(item: MessageRow | RequestRow) -> Record:
    fields = item._asdict()
    del fields["row"]
    if not item.user_id:
        fields["user_id"], fields["conversation_id"] = item.conversation_id, None
    extras = {name: cell for name, cell in (fields.pop("extras", None) or {}).items() if folded(name) not in _RESERVED}
    return {name: as_text(value) for name, value in fields.items() if value is not None} | extras
