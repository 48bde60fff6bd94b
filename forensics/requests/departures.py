"""How the rows that a request carries depart from the store: left out, misplaced, doubled or under the other role."""

import polars as pl

from forensics.requests.batches import Batch

# Of the newest rows that a request lacks, this many are looked at.
_MOST_UNSENT = 30
_REQUEST, _ROW, _ROLE = pl.col("request"), pl.col("row"), pl.col("role")


def in_true_order(sent: pl.DataFrame) -> pl.DataFrame:
    is_inverted = sent.select(((_ROW.diff() < 0) & (_REQUEST.diff() == 0)).any()).item()
    return sent.sort("request", "row") if is_inverted else sent


def stripped(batch: Batch, sent: pl.DataFrame, items: pl.DataFrame) -> pl.DataFrame:
    """Rows of one role that lie between two consecutive rows of the other, which were sent side by side."""
    users, replies, is_user = pl.col("users_before").diff(), pl.col("replies_before").diff(), _ROLE == "user"
    gaps = in_true_order(sent).with_columns(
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


def misordered(sent: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    inverted = sent.filter(_ROW.diff() < 0, _REQUEST.diff() == 0)["request"]
    sent = sent.filter(_REQUEST.is_in(inverted.implode()), ~pl.col("time_estimated"))
    time = pl.col("created_at")
    is_moved = (time < time.cum_max()) | (time > time.cum_min(reverse=True))
    moved = sent.filter(is_moved.over("request")).group_by("request").agg(moved="key")
    tied = sent.filter(~pl.col("split")).select("request", "created_at", "order", "key", "role")
    pairs = tied.filter(role="user").join(tied.filter(role="assistant"), on=["request", "created_at"], suffix="_reply")
    pairs = pairs.filter(pl.col("key") < pl.col("key_reply"), pl.col("order") > pl.col("order_reply"))
    return moved, pairs.group_by("request").agg(swapped=pl.col("key").unique().sort())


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


def unsent(batch: Batch, items: pl.DataFrame) -> pl.DataFrame:
    """The rows between the newest that was sent and the turn, where they amount to more than one role left out."""
    history, is_reply = items.filter(part="history"), _ROLE == "assistant"
    ends = history.group_by("request").agg(
        pl.col("turn").first(),
        newest=_ROW.max(),
        has_replies=(is_reply & _ROW.is_not_null()).any(),
        # A reply that the store lacks may be one of those rows in other words.
        ends_unmatched=_ROW.filter(is_reply & ~pl.col("makes_calls") & ~pl.col("is_copy")).tail(1).is_null().any(),
    )
    ends = ends.filter(pl.col("newest") < pl.col("turn") - 1, ~pl.col("ends_unmatched"))
    rows = ends.with_columns(
        row=pl.int_ranges(pl.max_horizontal(pl.col("newest") + 1, pl.col("turn") - _MOST_UNSENT), "turn"),
        ends_on_turn=batch.rows["role"].gather(ends["newest"]) == "user",
        asked=batch.rows["fingerprint"].gather(ends["turn"]),
    ).explode("row")
    rows = rows.hstack(batch.rows.select("key", "role", "is_dialogue", "fingerprint")[rows["row"]])
    rows = rows.filter("is_dialogue").join(history, on=["request", "fingerprint"], how="anti", maintain_order="left")
    # A turn that was asked again replaces the first asking and its answer.
    lacks_turn = ((_ROLE == "user") & (pl.col("fingerprint") != pl.col("asked"))).any()
    lacks_last_reply = (pl.col("ends_on_turn") & pl.col("has_replies")).any()
    rows = rows.filter((is_reply.any() & (lacks_turn | lacks_last_reply)).over("request"))
    return rows.group_by("request").agg(unsent="key")


def doubled(batch: Batch, items: pl.DataFrame) -> pl.DataFrame:
    """The rows that are sent more often than they are stored."""
    own = items.drop_nulls("row").filter(_REQUEST.is_in(items.filter("is_copy")["request"].implode()))
    fingerprint, is_long = pl.col("fingerprint"), ~pl.col("is_short")
    is_beside = pl.any_horizontal(
        (fingerprint.shift(step) == fingerprint) & (_REQUEST.shift(step) == _REQUEST) for step in (-1, 1)
    )
    is_turn = fingerprint == batch.rows["fingerprint"].gather(items["turn"])
    is_beside |= is_turn & (pl.col("part").shift(-1) == "current")
    copies = items.with_columns(is_beside=is_beside.fill_null(False), is_turn=is_turn).filter("is_copy").drop("row")
    own = own.group_by("request", "fingerprint").agg(_ROW.max())
    copies = copies.join(own, on=["request", "fingerprint"], how="left")
    copies = copies.with_columns(row=pl.when("is_turn").then("turn").otherwise("row")).drop_nulls("row")
    # One line elsewhere in the request may be an example's, with a row's text by chance.
    is_doubled = (pl.col("is_beside") | (pl.col("is_turn") & is_long)).any() | ((pl.len() > 1) & is_long.any())
    return _keys(batch, copies.filter(is_doubled.over("request")), "doubled")


def confused(batch: Batch, items: pl.DataFrame) -> pl.DataFrame:
    return _keys(batch, items.filter("is_confused").drop_nulls("row"), "confused")


def _keys(batch: Batch, items: pl.DataFrame, name: str) -> pl.DataFrame:
    keys = items.select("request", batch.rows["key"].gather(items["row"]))
    return keys.group_by("request").agg(pl.col("key").unique().sort().alias(name))
