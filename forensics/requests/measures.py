"""What each aligned request shows, as one row: the rows it carries, lacks and misorders, and what else it holds."""

import polars as pl

from forensics.requests.batches import Batch
from forensics.requests.inversions import WINDOW_STEP
from forensics.requests.linking import words
from forensics.requests.matching import matched_items, tied_requests

_REQUEST, _AT, _ROLE = pl.col("request"), pl.col("at"), pl.col("role")
_ROW_FACTS = ("key", "role", "created_at", "pause_us", "split", "time_estimated")
_COUNTS = ("users_before", "replies_before", "said_before")
_LISTS = ("keys", "stripped", "moved", "swaps", "strays")
_NUMBERS = ("history_items", "all_items", "orphan_results", "orphan_calls", "preamble_chars")


def measured(batch: Batch) -> pl.DataFrame:
    """A row per request. `key` is its turn, and is null if it could not be read or tied to one."""
    requests = tied_requests(batch)
    items = matched_items(batch, requests).filter(pl.col("part").is_in(["history", "current"]))
    items = items.with_columns(order=pl.int_range(pl.len()))
    sent = _sent_rows(batch, requests, items)
    history = items.filter(part="history")
    parts = [
        sent.filter(pl.col("turn") > _AT).group_by("request").agg(keys="key"),
        history.group_by("request").agg(history_items=pl.len()),
        items.filter(part="current").select("request", has_turn=True),
        batch.items.group_by("request").agg(all_items=pl.len()),
        _window(batch, sent),
        _stripped(batch, sent, items),
        *_misordered(sent),
        _strays(batch, items),
        _preamble(batch, history),
        _embedded(batch, requests.join(history.drop_nulls("at"), on="request", how="anti")),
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
        pl.col(_NUMBERS).fill_null(0).cast(pl.Int64),
        pl.col("has_turn", "mentions_summary", "embeds_history").fill_null(False),
    )


def _sent_rows(batch: Batch, requests: pl.DataFrame, items: pl.DataFrame) -> pl.DataFrame:
    """The rows of each request in the order sent. A turn that was logged apart from its history closes it."""
    columns = ("request", "turn", "at", "order", "is_exact")
    unsent = requests.drop_nulls("turn").join(items.filter(part="current"), on="request", how="anti")
    unsent = unsent.join(items.group_by("request").agg(pl.col("order").max() + 1), on="request", how="left")
    sent = items.drop_nulls("at").select(columns)
    if unsent.height:
        closing = unsent.with_columns(at="turn", is_exact=True).select(columns)
        sent = pl.concat([sent, closing]).sort("request", maintain_order=True)
    return sent.hstack(batch.rows.select(*_ROW_FACTS, *_COUNTS)[sent["at"]])


def _in_true_order(sent: pl.DataFrame) -> pl.DataFrame:
    is_inverted = sent.select(((_AT.diff() < 0) & (_REQUEST.diff() == 0)).any()).item()
    return sent.sort("request", "at") if is_inverted else sent


def _window(batch: Batch, sent: pl.DataFrame) -> pl.DataFrame:
    """The unbroken run of history that ends at the turn, without older rows that an app pins or recalls."""
    starts = (_REQUEST.diff() != 0) | (pl.col("said_before").diff() > WINDOW_STEP)
    runs = _in_true_order(sent).with_columns(run=starts.fill_null(True).cum_sum())
    last_runs = runs.filter(pl.col("turn") == _AT)["run"]
    windows = (
        runs.filter(pl.col("run").is_in(last_runs.implode()))
        .group_by("request")
        .agg(
            window_rows=pl.len().cast(pl.Int64) - 1,
            window_exchanges=(_ROLE == "user").sum().cast(pl.Int64) - 1,
            window_span=_AT.last() - _AT.first(),
            window_pause_us=pl.col("pause_us").first(),
            start=_AT.first(),
        )
    )
    said_before, stream_at = batch.rows["said_before"], batch.rows["stream_at"].gather(windows["start"])
    left_out = said_before.gather(windows["start"]) - said_before.gather(stream_at)
    return windows.drop("start").with_columns(left_out=left_out)


def _stripped(batch: Batch, sent: pl.DataFrame, items: pl.DataFrame) -> pl.DataFrame:
    """Rows of one role that lie between two consecutive rows of the other, which were sent side by side."""
    users, replies, is_user = pl.col("users_before").diff(), pl.col("replies_before").diff(), _ROLE == "user"
    gaps = _in_true_order(sent).with_columns(
        after=_AT.shift(),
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
    is_telling = ~pl.col("is_first") | (pl.col("is_one_sided") & ~pl.col("follows_quote"))
    gaps = gaps.filter(pl.col("is_adjacent") | pl.col("is_one_sided")).filter(is_telling.any().over("request"))
    missing = gaps.select("request", at=pl.int_ranges(pl.col("after") + 1, "at")).explode("at")
    missing = missing.hstack(batch.rows.select("key", "role", "is_said", "print")[missing["at"]]).filter("is_said")
    # If the text is there, it was only taken for another row with the same words.
    missing = missing.join(items, on=["request", "print"], how="anti", maintain_order="left")
    return missing.group_by("request").agg(stripped="key", stripped_role=_ROLE.first())


def _misordered(sent: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    inverted = sent.filter(_AT.diff() < 0, _REQUEST.diff() == 0)["request"]
    sent = sent.filter(_REQUEST.is_in(inverted.implode()), ~pl.col("time_estimated"))
    time = pl.col("created_at")
    is_moved = (time < time.cum_max()) | (time > time.cum_min(reverse=True))
    moved = sent.filter(is_moved.over("request")).group_by("request").agg(moved="key")
    tied = sent.filter(~pl.col("split")).select("request", "created_at", "order", "key", "role")
    pairs = tied.filter(role="user").join(tied.filter(role="assistant"), on=["request", "created_at"], suffix="_reply")
    pairs = pairs.filter(pl.col("key") < pl.col("key_reply"), pl.col("order") > pl.col("order_reply"))
    pairs = pairs.sort("key", "key_reply").unique(["request", "key"], keep="first", maintain_order=True)
    return moved, pairs.group_by("request").agg(swaps=pl.struct(user_key="key", assistant_key="key_reply"))


def _strays(batch: Batch, items: pl.DataFrame) -> pl.DataFrame:
    """History whose text the person's stored rows lack."""
    items = items.with_columns(said_before=batch.rows["said_before"].gather(items["at"]))
    place = pl.col("said_before")
    is_stray = _AT.is_null() & (pl.col("part") == "history") & ~pl.col("is_exact") & pl.col("like").is_null()
    items = items.filter(_REQUEST.is_in(items.filter(is_stray)["request"].implode()))
    is_between = (_REQUEST.shift() == _REQUEST) & (_REQUEST.shift(-1) == _REQUEST)
    is_alternating = (_ROLE.shift() != _ROLE) & (_ROLE.shift(-1) != _ROLE)
    strays = items.with_columns(
        is_front=_AT.cum_count().over("request") == 0,
        from_start=pl.int_range(pl.len()).over("request"),
        from_end=pl.int_range(pl.len(), 0, -1).over("request"),
        fills_gap=(is_between & is_alternating & (place.shift(-1) - place.shift() == 1)).fill_null(False),
    ).filter(is_stray, ~pl.col("makes_calls"))
    strays = strays.with_columns(
        person=batch.rows["person"].gather(strays["turn"]),
        chars=batch.texts["text"].str.len_bytes().cast(pl.Int64).gather(strays["item"]),
        is_user=_ROLE == "user",
    ).join(batch.rows.select("person", "print"), on=["person", "print"], how="anti", maintain_order="left")
    fields = ("position", "print", "is_user", "chars", "is_summary", "is_front", "from_start", "from_end", "fills_gap")
    return strays.group_by("request").agg(strays=pl.struct(fields))


def _preamble(batch: Batch, history: pl.DataFrame) -> pl.DataFrame:
    """The system items and the unstored text ahead of the history, where a summary of trimmed history would be."""
    system = batch.items.filter(batch.texts["role"].gather(batch.items["item"]) == "system")
    starts = history.drop_nulls("at").group_by("request").agg(start=pl.col("position").min())
    leading = history.filter(_AT.is_null()).join(starts, on="request").filter(pl.col("position") < pl.col("start"))
    items = pl.concat([part.select("request", "item") for part in (system, leading)])
    traits = batch.texts.select("is_summary", "print", chars=pl.col("text").str.len_bytes().cast(pl.Int64))
    return (
        items.hstack(traits[items["item"]])
        .group_by("request")
        .agg(
            preamble_chars=pl.col("chars").sum(),
            preamble_print=pl.col("print").bitwise_xor(),
            mentions_summary=pl.col("is_summary").any(),
        )
    )


def _embedded(batch: Batch, bare: pl.DataFrame) -> pl.DataFrame:
    """Requests with no history items whose text quotes the previous row: the history is written into one message."""
    bare = bare.drop_nulls("turn").select("request", "turn")
    bare = bare.filter(pl.col("turn") > batch.rows["stream_at"].gather(bare["turn"]))
    bare = bare.with_columns(previous=words(pl.lit(batch.rows["content"].gather(bare["turn"] - 1))))
    pairs = bare.filter(pl.col("previous").str.len_bytes() >= 10).join(batch.items, on="request")
    texts = batch.texts.join(pairs, on="item", how="semi").select("item", text=words(pl.col("text")))
    quoting = pairs.join(texts, on="item").filter(pl.col("text").str.contains(pl.col("previous"), literal=True))
    return quoting.select(_REQUEST.unique(), embeds_history=True).head(quoting.height)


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
    # Where a log leaves out ids, nothing can be said of which call a result answers.
    traffic = traffic.join(traffic.filter(id=""), on="request", how="anti")
    return traffic.filter(is_lone.over("request", "id")).select("request", "position", "is_call")
