"""One reply that begins to take the place of many answers, as an app's error message does in an outage."""

import json
from collections.abc import Iterator
from datetime import datetime

import polars as pl

from forensics.case.case import Case
from forensics.case.shards import Shard
from forensics.case.steps import case_step
from forensics.checks.check import Check, needs_times
from forensics.config.settings import Rules
from forensics.timeline.onset import raised_stretch

_VERSION = 5
# An error or a fallback is short, and longer replies are then not read at all.
_LONGEST_BYTES = 500
# A surge is at least this share of all replies, and this many times its share before.
_LEAST_SHARE, _LEAST_RISE = 0.1, 5
_FEWEST_REPLIES = 15
_MOST_CANDIDATES = 10
# A greeting or a step of a script keeps its place in the conversation. An error comes at any.
_MOST_IN_ONE_PLACE = 0.6
_SCRIPT_STEPS = 3  # an outage may have two or three messages, but not so many more
_LEAST_STEP = 1 / 3  # of the times that the commonest step is sent, since users skip some
# Beyond this, a stable share of the conversations shows a surge, which is a large share of any sample.
_MOST_ROWS_READ = 300_000

# Numbers are left out, since an error may name its request or a time to wait.
_TEXT = f"""CASE WHEN strlen(content) BETWEEN 1 AND {_LONGEST_BYTES}
    THEN hash(regexp_replace(content, '[0-9]+', '', 'g')) END"""
_REPLIES = f"(SELECT key, stream, created_at, {_TEXT} AS text FROM messages WHERE role = 'assistant')"


@case_step(
    version=_VERSION,
    columns={"key": pl.Int64, "covers": pl.List(pl.Int64), "summary": pl.String, "details": pl.String},
    doing="Looking for replies that surge",
)
def surges(case: Case, fewest_users: int) -> Iterator[pl.DataFrame]:
    """A row for each conversation and day in which a surging reply was sent."""
    replies = case.db.frame(
        f"""SELECT person, stream, created_at, created_at::DATE AS day, text FROM {_REPLIES} JOIN streams USING (stream)
        WHERE hash(stream) % {case.info.message_count // _MOST_ROWS_READ + 1} = 0 ORDER BY key"""
    )
    for text in _candidates(replies, fewest_users):
        if (shares := _shares(replies.with_columns(is_it=pl.col("text").eq_missing(text)))) is None:
            continue
        before, during = shares
        was = "none" if not before else "under 1%" if before < 0.01 else f"{before:.0%}"
        yield case.db.frame(
            f"""SELECT min(key) AS key, list(key ORDER BY key) AS covers FROM {_REPLIES} WHERE text = {text}
            GROUP BY stream, created_at::DATE ORDER BY 1"""
        ).with_columns(
            summary=pl.lit(f"The assistant sent a reply that rose to {during:.0%} of all replies, from {was}."),
            details=pl.lit(json.dumps({"share": round(during, 3), "share_before": round(before, 3)})),
        )


def _candidates(replies: pl.DataFrame, fewest_users: int) -> list[int]:
    """Texts that went to many users and are a large share of some hour, day or week, commonest first."""
    totals = replies.drop_nulls("text").group_by("text").agg(sent=pl.len(), users=pl.col("person").n_unique())
    common = totals.filter(pl.col("sent") >= _FEWEST_REPLIES, pl.col("users") >= fewest_users)
    large: set[int] = set()
    for width in ("1h", "1d", "1w") if common.height else ():
        periods = replies.group_by("text", period=pl.col("created_at").dt.truncate(width)).len()
        least = pl.max_horizontal(_LEAST_SHARE * pl.col("len").sum().over("period"), fewest_users)
        large.update(periods.filter(pl.col("len") >= least)["text"])
    return [text for text in common.sort("sent", "text", descending=True)["text"] if text in large][:_MOST_CANDIDATES]


def _shares(replies: pl.DataFrame) -> tuple[float, float] | None:
    """The share of the replies that `is_it` before it surged and while it did; None if it never did."""
    at, is_it, visit = pl.col("created_at"), pl.col("is_it"), ("stream", "day")
    own = at.filter(is_it | ~is_it.any())
    visits = replies.group_by("person", *visit).agg(is_affected=is_it.any(), first_at=own.min(), last_at=own.max())
    began, ended = raised_stretch(visits)
    if began is None:
        return None
    place = pl.int_range(pl.len()).over(*visit)
    replies = replies.with_columns(from_start=place, from_end=pl.len().over(*visit) - place)
    inside = replies.filter(at.is_between(began.at, ended.at if ended else datetime.max))
    earlier = replies.filter(at < began.at)
    before, during = _share(earlier), _share(inside)
    # A log that starts just before it cannot show that it was rare.
    has_risen = during >= max(_LEAST_SHARE, _LEAST_RISE * before) and during * earlier.height >= _FEWEST_REPLIES
    if not has_risen or any(map(_keeps_its_place, _places(inside))) or _rises_with_a_script(inside, earlier):
        return None
    return before, during


def _rises_with_a_script(inside: pl.DataFrame, earlier: pl.DataFrame) -> bool:
    """The steps of a new script rise together, in the same conversations. An error rises among replies as they were."""
    before = earlier.group_by("text").agg(before=pl.len() / earlier.height)
    now = inside.group_by("text").len().join(before, on="text", how="left").drop_nulls("text").fill_null(0)
    fewest = min(_FEWEST_REPLIES, _LEAST_STEP * int(inside["is_it"].sum()))
    risen = now.filter(pl.col("len") >= fewest, pl.col("len") / inside.height >= _LEAST_RISE * pl.col("before"))
    beside = inside.filter(pl.col("is_it").any().over("stream", "day"), ~pl.col("is_it")).join(risen, on="text")
    return beside["text"].n_unique() >= _SCRIPT_STEPS and beside.height >= inside["is_it"].sum()


def _places(replies: pl.DataFrame) -> Iterator[pl.DataFrame]:
    for edge in ("from_start", "from_end"):
        yield replies.group_by(edge).agg(sent=pl.col("is_it").sum(), replies=pl.len())


def _keeps_its_place(places: pl.DataFrame) -> bool:
    """Where conversations are so short that most replies have one place, that place tells nothing."""
    sent, replies = (pl.col(name) / pl.col(name).sum() for name in ("sent", "replies"))
    return not places.filter(sent > _MOST_IN_ONE_PLACE, replies <= 0.5).is_empty()


def _share(replies: pl.DataFrame) -> float:
    return int(replies["is_it"].sum()) / max(replies.height, 1)


def _find(shard: Shard, rules: Rules) -> pl.DataFrame:
    return surges.rows(shard, rules.profile.thresholds.stock_phrase_users).with_columns(
        message_keys="covers", count=pl.col("covers").list.len(), grade=pl.lit("suspect")
    )


REPLY_SURGE = Check(
    kind="reply_surge",
    version=_VERSION,
    title="One reply took the place of many answers",
    family="repeats",
    severity="high",
    rank=0,
    meaning="From some moment on, many users got the same short reply, whatever they had asked.",
    cure="Find where the app writes this reply, and what began to fail when it rose. Retry, or show an error, and do "
    "not store it as the assistant's turn.",
    needs=(needs_times,),
    reads=lambda rules: surges.key(rules.profile.thresholds.stock_phrase_users),
    find=_find,
)
