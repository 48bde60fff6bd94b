"""What each aligned request shows, as one row: the rows it carries, lacks and misorders, and what else it holds."""

import polars as pl

from forensics.case.steps import Columns
from forensics.requests.batches import Batch
from forensics.requests.inversions import WINDOW_STEP
from forensics.requests.linking import words
from forensics.requests.matching import linked_requests, matched_items

_REQUEST, _ROW, _ROLE = pl.col("request"), pl.col("row"), pl.col("role")
_ROW_FACTS = ("key", "role", "created_at", "pause_us", "split", "time_estimated")
_COUNTS = ("users_before", "replies_before", "dialogue_before")
_NUMBERS = ("history_items", "all_items", "orphan_results", "orphan_calls", "preamble_chars")
_WINDOW = ("window_rows", "window_exchanges", "window_span", "window_pause_us", "left_out")
_FLAGS = ("may_be_truncated", "provider_history", "has_turn", "mentions_summary", "is_folded")
_UNMATCHED = pl.Struct(
    dict.fromkeys(("position", "chars", "from_start", "from_end"), pl.Int64)
    | dict.fromkeys(("is_user", "is_summary", "is_leading", "fills_gap"), pl.Boolean)
    | {"fingerprint": pl.UInt64}
)
# The rows that were sent; left out between those; sent out of time order; and turns sent after a reply of equal time.
_LISTS = dict.fromkeys(("keys", "stripped", "moved", "swapped"), pl.List(pl.Int64)) | {"unmatched": pl.List(_UNMATCHED)}
MEASURES: Columns = {
    **dict.fromkeys(("request", "key", "first_key", "pause_us", *_NUMBERS, *_WINDOW), pl.Int64),
    **dict.fromkeys(("person", "stream"), pl.Int32),
    **dict.fromkeys(("request_id", "epoch", "model", "stripped_role"), pl.String),
    **dict.fromkeys(("asked", "preamble_fingerprint"), pl.UInt64),
    **dict.fromkeys(_FLAGS, pl.Boolean),
    "created_at": pl.Datetime("us"),
    **_LISTS,
}


def measure_requests(batch: Batch) -> pl.DataFrame:
    """A row per request. `key` is its turn, and is null if it could not be linked to one."""
    requests = linked_requests(batch)
    items = matched_items(batch, requests).filter(pl.col("part").is_in(["history", "current"]))
    items = items.with_columns(order=pl.int_range(pl.len()))
    sent = _sent_rows(batch, requests, items)
    history = items.filter(part="history")
    partial = requests.filter("provider_history")["request"]
    parts = [
        sent.filter(pl.col("turn") > _ROW).group_by("request").agg(keys="key"),
        history.group_by("request").agg(history_items=pl.len()),
        items.filter(part="current").select("request", has_turn=True),
        batch.items.group_by("request").agg(all_items=pl.len()),
        _window(batch, sent),
        _stripped(batch, sent.filter(~_REQUEST.is_in(partial.implode())), items),
        *_misordered(sent),
        _unmatched(batch, items),
        _preamble(batch, history),
        _folded(batch, requests.join(history.drop_nulls("row"), on="request", how="anti")),
        orphans(batch)
        .group_by("request")
        .agg(orphan_calls=pl.col("is_call").sum(), orphan_results=(~pl.col("is_call")).sum()),
    ]
    turns = batch.rows.select(pl.col("key", "pause_us", "first_key").gather(requests["turn"]))
    result = requests.drop("message_id", "given_turn", "turn").hstack(turns)
    for part in parts:
        result = result.join(part, on="request", how="left", maintain_order="left")
    return result.with_columns(
        *(pl.col(name).fill_null([]) for name in _LISTS),
        pl.col(_NUMBERS).fill_null(0),
        pl.col(_FLAGS).fill_null(False),
    )


def _sent_rows(batch: Batch, requests: pl.DataFrame, items: pl.DataFrame) -> pl.DataFrame:
    """The rows of each request in the order sent. A turn that was logged apart from its history closes it."""
    columns = ("request", "turn", "row", "order", "is_exact")
    unsent = requests.drop_nulls("turn").join(items.filter(part="current"), on="request", how="anti")
    unsent = unsent.join(items.group_by("request").agg(pl.col("order").max() + 1), on="request", how="left")
    sent = items.drop_nulls("row").select(columns)
    if unsent.height:
        closing = unsent.with_columns(row="turn", is_exact=True).select(columns)
        sent = pl.concat([sent, closing]).sort("request", maintain_order=True)
    return sent.hstack(batch.rows.select(*_ROW_FACTS, *_COUNTS)[sent["row"]])


def _in_true_order(sent: pl.DataFrame) -> pl.DataFrame:
    is_inverted = sent.select(((_ROW.diff() < 0) & (_REQUEST.diff() == 0)).any()).item()
    return sent.sort("request", "row") if is_inverted else sent


def _window(batch: Batch, sent: pl.DataFrame) -> pl.DataFrame:
    """The unbroken run of history that ends at the turn, without older rows that an app pins or recalls."""
    starts = (_REQUEST.diff() != 0) | (pl.col("dialogue_before").diff() > WINDOW_STEP)
    runs = _in_true_order(sent).with_columns(run=starts.fill_null(True).cum_sum())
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


def _stripped(batch: Batch, sent: pl.DataFrame, items: pl.DataFrame) -> pl.DataFrame:
    """Rows of one role that lie between two consecutive rows of the other, which were sent side by side."""
    users, replies, is_user = pl.col("users_before").diff(), pl.col("replies_before").diff(), _ROLE == "user"
    gaps = _in_true_order(sent).with_columns(
        after=_ROW.shift(),
        is_first=(_REQUEST.diff().shift() != 0).fill_null(True),
        is_adjacent=pl.col("order").diff().abs() == 1,
        follows_quote=~pl.col("is_exact").shift() & pl.col("is_exact"),
        skips=pl.when(is_user).then((users == 1) & (replies > 0)).otherwise((replies == 1) & (users > 0)),
        is_same=(_REQUEST.diff() == 0) & (_ROLE.shift() == _ROLE),
    )
    gaps = gaps.filter("is_same", "skips")
    roles = items.filter(_REQUEST.is_in(gaps["request"].implode()), part="history").group_by("request")
    gaps = gaps.join(roles.agg(is_one_sided=_ROLE.n_unique() == 1), on="request")
    # An app may pin the first message, or cut its window anywhere, so a gap there alone is no fault.
    is_decisive = ~pl.col("is_first") | (pl.col("is_one_sided") & ~pl.col("follows_quote"))
    gaps = gaps.filter(pl.col("is_adjacent") | pl.col("is_one_sided")).filter(is_decisive.any().over("request"))
    missing = gaps.select("request", row=pl.int_ranges(pl.col("after") + 1, "row")).explode("row")
    missing = missing.hstack(batch.rows.select("key", "role", "is_dialogue", "fingerprint")[missing["row"]]).filter(
        "is_dialogue"
    )
    # If the text is there, it was only taken for another row with the same words.
    missing = missing.join(items, on=["request", "fingerprint"], how="anti", maintain_order="left")
    return missing.group_by("request").agg(stripped="key", stripped_role=_ROLE.first())


def _misordered(sent: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    inverted = sent.filter(_ROW.diff() < 0, _REQUEST.diff() == 0)["request"]
    sent = sent.filter(_REQUEST.is_in(inverted.implode()), ~pl.col("time_estimated"))
    time = pl.col("created_at")
    is_moved = (time < time.cum_max()) | (time > time.cum_min(reverse=True))
    moved = sent.filter(is_moved.over("request")).group_by("request").agg(moved="key")
    tied = sent.filter(~pl.col("split")).select("request", "created_at", "order", "key", "role")
    pairs = tied.filter(role="user").join(tied.filter(role="assistant"), on=["request", "created_at"], suffix="_reply")
    pairs = pairs.filter(pl.col("key") < pl.col("key_reply"), pl.col("order") > pl.col("order_reply"))
    return moved, pairs.group_by("request").agg(swapped=pl.col("key").unique().sort())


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


def _preamble(batch: Batch, history: pl.DataFrame) -> pl.DataFrame:
    """The system items and the unstored text ahead of the history, where a summary of trimmed history would be."""
    system = batch.items.filter(batch.texts["role"].gather(batch.items["item"]) == "system")
    starts = history.drop_nulls("row").group_by("request").agg(start=pl.col("position").min())
    leading = history.filter(_ROW.is_null()).join(starts, on="request").filter(pl.col("position") < pl.col("start"))
    items = pl.concat([part.select("request", "item") for part in (system, leading)])
    traits = batch.texts.select("is_summary", "fingerprint", chars=pl.col("text").str.len_bytes().cast(pl.Int64))
    return (
        items.hstack(traits[items["item"]])
        .group_by("request")
        .agg(
            preamble_chars=pl.col("chars").sum(),
            preamble_fingerprint=pl.col("fingerprint").bitwise_xor(),
            mentions_summary=pl.col("is_summary").any(),
        )
    )


def _folded(batch: Batch, bare: pl.DataFrame) -> pl.DataFrame:
    """Requests with no history items whose text quotes the previous row: the history is written into one message."""
    bare = bare.drop_nulls("turn").select("request", "turn")
    bare = bare.filter(pl.col("turn") > batch.rows["first_row"].gather(bare["turn"]))
    bare = bare.with_columns(previous=words(pl.lit(batch.rows["content"].gather(bare["turn"] - 1))))
    pairs = bare.filter(pl.col("previous").str.len_bytes() >= 10).join(batch.items, on="request")
    texts = batch.texts.join(pairs, on="item", how="semi").select("item", text=words(pl.col("text")))
    quoting = pairs.join(texts, on="item").filter(pl.col("text").str.contains(pl.col("previous"), literal=True))
    return quoting.select(_REQUEST.unique(), is_folded=True).head(quoting.height)


def orphans(batch: Batch) -> pl.DataFrame:
    """request, position and is_call of each call with no result after it, and each result with no call before it."""

    def ids(column: str) -> pl.DataFrame:
        listed = batch.texts.select("item", id=column).drop_nulls().explode("id")
        return batch.items.join(listed, on="item").with_columns(is_call=pl.lit(column == "calls"))

    is_call, position = pl.col("is_call"), pl.col("position")
    is_lone = (
        pl.when(is_call)
        .then(position > position.filter(~is_call).max().fill_null(-1))
        .otherwise(position < position.filter(is_call).min().fill_null(2**62))
    )
    traffic = pl.concat([ids("calls"), ids("answers")])
    # Where a log leaves out ids, or the provider holds the calls, nothing can be said of what a result answers.
    unjudged = pl.concat([traffic.filter(id="")["request"], batch.requests.filter("provider_history")["request"]])
    traffic = traffic.filter(~_REQUEST.is_in(unjudged.implode()))
    return traffic.filter(is_lone.over("request", "id")).select("request", "position", "is_call")
