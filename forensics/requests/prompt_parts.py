"""What a request holds besides stored rows: its system prompt, a summary, and the signs of a side call."""

import polars as pl

from forensics.requests.batches import Batch
from forensics.requests.folding import REPLY_LABELS, USER_LABELS
from forensics.requests.linking import DISTINCTIVE_BYTES, OPENING_CHARS, words

_REQUEST, _ROW, _TEXT = pl.col("request"), pl.col("row"), pl.col("text")
_SIZE = _TEXT.str.len_bytes().cast(pl.Int64)
# What changes in a system prompt that nobody has edited: a transcript at its end, and the date and time.
_TRANSCRIPT = rf"(?is)\n\W*(?:{USER_LABELS}|{REPLY_LABELS})\W{{0,2}}[:>].*"
_TIME = (
    r"(?i)\s|\d{1,4}[-/.]\d\d?[-/.]\d{1,4}T?|\d\d?(?::\d\d)+(?:\.\d+)?(?:Z|[+-]\d\d:?\d\d| ?[ap]m)?|\b20\d\d\b"
    r"|\b(?:mon|tues|wednes|thurs|fri|satur|sun)day\b|\b\d{10,13}\b"
    r"|(?:\d\d?\w{0,2} )?\b(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*,? \d+\w{0,2}"
)


def sizes(batch: Batch) -> pl.DataFrame:
    """all_items, chars and system_chars; and the fingerprint of the first system item, whatever time it gives."""
    is_system = (pl.col("role") == "system").fill_null(False)
    instructions = pl.when(is_system).then(_TEXT).str.replace(_TRANSCRIPT, "").str.replace_all(_TIME, "")
    traits = batch.texts.select(
        chars=pl.when(pl.col("calls").is_null()).then(_SIZE).otherwise(pl.col("raw").str.len_bytes()),
        system_chars=_SIZE * is_system,
        system_fingerprint=pl.when(is_system).then(instructions.hash()),
    )
    return (
        batch.items.hstack(traits[batch.items["item"]])
        .group_by("request")
        .agg(
            pl.col("chars", "system_chars").sum(),
            pl.col("system_fingerprint").drop_nulls().first(),
            all_items=pl.len(),
        )
    )


def preamble(batch: Batch, history: pl.DataFrame) -> pl.DataFrame:
    """The system items and the unstored text ahead of the history, where a summary of trimmed history would be."""
    system = batch.items.filter(batch.texts["role"].gather(batch.items["item"]) == "system")
    starts = history.drop_nulls("row").group_by("request").agg(start=pl.col("position").min())
    leading = history.filter(_ROW.is_null()).join(starts, on="request").filter(pl.col("position") < pl.col("start"))
    folded = history.filter("is_folded").select("request", "item").unique()
    items = pl.concat([part.select("request", "item") for part in (system, leading)])
    items = items.join(folded, on=["request", "item"], how="anti")
    traits = batch.texts.select("is_summary", "fingerprint", chars=_SIZE)
    # A transcript is often headed "The conversation so far", so there a summary must be called one, ahead of it.
    heading = pl.lit(batch.texts["text"].gather(folded["item"])).str.replace(_TRANSCRIPT, "")
    folded = folded.with_columns(is_summary=heading.str.contains(r"(?i)\bsummary\b"))
    return (
        pl.concat([items.hstack(traits[items["item"]]), folded], how="diagonal")
        .group_by("request")
        .agg(
            preamble_chars=pl.col("chars").sum(),
            preamble_fingerprint=pl.col("fingerprint").bitwise_xor(),
            mentions_summary=pl.col("is_summary").any(),
        )
    )


def own_items(batch: Batch, matched: pl.DataFrame) -> pl.DataFrame:
    """The system items, and the messages that are not simply a stored row."""
    system = batch.items.filter(batch.texts["role"].gather(batch.items["item"]) == "system")
    written = matched.filter(~pl.col("is_exact") | pl.col("is_folded"))
    items = pl.concat([part.select("request", "item") for part in (system, written)])
    stored = items.select("request", own_items=batch.texts["stored_item"].gather(items["item"]))
    return stored.group_by("request").agg(pl.col("own_items").unique().sort())


def quotes_previous(batch: Batch, bare: pl.DataFrame) -> pl.DataFrame:
    """Requests with no history that still quote the row before their turn, as a summary may."""
    bare = bare.drop_nulls("turn").select("request", "turn")
    bare = bare.filter(pl.col("turn") > batch.rows["first_row"].gather(bare["turn"]))
    return _flagged(_quoting(batch, bare.select("request", row=pl.col("turn") - 1), batch.items), "quotes_previous")


def side_calls(batch: Batch, requests: pl.DataFrame, items: pl.DataFrame) -> pl.DataFrame:
    """Requests that hold their turn's own reply and ask for something more, such as a title or a summary."""
    trailing = items.filter(part="trailing").join(requests.select("request", "stored_reply"), on="request")
    is_reply, position = pl.col("fingerprint") == pl.col("stored_reply"), pl.col("position")
    asks_more = position.filter(pl.col("role") == "user").max() > position.filter(is_reply).min()
    listed = trailing.group_by("request").agg(asks_more=asks_more).filter("asks_more")["request"]
    # A reply that an earlier row gave too is in the prompt as history.
    shared = requests.drop_nulls("reply_row").filter(pl.col("turn").is_duplicated())
    is_new = batch.rows.select(pl.struct("stream", "fingerprint").is_first_distinct()).to_series()
    shared = shared.filter(is_new.gather(shared["reply_row"]), pl.col("reply").ne_missing(pl.col("stored_reply")))
    holders = items.filter(~pl.col("is_exact"), part="current").select("request", "item")
    holders = holders.join(items.filter("is_folded"), on="request", how="semi").vstack(
        holders.join(items.filter(part="history"), on="request", how="anti")
    )
    folded = _quoting(batch, shared.select("request", row="reply_row"), holders, OPENING_CHARS * 3)
    return _flagged(pl.concat([listed, folded]), "is_side_call")


def _quoting(batch: Batch, wanted: pl.DataFrame, items: pl.DataFrame, chars: int = 10_000) -> pl.Series:
    """The requests of `wanted` in which one of the items quotes the start of that `row`."""
    wanted = wanted.with_columns(quote=words(pl.lit(batch.rows["content"].gather(wanted["row"]))).str.head(chars))
    pairs = wanted.filter(pl.col("quote").str.len_bytes() >= DISTINCTIVE_BYTES).join(items, on="request")
    texts = batch.texts.join(pairs, on="item", how="semi").select("item", text=words(_TEXT))
    return pairs.join(texts, on="item").filter(_TEXT.str.contains(pl.col("quote"), literal=True))["request"]


def _flagged(requests: pl.Series, name: str) -> pl.DataFrame:
    return requests.unique().to_frame().with_columns(pl.lit(True).alias(name))
