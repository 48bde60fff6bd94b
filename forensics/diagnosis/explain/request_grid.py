"""A conversation's requests against its stored rows."""

from dataclasses import dataclass

import polars as pl

from forensics.case.case import Case
from forensics.case.shards import shard_of_message
from forensics.config.settings import Rules
from forensics.requests.alignment import has_requests, turn_requests
from forensics.requests.unmatched import unmatched_items
from forensics.timeline.sessions import timeline

_TURNS_BEFORE, _TURNS_AFTER = 45, 15
_MOST_ROWS = 200


@dataclass(frozen=True)
class RequestGrid:
    turns: pl.DataFrame  # key, id and session_turn of each turn that has a request
    rows: pl.DataFrame  # key, id, role and the opening of the content
    # turn, row and state: sent, unsent, doubled or confused; or with no row system, summary, unstored or foreign.
    cells: pl.DataFrame
    is_cut: bool  # the conversation has more turns or rows than these


def request_grid(case: Case, rules: Rules, turn_key: int) -> RequestGrid | None:
    """None if no request of the turn's conversation is known."""
    if not has_requests(case, rules):
        return None
    shard = shard_of_message(case, turn_key)
    places = timeline(shard, rules.gap_s)
    own = turn_requests(shard, rules).filter(stream=places["stream"][turn_key - shard.keys.start])
    if own.is_empty():
        return None
    place = own["key"].search_sorted(turn_key)
    requests = own[max(place - _TURNS_BEFORE, 0) : place + _TURNS_AFTER + 1]
    rows = shard.messages(
        "key, id, role::VARCHAR AS role, left(content, 200) AS content",
        "key BETWEEN $first AND $last AND (role = 'user' OR role = 'assistant' AND trim(content) != '')",
        first=own["first_key"][0],
        last=requests["key"][-1],
    )
    shown = rows.tail(_MOST_ROWS)
    turns = requests.select("key").join(rows, on="key").join(places.select("key", "session_turn"), on="key")
    cells = pl.concat([_row_cells(requests, shown), _other_cells(requests, unmatched_items(shard, rules))])
    is_cut = requests.height < own.height or shown.height < rows.height
    return RequestGrid(turns.select("key", "id", "session_turn").sort("key"), shown, cells, is_cut)


def _row_cells(requests: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
    row, turn = pl.col("row"), pl.col("turn")
    pairs = requests.select("keys", "doubled", "confused", "has_turn", turn="key")
    pairs = pairs.join(rows.select(row="key"), how="cross").filter(row <= turn)
    state = (
        pl.when(pl.col("doubled").list.contains(row))
        .then(pl.lit("doubled"))
        .when(pl.col("confused").list.contains(row))
        .then(pl.lit("confused"))
        .when(pl.col("keys").list.contains(row) | ((row == turn) & pl.col("has_turn")))
        .then(pl.lit("sent"))
        .otherwise(pl.lit("unsent"))
    )
    return pairs.select("turn", "row", state=state)


def _other_cells(requests: pl.DataFrame, unmatched: pl.DataFrame) -> pl.DataFrame:
    unmatched = unmatched.join(requests, on="request", how="semi")
    parts = [
        requests.filter(pl.col("system_chars") > 0).select("key", state=pl.lit("system")),
        requests.filter("mentions_summary").select("key", state=pl.lit("summary")),
        unmatched.filter(pl.col("verdict").is_in(["summary", "unstored", "foreign"])).select("key", state="verdict"),
    ]
    return pl.concat(parts).unique().select(turn="key", row=pl.lit(None, pl.Int64), state="state")
