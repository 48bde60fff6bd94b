"""Which stored row each item of a request is. See docs/findings/requests.md for the rules in words."""

import numpy as np
import polars as pl

from forensics.requests.batches import Batch
from forensics.requests.inversions import without_chance_inversions
from forensics.requests.linking import turns_by_id, turns_by_text, words
from forensics.requests.rewording import TELLING, reworded

_PARTS = pl.Enum(["history", "current", "trailing", "chance"])
_REQUEST, _POSITION, _AT, _IS_USER = pl.col("request"), pl.col("position"), pl.col("at"), pl.col("role") == "user"


def tied_requests(batch: Batch) -> pl.DataFrame:
    """The requests with `is_readable`, `asked` (the print of the last user item), `turn` (an `at`) and its `stream`."""
    items = batch.items.hstack(batch.texts.select("role", "is_said", "print")[batch.items["item"]])
    asked = items.filter("is_said", _IS_USER).group_by("request").tail(2)
    summary = items.group_by("request").agg(is_readable=pl.col("role").null_count() == 0)
    summary = summary.join(asked.group_by("request").agg(asked=pl.col("print").last()), on="request", how="left")
    requests = batch.requests.join(summary, on="request", how="left", maintain_order="left")
    requests = requests.with_columns(pl.col("is_readable").fill_null(False))

    logged = requests.filter("is_readable").select("person", "stream", "created_at", "message_id", entry="request")
    given = requests.join(batch.rows.select("key", "at"), left_on="given_turn", right_on="key")
    tied = pl.concat([given.select(entry="request", turn="at"), turns_by_id(logged, batch.rows)])
    # An id that names no row may come from another numbering. Some apps add a reminder after the user's message.
    for is_wanted in (_REQUEST.is_last_distinct(), _REQUEST.is_first_distinct()):
        waiting = logged.join(tied, on="entry", how="anti")
        if waiting.height:
            texts = asked.filter(is_wanted).join(batch.texts.select("item", asked="text"), on="item")
            waiting = waiting.join(texts.select("asked", entry="request"), on="entry")
            tied = pl.concat([tied, turns_by_text(waiting, batch.rows)])
    requests = requests.join(tied, left_on="request", right_on="entry", how="left", maintain_order="left")
    return requests.with_columns(stream=pl.coalesce(batch.rows["stream"].gather(requests["turn"]), "stream"))


def matched_items(batch: Batch, requests: pl.DataFrame) -> pl.DataFrame:
    """The user and assistant items of tied requests, in the order sent.

    `part` is history, current, trailing or chance; `at` is the row, if any; `is_exact` says that the stream has this
    text. Rows with one role and text share a `kind`.
    """
    traits = batch.texts.select(
        "role",
        "print",
        "is_said",
        "is_summary",
        makes_calls=pl.col("calls").is_not_null(),
        is_short=pl.col("text").str.len_bytes() < TELLING,
    )
    said = batch.rows.filter("is_said")
    kinds = said.group_by("stream", "print").agg(kind=_AT.min())
    items = (
        batch.items.hstack(traits[batch.items["item"]])
        .filter("is_said")
        .join(requests.drop_nulls("turn").select("request", "stream", "turn"), on="request", maintain_order="left")
        .join(kinds, on=["stream", "print"], how="left", maintain_order="left")
        .with_columns(is_exact=pl.col("kind").is_not_null())
    )
    items = _with_parts(batch, items)
    said = said.join(kinds, on=["stream", "print"], maintain_order="left")
    items = items.join(reworded(batch, items, said), on=["stream", "item"], how="left", maintain_order="left")
    items = items.with_columns(kind=pl.when(part="history").then(pl.coalesce("kind", "like")))
    items = _without_doubled_turn(_without_chance_matches(items), said)
    at = pl.when(part="current").then("turn").otherwise(_latest_rows(items, said))
    return without_chance_inversions(items.with_columns(at=at), said, batch.rows)


def _with_parts(batch: Batch, items: pl.DataFrame) -> pl.DataFrame:
    is_turn = pl.col("print") == batch.rows["print"].gather(items["turn"])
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
    is_unstored = (pl.col("part") == "history") & pl.col("kind").is_null() & ~pl.col("makes_calls")
    # At the very start, it takes two unstored lines to tell an example from a pinned first message and a summary.
    is_amid = is_unstored.shift(-1) & pl.when(is_other).then(is_unstored.shift(-2)).otherwise(is_unstored.shift())
    is_chance = (is_amid & pl.col("is_short") & pl.col("is_exact") & (pl.col("part") == "history")).fill_null(False)
    return items.with_columns(
        part=pl.when(is_chance).then(pl.lit("chance", _PARTS)).otherwise("part"), kind=pl.when(~is_chance).then("kind")
    )


def _without_doubled_turn(items: pl.DataFrame, said: pl.DataFrame) -> pl.DataFrame:
    """An app that stores the turn, fetches history and appends the turn sends it twice. The copy is not history."""
    users = said.filter(_IS_USER).select(turn="at", turn_kind="kind", is_again=pl.col("kind") == pl.col("kind").shift())
    last = items.with_row_index().filter(pl.col("part").shift(-1) == "current", _REQUEST.shift(-1) == _REQUEST)
    doubled = last.join(users, on="turn").filter(pl.col("kind") == pl.col("turn_kind"))
    doubled = doubled.filter(~pl.col("is_again").fill_null(False))
    return items.with_columns(items["kind"].scatter(doubled["index"], None)) if len(doubled) else items


def _latest_rows(items: pl.DataFrame, said: pl.DataFrame) -> pl.Series:
    """A text sent n times is its last n rows before the turn. That is exact for any window, in any order."""
    if said.is_empty():
        return pl.Series(dtype=pl.Int64).extend_constant(None, items.height)
    kinds = items["kind"].fill_null(-1).to_numpy()
    # Packed numbers sort by request and kind, and a stable sort keeps the order sent among equals.
    packed = (items["request"].rle_id().cast(pl.Int64).to_numpy() << 32) + kinds
    order = np.argsort(packed, kind="stable")
    from_end = np.empty(len(order), np.int64)
    from_end[order] = np.searchsorted(packed[order], packed[order], "right") - np.arange(len(order))
    stored = np.sort((said["kind"].to_numpy() << 32) + said["at"].to_numpy())
    index = np.searchsorted(stored, (kinds << 32) + items["turn"].to_numpy()) - from_end
    found = stored[np.maximum(index, 0)]
    return pl.Series(found & 0xFFFFFFFF).set(pl.Series((index < 0) | (found >> 32 != kinds)), None)
