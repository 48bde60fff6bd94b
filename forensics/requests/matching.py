"""Which stored row each item of a request is. See docs/findings/requests.md for the rules in words."""

import numpy as np
import polars as pl

from forensics.requests.batches import OTHER_ROLE, Batch
from forensics.requests.folding import unfolded
from forensics.requests.inversions import without_chance_inversions
from forensics.requests.linking import DISTINCTIVE_BYTES, words
from forensics.requests.rewording import reworded

_PARTS = pl.Enum(["history", "current", "trailing", "chance"])
_REQUEST, _POSITION, _ROW, _IS_USER = pl.col("request"), pl.col("position"), pl.col("row"), pl.col("role") == "user"


def matched_items(batch: Batch, requests: pl.DataFrame) -> pl.DataFrame:
    """The user and assistant items of linked requests, in the order sent.

    `part` is history, current, trailing or chance; `row` is the row, if any; `is_exact` says that the stream has this
    text. Rows with one role and text share a `text_id`. `role` is the row's, and `is_confused` if it was sent under the
    other. `is_copy` marks a row's text for which no row is left.
    """
    traits = batch.texts.select(
        "role",
        "fingerprint",
        "is_dialogue",
        "is_summary",
        makes_calls=pl.col("calls").is_not_null(),
        is_short=pl.col("text").str.len_bytes() < DISTINCTIVE_BYTES,
    )
    dialogue = batch.rows.filter("is_dialogue")
    text_ids = dialogue.group_by("stream", "fingerprint").agg(text_id=_ROW.min())
    items = (
        batch.items.hstack(traits[batch.items["item"]])
        .filter("is_dialogue")
        .join(requests.drop_nulls("turn").select("request", "stream", "turn"), on="request", maintain_order="left")
        .join(text_ids, on=["stream", "fingerprint"], how="left", maintain_order="left")
    )
    items = _with_stored_roles(items, text_ids).with_columns(is_exact=pl.col("text_id").is_not_null(), is_folded=False)
    dialogue = dialogue.join(text_ids, on=["stream", "fingerprint"], maintain_order="left")
    items = unfolded(batch, requests, _with_parts(batch, requests, items), dialogue)
    items = items.join(reworded(batch, items, dialogue), on=["stream", "item"], how="left", maintain_order="left")
    items = items.with_columns(text_id=pl.when(part="history").then(pl.coalesce("text_id", "like")))
    items = _without_doubled_turn(_without_chance_matches(items), dialogue)
    row = pl.when(part="current").then("turn").otherwise(_latest_rows(items, dialogue))
    is_stored = (pl.col("is_exact") | pl.col("like").is_not_null()) & ~pl.col("makes_calls")
    items = items.with_columns(row=row).with_columns(is_copy=is_stored & _ROW.is_null() & (pl.col("part") == "history"))
    return without_chance_inversions(items, dialogue, batch.rows)


def _with_stored_roles(items: pl.DataFrame, text_ids: pl.DataFrame) -> pl.DataFrame:
    """An item that the stream has only under the other role is that row, if the request has a long one of the sort."""
    flipped = pl.col("fingerprint") ^ pl.lit(OTHER_ROLE, pl.UInt64)
    others = text_ids.select("stream", flipped, other="text_id")
    items = items.join(others, on=["stream", "fingerprint"], how="left", maintain_order="left")
    is_other = pl.col("text_id").is_null() & (pl.col("other") <= pl.col("turn")).fill_null(False)
    is_confused = is_other & _REQUEST.is_in(items.filter(is_other, ~pl.col("is_short"))["request"].implode())
    other_role = pl.when(_IS_USER).then(pl.lit("assistant")).otherwise(pl.lit("user"))
    stored = {"text_id": pl.col("other"), "fingerprint": flipped, "role": other_role}
    changes = {name: pl.when(is_confused).then(value).otherwise(name) for name, value in stored.items()}
    return items.with_columns(is_confused=is_confused, **changes).drop("other")


def _with_parts(batch: Batch, requests: pl.DataFrame, items: pl.DataFrame) -> pl.DataFrame:
    is_turn = pl.col("fingerprint") == batch.rows["fingerprint"].gather(items["turn"])
    unknown = items.filter(_IS_USER).group_by("request").tail(2).filter(~pl.col("is_exact"))
    wraps = words(pl.lit(batch.texts["text"].gather(unknown["item"]))).str.contains(
        words(pl.lit(batch.rows["content"].gather(unknown["turn"]))), literal=True
    )
    current = pl.concat(
        [items.filter(is_turn).select("request", "position"), unknown.filter(wraps)["request", "position"]]
    )
    # Failing those, a last user item that the store lacks is the turn as the app rewrote it.
    last = items.filter(_IS_USER).filter(_REQUEST.is_last_distinct(), ~pl.col("is_exact"))["request", "position"]
    rewritten = last.join(current, on="request", how="anti")
    current = pl.concat([current, rewritten]).group_by("request").max().rename({"position": "current"})
    current = current.with_columns(is_rewritten=_REQUEST.is_in(rewritten["request"].implode()))
    current = current.join(_ending_early(batch, requests, items, current), on="request", how="anti")
    items = items.join(current, on="request", how="left", maintain_order="left")
    is_after = (pl.col("current") < _POSITION).fill_null(False)
    # What follows the turn is a tool loop or a prefill, unless stored questions do: then history was sent backwards.
    backwards = items.filter(is_after, _IS_USER, "is_exact")["request"]
    part = pl.when(pl.col("current") == _POSITION).then(pl.lit("current"))
    other = (
        pl.when(is_after & ~_REQUEST.is_in(backwards.implode())).then(pl.lit("trailing")).otherwise(pl.lit("history"))
    )
    return items.with_columns(part=part.otherwise(other).cast(_PARTS))


def _ending_early(batch: Batch, requests: pl.DataFrame, items: pl.DataFrame, current: pl.DataFrame) -> pl.DataFrame:
    """Requests that end with the reply before their turn. What looks like the turn in them is an earlier one."""
    last = items.filter(_REQUEST.is_last_distinct(), ~_IS_USER, pl.col("text_id") < pl.col("turn"))
    last = last.filter(pl.col("fingerprint") == batch.rows["fingerprint"].gather(last["turn"] - 1))
    # Some logs are written once the reply has been appended, and a bot may give one reply twice.
    last = last.join(requests.select("request", fingerprint="stored_reply"), on=["request", "fingerprint"], how="anti")
    taken = items.join(current.join(last, on="request", how="semi"), on="request").filter(position=pl.col("current"))
    return taken.filter((pl.col("text_id") < pl.col("turn")).fill_null(pl.col("is_rewritten"))).select("request")


def _without_chance_matches(items: pl.DataFrame) -> pl.DataFrame:
    """A short line amid unstored ones, such as "Thanks" in an example, is not the stored row with that text."""
    is_other = _REQUEST.ne_missing(_REQUEST.shift())
    is_unstored = (pl.col("part") == "history") & pl.col("text_id").is_null() & ~pl.col("makes_calls")
    # At the very start, it takes two unstored lines to tell an example from a pinned first message and a summary.
    is_amid = is_unstored.shift(-1) & pl.when(is_other).then(is_unstored.shift(-2)).otherwise(is_unstored.shift())
    is_chance = (is_amid & pl.col("is_short") & pl.col("is_exact") & (pl.col("part") == "history")).fill_null(False)
    return items.with_columns(
        part=pl.when(is_chance).then(pl.lit("chance", _PARTS)).otherwise("part"),
        text_id=pl.when(~is_chance).then("text_id"),
    )


def _without_doubled_turn(items: pl.DataFrame, dialogue: pl.DataFrame) -> pl.DataFrame:
    """An app that stores the turn, fetches history and appends the turn sends it twice. The copy is not history."""
    users = dialogue.filter(_IS_USER).select(
        turn="row", turn_text_id="text_id", is_again=pl.col("text_id") == pl.col("text_id").shift()
    )
    last = items.with_row_index().filter(pl.col("part").shift(-1) == "current", _REQUEST.shift(-1) == _REQUEST)
    doubled = last.join(users, on="turn").filter(pl.col("text_id") == pl.col("turn_text_id"))
    doubled = doubled.filter(~pl.col("is_again").fill_null(False))
    return items.with_columns(items["text_id"].scatter(doubled["index"], None)) if len(doubled) else items


def _latest_rows(items: pl.DataFrame, dialogue: pl.DataFrame) -> pl.Series:
    """A text sent n times is its last n rows before the turn. That is exact for any window, in any order."""
    if dialogue.is_empty():
        return pl.Series(dtype=pl.Int64).extend_constant(None, items.height)
    text_ids = items["text_id"].fill_null(-1).to_numpy()
    # Packed numbers sort by request and text, and a stable sort keeps the order sent among equals.
    packed = (items["request"].rle_id().cast(pl.Int64).to_numpy() << 32) + text_ids
    order = np.argsort(packed, kind="stable")
    from_end = np.empty(len(order), np.int64)
    from_end[order] = np.searchsorted(packed[order], packed[order], "right") - np.arange(len(order))
    stored = np.sort((dialogue["text_id"].to_numpy() << 32) + dialogue["row"].to_numpy())
    index = np.searchsorted(stored, (text_ids << 32) + items["turn"].to_numpy()) - from_end
    found = stored[np.maximum(index, 0)]
    return pl.Series(found & 0xFFFFFFFF).set(pl.Series((index < 0) | (found >> 32 != text_ids)), None)
