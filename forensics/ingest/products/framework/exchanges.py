"""Captured HTTP traffic. A request to a model is kept with its response, and never with its headers or its URL."""

import base64
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple
from urllib.parse import unquote

from forensics.chat.message import parse_message
from forensics.chat.request import parse_request
from forensics.chat.streams import whole_response
from forensics.chat.values import as_list, as_object, as_text, first_of
from forensics.ingest.formats.aws_events import bedrock_response, is_event_stream
from forensics.ingest.formats.limits import MAX_RECORD_BYTES
from forensics.ingest.products.framework.product import Caveat, Rejection, RequestRow, Result
from forensics.ingest.products.framework.rows import Row, folded, unwrapped

CURE = "Capture the calls to the model itself, with their bodies."

_MODEL_PATH = re.compile(
    r"/(completions|responses(/compact)?|v1/messages|api/generate|interactions|converse(-stream)?)/?$|generateContent$",
    re.IGNORECASE,
)
# These take messages too, and write no reply.
_OTHER_PATH = re.compile(r"(count_?tokens|input_tokens|tokenize|cachedContents|threads|moderations)/?$", re.IGNORECASE)
_MODEL_IN_PATH = re.compile(r"/(?:models?|deployments)/(.+)[:/][\w-]+$")
_SESSION_HEADERS = ("x-claude-code-session-id", "conversation-id", "thread-id", "session-id", "x-session-id")
_CODECS = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd"}
# A chat site's page sends the new message and names the one before it. The site's server writes the prompt.
_PARENT_KEYS = set(map(folded, ("parent_message_id", "parent_message_uuid")))
_CHAT_SITE = (
    "it is a browser's message to a chat site, such as chatgpt.com, whose server calls the model. What the model was "
    "sent is not in it. Load the site's export of the conversations instead, such as ChatGPT's conversations.json."
)
_UNREAD = Caveat("Some responses are missing, or in a form that is not known. Their requests were kept without them.")


class Exchange(NamedTuple):
    """A body is JSON, text, or {"base64_string": ...}. Headers are an object, or a list of names and values."""

    url: str
    request: Any
    request_headers: Any
    status: Any
    response: Any
    response_headers: Any
    time: str | None
    id: str | None = None
    ended_at: str | None = None


def request_of(exchange: Exchange, row: Row) -> Iterator[Result]:
    """`row` may say whose it is. Traffic that is not for a model gives nothing."""
    path = exchange.url.partition("?")[0]
    body = unwrapped(_content(exchange.request, exchange.request_headers))
    if not _is_model_call(path, body):
        if _MODEL_PATH.search(path):
            cause = "in a form that is not known" if isinstance(body, dict) else "missing or cut short"
            yield Rejection(row.number, f"the body of its request is {cause}. {CURE}")
        elif _PARENT_KEYS.intersection(map(folded, as_object(body))):
            yield Rejection(row.number, _CHAT_SITE)
        return
    response, error = _response(exchange)
    if response is None and error is None:
        yield _UNREAD
    metadata, named = as_object(body.get("metadata")), _MODEL_IN_PATH.search(path.removesuffix("/completions"))
    session = next(filter(None, (_header(exchange.request_headers, name) for name in _SESSION_HEADERS)), None)
    yield RequestRow(
        row.number,
        exchange.id,
        body,
        exchange.time or _time(exchange, as_object(response)),
        row.get("user_id") or as_text(first_of(body, "user", "safety_identifier") or metadata.get("user_id")),
        row.get("conversation_id", "session_id") or session,
        None,
        as_text(body.get("model")) or (unquote(named[1]) if named else None),
        as_text(response),
        ended_at=exchange.ended_at,
        extras={name: str(fact) for name, fact in (("status", exchange.status), ("error", error)) if fact},
    )


def _is_model_call(path: str, body: Any) -> bool:
    if not isinstance(body, dict) or _OTHER_PATH.search(path) or not (request := parse_request(body)):
        return False
    if not path or _MODEL_PATH.search(path):
        return bool(request.items)
    # Bare text under `input` or `prompt` also goes to embeddings, speech and images.
    return bool(first_of(body, "messages", "contents")) and any(parse_message(item).role for item in request.items)


def _response(exchange: Exchange) -> tuple[dict[str, Any] | None, str | None]:
    """The response as it would have been without streaming, and why the call failed."""
    content = _content(exchange.response, exchange.response_headers)
    body = unwrapped(content)
    if str(exchange.status).isdecimal() and int(exchange.status) >= 400:
        return None, f"HTTP {exchange.status}"  # its text may quote the key
    if body and not isinstance(body, dict):
        body = whole_response(content if isinstance(content, str) else json.dumps(body))
    return as_object(body) or None, "The response ended in an error." if as_object(body).get("error") else None


def _content(body: Any, headers: Any) -> Any:
    wrapper = as_object(body)
    if "string" in wrapper and wrapper.keys() <= {"string", "encoding"}:
        return _content(wrapper["string"], headers)
    if "base64_string" not in wrapper:
        return body
    import pyarrow as pa

    with suppress(ValueError, TypeError, OSError, RecursionError):
        data = b"".join(map(base64.b64decode, as_list(wrapper["base64_string"]) or [wrapper["base64_string"]]))
        codec = next((codec for magic, codec in _CODECS.items() if data.startswith(magic)), None)
        # A recorder may have unpacked the body and left the header.
        if not codec and not re.match(rb"\s*([\[{]|data:|event:)", data):
            codec = {"br": "brotli", "deflate": "gzip"}.get(_header(headers, "content-encoding") or "")
        if codec:
            data = pa.CompressedInputStream(pa.BufferReader(data), codec).read(MAX_RECORD_BYTES)
        return bedrock_response(data) if is_event_stream(data) else data.decode()
    return None


def _header(headers: Any, name: str) -> str | None:
    listed = {as_object(pair).get("name"): as_object(pair).get("value") for pair in as_list(headers)}
    for key, value in (listed or as_object(headers)).items():
        if folded(str(key)) == folded(name):
            return as_text(next(iter(as_list(value)), value))
    return None


def _time(exchange: Exchange, response: dict[str, Any]) -> str | None:
    """The server's clock, for a recording that has none."""
    if moment := http_date(_header(exchange.response_headers, "date")):
        return moment
    created = first_of(response, "created", "created_at", "createTime")
    return as_text(created) if created else None


def http_date(text: str | None) -> str | None:
    with suppress(ValueError, TypeError):
        moment: datetime = parsedate_to_datetime(text or "")
        return moment.isoformat()
    return None
