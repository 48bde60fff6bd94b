"""Which repeats take the place of an answer. The rest are frames, sign-offs and details read back."""

import polars as pl

from forensics.case.shards import Shard
from forensics.case.steps import step
from forensics.config.settings import Rules
from forensics.text.corpus import TEXT_VERSION, reply_lengths, reply_sentences
from forensics.text.exemptions import PAIRS_AT_ONCE, ReplyPairs
from forensics.text.matches import repeated_sentences
from forensics.text.runs import MAIN_PART, NEVER, while_stuck
from forensics.text.sentences import sentence_at
from forensics.text.word_sets import word_and_topic_sets
from forensics.timeline.sessions import starts_session

_LARGE_PART = 0.5  # of a reply's words
_POOR_FIT = 0.5  # of the message's topic words are in the reply
_ECHOED_WORDS = 2
_SAME_QUESTION, _RELATED_QUESTION = 0.8, 0.3  # the likeness of two messages' topics
_FRAME_WORDS = 3  # topic words, of which one is the answer
_INTERJECTION_WORDS = 4  # "Good idea." before a repeat answers nothing


def ranked_repeats(shard: Shard, rules: Rules) -> pl.DataFrame:
    """The best of `repeated_sentences` for each reply that no stuck run accounts for, and why it deserves a look.

    `ranked_by` is replaces_answer, answers_old_message or null, and `replaces_answer` is true for the first two.
    """
    matches = repeated_sentences(shard, rules).hstack(repeat_traits(shard, rules))
    is_later_session = pl.sql_expr(starts_session(rules.gap_s, "longest_pause_us"))
    is_unasked = pl.col("echoes_old_message") & (pl.col("opens_reply") | is_later_session)
    opens_sessions = pl.sql_expr(starts_session(rules.gap_s, "opening_pause_us"))
    ranked_by = (
        pl.when(opens_sessions.any().over("key") | pl.col("is_routine").any().over("key"))
        .then(None)
        .when((pl.col("is_copy") | pl.col("crowds_out")).any().over("key"))
        .then(pl.lit("replaces_answer"))
        .when(is_unasked.any().over("key"))
        .then(pl.lit("answers_old_message"))
    )
    return (
        while_stuck(shard, rules.profile.thresholds, matches)
        .filter(pl.sql_expr(starts_session(rules.gap_s, "run_pause_us")))
        .with_columns(ranked_by=ranked_by)
        # The most similar original, the latest on a tie; within one original, its first sentence.
        .sort("key", pl.col("method") != "words", -pl.col("score"), -pl.col("earlier"), "earlier_position", "position")
        .unique("key", keep="first", maintain_order=True)
        .with_columns(replaces_answer=pl.col("ranked_by").is_not_null())
    )


@step(
    version=TEXT_VERSION,
    reads=repeated_sentences.key,
    columns={
        **dict.fromkeys(("opens_reply", "crowds_out", "echoes_old_message"), pl.Boolean),
        "is_routine": pl.Boolean,  # tool narration, a courtesy, a frame, or the answer to a question asked again
        "opening_pause_us": pl.Int64,  # at a gap under this, both rows open a session, before the user has spoken
    },
)
def repeat_traits(shard: Shard, rules: Rules) -> list[pl.DataFrame]:
    """A row for each of `repeated_sentences`."""
    matches = repeated_sentences(shard, rules).select("key", "position", "earlier", "is_copy")
    sentences = reply_sentences(shard).select("key", "position", "length").join(matches, on="key", how="semi")
    sentences = sentences.join(matches, on=["key", "position"], how="left").sort("key", "position")
    fresh_words = (pl.col("length") * pl.col("earlier").is_null()).cum_sum().over("key")
    sentences = sentences.select("key", "position", "length", opens_reply=fresh_words <= _INTERJECTION_WORDS)
    matches = matches.join(sentences, on=["key", "position"], how="left", maintain_order="left")
    share = pl.col("length").sum().over("key") / reply_lengths(shard, matches["key"])
    return [_traits(shard, part) for part in matches.with_columns(share=share).iter_slices(PAIRS_AT_ONCE)]


def _traits(shard: Shard, matches: pl.DataFrame) -> pl.DataFrame:
    rows = ReplyPairs(shard, matches.select("key", "earlier"))
    topics = matches.with_columns(
        message=rows.prompt("key")["topic"],
        old_message=rows.prompt("earlier")["topic"],
        reply=rows.topics("key"),
        original=rows.topics("earlier"),
        sentence=word_and_topic_sets(sentence_at(rows.text("key"), matches["position"]))["topic"],
    )

    def shared(words: pl.Expr, other: str) -> pl.Expr:
        return words.list.set_intersection(other).list.len()

    message, sentence, share = pl.col("message"), pl.col("sentence"), pl.col("share")
    own_words = message.list.set_difference("old_message").list.set_difference("original")
    ignores_message = (shared(own_words, "reply") == 0) & (shared(message, "reply") <= _POOR_FIT * message.list.len())
    # What follows a fresh answer is a sign-off, unless it is nearly all of the reply.
    is_large = (share >= MAIN_PART) | (pl.col("opens_reply") & (share >= _LARGE_PART))
    has_moved_on = (shared(sentence, "message") == 0) & (own_words.list.len() >= _ECHOED_WORDS)
    # "I am sure.", and the answer again, is how one stands by it when it is doubted.
    is_next = rows.rows["key"]["turns"] - rows.rows["earlier"]["turns"] == 1
    has_moved_on &= ~((pl.col("position") > 0) & is_next & rows.prompt("key")["asks"])
    likeness = (2 * shared(message, "old_message") / (message.list.len() + pl.col("old_message").list.len())).fill_nan(
        0
    )
    # A reply that is worded anew was written for this message, so less of the question need be the same.
    is_other_turn = rows.rows["key"]["prompt"] != rows.rows["earlier"]["prompt"]
    is_asked_again = (likeness >= pl.when("is_copy").then(_SAME_QUESTION).otherwise(_RELATED_QUESTION)) & is_other_turn
    # The user pressed the point, and the assistant put its answer in new words.
    is_asked_again |= (
        is_next & rows.prompt("key")["asks"] & ~pl.col("is_copy") & (shared(message, "original") > 0) & is_large
    )
    # New facts and then the same question: the answer may rightly stand.
    is_asked_again |= rows.ends_with_one_question() & is_other_turn
    # "The answer is a piano." says one thing, and that is new.
    reply, original = pl.col("reply"), pl.col("original")
    is_frame = (reply.list.len() <= _FRAME_WORDS) & rows.prompt("key")["asks"]
    is_frame &= (reply.list.len() == original.list.len()) & (shared(reply, "original") == reply.list.len() - 1)
    is_routine = rows.narrates("key") & (rows.narrates("earlier") | ~pl.col("is_copy"))
    is_routine |= rows.is_courtesy("key") & rows.is_courtesy("earlier")
    pauses = (rows.rows[name]["pause_us"].fill_null(NEVER) for name in ("key", "earlier"))
    return topics.select(
        "opens_reply",
        crowds_out=is_large & ignores_message,
        echoes_old_message=has_moved_on & (shared(sentence, "old_message") >= _ECHOED_WORDS),
        is_routine=(is_routine | is_asked_again | is_frame).fill_null(False),
        opening_pause_us=pl.min_horizontal(*(pl.lit(each) for each in pauses)),
    )
