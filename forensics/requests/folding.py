"""History that is written into one message or into the system prompt, found by the stored rows that it quotes."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from os.path import commonprefix
from typing import NamedTuple

import polars as pl

from forensics.requests.batches import Batch
from forensics.requests.linking import DISTINCTIVE_BYTES, OPENING_CHARS, words

USER_LABELS, REPLY_LABELS = "user|human|customer", "assistant|ai|bot|agent|model"

# Stand-ins for a speaker's label, which outlast the removal of punctuation.
_LABELS = {"\x01": "user", "\x02": "assistant"}
# Rows are searched for in runs of this many, back from the turn, until a run has no match.
_SEARCHED_ROWS = 100
# A name, a time or JSON's keys lie between two rows of a transcript.
_LONGEST_SEPARATOR = 60
_QUOTES = {
    **dict.fromkeys(("stream", "item", "text_id", "start", "end"), pl.Int64),
    "label": pl.String,
    "is_long": pl.Boolean,
}
_REQUEST, _ITEM = pl.col("request"), ["request", "position"]


class _Quote(NamedTuple):
    text_id: int
    start: int
    end: int


def quoted_rows(batch: Batch, containers: pl.DataFrame, dialogue: pl.DataFrame) -> pl.DataFrame:
    """A row per quotation in each of some items (request, position, item, stream, turn), in the order of their text.

    It has text_id, start, end, is_long and `label`: the role that the prompt gives it, if any.
    """
    # An item cannot quote what was written after it was first sent.
    distinct = containers.group_by("stream", "item").agg(pl.col("turn").min())
    distinct = distinct.with_columns(text=_searchable(pl.lit(batch.texts["text"].gather(distinct["item"]))))
    reach = distinct.group_by("stream").agg(pl.col("turn").max())
    stored = dialogue.join(reach, on="stream").filter(pl.col("row") <= pl.col("turn")).sort("row")
    stored = stored.group_by("stream").agg("row", "text_id", _searchable(pl.col("content")))
    streams = {stream: columns for stream, *columns in stored.iter_rows()}

    def found() -> Iterator[tuple[object, ...]]:
        for stream, item, turn, text in distinct.iter_rows():
            rows, text_ids, contents = streams.get(stream, ([], [], []))
            for quote in _quotes(text, text_ids, contents, bisect_right(rows, turn)):
                label = _LABELS.get(text[quote.start - 1 : quote.start])
                yield stream, item, *quote, label, _is_long(text[quote.start : quote.end])

    quotes = pl.DataFrame(list(found()), _QUOTES, orient="row").cast({"stream": pl.Int32, "item": pl.UInt32})
    return containers.select(*_ITEM, "item", "stream", "turn").join(quotes, on=["stream", "item"]).sort(*_ITEM, "start")


def unfolded(batch: Batch, requests: pl.DataFrame, items: pl.DataFrame, dialogue: pl.DataFrame) -> pl.DataFrame:
    """`items`, with an item that `is_folded` for each row of a transcript, ahead of the message that holds them."""
    quotes = quoted_rows(batch, _containers(batch, requests, items, dialogue), dialogue)
    if quotes.is_empty():
        return items
    stored = batch.rows.select("role", "fingerprint")[quotes["text_id"]]
    quotes = quotes.hstack(stored).join(items.select(*_ITEM, "part"), on=_ITEM, how="left", maintain_order="left")
    is_turn = pl.col("fingerprint") == batch.rows["fingerprint"].gather(quotes["turn"])
    is_near = (pl.col("start") - pl.col("end").shift() <= _LONGEST_SEPARATOR) & pl.col("is_long").any()
    is_exchange = is_near & (pl.col("role") != pl.col("role").shift())
    has_current = _REQUEST.is_in(items.filter(part="current")["request"].implode())
    is_current, has_label = (pl.col("part") == "current").fill_null(False), pl.col("label").is_not_null()
    quotes = quotes.with_columns(is_turn=is_turn).with_columns(
        is_last_turn=pl.col("is_turn") & pl.col("is_turn").is_last_distinct().over(_ITEM) & (is_current | ~has_current)
    )
    # One quotation is a summary's or a memory's, unless it has a label. A lone row in a message is in a template.
    is_labelled = (has_label & ~pl.col("is_last_turn")).any() & pl.col("is_long").any()
    is_labelled &= (pl.len() > 1) | pl.col("part").ne_missing("history").all()
    quotes = quotes.with_columns(is_transcript=(is_exchange.any() | is_labelled).over(_ITEM))
    # A template may give the question twice.
    is_history = pl.col("is_transcript") & ~pl.col("is_last_turn") & (has_label | (pl.col("text_id") < pl.col("turn")))
    holders = quotes.filter("is_transcript").group_by(_ITEM).agg(keeps=(is_current & pl.col("is_turn")).any())
    pieces = quotes.filter(is_history | (pl.col("is_last_turn") & ~has_current)).select(
        *_ITEM,
        *("item", "stream", "turn", "text_id", "role", "fingerprint"),
        *(pl.lit(True).alias(name) for name in ("is_exact", "is_folded")),
        *(pl.lit(False).alias(name) for name in ("is_summary", "makes_calls", "is_rewritten")),
        part=pl.when("is_last_turn").then(pl.lit("current")).otherwise(pl.lit("history")).cast(items.schema["part"]),
        is_short=~pl.col("is_long"),
        is_confused=(pl.col("label") != pl.col("role")).fill_null(False),
    )
    kept = items.join(holders.filter(~pl.col("keeps")), on=_ITEM, how="anti", maintain_order="left")
    return pl.concat([pieces, kept], how="diagonal").sort(_ITEM, maintain_order=True)


def _containers(batch: Batch, requests: pl.DataFrame, items: pl.DataFrame, dialogue: pl.DataFrame) -> pl.DataFrame:
    """The items worth searching: those of a request with no other history, and those that hold the last exchange."""
    system = batch.items.filter((batch.texts["role"] == "system").gather(batch.items["item"]))
    unknown = items.filter(~pl.col("is_exact"), pl.col("part") != "trailing").select(system.columns)
    linked = requests.drop_nulls("turn").select("request", "stream", "turn")
    containers = pl.concat([system, unknown]).join(linked, on="request")
    text = pl.lit(batch.texts["text"].gather(containers["item"]))
    places = batch.rows["dialogue_before"].gather(containers["turn"])
    openings = dialogue["content"].str.head(OPENING_CHARS).append(pl.Series([""]))
    has_both = (text.str.contains(pl.lit(openings.gather((places - back).clip(0))), literal=True) for back in (1, 2))
    is_listed = _REQUEST.is_in(items.filter("is_exact", part="history")["request"].implode())
    return containers.filter(~is_listed | pl.all_horizontal(has_both))


def _searchable(text: pl.Expr) -> pl.Expr:
    text = text.str.replace_all(r"\\[nrt]", " ")  # as JSON inside a prompt writes them
    for mark, names in zip(_LABELS, (USER_LABELS, REPLY_LABELS), strict=True):
        text = text.str.replace_all(rf"(?i)(?-u:\b)(?:{names})\** ?[:>\]]", f" {mark} ")
    return words(text)


def _is_long(text: str) -> bool:
    return len(text.encode()) >= DISTINCTIVE_BYTES


def _quotes(text: str, text_ids: Sequence[int], contents: Sequence[str], count: int) -> list[_Quote]:
    """Where the first `count` rows stand in the text, whole or cut short. The longest match wins."""
    matches: list[tuple[int, bool, int, int]] = []
    searched: set[int] = set()

    def search(rows: range) -> bool:
        before = len(matches)
        for row in rows:
            if text_ids[row] in searched or not (content := contents[row]).strip():
                continue
            searched.add(text_ids[row])
            start, opening = -1, content[:OPENING_CHARS]
            while (start := text.find(opening, start + 1)) >= 0:
                held = text[start : start + len(content)]
                length = len(content if held == content else commonprefix([held, content]))  # noqa: RUF071
                matches.append((-length, length < len(content), text_ids[row], start))
        return len(matches) > before

    while count > 0 and search(range(max(0, count - _SEARCHED_ROWS), count)):
        count -= _SEARCHED_ROWS
    search(range(min(count, _SEARCHED_ROWS)))

    taken, quotes = bytearray(len(text)), []
    before, after = set(_LABELS), {*_LABELS, ""}
    for length, _, text_id, start in sorted(matches, key=lambda match: (*match[:2], -match[2])):
        end = start - length - 1  # the space on either side may be a neighbour's too
        if taken.find(1, start + 1, end) >= 0:
            continue
        word_before, word_after = text[text.rfind(" ", 0, start) + 1 : start], text[end + 1 : text.find(" ", end + 1)]
        # A short row stands in any text by chance, so it must be set off as the long ones are.
        if _is_long(text[start:end]):
            before.add(word_before)
            after |= {word_before, word_after}
        elif word_before not in before or word_after not in after:
            continue
        taken[start + 1 : end] = b"\1" * (end - start - 1)
        quotes.append(_Quote(text_id, start, end))
    return quotes
