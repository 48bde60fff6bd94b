"""Langfuse: a downloaded trace or session, and tables of traces or observations, whose times are in UTC."""

from collections.abc import Iterator
from typing import Literal

from forensics.chat.values import as_list, as_object
from forensics.ingest.products.framework.product import Caveat, Product, Result
from forensics.ingest.products.framework.rows import BadRowError, Row, as_row, in_utc
from forensics.ingest.products.framework.spans import Span, requests_of
from forensics.ingest.products.framework.traces import BY_TRACE

_NAME = "Langfuse"
_KINDS: dict[str, Literal["call", "tool"]] = {"GENERATION": "call", "TOOL": "tool"}
_OWN_COLUMNS = ("project_id", "bookmarked", "release", "tags", "observations")
_NO_OWNER = Caveat("These observations name no user or session, so they give only requests. Load the traces too.")


def _is_download(row: Row) -> bool:
    return "id" in as_object(row.json("trace"))


def _read_download(row: Row) -> Iterator[Span]:
    trace = as_object(row.json("trace")) | {"observations": row.json("observations")}
    return _read_trace(as_row(row.number, trace))


def _is_trace(row: Row) -> bool:
    """Many a home-made log has an input and an output too."""
    return any(map(row.has, _OWN_COLUMNS))


def _read_trace(row: Row) -> Iterator[Span]:
    trace = row.get("id") or str(row.number)
    yield _span(row, trace)._replace(kind="step", start=in_utc(row.get("timestamp")))
    for observation in filter(as_object, as_list(row.json("observations"))):  # the API may list only their ids
        span = _span(as_row(row.number, observation), trace)
        yield span._replace(parent=span.parent or trace)


def _has_owner(row: Row) -> bool:
    return row.has("user_id") or row.has("session_id")


def _read_observation(row: Row) -> Iterator[Span]:
    trace = row.get("trace_id")
    if trace is None:
        raise BadRowError("the observation has no trace id")
    yield _span(row, trace)


def _read_generation(row: Row) -> Iterator[Result]:
    """The older export, whose users and turns are in the traces file."""
    yield _NO_OWNER
    for span in _read_observation(row):
        if span.kind == "call":
            yield from requests_of(span, f"{span.trace}:q")


def _span(row: Row, trace: str) -> Span:
    return Span(
        row.number,
        trace,
        row.get("id") or trace,
        row.get("parent_observation_id"),
        _KINDS.get(row.text("type").upper(), "step"),
        in_utc(row.get("start_time")),
        in_utc(row.get("end_time")),
        row.get("user_id"),
        row.get("session_id"),
        row.get("model", "provided_model_name"),
        row.get("input") and row.text("input"),
        row.get("output") and row.text("output"),
    )


_TRACE = ("id", "timestamp", "name", "input", "output")
_OBSERVATION = ("id", "trace_id", "type", "start_time", "input")
PRODUCTS = [
    Product(
        name=_NAME, columns=("trace", "observations"), confirms=_is_download, read=_read_download, grouping=BY_TRACE
    ),
    Product(name=_NAME, columns=_TRACE, confirms=_is_trace, read=_read_trace, grouping=BY_TRACE),
    Product(name=_NAME, columns=_OBSERVATION, confirms=_has_owner, read=_read_observation, grouping=BY_TRACE),
    Product(name=_NAME, columns=_OBSERVATION, read=_read_generation),
]
