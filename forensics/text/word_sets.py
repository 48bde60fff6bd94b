"""Texts as sets of hashed words."""

from functools import cache, lru_cache
from itertools import chain

import numpy as np
import polars as pl
import pyarrow

from forensics.case.steps import Columns
from forensics.text.arrays import Array, flattened, numbered, owners_of, reduce_lists, scrambled, spans, starts_of
from forensics.text.cues import FUNCTION_WORDS
from forensics.text.matching import stems
from forensics.text.sentences import PART_OF_A_WORD, word_lists

# Polars may hash differently in another version, so whatever stores these hashes is keyed by it.
HASHING = pl.__version__

WORD_SET_COLUMNS: Columns = {
    "words": pl.List(pl.UInt32),  # distinct hashes
    "length": pl.Int32,  # in words
    "phrase": pl.UInt64,  # a hash of the set of words
    "numbers": pl.UInt64,  # a hash of the words that hold a digit, and zero without any
    "template": pl.UInt64,  # a hash of what is left without names and numbers
}

_HALF = np.uint64(32)
_REMEMBERED_PIECES = 150_000


def word_sets(texts: pl.Series) -> pl.DataFrame:
    pieces = _Pieces(texts)
    words, sizes = pieces.sets(pieces.words)
    mixed = scrambled(words)
    halves = 2 - pieces.words.str.contains(PART_OF_A_WORD).to_numpy().astype(np.int32)
    is_blank = pieces.distinct.str.contains(r"[\p{Lu}\d]").to_numpy()
    return pl.DataFrame(
        {
            "words": _as_lists(words, sizes),
            "length": pieces.totals(reduce_lists(np.add, halves, pieces.words_in_distinct)) // 2,
            "phrase": reduce_lists(np.add, mixed, sizes),
            "numbers": reduce_lists(np.add, mixed * (words & 1), sizes),
            "template": pieces.totals(pieces.distinct.hash().to_numpy() * ~is_blank),
        }
    )


def word_and_topic_sets(texts: pl.Series) -> pl.DataFrame:
    """For each text: words, and topic (the stems of those that are about something), as distinct hashes."""
    pieces = _Pieces(texts)
    found = list(map(_stems_of_piece, pieces.distinct.to_list()))
    sizes = np.fromiter(map(len, found), np.int64, len(found))
    topics = pieces.sets(pl.Series(list(chain.from_iterable(found)), dtype=pl.String), sizes)
    return pl.DataFrame({"words": _as_lists(*pieces.sets(pieces.words)), "topic": _as_lists(*topics)})


@lru_cache(maxsize=_REMEMBERED_PIECES)
def _stems_of_piece(piece: str) -> tuple[str, ...]:
    return tuple(stems(piece))


def content_word_hashes(texts: pl.Series) -> tuple[Array, Array]:
    """Each text's distinct words but for function words, sorted and end to end, and how many each has."""
    pieces, word = _Pieces(texts), pl.col("word")
    kept = pieces.words.to_frame("word").select(pl.when(~word.is_in(_function_words().implode())).then(word))
    return pieces.sets(kept.to_series())


@cache
def _function_words() -> pl.Series:
    return _Pieces(pl.Series(sorted(FUNCTION_WORDS))).words


class _Pieces:
    """Texts split at spaces. That is ten times cheaper than finding words, which is then done per distinct piece."""

    def __init__(self, texts: pl.Series) -> None:
        pieces, self.pieces_in_text = flattened(texts.str.split(" "))
        self.piece = numbered(pieces.hash())  # quicker than numbering the texts themselves
        places = np.empty(self.piece.max(initial=-1) + 1, np.uint32)
        places[self.piece] = np.arange(len(pieces), dtype=np.uint32)
        self.distinct = pieces.gather(places)
        self.words, self.words_in_distinct = flattened(word_lists(self.distinct))

    def totals(self, per_distinct: Array) -> Array:
        return reduce_lists(np.add, per_distinct[self.piece], self.pieces_in_text)

    def sets(self, words: pl.Series, sizes: Array | None = None) -> tuple[Array, Array]:
        """The texts' sorted sets end to end, and their sizes. A null is left out.

        `words` lines up with self.words, unless `sizes` says how many of them each distinct piece has.
        """
        sizes = self.words_in_distinct if sizes is None else sizes
        kept = reduce_lists(np.add, words.is_not_null().to_numpy().astype(np.int32), sizes)
        words = words.drop_nulls()
        # The lowest bit of a word's hash says whether it holds a digit.
        hashes = words.hash().to_numpy() >> np.uint64(33) << np.uint64(1) | words.str.contains(r"\d").to_numpy()
        counts = kept[self.piece]
        tagged = owners_of(reduce_lists(np.add, counts, self.pieces_in_text)) << _HALF
        tagged |= hashes[spans(starts_of(kept)[self.piece], counts)]
        tagged.sort()
        tagged = tagged[np.concatenate([[True], tagged[1:] != tagged[:-1]])[: len(tagged)]]
        bounds = np.searchsorted(tagged, np.arange(len(self.pieces_in_text) + 1, dtype=np.uint64) << _HALF)
        return tagged.astype(np.uint32), np.diff(bounds)


def _as_lists(values: Array, sizes: Array) -> pl.Series:
    """Through Polars, since Arrow would import pandas to convert NumPy's arrays."""
    starts, listed = (pl.Series(each).to_arrow() for each in (starts_of(sizes), values))
    return pl.Series(pyarrow.LargeListArray.from_arrays(starts, listed))
