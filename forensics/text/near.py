"""For each sentence, the most similar earlier one by the Jaccard index of their words, without comparing all pairs.

Put every sentence's words in one order, rarest first. Two sentences that are similar enough must share one of their
first few words, so only those are indexed (prefix filtering). Cheap upper bounds then discard most of the pairs that
do. No step can lose a match.
"""

from collections.abc import Iterator

import numpy as np
import polars as pl

from forensics.text.arrays import Array, flattened, in_parallel, owners_of, reduce_lists, scrambled, spans, starts_of

NO_MATCH = -1

_BLOCK_SENTENCES = 50_000
_PAIRS_AT_ONCE = 200_000
_FREQUENCY_SLOTS = 1 << 18
_HALF = np.uint64(32)


def windows(sentences: pl.DataFrame, lookback: int) -> tuple[Array, Array]:
    """The range of sentences that each may repeat: those of its stream's previous `lookback` assistant rows.

    `sentences` is in key order, with stream and nth (the row's number among assistant rows).
    """
    stream, nth = sentences["stream"].to_numpy(), sentences["nth"].to_numpy()
    first = np.maximum(np.searchsorted(stream, stream), np.searchsorted(nth, nth - lookback))
    return first, np.searchsorted(nth, nth)


def nearest_earlier(sentences: pl.DataFrame, similarity: float, lookback: int) -> tuple[Array, Array]:
    """Each sentence's best match (an index, the latest on a tie, or NO_MATCH) and its score.

    `sentences` has the columns that `windows` needs and those of word_sets.
    """
    first, end = windows(sentences, lookback)
    match = _latest_identical(sentences, first, end)
    score = np.where(match == NO_MATCH, similarity, 1.0)
    unmatched = match == NO_MATCH

    def search(start: int) -> tuple[Array, Array, Array]:
        low, high = int(first[start]), min(start + _BLOCK_SENTENCES, sentences.height)
        block = _Block(sentences[low:high], similarity)
        searching = (np.arange(low, high) >= start) & unmatched[low:high]
        block.search(searching, np.maximum(first[low:high] - low, 0), np.maximum(end[low:high] - low, 0))
        found = np.flatnonzero(block.match != NO_MATCH)
        return found + low, block.match[found] + low, block.score[found]

    for later, earlier, scores in in_parallel(search, range(0, sentences.height, _BLOCK_SENTENCES)):
        match[later], score[later] = earlier, scores
    return match, score


def _latest_identical(sentences: pl.DataFrame, first: Array, end: Array) -> Array:
    """Nothing beats an identical set, so a reply sent 100,000 times needs no search at all."""
    phrase = sentences["phrase"].to_numpy()
    order = np.argsort(phrase, kind="stable")
    place = np.arange(len(order))
    # Step back over the copies in the sentence's own row.
    opens_row = (np.diff(phrase[order], prepend=phrase[order][:1]) != 0) | (np.diff(end[order], prepend=-1) != 0)
    previous = np.empty_like(order)
    previous[order] = order[np.maximum.accumulate(np.where(opens_row, place, 0)) - 1]
    return np.where((phrase[previous] == phrase) & (previous >= first) & (previous < end), previous, NO_MATCH)


class _Block:
    """Sentences few enough to index in memory, and the best match found so far for each."""

    def __init__(self, sentences: pl.DataFrame, similarity: float) -> None:
        words, self.sizes = flattened(sentences["words"])
        self.words = _rarest_first(words.to_numpy(), self.sizes)
        self.starts = starts_of(self.sizes)
        self.numbers = sentences["numbers"].to_numpy()
        self.group = self.numbers + scrambled(sentences["stream"].to_numpy())
        self.prefixes = np.minimum(self.sizes - np.ceil(similarity * self.sizes - 1e-9).astype(int) + 1, self.sizes)
        bits = np.uint64(1) << (self.words >> 1 & 63).astype(np.uint64)
        self.signatures = reduce_lists(np.bitwise_or, bits, self.sizes)
        self.match = np.full(sentences.height, NO_MATCH)
        self.score = np.full(sentences.height, similarity)

    def search(self, searching: Array, first: Array, end: Array) -> None:
        for later, earlier, bound in self._candidates(searching, first, end):
            total = self.sizes[later] + self.sizes[earlier]
            # Each bit in which two signatures differ is a word that only one sentence has.
            differing = np.bitwise_count(self.signatures[later] ^ self.signatures[earlier])
            most_shared = np.minimum(bound, (total - differing) >> 1)
            plausible = np.flatnonzero(self._would_win(later, earlier, most_shared / (total - most_shared)))
            later, earlier = np.divmod(np.unique(later[plausible] << 32 | earlier[plausible]), 1 << 32)
            shared = self._shared_words(later, earlier)
            score = shared / (self.sizes[later] + self.sizes[earlier] - shared)
            wins = np.flatnonzero(
                self._would_win(later, earlier, score) & (self.numbers[later] == self.numbers[earlier])
            )
            # Pairs are in order of `earlier` already, so a stable sort leaves each sentence's best pair last.
            wins = wins[np.lexsort((score[wins], later[wins]))]
            best = wins[np.diff(later[wins], append=-1) != 0]
            self.match[later[best]], self.score[later[best]] = earlier[best], score[best]

    def _would_win(self, later: Array, earlier: Array, score: Array) -> Array:
        best = self.score[later]
        wins: Array = (score > best) | ((score == best) & (earlier > self.match[later]))
        return wins

    def _candidates(self, searching: Array, first: Array, end: Array) -> Iterator[tuple[Array, Array, Array]]:
        """Pairs that share a prefix word, and how many words they can share if that is their first."""
        entry_starts = starts_of(self.prefixes)
        owner = owners_of(self.prefixes).astype(np.int64)
        place = spans(self.starts[:-1], self.prefixes)
        # An entry is a hash of its word, stream and numbers, above its own number: sorted, they are the index.
        low_bits = np.uint64(len(place).bit_length())
        index = scrambled(self.words[place] + self.group[owner]) << low_bits | np.arange(len(place), dtype=np.uint64)
        index.sort()
        bucket = index >> low_bits << low_bits
        entry = (index - bucket).astype(np.int64)
        owner = owner[entry]
        remaining = self.starts[owner + 1] - place[entry]

        probes = np.flatnonzero(bucket[1:] == bucket[:-1]) + 1
        probes = probes[searching[owner[probes]]]
        floor = np.searchsorted(index, bucket[probes] | entry_starts[first[owner[probes]]].astype(np.uint64))
        ceiling = np.searchsorted(index, bucket[probes] | entry_starts[end[owner[probes]]].astype(np.uint64))
        # Nearest first, in rounds: a good match found early rules out most of the older ones unseen.
        width = 2
        while len(probes):
            counts = np.minimum(ceiling - floor, width)
            ceiling = ceiling - counts
            for part in _parts(counts):
                ours, theirs = np.repeat(probes[part], counts[part]), spans(ceiling[part], counts[part])
                yield owner[ours], owner[theirs], np.minimum(remaining[ours], remaining[theirs])
            can_improve = remaining[probes] / self.sizes[owner[probes]] >= self.score[owner[probes]]
            unfinished = (ceiling > floor) & can_improve
            probes, floor, ceiling, width = probes[unfinished], floor[unfinished], ceiling[unfinished], width * 4

    def _shared_words(self, later: Array, earlier: Array) -> Array:
        tagged = np.concatenate(
            [
                owners_of(self.sizes[side]) << _HALF | self.words[spans(self.starts[side], self.sizes[side])]
                for side in (later, earlier)
            ]
        )
        tagged.sort()
        twice = tagged[1:][tagged[1:] == tagged[:-1]]
        return np.bincount((twice >> _HALF).astype(np.int64), minlength=len(later))


def _rarest_first(words: Array, sizes: Array) -> Array:
    """Any one order of the words is correct. A rough count is enough to make it fast."""
    slot = words >> 1 & _FREQUENCY_SLOTS - 1
    commonness = (np.log2(np.bincount(slot) + 1) * 7).astype(np.uint64) << _HALF  # under 256
    tagged = owners_of(sizes) << np.uint64(40) | commonness[slot] | words
    tagged.sort()
    ordered: Array = tagged.astype(np.uint32)
    return ordered


def _parts(counts: Array) -> Iterator[slice]:
    """Slices whose counts add up to about _PAIRS_AT_ONCE."""
    totals = np.cumsum(counts)
    cuts = np.unique(np.searchsorted(totals, np.arange(0, totals[-1], _PAIRS_AT_ONCE), side="right"))
    return map(slice, cuts, [*cuts[1:], len(counts)])
