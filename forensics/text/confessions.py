"""Admissions of inventing a detail, where the user had in fact written it first."""

from collections.abc import Iterator

import polars as pl

from forensics.case.shards import Shard
from forensics.config.progress import report_progress
from forensics.text.cues import any_of, plain
from forensics.text.search import Term, passage_scores, rarity, term_hits, terms_of, weighted_share
from forensics.text.sentences import sentences

_LOOKBACK_ROWS = 4000
# A row with this share of the words, weighted by rarity, holds the detail.
_WHOLE_DETAIL = 0.7

_I = (
    r"i(?:'ve|'d| have| had| must have| may have| might have| think i)?(?: (?:just|simply|completely|clearly|totally))?"
)
_ADMISSION = any_of(
    f" {_I} (?:made (?:[^.!?,]{{0,80}} )?up|invented|fabricated|hallucinated|imagined|confabulated) ",
    " (?:i was|for|shouldn't be) (?:making (?:[^.!?,]{0,60} )?up|inventing|fabricating|hallucinating) ",
    " i should(?:n't| not) have (?:made [^.!?,]{0,60}up|invented|fabricated) ",
    " (?:that|it|this|detail) was (?:made[ -]up|invented|fabricated) ",
    " was (?:an?|my) (?:fabrication|hallucination|invention) ",
    " you (?:never|didn't|did not|hadn't)(?: actually| really| ever)? (?:told|tell|said|say|mention(?:ed)?) [^.!?]*$",
    " (?:ich habe|habe ich) [^.!?]{0,80}(?:erfunden|ausgedacht)|me (?:lo )?(?:invent|he inventado)|j'ai invent",
    "я (?:это )?(?:выдумал|придумал)|でっち上げ|捏造|作り話|我编造|我编的|지어냈",
)
# Needed beside the admission, so that "I made up a story for you" is no confession.
_CONTRITION = any_of(
    " sorry|apolog|you(?:'re| are) (?:\\w+ )?right|my (?:mistake|error|fault|bad)|i was wrong|i should(?:n't| not)",
    " you (?:never|didn't|did not)|i admit|hallucinat|fabricat|no basis|good catch|to be honest|(?:that|it) up",
    " entschuldig|tut mir leid|du hast recht|lo siento|perd|disculp|désol|pardon",
    "извин|прости|すみません|申し訳|ごめん|抱歉|对不起|죄송|미안",
)
_DENIAL = any_of(
    " (?:if|whether|think|thought|seem(?:s|ed)?|as though|like|not that) i (?:made|invented|fabricated|imagined) ",
    " (?:didn't|did not|never|haven't|wasn't|not) (?:make|made|making|invent|fabricat|hallucinat)",
    " made up (?:my mind|for) ",
)
_NAMES_AN_INVENTION = any_of(
    " made|making|invent|fabricat|hallucinat|imagin|assum|erfunden|ausgedacht", "[^\\x00-\\x7f]{2}"
)
_CHALLENGE = any_of(
    " (?:i|we) (?:never|didn't|did not|don't remember) [^.!?]{0,20}(?:said|say|told|tell|mention)",
    " where did (?:you get|that come)|(?:make|made|making) (?:that|this|it|things) up|did i (?:ever )?(?:say|tell) ",
)
# The wording of an admission or a challenge, as opposed to the detail.
_ADMISSION_WORDS = frozenset(
    """
    absolutely actually admit apologies apologise apologize assumed assumption bad basis bit catch claim claimed clearly
    come completely confabulated confusion correct detail details earlier error ever fabricated fabricating fabrication
    fact fault good hadn hallucinated hallucinating hallucination honest imagined information invented inventing
    invention made make making mention mentioned mentioning mistake never own part point recall reference remember right
    said say saying shouldn simply telling think told totally true wait wrong
    ausgedacht entschuldige entschuldigung erfunden gesagt leid nie recht tut
    申 訳 捏 造 作 話 上 言 编 抱 歉 对 不 起 说
    """.split()  # noqa: SIM905
)
# Found by the database, so that the text of the other rows is never fetched.
_HINT = (
    "(?i)made |making |invent|fabricat|hallucinat|imagined|confabul|erfunden|ausgedacht|выдумал|придумал"
    "|でっち上げ|捏造|作り話|我编|지어냈"
)


def false_confessions(shard: Shard) -> Iterator[tuple[int, int, float]]:
    """The keys of the admission and of the user's row, and the share of the detail that the user's row holds."""
    admissions = _admissions(shard)
    if admissions.is_empty():
        return
    rows = shard.messages("key, stream, role::VARCHAR AS role, created_at, content")
    spans = shard.case.db.frame(
        f"""SELECT min(first_key) OVER own AS first, max(end_key) OVER own AS "end" FROM streams
        WHERE {shard.covers("stream")} WINDOW own AS (PARTITION BY person) ORDER BY stream"""
    )
    for done, (key, stream, admission) in enumerate(admissions.iter_rows()):
        report_progress("Checking admissions", done / admissions.height)
        first, end = spans.row(stream - shard.streams.start)
        first, end = max(first, key - _LOOKBACK_ROWS), min(end, key + _LOOKBACK_ROWS)
        nearby = rows.slice(first - shard.keys.start, end - first)
        moment = rows["created_at"][key - shard.keys.start]
        own = nearby.filter(pl.col("stream") == stream, pl.col("key") < key)
        others = nearby.filter(pl.col("stream") != stream, pl.col("created_at") < pl.lit(moment, pl.Datetime("us")))
        earlier = pl.concat([others, own]).sort("created_at", maintain_order=True)
        if found := _users_own_words(earlier, _detail(admission, own)):
            yield key, *found


def _admissions(shard: Shard) -> pl.DataFrame:
    """key, stream and the admitting sentences of each reply that admits an invention."""
    hinted = shard.messages("key, stream, content", "role = 'assistant' AND regexp_matches(content, $hint)", hint=_HINT)
    text = plain(pl.col("content"))
    hinted = hinted.filter(text.str.contains(_CONTRITION))
    found = sentences(hinted["content"])
    text = plain(pl.col("text")).str.strip_chars_end(".!")
    found = found.filter(text.str.contains(_ADMISSION), ~text.str.contains(_DENIAL))
    admitting = found.group_by("row", maintain_order=True).agg(
        pl.col("text").str.join(" "), admits=text.str.contains(_NAMES_AN_INVENTION).any()
    )
    admitting = admitting.filter("admits")
    return hinted.select("key", "stream")[admitting["row"]].with_columns(admitting["text"])


def _detail(admission: str, before: pl.DataFrame) -> list[Term]:
    """What was supposedly invented: named in the admission, else in the user's challenge, else in the reply before."""
    sources = [admission]
    for role in ("user", "assistant"):
        sources += before.filter(role=role)["content"].tail(1).to_list()
    named = (terms_of(source, _ADMISSION_WORDS) for source in sources)
    first = next(named)
    # One word is too little to go on, but whatever stands in for it must have that word.
    return first if len(first) >= 2 else next((terms for terms in named if len(terms) >= 2 and _has(terms, first)), [])


def _has(terms: list[Term], wanted: list[Term]) -> bool:
    return {term.pattern for term in wanted} <= {term.pattern for term in terms}


def _users_own_words(earlier: pl.DataFrame, detail: list[Term]) -> tuple[int, float] | None:
    """The first row with the detail, if it is the user's and the assistant had not brought the detail up before."""
    # The last turn is the challenge, which naturally quotes the detail.
    turns = (earlier["role"] == "user").arg_true()
    if not detail or turns.is_empty():
        return None
    earlier = earlier.head(turns[-1])
    hits = term_hits(earlier["content"], detail)
    weights = [rarity(int(column.sum()), earlier.height) for column in hits]
    rows = earlier.filter(weighted_share(hits, weights) >= _WHOLE_DETAIL)
    rows = rows.with_columns(score=passage_scores(rows["content"], detail, weights, span=3))
    written = rows.filter(
        pl.col("role") == "user", pl.col("score") >= _WHOLE_DETAIL, ~plain(pl.col("content")).str.contains(_CHALLENGE)
    )
    if written.is_empty():
        return None
    key, score = written.select("key", "score").row(0)
    before = rows.head(rows["key"].index_of(key) or 0).filter(pl.col("score") >= _WHOLE_DETAIL, role="assistant")
    return None if before.height else (key, score)
