"""The findings as a post-mortem, in one HTML file."""

from contextlib import suppress

import polars as pl

from forensics.config.errors import ForensicsError
from forensics.config.profile_files import profile_toml
from forensics.config.vocabulary import GRADE_MEANINGS
from forensics.exports.digest import Digest, Row
from forensics.exports.drawings import lanes_drawing, trend_drawing
from forensics.exports.html import render
from forensics.review.findings import FindingSet
from forensics.windows.comparison import Comparison, TurnView
from forensics.windows.lanes import Lane
from forensics.windows.ranges import DISAGREES

_MOST_LISTED = 300
_MOST_EVENTS = 15
_MOST_SIMULATED_OF_A_KIND = 2
_TURNS_CONSIDERED = 5


def report(digest: Digest) -> str:
    findings, case = digest.findings, digest.findings.case
    story = _story(findings)
    judged = findings.including_dismissed().where(verdict=["confirmed", "dismissed"])
    [(users,)] = case.db.rows("SELECT count(DISTINCT person) FROM streams")
    [(first, last)] = case.db.rows("SELECT min(created_at), max(created_at) FROM messages")
    return render(
        "report.html",
        digest=digest,
        header=digest.header,
        scope={"messages": case.info.message_count, "users": users, "first": first, "last": last},
        grades=GRADE_MEANINGS,
        trend=trend_drawing(findings),
        story=digest.shown(story.sort("at", "key", "kind")).to_dicts(),
        turn=_worst_turn(digest, story),
        verdict_counts=dict(judged.query("SELECT verdict, count(*) FROM findings GROUP BY verdict").iter_rows()),
        judged=digest.shown(judged.frame(_MOST_LISTED)).to_dicts(),
        most_listed=_MOST_LISTED,
        listed=digest.shown(findings.where(grade=["observed", "suspect"]).frame(_MOST_LISTED)).to_dicts(),
        settings=digest.settings_in_words(),
        profile=profile_toml(digest.rules.profile.model_copy(update={"description": ""})),
        owner=digest.owner_in_words,
        cited=digest.cited_in_words,
    )


def _story(findings: FindingSet) -> pl.DataFrame:
    """Findings of the conversation with the most that is confirmed, or else the most kinds of fault. Worst first."""
    worst = findings.query(
        """SELECT stream FROM findings GROUP BY stream ORDER BY count(*) FILTER (verdict = 'confirmed') DESC,
        count(DISTINCT kind) FILTER (grade != 'simulated' AND severity != 'low') DESC,
        max(count) FILTER (grade != 'simulated' AND severity = 'high') DESC NULLS LAST, count(*) DESC, stream LIMIT 1"""
    )
    own = findings.where(stream=worst["stream"].to_list()).frame(1000)
    confirmed_first = own.sort(pl.col("verdict").ne_missing("confirmed"), maintain_order=True)
    # Every kind is listed once before any is listed twice.
    nth = pl.when(verdict="confirmed").then(0).otherwise(pl.col("kind").cum_count().over("kind"))
    is_shown = (pl.col("grade") != "simulated") | (pl.col("nth") <= _MOST_SIMULATED_OF_A_KIND)
    return confirmed_first.with_columns(nth=nth).filter(is_shown).sort("nth", maintain_order=True).head(_MOST_EVENTS)


def _worst_turn(digest: Digest, story: pl.DataFrame) -> Row | None:
    """Of the story's worst findings, the turn at which most parts of the app reach too far back."""
    case = digest.findings.case
    if story.is_empty() or not case.info.has_times:
        return None
    comparison = Comparison(case, digest.rules, digest.findings.selection)
    preferred = (story.filter(verdict="confirmed"), story.filter(pl.col("grade") != "simulated"), story)
    candidates = next(rows for rows in preferred if not rows.is_empty()).head(_TURNS_CONSIDERED)
    views: list[tuple[TurnView, int]] = []
    for key in candidates["key"]:
        with suppress(ForensicsError):  # no turn comes before the row
            views.append((comparison.at_turn(key), key))
    if not views:
        return None
    view, key = max(views, key=lambda seen: sum(_is_wrong(lane) for lane in seen[0].lanes))
    return {
        "rows": digest.messages([view.turn["key"], key]).to_dicts(),
        "session_turn": view.session_turn,
        "wrong": sum(_is_wrong(lane) for lane in view.lanes),
        **lanes_drawing(view),
    }


def _is_wrong(lane: Lane) -> bool:
    return lane.status == DISAGREES and not lane.definition.intended
