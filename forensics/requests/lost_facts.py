"""Facts that a user gave, that the conversation came to need, and that the request no longer held."""

import polars as pl

from forensics.case.shards import Shard
from forensics.case.steps import Columns
from forensics.config.settings import Rules
from forensics.requests.alignment import turn_requests
from forensics.text.corpus import contents
from forensics.text.cues import plain
from forensics.text.questions import needless_questions
from forensics.text.recall import ASKS, calls_on_a_fact, statements, subjects
from forensics.text.topics import stems

REMOVALS = {
    "summary": "a summary took its place, and the summary does not mention it",
    "window": "the window of history had moved past it",
    "reset": "the history had started afresh",
}
_LOOKBACK_ROWS = 400
# Of a subject's words, what a statement must have; and of a fact's words, what a request must keep.
_ENOUGH = 0.5
_NEEDS: Columns = {"key": pl.Int64, "given": pl.Int64, "shown_by": pl.Int64, "fact": pl.List(pl.String)}


def lost_facts(shard: Shard, rules: Rules) -> pl.DataFrame:
    """The turns' requests, with the row that had `given` the fact, the one it is `shown_by`, and `removed_by`."""
    requests = turn_requests(shard, rules).filter(pl.col("left_out") > 0, provider_history=False)
    if requests.is_empty():
        return requests.join(pl.DataFrame(schema=_NEEDS), on="key").with_columns(removed_by=pl.lit(""))
    turns = shard.messages("key, stream, content", "role = 'user'")
    needs = pl.concat([_called_on(turns, requests), _asked_again(shard, rules, turns)]).unique("key", keep="first")
    lost = requests.join(needs, on="key").filter(~pl.col("keys").list.contains(pl.col("given")))
    lost = lost.filter(pl.col("given") < pl.col("key"), pl.col("fact").list.len() > 0)
    kept = pl.col("fact").list.set_intersection(pl.lit(_sent_stems(shard, lost))).list.len()
    # A reply that has any of it got it from somewhere.
    replies = stems(contents(shard, lost.select(pl.coalesce("reply_key", "key")).to_series()))
    is_answered = pl.col("fact").list.set_intersection(pl.lit(replies)).list.len() > 0
    lost = lost.filter(
        kept < _ENOUGH * pl.col("fact").list.len(), ~(is_answered & (pl.col("shown_by") <= pl.col("key")))
    )
    return lost.with_columns(removed_by=_remover(turn_requests(shard, rules), lost))


def _called_on(turns: pl.DataFrame, requests: pl.DataFrame) -> pl.DataFrame:
    """A question needs the fact at its own turn. A user who states it again needed it at the turn before."""
    previous = pl.when(pl.col("stream").shift() == pl.col("stream")).then(pl.col("key").shift())
    calls = turns.with_columns(previous=previous).filter(calls_on_a_fact(pl.col("content")))
    calls = calls.select(
        "stream",
        shown_by="key",
        key=pl.when(plain(pl.col("content")).str.contains(ASKS)).then("key").otherwise("previous"),
        subject=subjects(calls["content"]),
    ).join(requests, on="key", how="semi")
    earlier = turns.join(calls, on="stream", how="semi")
    said = statements(earlier["content"])
    said = earlier.select("stream", given="key")[said["row"]].with_columns(said["stems"])
    pairs = calls.explode("subject").join(
        said.with_row_index().with_columns(subject="stems").explode("subject"), on=["stream", "subject"]
    )
    pairs = pairs.filter((pl.col("key") - pl.col("given")).is_between(1, _LOOKBACK_ROWS))
    pairs = pairs.group_by("shown_by", "index").agg(pl.col("given", "stems").first(), shared=pl.len())
    pairs = pairs.join(calls, on="shown_by").filter(pl.col("shared") >= _ENOUGH * pl.col("subject").list.len())
    own = pl.col("stems").list.set_difference("subject")
    fact = pl.when(pl.col("shown_by") == pl.col("key")).then(own).otherwise("stems")
    # The best match, and of equals the latest: an earlier one may have been corrected.
    best = pairs.with_columns(fact=fact).sort("shared", "given", "index").unique("key", keep="last")
    return best.select(pl.col(name).cast(kind) for name, kind in _NEEDS.items())


def _asked_again(shard: Shard, rules: Rules, turns: pl.DataFrame) -> pl.DataFrame:
    asked = needless_questions(shard, rules).select(shown_by="key", given="answer").sort("shown_by", "given")
    asked = asked.join_asof(turns.select("key"), left_on="shown_by", right_on="key").drop_nulls()
    fact = stems(contents(shard, asked["given"]))
    asking = stems(contents(shard, asked["shown_by"]))
    return asked.with_columns(fact=fact.list.set_difference(asking)).select(list(_NEEDS))


def _sent_stems(shard: Shard, requests: pl.DataFrame) -> pl.Series:
    """Of everything in each logged request. A pasted one is known by the rows that it carries."""
    used = shard.case.db.frame(
        "SELECT key AS request, unnest(items) AS item FROM requests WHERE key IN (FROM own)",
        own=requests.select("request"),
    )
    texts = shard.case.db.frame(
        "SELECT item, text FROM request_items WHERE item IN (FROM own)", own=used.select("item")
    )
    words = used.join(texts.select("item", stems=stems(texts["text"])), on="item").select("request", "stems")
    rows = requests.filter(pl.col("request") < 0).select("request", "keys").explode("keys").drop_nulls()
    words = words.vstack(rows.select("request", stems=stems(contents(shard, rows["keys"]))))
    words = words.explode("stems").group_by("request").agg(pl.col("stems").unique())
    return (
        requests.select("request").join(words, on="request", how="left", maintain_order="left")["stems"].fill_null([])
    )


def _remover(requests: pl.DataFrame, lost: pl.DataFrame) -> pl.Series:
    """By the first request after the last that carried the row."""
    later = lost.select("stream", "given", needed="key").join(requests, on="stream")
    later = later.filter(pl.col("key").is_between("given", "needed", closed="right")).sort("key")
    last_held = pl.col("key").filter(pl.col("keys").list.contains(pl.col("given"))).max().fill_null(-1)
    first = later.filter((pl.col("key") > last_held).over("needed")).unique("needed", keep="first")
    remover = (
        pl.when("mentions_summary").then(pl.lit("summary")).when(pl.col("keys").list.len() == 0).then(pl.lit("reset"))
    )
    first = first.select(key="needed", removed_by=remover.otherwise(pl.lit("window")))
    return lost.select("key").join(first, on="key", how="left", maintain_order="left")["removed_by"]
