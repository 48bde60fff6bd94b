"""When saying something again is no fault."""

import polars as pl

from forensics.case.shards import Shard
from forensics.text import cues
from forensics.text.corpus import contents, outline_at, reply_lengths
from forensics.text.sentences import sentence_at, sentences, word_lists
from forensics.text.word_sets import word_and_topic_sets

# Without parent ids, a second answer to one message within this time is taken for a regenerated one.
_REGENERATED_WITHIN_S = 300
_REVISED_WITHIN_REPLIES = 3
_QUOTED_WITHIN_ROWS = 200
# Shares of topic words.
_SAME_TOPIC = 0.6
_NEARLY_ALL = 0.8
# In words: a greeting or a farewell, and a message that is no more than one.
_COURTESY_WORDS, _SHORT_WORDS = 40, 4
PAIRS_AT_ONCE = 50_000

_LIST_OR_DRAFT = r"\S[^\n]*\n\s*\S[^\n]*\n\s*\S"  # three lines
_QUOTATION = r'"[^"]{12,}"|“[^”]{12,}”|„[^“”]{12,}[“”]|«[^»]{12,}»|「[^」]{5,}」|(?m:^ *>.{12,})'


def continues_harmlessly(shard: Shard, pairs: pl.DataFrame) -> pl.Series:
    """For pairs of rows (key, earlier): whether the later was asked for, narrates a tool or returns a courtesy."""
    rows = pairs.select("key", "earlier").unique(maintain_order=True)
    slices = (ReplyPairs(shard, part) for part in rows.iter_slices(PAIRS_AT_ONCE))
    parts = (each.on_request() | each.narrates("key") | each.is_courtesy("key") for each in slices)
    rows = rows.with_columns(exempt=pl.concat([pl.Series(dtype=pl.Boolean), *parts]))
    return pairs.join(rows, on=["key", "earlier"], how="left", maintain_order="left")["exempt"]


def without_exempt(shard: Shard, matches: pl.DataFrame) -> pl.DataFrame:
    """The matches that no exemption covers, with answers_question: whether the original followed a question.

    A match has key, position, earlier, and first: the row where the sentence began.
    """
    kept = [matches.clear().with_columns(answers_question=pl.lit(False))]
    for part in matches.iter_slices(PAIRS_AT_ONCE):
        rows = ReplyPairs(shard, part.select("key", "earlier", "first"))
        sentence = sentence_at(rows.text("key"), part["position"])
        exempt = rows.on_request() | rows.follows_the_user(sentence) | rows.quotes_the_user(sentence)
        kept.append(part.with_columns(answers_question=rows.prompt("earlier")["asks"]).filter(~exempt))
    return pl.concat(kept)


class ReplyPairs:
    """Columns of assistant keys, with each row and the user's message before it read and described once."""

    def __init__(self, shard: Shard, keys: pl.DataFrame) -> None:
        self.shard = shard
        self.rows = {name: outline_at(shard, keys[name]) for name in keys.columns}
        prompts = pl.concat([rows["prompt"] for rows in self.rows.values()]).alias("key").unique()
        wanted = pl.concat([prompts, pl.concat([keys["key"], keys["earlier"].alias("key")]).unique()])
        self._texts = pl.DataFrame({"key": wanted, "text": contents(shard, wanted)})
        described = self._texts.head(len(prompts))
        plain = cues.plain(pl.col("text"))
        self._prompts = described.select(
            "key",
            *word_and_topic_sets(described["text"]),
            asks=cues.is_question(plain),
            is_courteous=cues.is_courteous(plain),
            asks_for_a_repeat=cues.asks_for_a_repeat(plain),
            asks_for_an_edit=cues.asks_for_an_edit(plain),
        )

    def text(self, name: str) -> pl.Series:
        return self.rows[name].select("key").join(self._texts, on="key", how="left", maintain_order="left")["text"]

    def topics(self, name: str) -> pl.Series:
        """A reply with many repeated sentences is in many pairs, and is read once."""
        keys = self.rows[name].select("key")
        texts = self._texts.join(keys, on="key", how="semi")
        texts = texts.with_columns(word_and_topic_sets(texts["text"])["topic"])
        return keys.join(texts, on="key", how="left", maintain_order="left")["topic"]

    def prompt(self, name: str) -> pl.DataFrame:
        keys = self.rows[name].select(key="prompt")
        return keys.join(self._prompts, on="key", how="left", nulls_equal=True, maintain_order="left")

    def is_regenerated(self) -> pl.Series:
        later, earlier = self.rows["key"], self.rows["earlier"]
        apart_s = (later["created_at"] - earlier["created_at"]).dt.total_seconds().fill_null(0)
        is_soon = self._same_prompt() & (apart_s <= _REGENERATED_WITHIN_S)
        return (later["parent_id"] == earlier["parent_id"]).fill_null(is_soon)

    def on_request(self) -> pl.Series:
        is_recent = self.rows["key"]["nth"] - self.rows["earlier"]["nth"] <= _REVISED_WITHIN_REPLIES
        is_wanted = self.prompt("key")["asks_for_a_repeat"] | (is_recent & self._is_revision())
        # A request that came before the original cannot be what brought it back.
        return self.is_regenerated() | (~self._same_prompt() & is_wanted)

    def narrates(self, name: str) -> pl.Series:
        """The row says what the assistant is about to do, or reports in a few words that a tool has done it."""
        rows = self.rows[name]
        is_report = rows["after_tool"] & (reply_lengths(self.shard, rows["key"]) <= _SHORT_WORDS)
        return rows["before_tool"] | is_report | self.text(name).str.contains(r"[:：]\s*$")

    def is_courtesy(self, name: str) -> pl.Series:
        """The row is a greeting or a farewell, and the message before it asked for nothing more."""
        text = self.text(name)
        is_short = reply_lengths(self.shard, self.rows[name]["key"]) <= _COURTESY_WORDS
        row = self.prompt(name).with_columns(text=text, reply=self.topics(name), is_short=is_short)
        is_brief = pl.col("words").list.len() <= _SHORT_WORDS
        is_returned = is_brief & (_share("topic", within="reply") == 1) & (_share("reply", within="topic") >= 0.5)
        invites_one = pl.col("is_courteous") | ~wants_something()
        is_polite = cues.is_courteous(cues.plain(pl.col("text"))) & ~pl.col("text").str.contains(r"\d")
        return row.select(pl.col("is_short") & ~pl.col("asks") & (is_returned | (invites_one & is_polite))).to_series()

    def ends_with_one_question(self) -> pl.Series:
        """The two messages end with the same question, and it names something of the reply, unlike "Can you help?"."""
        prompts = self._texts.head(self._prompts.height)
        last = sentences(prompts["text"]).unique("row", keep="last").filter(cues.ends_as_a_question(pl.col("text")))
        last = word_and_topic_sets(last["text"]).with_columns(prompt=prompts["key"].gather(last["row"]))
        now, then = (
            self.rows[name].select("prompt").join(last, on="prompt", how="left", maintain_order="left")
            for name in ("key", "earlier")
        )
        both = now.with_columns(old_words=then["words"], reply=self.topics("key"))
        is_same = (pl.col("words") == pl.col("old_words")) & (_share("topic", within="reply") >= _SAME_TOPIC)
        return both.select(is_same.fill_null(False)).to_series()

    def follows_the_user(self, sentence: pl.Series) -> pl.Series:
        """The user asked the same thing again, or the sentence gives back what the user has just written."""
        now = self.prompt("key").with_columns(sentence=word_and_topic_sets(sentence)["topic"])
        echoes = _share("sentence", within="topic") >= _NEARLY_ALL
        exempt = pl.repeat(False, now.height, eager=True)
        for name in ("earlier", "first"):
            both = now.hstack(self.prompt(name).select(pl.col("key", "words", "topic").name.prefix("old_")))
            exempt |= both.select(pl.col("key").ne_missing(pl.col("old_key")) & (echoes | _asks_again())).to_series()
        return exempt

    def quotes_the_user(self, sentence: pl.Series) -> pl.Series:
        """Most of the sentence is a quotation of one of the stream's recent user rows."""
        quote = pl.col("quote")
        quotes = self.rows["key"].select("key", "stream", sentence=sentence)
        quotes = quotes.with_columns(quote=self.text("key").str.extract_all(_QUOTATION))
        quotes = quotes.with_row_index().explode("quote").drop_nulls()
        exempt = pl.repeat(False, len(sentence), eager=True)
        if quotes.is_empty():
            return exempt
        quotes = quotes.with_columns(quote=word_lists(quotes["quote"]), sentence=word_lists(quotes["sentence"]))
        found = self.shard.case.db.frame(
            rf"""
            WITH nearby AS (
                SELECT index, stream, quote, unnest(range(key - {_QUOTED_WITHIN_ROWS}, key)) AS key FROM quotes
            ), written AS MATERIALIZED (
                SELECT key, stream, regexp_replace(lower(content), '[^\pL\pN\pM]+', '', 'g') AS letters FROM messages
                WHERE {self.shard.covers()} AND role = 'user' AND key IN (SELECT key FROM nearby)
            )
            SELECT DISTINCT index FROM nearby JOIN written USING (key, stream) WHERE contains(letters, quote)
            """,
            quotes=quotes.filter(_share("sentence", within="quote") >= 0.5).select(
                "index", "key", "stream", quote.list.join("")
            ),
        )
        return exempt.scatter(found["index"], True)

    def _same_prompt(self) -> pl.Series:
        return (self.rows["key"]["prompt"] == self.rows["earlier"]["prompt"]).fill_null(False)

    def _is_revision(self) -> pl.Series:
        """The reply changed, and the user asked for an edit or named something that entered or left a list or draft."""
        reply, original, prompt = self.text("key"), self.text("earlier"), self.prompt("key")
        changed = reply.str.strip_chars() != original.str.strip_chars()
        asked = changed & prompt["asks_for_an_edit"]
        drafts = changed & ~asked & reply.str.contains(_LIST_OR_DRAFT) & original.str.contains(_LIST_OR_DRAFT)
        topics = prompt.filter(drafts).select(
            "topic",
            reply=word_and_topic_sets(reply.filter(drafts))["topic"],
            original=word_and_topic_sets(original.filter(drafts))["topic"],
        )
        difference = pl.col("reply").list.set_symmetric_difference("original")
        mostly_kept = pl.col("reply").list.set_intersection("original").list.len() >= difference.list.len()
        named = topics.select(mostly_kept & (difference.list.set_intersection("topic").list.len() > 0))
        return asked.scatter(drafts.arg_true(), named.to_series())


def wants_something() -> pl.Expr:
    """For a row of `ReplyPairs.prompt`. "Thanks" or "yes", said twice, asks for nothing."""
    return pl.col("asks") | (pl.col("topic").list.len() >= 2)


def _asks_again() -> pl.Expr:
    same = (pl.col("words") == pl.col("old_words")) | (_share("topic", within="old_topic") >= _SAME_TOPIC)
    about_the_answer = _share("topic", within=pl.col("old_topic").list.concat("sentence")) >= _SAME_TOPIC
    adds_to_the_question = (pl.col("old_topic").list.len() >= 2) & (_share("old_topic", within="topic") >= _NEARLY_ALL)
    return (wants_something() & same) | (pl.col("asks") & (about_the_answer | adds_to_the_question))


def _share(words: str, within: str | pl.Expr) -> pl.Expr:
    return (pl.col(words).list.set_intersection(within).list.len() / pl.col(words).list.len()).fill_nan(0)
