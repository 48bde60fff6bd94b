"""Whether two texts are about the same thing, judged by their words alone."""

import polars as pl

from forensics.text.cues import FUNCTION_WORDS
from forensics.text.sentences import word_lists

# Comparing only this many letters joins "training" to "trainer" in most languages, with no stemmer.
_STEM_CHARS = 5


def stems(texts: pl.Series) -> pl.Series:
    listed = word_lists(texts).list.filter(~pl.element().is_in(sorted(FUNCTION_WORDS)))
    stem = pl.element().str.replace(r"^(.{3,}?)(ing|ed|s)$", "$1").str.head(_STEM_CHARS)
    return listed.list.eval(stem).list.unique()


def share_found(texts: pl.Series, within: pl.Series) -> pl.Series:
    """Per row, the share of the text's topic words that the other text has; null for a text with none."""
    distinct = pl.concat([texts, within.alias(texts.name)]).fill_null("").unique()
    known = pl.DataFrame({"text": distinct, "stems": stems(distinct)})
    own, other = (
        side.fill_null("").to_frame("text").join(known, on="text", how="left", maintain_order="left")["stems"]
        for side in (texts, within)
    )
    return (own.list.set_intersection(other).list.len() / own.list.len()).fill_nan(None)
