"""Which stored row each item of a request is. See docs/findings/requests.md for the rules in words."""

import numpy as np
import polars as pl

from forensics.requests.batches import Batch
from forensics.requests.inversions import without_chance_inversions
from forensics.requests.linking import turns_by_id, turns_by_text, words
from forensics.requests.rewording import DISTINCTIVE_BYTES, reworded

_PARTS = pl.Enum(["history", "current", "trailing", "chance"])
_REQUEST, _POSITION, _ROW, _IS_USER = pl.col("request"), pl.col("position"), pl.col("row"), pl.col("role") == "user"


def linked_requests(batch: Batch) -> pl.DataFrame:
    """The requests with `asked` (the fingerprint of the last user item), `turn` (a `row`) and its `stream`."""
    items = batch.items.hstack(batch.texts.select("role", "is_dialogue", "fingerprint")[batch.items["item"]])
    asked = items.filter("is_dialogue", _IS_USER).group_by("request").tail(2)
    last = asked.group_by("request").agg(asked=pl.col("fingerprint").last())
    requests = batch.requests.join(last, on="request", how="left", maintain_order="left")

    logged = requests.select("person", "stream", "created_at", "message_id", entry="request")
    given = requests.join(batch.rows.select("key", "row"), left_on="given_turn", right_on="key")
    linked = pl.concat([given.select(entry="request", turn="row"), turns_by_id(logged, batch.rows)])
    # An id that names no row may come from another numbering. Some apps add a reminder after the user's message.
    for is_wanted in (_REQUEST.is_last_distinct(), _REQUEST.is_first_distinct()):
        waiting = logged.join(linked, on="entry", how="anti")
        if waiting.height:
            texts = asked.filter(is_wanted).join(batch.texts.select("item", asked="text"), on="item")
            waiting = waiting.join(texts.select("asked", entry="request"), on="entry")
            linked = pl.concat([linked, turns_by_text(waiting, batch.rows)])
    requests = requests.join(linked, left_on="request", right_on="entry", how="left", maintain_order="left")
    return requests.with_columns(stream=pl.coalesce(batch.rows["stream"].gather(requests["turn"]), "stream"))


def matched_items(batch: Batch, requests: pl.DataFrame) -> pl.DataFrame:
    """The user and assistant items of linked requests, in the order sent.

    `part` is history, current, trailing or chance; `row` is the row, if any; `is_exact` says that the stream has this
    text. Rows with one role and text share a `text_id`.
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
        .with_columns(is_exact=pl.col("text_id").is_not_null())
    )
    items = _with_parts(batch, items)
    dialogue = dialogue.join(text_ids, on=["stream", "fingerprint"], maintain_order="left")
    items = items.join(reworded(batch, items, dialogue), on=["stream", "item"], how="left", maintain_order="left")
    items = items.with_columns(text_id=pl.when(part="history").then(pl.coalesce("text_id", "like")))
    items = _without_doubled_turn(_without_chance_matches(items), dialogue)
    row = pl.when(part="current").then("turn").otherwise(_latest_rows(items, dialogue))
    return without_chance_inversions(items.with_columns(row=row), dialogue, batch.rows)


def _with_parts(batch: Batch, items: pl.DataFrame) -> pl.DataFrame:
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
    current = pl.concat([current, last.join(current, on="request", how="anti")]).group_by("request").max()
    items = items.join(current.rename({"position": "current"}), on="request", how="left", maintain_order="left")
    is_after = (pl.col("current") < _POSITION).fill_null(False)
    # What follows the turn is a tool loop or a prefill, unless stored questions do: then history was sent backwards.
    backwards = items.filter(is_after, _IS_USER, "is_exact")["request"]
    part = pl.when(pl.col("current") == _POSITION).then(pl.lit("current"))
    other = (
        pl.when(is_after & ~_REQUEST.is_in(backwards.implode())).then(pl.lit("trailing")).otherwise(pl.lit("history"))
    )
    return items.with_columns(part=part.otherwise(other).cast(_PARTS))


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
    # Packed numbers sort by request and text_id, and a stable sort keeps the order sent among equals.
    packed = (items["request"].rle_id().cast(pl.Int64).to_numpy() << 32) + text_ids
    order = np.argsort(packed, kind="stable")
    from_end = np.empty(len(order), np.int64)
    from_end[order] = np.searchsorted(packed[order], packed[order], "right") - np.arange(len(order))
    stored = np.sort((dialogue["text_id"].to_numpy() << 32) + dialogue["row"].to_numpy())
    index = np.searchsorted(stored, (text_ids << 32) + items["turn"].to_numpy()) - from_end
    found = stored[np.maximum(index, 0)]
    return pl.Series(found & 0xFFFFFFFF).set(pl.Series((index < 0) | (found >> 32 != text_ids)), None)
