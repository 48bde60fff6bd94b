"""Text as Markdown that shows it unchanged.

The export's text is always set as code: escaping would still let a renderer link addresses and notify @names.
"""

import re
from collections.abc import Iterable, Sequence

import polars as pl

_PUNCTUATION = r"([\\`*_\[\]<>|&~#$@{}])"


def table(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (headers, ["---"] * len(headers), *rows))


def prose(text: str) -> str:
    """The product's own words, which may name a setting with underscores."""
    return re.sub(_PUNCTUATION, r"\\\1", text)


def prose_column(text: pl.Expr) -> pl.Expr:
    return text.str.replace_all(_PUNCTUATION, r"\$1")


def _fence(text: str, shortest: int) -> str:
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", text))])


def code(text: str) -> str:
    line, fence = re.sub(r"[\r\n]", " ", text), _fence(text, 1)
    return f"`{line}`" if line and fence == "`" else f"{fence} {line} {fence}"


def code_column(text: pl.Expr) -> pl.Expr:
    """`code` for a column. A fence of all the text's backticks and one more is longer than any run in it."""
    line = text.str.replace_all(r"[\r\n]", " ")
    fence = line.str.replace_all("[^`]+", "") + "`"
    return pl.when((fence == "`") & (line != "")).then("`" + line + "`").otherwise(fence + " " + line + " " + fence)


def block(text: str) -> str:
    fence = _fence(text, 3)
    return f"{fence}text\n{text}\n{fence}"
