"""Finding a phrase that is remembered loosely: by its rarer words, in any order and form, close together."""

import math
import re
import unicodedata
from dataclasses import dataclass

import polars as pl

from forensics.text.cues import FUNCTION_WORDS
from forensics.text.sentences import CHARACTERS, folded, sentences, word_lists, word_places

_MOST_TERMS = 60
_LONGEST_EXACT = 2000
_LONGEST_MARKED = 50_000

_ENDING = re.compile(r"(?<=[a-z]{3})(?:ies|ied|ing|ed|es|ly|(?<!s)s|e|y)$")
_DOUBLED = re.compile(r"(?<=[a-z]{2})([bdgmnpt])\1(ing|ed)$")
# Rust's own \b is slow outside ASCII, and wrong for scripts without spaces.
_EDGE = "[^a-z0-9]"
# Latin, Greek and Cyrillic letters. Other scripts have further spellings of one character, such as half-width ones.
_PLAIN_STEM = re.compile(r"[a-z0-9\u00df-\u024f\u0370-\u052f\u1e00-\u1fff]+(?=\(|$)")
_SHORT_STEM_ENDINGS = "(?:[bdgmnpt]?(?:ing|ed)|e?s|e|y|ie[sd]|e?ly)?"


@dataclass(frozen=True)
class Term:
    word: str
    pattern: str  # matches the word's other forms too, in folded text

    @property
    def stem(self) -> str | None:
        """A pattern that every match holds in some letter case, if it can be sought in text that is not folded."""
        found = _PLAIN_STEM.match(self.pattern.removeprefix(f"(?:^|{_EDGE})"))
        return "|".join({found[0], unicodedata.normalize("NFD", found[0])}) if found else None


def terms_of(text: str, ignored: frozenset[str] = frozenset()) -> list[Term]:
    """The words that carry a text's meaning. Neighbouring characters of a script without spaces go in pairs."""
    words = word_lists(pl.Series([text])).explode(empty_as_null=False).to_frame("word")
    word = pl.col("word")
    is_character, is_kana = word.str.contains(f"^[{CHARACTERS}]"), word.str.contains(r"^\p{Hiragana}$")
    says_something = ~word.is_in(sorted(FUNCTION_WORDS | ignored)) & ~is_kana
    joinable = is_character & says_something
    chosen = (
        pl.when(joinable & joinable.shift(-1))
        .then(word + word.shift(-1))
        .when(says_something & ~(joinable & joinable.shift(fill_value=False)))
        .then(word)
    )
    terms = {_pattern(found): found for found in words.select(chosen).to_series().drop_nulls()}
    return [Term(found, pattern) for pattern, found in terms.items()][:_MOST_TERMS]


def exact_term(phrase: str) -> Term:
    """The phrase as written, but for case, spacing and the style of its apostrophes."""
    parts = pl.select(folded(pl.lit(phrase[:_LONGEST_EXACT]))).item().replace("’", "'").split()
    pattern = r"\s+".join(map(pl.escape_regex, parts)).replace("'", "['’]")
    return Term(
        phrase,
        f"(?:^|{_EDGE}){pattern}(?:$|{_EDGE})" if phrase.isascii() and len(phrase) <= _LONGEST_EXACT else pattern,
    )


def term_hits(texts: pl.Series, terms: list[Term]) -> pl.DataFrame:
    """A column of booleans per term: whether each text has it."""
    plain = texts.to_frame("text").select(folded(pl.col("text")))
    return plain.select(pl.col("text").str.contains(term.pattern).alias(str(n)) for n, term in enumerate(terms))


def term_spans(text: str, terms: list[Term]) -> list[tuple[int, int]]:
    """Where the terms lie in one text."""
    if not terms:
        return []
    word, pattern = pl.col("word"), "|".join(term.pattern for term in terms)
    # A term may be a pair of characters, each of which is a word here.
    paired = ((word + word.shift(-1)).is_in([term.word for term in terms])).fill_null(False)
    hits = word_places(text[:_LONGEST_MARKED]).filter(
        word.str.contains(pattern) | paired | paired.shift(fill_value=False)
    )
    return hits.select("start", "end").rows()


def rarity(rows_with_term: int, rows: int) -> float:
    return math.log((rows + 1) / (rows_with_term + 0.5))


def weighted_share(hits: pl.DataFrame, weights: list[float]) -> pl.Series:
    weighted = pl.sum_horizontal(pl.col(name) * weight for name, weight in zip(hits.columns, weights, strict=True))
    return hits.select(score=(weighted / sum(weights)).round(6)).to_series()


def passage_scores(texts: pl.Series, terms: list[Term], weights: list[float], span: int) -> pl.Series:
    """The weighted share of the terms in each text's best `span` sentences: a long reply has many words by chance."""
    found = sentences(texts)
    hits, row = term_hits(found["text"], terms), found["row"]
    passages = hits.select(
        pl.any_horizontal(pl.col(name).shift(-step) & (row.shift(-step) == row) for step in range(span))
        .fill_null(False)
        .alias(name)
        for name in hits.columns
    )
    best = found.with_columns(weighted_share(passages, weights)).group_by("row").agg(pl.col("score").max())
    return pl.zeros(len(texts), eager=True).scatter(best["row"], best["score"])


def _pattern(word: str) -> str:
    if not re.fullmatch("[a-z]+", word):
        # Other languages mostly inflect the end of a word.
        stem = word[: max(4, len(word) - 2)] if word.isalpha() else word
        return f"(?:^|{_EDGE}){stem}(?:$|{_EDGE})" if stem.isascii() and not word.isalpha() else stem
    stem = _ENDING.sub("", _DOUBLED.sub(r"\1\2", word))
    if len(stem) <= 4:
        return f"(?:^|{_EDGE}){stem}{_SHORT_STEM_ENDINGS}(?:$|{_EDGE})"
    return f"(?:^|{_EDGE}){stem[: max(6, len(stem) - 2)]}"
