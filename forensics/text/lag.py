"""Replies that answer the message before their own.

A reply's fit to a message is the share of the message's topic words that it holds. A word counts for less the more of
the conversation's messages have it, so no other conversation, and no list of words but `FUNCTION_WORDS`, plays a part.
"""

import numpy as np
import polars as pl

from forensics.case.shards import Shard
from forensics.case.steps import step
from forensics.text.arrays import Array, flattened
from forensics.text.corpus import TEXT_VERSION, outline, reply_sentences, split_replies
from forensics.text.word_sets import content_word_hashes

# These were chosen on half of the public dialogues; see docs/accuracy.md.
_UNMATCHED_WORDS = 2  # added to each message, so that one word in common is not a perfect fit
_OWN_FIT, _ALREADY_ANSWERED, _FOLLOWS_ON = 0.25, 0.75, 0.25  # weights of what speaks against a lag
_NOISE = 0.02
_CLEARLY_ON_TIME = -0.1
_LEAST_EVIDENCE = 0.18  # times the logarithm of the conversation's length, since a long one has more chances
_LEAST_ALONE = 0.3
_LEAST_WHILE_ASKING = 0.6

_FEWEST_TURNS = 2
_TURN = np.uint64(1 << 32)


@step(
    version=TEXT_VERSION,
    reads=split_replies.key,
    columns={
        **dict.fromkeys(("turns", "replies"), pl.List(pl.Int64)),
        "first_turn": pl.Int64,
        "score": pl.Float64,
        "gathers_details": pl.Boolean,  # the assistant was asking questions, which may be why it fits the one before
    },
)
def lagging_runs(shard: Shard, _: None) -> pl.DataFrame:
    """A row per run: its turns and their replies, and the turn before it, which its first reply answers."""
    turns = _fits(shard)
    evidence, is_late = pl.col("evidence"), pl.col("evidence") > 0
    # A lag begins with a reply that is missing or sent twice. So do harmless things, so that alone shows nothing.
    is_onset = pl.col("reply").shift().is_null() | (pl.col("fingerprint") == pl.col("fingerprint").shift())
    answered = pl.when(is_onset).then(0).otherwise(pl.col("own").shift())
    against = _OWN_FIT * pl.col("own") + _ALREADY_ANSWERED * answered + _FOLLOWS_ON * pl.col("previous")
    is_judged = (pl.col("stream") == pl.col("stream").shift()) & pl.col("reply").is_not_null()
    # A message such as "go on" shows nothing either way, and may lie in a run beside one that does.
    is_near = is_late | is_late.shift(1) | is_late.shift(-1)
    in_run = ((evidence >= _CLEARLY_ON_TIME) & is_near).fill_null(False)
    # A conversation may end before a run can form. One reply then counts, if the one before took up nothing at all.
    may_be_alone = (pl.col("own").shift() == 0) & pl.col("stream").ne_missing(pl.col("stream").shift(-1))
    return (
        turns.with_columns(evidence=pl.when(is_judged).then(pl.col("next").shift() - against - _NOISE))
        .with_columns(
            run=(~in_run).cum_sum(),
            first_turn=pl.col("key").shift(),
            counts=is_late & ~is_onset,
            may_be_alone=may_be_alone,
            gathers_details=pl.col("asks").shift(),
        )
        .filter(in_run)
        .group_by("run", maintain_order=True)
        .agg(
            pl.col("first_turn", "stream_turns").first(),
            pl.col("counts", "may_be_alone", "gathers_details").any(),
            turns="key",
            replies="reply",
            score=evidence.sum().round(6),
        )
        .filter(
            "counts",
            (pl.col("turns").list.len() >= 2) | (pl.col("may_be_alone") & (pl.col("score") > _LEAST_ALONE)),
            pl.col("score") > _LEAST_EVIDENCE * (pl.col("stream_turns") + 1).log(),
        )
        .select(
            "turns",
            "replies",
            "first_turn",
            "score",
            pl.col("gathers_details") & (pl.col("score") < _LEAST_WHILE_ASKING),
        )
    )


def _fits(shard: Shard) -> pl.DataFrame:
    """A row per turn, with how well the message fits its `own` reply, the `previous` one and the `next`."""
    rows = outline(shard)
    turns = rows.filter(pl.col("prompt") == pl.col("key")).select("key", "stream", stream_turns=pl.len().over("stream"))
    sentences = reply_sentences(shard).select("key", "words", "phrase", "is_question")
    sentences = sentences.with_columns(
        rows.select("prompt", turn=pl.col("turns") - 1)[sentences["key"] - shard.keys.start]
    )
    sentences = sentences.drop_nulls("prompt")
    replies = sentences.group_by("prompt").agg(
        reply=pl.col("key").max(), asks=pl.col("is_question").any(), fingerprint=(pl.col("phrase") // 65536).sum()
    )
    turns = turns.join(replies, left_on="key", right_on="prompt", how="left", maintain_order="left")

    words, sizes = flattened(sentences["words"])
    # One more turn, past all others, so that every search ends on an item.
    owners = np.append(sentences["turn"].to_numpy().astype(np.uint64) * _TURN, np.iinfo(np.uint64).max)
    replied = np.repeat(owners, np.append(sizes, 1))
    replied[:-1] |= words.to_numpy()
    replied.sort()
    asked = _topic_words(shard, turns["stream_turns"].to_numpy() >= _FEWEST_TURNS)
    turn = (asked // _TURN).astype(np.int64)
    in_stream = turns["stream"].to_numpy().astype(np.uint64)[turn] * _TURN + asked % _TURN
    same_word = pl.Series(in_stream).rank("dense").to_numpy()
    weight = 1 / np.bincount(same_word)[same_word]
    total = np.bincount(turn, weight, turns.height) + _UNMATCHED_WORDS

    def fit(wanted: Array) -> Array:
        is_found = replied[np.searchsorted(replied, wanted)] == wanted
        return np.bincount(turn, weight * is_found, turns.height) / total

    return turns.with_columns(own=fit(asked), previous=fit(asked - _TURN), next=fit(asked + _TURN))


def _topic_words(shard: Shard, is_wanted: Array) -> Array:
    """The turn's number in the shard, above a word's hash, for each topic word of the wanted turns. Sorted."""
    found: list[Array] = [np.zeros(0, np.uint64)]
    done = 0
    for keys in shard.batches():
        texts = shard.messages("content", f"role = 'user' AND key >= {keys.start} AND key < {keys.stop}")["content"]
        numbers = np.flatnonzero(is_wanted[done : done + len(texts)])
        words, sizes = content_word_hashes(texts.gather(numbers))
        found.append(np.repeat((numbers + done).astype(np.uint64) * _TURN, sizes) | words)
        done += len(texts)
    return np.concatenate(found)
