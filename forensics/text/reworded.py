"""Repeats in other words: the closest earlier sentence by the cosine of their embeddings."""

import uuid

import numpy as np
import polars as pl

from forensics.case.cache import is_whole
from forensics.case.case import Case
from forensics.case.shards import Shard
from forensics.config.progress import report_progress
from forensics.config.settings import Rules
from forensics.text.arrays import Array
from forensics.text.corpus import TEXT_VERSION, contents
from forensics.text.embedding import Model
from forensics.text.near import windows
from forensics.text.sentences import sentence_at
from forensics.text.word_sets import HASHING

_STEP = "Comparing sentences by meaning"
_SENTENCES_IN_MEMORY = 20_000
_COMPARED_AT_ONCE = 256
_STORED_AT_ONCE = 1000  # a cancelled run loses at most this many


def reworded(
    shard: Shard, rules: Rules, model: Model, sentences: pl.DataFrame, unmatched: Array, lookback: int
) -> tuple[Array, Array, Array]:
    """Indices of the selected, unmatched sentences that restate an earlier one, those of the originals, and cosines."""
    thresholds = rules.profile.thresholds
    first, end = windows(sentences, lookback)
    probes = np.flatnonzero(unmatched & _is_selected(shard, rules, sentences["key"]) & (end > first))

    match, score = np.zeros(len(probes), np.int64), np.zeros(len(probes))
    numbers = sentences["numbers"].to_numpy()
    for start in range(0, len(probes), _SENTENCES_IN_MEMORY):
        part = probes[start : start + _SENTENCES_IN_MEMORY]
        needed = _covered(part, first[part], end[part], sentences.height)
        vectors = stored_vectors(shard.case, model, _texts(shard, sentences[needed]))
        for offset in range(0, len(part), _COMPARED_AT_ONCE):
            later = part[offset : offset + _COMPARED_AT_ONCE]
            low, high = np.searchsorted(needed, [first[later[0]], end[later[-1]]])
            earlier = needed[low:high]
            cosines = vectors[np.searchsorted(needed, later)] @ vectors[low:high].T
            in_reach = (earlier >= first[later, None]) & (earlier < end[later, None])
            # Rounded, so that copies tie whatever the order of the sums, and reversed, so that the latest wins.
            cosines = np.where(in_reach & (numbers[earlier] == numbers[later, None]), cosines.round(4), -1)[:, ::-1]
            done = slice(start + offset, start + offset + len(later))
            match[done], score[done] = earlier[::-1][cosines.argmax(axis=1)], np.minimum(cosines.max(axis=1), 1)
    close = np.flatnonzero(score >= thresholds.semantic_similarity)
    rows = sentences[probes[close]]
    # In a language that it does not know, a model finds any two sentences on one topic alike. It must be far surer.
    is_read = model.reads_well(_texts(shard, rows).to_list(), rows["length"].to_numpy())
    close = close[is_read | (score[close] >= 1 - (1 - thresholds.semantic_similarity) / 4)]
    return probes[close], match[close], score[close]


def stored_vectors(case: Case, model: Model, texts: pl.Series) -> Array:
    """The texts' embeddings. Each distinct one is computed once per case, whichever user or dates asked for it."""
    wanted = texts.to_frame("text").with_columns(hash=pl.col("text").hash())
    stem = case.cache.path("embeddings", TEXT_VERSION, (HASHING, model.identity))
    schema = pl.Schema({"hash": pl.UInt64(), "vector": pl.Array(pl.Float16, model.dimensions)})
    known = [pl.DataFrame(schema=schema)]
    if files := [path for path in stem.parent.glob(f"{stem.stem}-*.parquet") if is_whole(path)]:
        stored = pl.scan_parquet(files, glob=False, hive_partitioning=False)
        known.append(stored.filter(pl.col("hash").is_in(wanted["hash"].implode())).collect())
    missing = wanted.unique("hash", maintain_order=True).join(pl.concat(known), on="hash", how="anti")
    for done, part in enumerate(missing.iter_slices(_STORED_AT_ONCE)):
        report_progress(_STEP, done * _STORED_AT_ONCE / missing.height)
        vectors = model.embed(part["text"].to_list()).astype(np.float16)
        known.append(pl.DataFrame({"hash": part["hash"], "vector": vectors}, schema=schema))
        with case.cache.writing(stem.with_stem(f"{stem.stem}-{uuid.uuid4().hex}")) as append:
            append(known[-1])
    found = wanted.join(pl.concat(known).unique("hash"), on="hash", how="left", maintain_order="left")
    return found["vector"].to_numpy().astype(np.float32)


def _texts(shard: Shard, sentences: pl.DataFrame) -> pl.Series:
    return sentence_at(contents(shard, sentences["key"]), sentences["position"])


def _is_selected(shard: Shard, rules: Rules, keys: pl.Series) -> Array:
    condition, inputs = rules.semantic_selection.condition("created_at")
    selected = shard.case.db.frame(
        f"SELECT key FROM messages JOIN streams USING (stream) WHERE {shard.covers()} AND {condition}", **inputs
    )
    return keys.is_in(selected["key"].implode()).to_numpy()


def _covered(probes: Array, first: Array, end: Array, count: int) -> Array:
    """The probes and every sentence that one of them looks back on."""
    depth = np.cumsum(np.bincount(first, minlength=count + 1) - np.bincount(end, minlength=count + 1))
    return np.union1d(probes, np.flatnonzero(depth))
