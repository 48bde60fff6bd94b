"""History that is a stored row in other words: in a template, cut short or masked."""

import polars as pl

from forensics.requests.batches import Batch
from forensics.requests.linking import DISTINCTIVE_BYTES, words

# A first item that adds more than this to a row's text is a summary that quotes it, unless a template adds as much.
_QUOTING = 25
_SEARCHED_ROWS = 8
_CUT_MARK = r"(?is)(…|\.\.\.|[\[(<]\s*(truncated|shortened|cut|trimmed)).*$"
_PLACEHOLDER = r"(?i:redacted)|[\[<{][A-Z][A-Z_0-9 ]+[\]>}]|\*{3}|X{4}|█"
_MASKED_SIMILARITY = 60

_TEXT = ["stream", "item"]
_ADDED = pl.col("words").str.len_bytes().cast(pl.Int64) - pl.col("stored").str.len_bytes()


def reworded(batch: Batch, items: pl.DataFrame, dialogue: pl.DataFrame) -> pl.DataFrame:
    """stream, item and `like`: the text_id of the row that it stands for."""
    unknown = items.filter(~pl.col("is_exact"), ~pl.col("makes_calls"))
    wanted = unknown.filter(part="history")
    # What one request sent as its turn is that turn in every later one.
    turns = unknown.filter(part="current").join(wanted, on=_TEXT, how="semi").unique(_TEXT, keep="first")
    found = [turns.join(dialogue, left_on="turn", right_on="row").select(*_TEXT, like="text_id_right")]
    wanted = wanted.join(found[0], on=_TEXT, how="anti")

    history = items.filter(pl.col("request").is_in(wanted["request"].implode()), part="history").with_columns(
        depth=pl.int_range(pl.len(), 0, -1).over("request", "role"),
        is_leading=pl.col("is_exact").cum_sum().over("request") == 0,
    )
    open_items = history.join(wanted, on=["request", "position"], how="semi").sort("depth", "request")
    for (role,), sent in open_items.unique(_TEXT, keep="first").group_by("role"):
        own = dialogue.filter(role=role).select("stream", "text_id", "content", index=pl.int_range(pl.len()))
        before = batch.rows["users_before" if role == "user" else "replies_before"]
        sent = sent.select(
            *_TEXT,
            "is_summary",
            "is_leading",
            index=before.gather(sent["turn"]) - pl.col("depth"),
            end=before.gather(sent["turn"]),
            text=batch.texts["text"].gather(sent["item"]),
        )
        found += _matches(sent.with_columns(words=words(pl.col("text")), stem=_stem(pl.col("text"))), own)
    return pl.concat(found)


def _matches(sent: pl.DataFrame, own: pl.DataFrame) -> list[pl.DataFrame]:
    """First the row that an item's place suggests, where even a short text counts; then the rows around it."""
    placed = _pairs(sent, own)
    placed = placed.filter(_is_form_of(0) | _is_masked(placed))
    templates = placed.filter(~pl.col("is_leading")).select(_ADDED.unique()).to_series().implode()
    is_quote = pl.col("is_leading") & ((_ADDED > _QUOTING) | (pl.col("is_summary") & (_ADDED > 0)))
    is_quote &= ~_ADDED.is_in(templates)
    placed = placed.filter(~is_quote)

    index = pl.col("index")
    around = pl.int_ranges(index - _SEARCHED_ROWS, pl.min_horizontal(index + _SEARCHED_ROWS, "end"))
    others = _pairs(sent.join(placed, on=_TEXT, how="anti").with_columns(index=around).explode("index"), own)
    others = others.filter(
        _is_form_of(DISTINCTIVE_BYTES) | (_is_form_of(0) & _ADDED.is_in(templates) & (_ADDED > 0)), ~is_quote
    )
    others = others.sort(pl.col("stored").str.len_bytes(), "index").unique(_TEXT, keep="last")
    return [pairs.select(*_TEXT, like="text_id") for pairs in (placed, others)]


def _pairs(sent: pl.DataFrame, own: pl.DataFrame) -> pl.DataFrame:
    needed = own.join(sent, on=["stream", "index"], how="semi").with_columns(stored=words(pl.col("content")))
    return sent.join(needed, on=["stream", "index"])


def _stem(text: pl.Expr) -> pl.Expr:
    """What a text that was cut short keeps of the original. It may end inside a word."""
    is_cut = text.str.contains(_CUT_MARK) | (text.str.len_chars() >= 40)
    return pl.when(is_cut).then(words(text.str.replace(_CUT_MARK, "")).str.strip_chars_end())


def _is_form_of(shortest: int) -> pl.Expr:
    sent, stored, stem = pl.col("words"), pl.col("stored"), pl.col("stem")
    wraps = sent.str.contains(stored, literal=True) & (stored.str.len_bytes() >= shortest)
    is_part = stored.str.contains(sent, literal=True) & (sent.str.len_bytes() >= DISTINCTIVE_BYTES)
    is_start = stored.str.starts_with(stem) & (stem.str.len_bytes() >= max(shortest, 5))
    return (wraps | is_part | is_start).fill_null(False)


def _is_masked(pairs: pl.DataFrame) -> pl.Series:
    """Personal data is often masked on one side only."""
    flags = pairs["text"].str.contains(_PLACEHOLDER) | pairs["content"].str.contains(_PLACEHOLDER)
    if not flags.any():
        return flags
    from rapidfuzz import fuzz, process

    masked = pairs.filter(flags)
    scores = process.cpdist(masked["words"].to_list(), masked["stored"].to_list(), scorer=fuzz.token_set_ratio)
    return flags.scatter(flags.arg_true(), scores >= _MASKED_SIMILARITY)
