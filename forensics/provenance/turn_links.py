"""Which turn each request of a batch served."""

import polars as pl

from forensics.provenance.batches import Batch
from forensics.provenance.linking import turns_by_id
from forensics.provenance.text_links import links_by_text

_IS_USER, _FINGERPRINT = pl.col("role") == "user", pl.col("fingerprint")


def linked_requests(batch: Batch, *, is_rebuilt: bool) -> pl.DataFrame:
    """The requests with `asked` (the fingerprint of the last user item), `turn` (a `row`), `stream` and `linked_by`."""
    items = batch.items.filter(batch.texts["is_dialogue"].gather(batch.items["item"]))
    logged = batch.requests.join(_endings(items, batch.texts), on="request", how="left", maintain_order="left")
    logged, turns = logged.with_columns(entry="request"), _stored_turns(batch.rows)

    given = logged.join(batch.rows.select("key", "row"), left_on="given_turn", right_on="key")
    named = turns_by_id(logged["entry", "person", "stream", "created_at", "message_id"], batch.rows)
    named = named if is_rebuilt else _without_foreign_ids(named, logged, items, batch.texts, turns)
    links = pl.concat([given.select("entry", turn="row"), named])
    links = links.with_columns(linked_by=pl.lit("id"))
    if (waiting := logged.join(links, on="entry", how="anti")).height:
        links = pl.concat([links, links_by_text(batch, waiting, turns)])
    requests = logged.join(links, on="entry", how="left", maintain_order="left")
    requests = requests.select(*batch.requests.columns, "asked", "turn", "linked_by")
    facts = turns.select("turn", "reply_row", turn_fingerprint="asked", stored_reply="reply", own="stream")
    requests = requests.join(facts, on="turn", how="left", maintain_order="left")
    return requests.with_columns(stream=pl.coalesce("own", "stream")).drop("own")


def _stored_turns(rows: pl.DataFrame) -> pl.DataFrame:
    """Each user row, with the fingerprints of its text, of the message before it and of its last reply."""
    rows = rows.filter(pl.col("is_dialogue") | _IS_USER).with_columns(
        turn=pl.when(_IS_USER).then("row").forward_fill(),
        before=pl.when(pl.col("stream").shift() == pl.col("stream")).then(_FINGERPRINT.shift()),
    )
    replies = rows.filter(~_IS_USER, pl.col("turn") >= pl.col("first_row")).unique("turn", keep="last")
    replies = replies.select("turn", reply="fingerprint", reply_row="row", reply_time="created_at")
    turns = rows.filter(_IS_USER).select(
        "turn", "person", "stream", "before", asked="fingerprint", row_time="created_at"
    )
    return turns.join(replies, on="turn", how="left", maintain_order="left")


def _endings(items: pl.DataFrame, texts: pl.DataFrame) -> pl.DataFrame:
    """How each request ends: its last two user items, what stands before the last, and whether a reply follows it."""
    request, prints, is_user = pl.col("request"), texts["fingerprint"], texts["role"] == "user"
    previous = pl.when(request.shift() == request).then(pl.col("item").shift())
    is_last = request.ne_missing(request.shift(-1))
    users = items.with_columns(before=previous).filter(is_user.gather(items["item"]))
    asked = users.with_columns(second_item=previous).filter(is_last).rename({"position": "place"})
    asked = asked.with_columns(
        before=prints.gather(asked["before"]),
        asked=prints.gather(asked["item"]),
        asked_bytes=texts["text"].gather(asked["item"]).str.len_bytes(),
    )
    last = items.filter(texts["calls"].is_null().gather(items["item"])).filter(is_last)
    last = last.select("request", last=prints.gather(last["item"]), is_open=is_user.gather(last["item"]))
    return asked.join(last, on="request", how="left")


def _without_foreign_ids(
    named: pl.DataFrame, logged: pl.DataFrame, items: pl.DataFrame, texts: pl.DataFrame, turns: pl.DataFrame
) -> pl.DataFrame:
    """An id of another numbering may name a row by chance: the request lacks that turn, and ends with some other."""
    own = turns.select("turn", own="asked", previous=pl.col("asked").shift())
    odd = named.join(logged.filter("is_open"), on="entry").join(own, on="turn")
    odd = odd.filter(pl.col("asked") != pl.col("own"), pl.col("asked").ne_missing(pl.col("previous")))
    odd = odd.join(turns, on=["person", "asked"], how="semi")
    held = items.filter(pl.col("request").is_in(odd["request"].implode()))
    odd = odd.join(held.with_columns(own=texts["fingerprint"].gather(held["item"])), on=["request", "own"], how="anti")
    return named.join(odd, on="entry", how="anti")
