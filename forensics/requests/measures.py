"""What each aligned request shows, as one row: the rows it carries, lacks and misorders, and what else it holds."""

import polars as pl

from forensics.case.steps import Columns
from forensics.requests.batches import Batch
from forensics.requests.departures import confused, doubled, in_true_order, misordered, orphans, stripped, unsent
from forensics.requests.inversions import WINDOW_STEP
from forensics.requests.matching import matched_items
from forensics.requests.prompt_parts import own_items, preamble, quotes_previous, side_calls, sizes
from forensics.requests.turn_links import linked_requests

_REQUEST, _ROW, _ROLE = pl.col("request"), pl.col("row"), pl.col("role")
_ROW_FACTS = ("key", "role", "created_at", "pause_us", "split", "time_estimated")
_COUNTS = ("users_before", "replies_before", "dialogue_before")
_NUMBERS = (
    *("history_items", "all_items", "orphan_results", "orphan_calls"),
    # In bytes: the whole request, its system items, what stands ahead of the history, and what is added to the turn.
    *("chars", "system_chars", "preamble_chars", "template_chars"),
)
_WINDOW = ("window_rows", "window_exchanges", "window_span", "window_pause_us", "left_out")
_OF_TURN = ("key", "first_key", "pause_us", "reply_key", "earlier_turns", "exchange_chars", "turn_chars")
_FLAGS = (
    *("may_be_truncated", "provider_history", "cache_hit", "gave_reply", "is_side_call"),
    *("has_turn", "is_rewritten", "mentions_summary", "is_folded", "quotes_previous"),
)
_UNMATCHED = pl.Struct(
    dict.fromkeys(("position", "chars", "from_start", "from_end"), pl.Int64)
    | dict.fromkeys(("is_user", "is_summary", "is_leading", "fills_gap"), pl.Boolean)
    | {"fingerprint": pl.UInt64}
)
_LISTS = {
    "keys": pl.List(pl.Int64),  # the earlier rows that were sent, in that order
    **dict.fromkeys(("stripped", "unsent", "moved", "swapped", "doubled", "confused"), pl.List(pl.Int64)),
    "unmatched": pl.List(_UNMATCHED),
    "own_items": pl.List(pl.Int32),  # those of request_items that the app wrote, or wrapped around a row
}
MEASURES: Columns = {
    **dict.fromkeys(("request", *_OF_TURN, *_NUMBERS, *_WINDOW, "input_tokens", "output_tokens"), pl.Int64),
    **dict.fromkeys(("person", "stream", "system_item"), pl.Int32),
    **dict.fromkeys(("request_id", "linked_by", "epoch", "model", "stripped_role"), pl.String),
    **dict.fromkeys(("asked", "reply", "turn_fingerprint", "preamble_fingerprint", "system_fingerprint"), pl.UInt64),
    **dict.fromkeys(_FLAGS, pl.Boolean),
    "created_at": pl.Datetime("us"),
    **_LISTS,
}


def measure_requests(batch: Batch) -> pl.DataFrame:
    """A row per request. `key` is its turn, and is null if it could not be linked to one."""
    requests = linked_requests(batch)
    matched = matched_items(batch, requests)
    items = matched.filter(pl.col("part").is_in(["history", "current"])).with_columns(order=pl.int_range(pl.len()))
    sent, history = _sent_rows(batch, requests, items), items.filter(part="history")
    is_whole = ~_REQUEST.is_in(requests.filter("provider_history")["request"].implode())
    is_call = pl.col("is_call")
    parts = [
        sent.filter(pl.col("turn") > _ROW).group_by("request").agg(keys="key"),
        history.group_by("request").agg(pl.col("is_folded").any(), history_items=pl.len()),
        _current(batch, items.filter(part="current")),
        sizes(batch),
        _window(batch, sent),
        stripped(batch, sent.filter(is_whole), items),
        unsent(batch, items.filter(is_whole)),
        *misordered(sent),
        doubled(batch, items),
        confused(batch, items),
        _unmatched(batch, items),
        own_items(batch, matched),
        preamble(batch, history),
        quotes_previous(batch, requests.join(history.drop_nulls("row"), on="request", how="anti")),
        side_calls(batch, requests, matched),
        orphans(batch).group_by("request").agg(orphan_calls=is_call.sum(), orphan_results=(~is_call).sum()),
    ]
    result = requests.hstack(_turn_facts(batch.rows)[requests["turn"]]).with_columns(
        reply_key=batch.rows["key"].gather(requests["reply_row"]),
        gave_reply=pl.col("reply") == pl.col("stored_reply"),
        reply=pl.coalesce("reply", "stored_reply"),
    )
    for part in parts:
        result = result.join(part, on="request", how="left", maintain_order="left")
    return result.select(list(MEASURES)).with_columns(
        *(pl.col(name).fill_null([]) for name in _LISTS),
        pl.col(_NUMBERS).fill_null(0),
        pl.col(_FLAGS).fill_null(False),
    )


def _turn_facts(rows: pl.DataFrame) -> pl.DataFrame:
    """`exchange_chars` is the least that a request with any history holds: the turn and the exchange before it."""
    size, users = pl.col("content").str.len_bytes().cast(pl.Int64), pl.col("users_before")
    previous_start = pl.when(_ROLE == "user").then(size.cum_sum() - size).forward_fill().shift()
    earlier_turns = users - users.gather("first_row")
    exchange_chars = pl.when(earlier_turns > 0).then(size.cum_sum() - previous_start).otherwise(size)
    counts = {
        "earlier_turns": earlier_turns,
        "exchange_chars": exchange_chars,
        "turn_chars": size * pl.col("is_dialogue"),
    }
    return rows.select("key", "pause_us", "first_key", **counts)


def _current(batch: Batch, current: pl.DataFrame) -> pl.DataFrame:
    sent = batch.texts["text"].str.len_bytes().cast(pl.Int64).gather(current["item"])
    stored = batch.rows["content"].str.len_bytes().gather(current["turn"])
    return current.select("request", "is_rewritten", has_turn=_ROW.is_not_null(), template_chars=sent - stored)


def _sent_rows(batch: Batch, requests: pl.DataFrame, items: pl.DataFrame) -> pl.DataFrame:
    """The rows of each request in the order sent. A turn that was logged apart from its history closes it."""
    columns = ("request", "turn", "row", "order", "is_exact")
    apart = requests.drop_nulls("turn").join(items.filter(part="current"), on="request", how="anti")
    apart = apart.join(items.group_by("request").agg(pl.col("order").max() + 1), on="request", how="left")
    sent = items.drop_nulls("row").select(columns)
    if apart.height:
        closing = apart.with_columns(row="turn", is_exact=True).select(columns)
        sent = pl.concat([sent, closing]).sort("request", maintain_order=True)
    return sent.hstack(batch.rows.select(*_ROW_FACTS, *_COUNTS)[sent["row"]])


def _window(batch: Batch, sent: pl.DataFrame) -> pl.DataFrame:
    """The unbroken run of history that ends at the turn, without older rows that an app pins or recalls."""
    starts = (_REQUEST.diff() != 0) | (pl.col("dialogue_before").diff() > WINDOW_STEP)
    runs = in_true_order(sent).with_columns(run=starts.fill_null(True).cum_sum())
    last_runs = runs.filter(pl.col("turn") == _ROW)["run"]
    windows = (
        runs.filter(pl.col("run").is_in(last_runs.implode()))
        .group_by("request")
        .agg(
            window_rows=pl.len() - 1,
            window_exchanges=(_ROLE == "user").sum() - 1,
            window_span=_ROW.last() - _ROW.first(),
            window_pause_us=pl.col("pause_us").first(),
            start=_ROW.first(),
        )
    )
    dialogue_before, first_row = batch.rows["dialogue_before"], batch.rows["first_row"].gather(windows["start"])
    left_out = dialogue_before.gather(windows["start"]) - dialogue_before.gather(first_row)
    return windows.drop("start").with_columns(left_out=left_out)


def _unmatched(batch: Batch, items: pl.DataFrame) -> pl.DataFrame:
    """History whose text the person's stored rows lack."""
    items = items.with_columns(dialogue_before=batch.rows["dialogue_before"].gather(items["row"]))
    place = pl.col("dialogue_before")
    is_unmatched = _ROW.is_null() & (pl.col("part") == "history") & ~pl.col("is_exact") & pl.col("like").is_null()
    items = items.filter(_REQUEST.is_in(items.filter(is_unmatched)["request"].implode()))
    is_between = (_REQUEST.shift() == _REQUEST) & (_REQUEST.shift(-1) == _REQUEST)
    is_alternating = (_ROLE.shift() != _ROLE) & (_ROLE.shift(-1) != _ROLE)
    unmatched = items.with_columns(
        is_leading=_ROW.cum_count().over("request") == 0,
        from_start=pl.int_range(pl.len()).over("request"),
        from_end=pl.int_range(pl.len(), 0, -1).over("request"),
        fills_gap=(is_between & is_alternating & (place.shift(-1) - place.shift() == 1)).fill_null(False),
    ).filter(is_unmatched, ~pl.col("makes_calls"))
    unmatched = unmatched.with_columns(
        person=batch.rows["person"].gather(unmatched["turn"]),
        chars=batch.texts["text"].str.len_bytes().cast(pl.Int64).gather(unmatched["item"]),
        is_user=_ROLE == "user",
    ).join(batch.rows.select("person", "fingerprint"), on=["person", "fingerprint"], how="anti", maintain_order="left")
    return unmatched.group_by("request").agg(unmatched=pl.struct(list(_UNMATCHED.to_schema())))
