"""Requests are parsed once, when a case is built. Each repeats the one before, so a message is parsed only when new."""

from array import array
from typing import Any

import pyarrow as pa
from pydantic_core import from_json, to_json

from forensics.case.database import Database
from forensics.case.python_rows import arrow_table
from forensics.case.request_items import ITEM_SCHEMA, TOOLS_KEY, item_row
from forensics.chat.message import separated
from forensics.chat.parts import text_of
from forensics.chat.request import Request, parse_request
from forensics.chat.request_fields import CLEARED_RESULTS, HELD_KEYS, ITEM_KEYS, SYSTEM_KEYS, TOOL_KEYS, unseen_by
from forensics.chat.response import FINISH_KEYS, Response, parse_response
from forensics.chat.values import as_list, as_text, decoded, first_of, unflattened
from forensics.config.progress import report_progress

_BATCH_BYTES = 2**26
_MOST_IN_BATCH = 10_000
# Beyond this the digests are forgotten, to bound memory. A message that is then parsed again is still stored once.
_MOST_REMEMBERED = 500_000
_PLAIN_STARTS = tuple(b'{"role":"%s","content":"' % role for role in (b"user", b"assistant", b"system"))
_COUNTS = ("input_tokens", "output_tokens", "cached_tokens")
_STORED_APART = (*ITEM_KEYS, *SYSTEM_KEYS, "tools", "functions", "model")
_TOOL_COLUMNS = (*TOOL_KEYS[:2], "toolConfig.tools")
# Where a body's fields are columns among the log's own, these two names are more likely the log's.
_HELD_COLUMNS = set(HELD_KEYS) - {"context", "thread"}
_SCHEMA = pa.schema(
    {"seq": pa.int64(), "digests": pa.list_(pa.int64()), "provider_history": pa.bool_(), "is_bare_text": pa.bool_()}
    | {"response_digests": pa.list_(pa.int64()), "tools_digest": pa.int64(), "unseen": pa.list_(pa.string())}
    | dict.fromkeys(_COUNTS, pa.int64())
    | dict.fromkeys(("response_id", "previous_id", "held_in"), pa.string())
    | dict.fromkeys(("model", "reply_text", "finish_reason", "response_body", "unreadable", "extras"), pa.string())
)
# What parse_requests reads of each row besides `seq`, and what a source that lacks it gives.
LOGGED = {
    **dict.fromkeys(("messages", "response", "model", "system", "extras"), "NULL::VARCHAR"),
    **dict.fromkeys(_COUNTS, "NULL::BIGINT"),
    "unseen": "NULL::VARCHAR[]",
    "provider_history": "false",
    "has_bare_replies": "false",  # most of its source's responses are plain text
    "body_key": "'messages'",  # what the API calls the value in `messages`
    "body_prefix": "''",  # of the `extras` that were once one object with it, as in request.instructions
}


class KnownItems:
    """The distinct messages of a load, which fill the table `parsed_items`.

    A reader may hand messages in early, and leave {KEY: [their numbers]} in their place in a request. One that
    stands for them all, from the system prompt on, has a role too, so that the list still reads as one of messages.
    """

    KEY = "$repeated messages"

    def __init__(self, db: Database) -> None:
        self._db = db
        self._seen: set[int] = set()
        self._waiting: list[dict[str, Any]] = []
        self._waiting_bytes = 0
        self._handed_in = array("q")
        self._prompts = array("q")  # for each of those, a hash of its text if it is a system prompt, or else zero
        self._separated: dict[int, list[int]] = {}  # the few messages that are stored as several items
        with db.cursor() as cursor:
            cursor.from_arrow(arrow_table([], ITEM_SCHEMA)).create("parsed_items")

    def add(self, item: Any) -> int:
        self._handed_in.append(self._digest(item))
        self._prompts.append(_prompt_hash(item))
        return len(self._handed_in) - 1

    def is_prompt(self, number: int) -> bool:
        return bool(self._prompts[number])

    def digests(self, items: list[Any]) -> list[int]:
        if self._handed_in and items and isinstance(last := items[-1], dict) and self.KEY in last:
            numbers, before = last[self.KEY], items[:-1]
            if "role" in last and before and _prompt_hash(before[0]) == self._prompts[numbers[0]]:
                before = []  # the log also has the system prompt apart
            found = [*map(self._digest, before), *map(self._handed_in.__getitem__, numbers)]
        else:
            found = list(map(self._digest, items))
        return [part for each in found for part in self._separated.get(each, (each,))] if self._separated else found

    def flush(self) -> None:
        with self._db.cursor() as cursor:
            cursor.from_arrow(arrow_table(self._waiting, ITEM_SCHEMA)).insert_into("parsed_items")
        self._waiting, self._waiting_bytes = [], 0
        if len(self._seen) > _MOST_REMEMBERED:
            self._seen.clear()

    def _digest(self, item: Any) -> int:
        raw = to_json(item, inf_nan_mode="null")
        if (digest := hash(raw)) not in self._seen:
            self._seen.add(digest)
            if len(parts := separated(item)) > 1:
                self._separated[digest] = list(map(self._digest, parts))
                return digest
            self._waiting.append(item_row(digest, None if _is_plain(item, raw) else raw.decode(), item))
            self._waiting_bytes += len(raw)
            if self._waiting_bytes > _BATCH_BYTES // 4:
                self.flush()
        return digest


def _is_plain(item: Any, raw: bytes) -> bool:
    """Whether its role and text give its JSON back. Libraries differ in how they write a control character."""
    return raw.startswith(_PLAIN_STARTS) and len(item) == 2 and b"\\u00" not in raw


def _prompt_hash(item: Any) -> int:
    is_prompt = isinstance(item, dict) and item.get("role") == "system"
    return hash(text_of(item.get("content"))) if is_prompt else 0


def parse_requests(db: Database, rows: str | None, known: KnownItems | None = None) -> None:
    """Fill `parsed_requests`, which names its messages by digest, and `parsed_items`."""
    known = known or KnownItems(db)
    with db.cursor() as reader, db.cursor() as writer:
        writer.from_arrow(arrow_table([], _SCHEMA)).create("parsed_requests")
        if rows is None:
            return
        [(total, largest)] = db.rows(f"SELECT count(*), max(strlen(messages)) FROM {rows}")
        batch_rows, done = max(1, min(_MOST_IN_BATCH, _BATCH_BYTES // (largest or 1))), 0
        for batch in reader.sql(f"SELECT seq, {', '.join(LOGGED)} FROM {rows}").to_arrow_reader(batch_rows):
            report_progress("Reading the requests", done / total)
            parsed = [_parsed(row, known) for row in batch.to_pylist()]
            writer.from_arrow(arrow_table(parsed, _SCHEMA)).insert_into("parsed_requests")
            done += batch.num_rows
    known.flush()


def adopt_requests(db: Database, catalog: str, places: str) -> None:
    """Add a case's requests to those tables, with no parsing. `places` gives each `key` its `seq`."""
    digests = []
    with db.cursor() as reader, db.cursor() as writer:
        stored = reader.sql(f"SELECT {', '.join(ITEM_SCHEMA.names)} FROM {catalog}.request_items")
        for batch in stored.to_arrow_reader(_MOST_IN_BATCH):
            digests.append(pa.array([hash(raw.encode()) for raw in batch["raw"].to_pylist()], pa.int64()))
            writer.from_arrow(batch.set_column(0, "item", digests[-1])).insert_into("parsed_items")
        writer.register(
            "adopted",
            pa.table({"digest": pa.chunked_array(digests, pa.int64())}).append_column(
                "item", pa.arange(0, sum(map(len, digests)))
            ),
        )
        writer.execute(
            f"""INSERT INTO parsed_requests BY NAME
            SELECT {", ".join(name for name in _SCHEMA.names if "digest" not in name)},
                list_select(every_digest, [item + 1 FOR item IN items]) AS digests,
                list_select(every_digest, [item + 1 FOR item IN response_items]) AS response_digests,
                every_digest[tools_item + 1] AS tools_digest
            FROM {catalog}.requests JOIN {places} USING (key),
                (SELECT coalesce(list(digest ORDER BY item), []) AS every_digest FROM adopted)"""
        )


def _parsed(row: dict[str, Any], known: KnownItems) -> dict[str, Any]:
    request, extras = _request_in(row)
    response = (
        Response() if row["response"] is None else parse_response(row["response"], among_texts=row["has_bare_replies"])
    )
    unseen = [*(row["unseen"] or ()), *(request.unseen if request else ["a request of unknown shape"])]
    # The recorder names the fields that it does not write. One inside a field that it knows is a key or a label.
    omitted = as_list(decoded(extras.get("omitted_fields")))
    unseen += unseen_by({name: True for name in map(str, omitted) if "." not in name}) if omitted else ()
    if response.cleared_results is False:
        unseen = [each for each in unseen if each != CLEARED_RESULTS]
    return {
        "seq": row["seq"],
        "digests": known.digests(request.items) if request else None,
        "response_digests": known.digests(list(response.items)) or None,
        "tools_digest": known.digests([{TOOLS_KEY: request.tools}])[0] if request and request.tools else None,
        "response_id": response.id,
        "previous_id": request and request.previous_id,
        "held_in": request and request.held_in,
        "unseen": unseen or None,
        "provider_history": bool(row["provider_history"] or (request and request.provider_holds_history)),
        "is_bare_text": bool(request and request.is_bare_text),
        **{name: getattr(response, name) if row[name] is None else row[name] for name in _COUNTS},
        "model": row["model"] or (request and request.model) or response.model,
        "reply_text": response.text,
        "finish_reason": response.finish_reason or (as_text(first_of(extras, *FINISH_KEYS)) if extras else None),
        "response_body": None if row["response"] == response.text else row["response"],
        "unreadable": None if request else row["messages"],
        "extras": to_json(extras, inf_nan_mode="null").decode() if extras else None,
    }


def _request_in(row: dict[str, Any]) -> tuple[Request | None, dict[str, Any]]:
    """The request, put together again where its body was spread over columns, and the values that it leaves over."""
    extras = {name: value for name, value in from_json(row["extras"] or "{}").items() if value is not None}
    prefix, settings = row["body_prefix"], {}
    for name in [name for name in extras if name.startswith(prefix)]:
        key = name.removeprefix(prefix)
        first = key.removeprefix("config.").partition(".")[0]
        is_sent = (first in SYSTEM_KEYS and key != "system") or (prefix and first in ITEM_KEYS)  # `system` is a field
        if is_sent or key.removeprefix("config.") in _TOOL_COLUMNS:
            settings[key] = _structured(extras.pop(name))
        elif prefix or first in _HELD_COLUMNS:
            settings[key] = extras[name]
    body = unflattened(settings) if settings else {}
    if row["system"]:
        body["system"] = _structured(row["system"])
    logged = decoded(row["messages"]) if row["body_key"] == "messages" else row["messages"]
    if logged is not None:
        body[row["body_key"]] = logged
    request = parse_request(body)
    if request and isinstance(logged, dict):
        own = {key: value for key, value in logged.items() if key not in _STORED_APART}
        extras = own | extras
    return request, extras


def _structured(cell: Any) -> Any:
    return decoded(cell) if isinstance(cell, str) and cell.startswith(("[", "{")) else cell
