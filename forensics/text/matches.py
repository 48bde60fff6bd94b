"""Sentences that repeat an earlier one. They do not depend on the gap, so they are found once and kept."""

import numpy as np
import polars as pl

from forensics.case.shards import Shard
from forensics.case.steps import step
from forensics.config.settings import Rules
from forensics.config.thresholds import Thresholds
from forensics.text.arrays import Array
from forensics.text.copies import copied_replies
from forensics.text.corpus import TEXT_VERSION, is_stock, longest_pause, matching_settings, outline_at, reply_sentences
from forensics.text.embedding import model_in_use
from forensics.text.exemptions import without_exempt
from forensics.text.near import NO_MATCH, nearest_earlier
from forensics.text.reworded import reworded


def _settings(rules: Rules) -> object:
    thresholds, model = rules.profile.thresholds, model_in_use(rules)
    # Without a working model the result is word matching's, and is kept as that.
    semantic = model and (model.identity, thresholds.semantic_similarity, rules.semantic_selection)
    return matching_settings(thresholds), semantic


def comparable_sentences(shard: Shard, thresholds: Thresholds) -> pl.DataFrame:
    """Reply sentences that are long enough and no stock phrase, and what a persona says of itself."""
    found = reply_sentences(shard)
    is_long = pl.col("length") >= thresholds.repeat_min_words
    return found.filter(pl.col("is_about_self") | (is_long & ~is_stock(shard, thresholds, found["phrase"])))


@step(
    version=TEXT_VERSION,
    reads=_settings,
    columns={
        **dict.fromkeys(("key", "earlier", "first", "replies_back", "longest_pause_us"), pl.Int64),
        **dict.fromkeys(("position", "earlier_position", "first_position"), pl.Int32),
        "score": pl.Float64,
        "method": pl.String,
        "answers_question": pl.Boolean,  # of the original
        "is_copy": pl.Boolean,  # the whole reply is an earlier one again
    },
)
def repeated_sentences(shard: Shard, rules: Rules) -> pl.DataFrame:
    """Repeats with no exemption, in key order. `earlier` is the original's row, and `first` starts the chain."""
    thresholds = rules.profile.thresholds
    sentences = comparable_sentences(shard, thresholds)
    match, score = nearest_earlier(sentences, thresholds.repeat_similarity, thresholds.repeat_lookback_replies)
    match[_filled_in_templates(shard, thresholds, sentences["template"], match, score)] = NO_MATCH
    by_words = match != NO_MATCH
    if model := model_in_use(rules):
        # To a model, a template with other names in it means nearly the same.
        is_template = is_stock(shard, thresholds, sentences["template"]) & (sentences["template"] != 0)
        kept = np.flatnonzero((~is_template | sentences["is_about_self"]).to_numpy())
        lookback = thresholds.repeat_lookback_replies
        others, originals, closeness = reworded(shard, rules, model, sentences[kept], ~by_words[kept], lookback)
        match[kept[others]], score[kept[others]] = kept[originals], closeness

    found = np.flatnonzero(match != NO_MATCH)
    places = sentences.select("key", "position")
    later, earlier, first = places[found], places[match[found]], places[_chain_starts(match)[found]]
    pairs = later.select(
        "key",
        "position",
        earlier=earlier["key"],
        earlier_position=earlier["position"],
        first=first["key"],
        first_position=first["position"],
        score=pl.Series(score[found]),
        method=pl.when(pl.Series(by_words[found])).then(pl.lit("words")).otherwise(pl.lit("meaning")),
    )
    copies = copied_replies(shard, thresholds, pairs, sentences["key"].unique())
    pairs = without_exempt(shard, pairs)
    # A copy whose sentences are all exempt is filed under its first.
    whole = copies.join(pairs, on="key", how="anti").with_columns(
        **dict.fromkeys(("position", "earlier_position", "first_position"), pl.lit(0, pl.Int32)),
        first="earlier",
        method=pl.lit("words"),
    )
    pairs = pl.concat([pairs, whole], how="diagonal_relaxed").sort("key", "position")
    return pairs.with_columns(
        is_copy=pl.col("key").is_in(copies["key"].implode()),
        replies_back=outline_at(shard, pairs["key"])["nth"] - outline_at(shard, pairs["earlier"])["nth"],
        longest_pause_us=longest_pause(shard, pairs["earlier"], pairs["key"]),
    )


def _filled_in_templates(shard: Shard, thresholds: Thresholds, forms: pl.Series, match: Array, score: Array) -> Array:
    """Sentences that differ from their match only in the names put into a template that many users receive."""
    near = np.flatnonzero((match != NO_MATCH) & (score < 1))
    # A template of zero is a sentence with nothing but names, as in a heading or in capitals.
    near = near[((forms[near] == forms[match[near]]) & (forms[near] != 0)).to_numpy()]
    filled_in: Array = near[is_stock(shard, thresholds, forms[near]).to_numpy()]
    return filled_in


def _chain_starts(match: Array) -> Array:
    """Where following each sentence's match, and that one's, ends. Each step doubles the distance covered."""
    start: Array = np.where(match == NO_MATCH, np.arange(len(match)), match)
    while not np.array_equal(further := start[start], start):
        start = further
    return start
