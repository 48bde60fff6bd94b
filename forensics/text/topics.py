"""Whether two texts are about the same thing, judged by their words alone."""

import polars as pl

from forensics.case.python_rows import arrow_column
from forensics.text import matching


def stems(texts: pl.Series) -> pl.Series:
    """`matching.stems` of each text, as a list."""
    distinct = texts.drop_nulls().unique()
    found = pl.Series(arrow_column([sorted(matching.stems(text)) for text in distinct], pl.List(pl.String)))
    known = pl.DataFrame({"text": distinct, "stems": found})
    return texts.to_frame("text").join(known, on="text", how="left", maintain_order="left")["stems"].alias(texts.name)


def share_found(texts: pl.Series, within: pl.Series) -> pl.Series:
    """Per row, the share of the text's topic words that the other text has; null for a text with none."""
    own, other = stems(texts.fill_null("")), stems(within.fill_null(""))
    return (own.list.set_intersection(other).list.len() / own.list.len()).fill_nan(None)
