"""The words with which this log's visits open and close, learned from the log and so in any language."""

import polars as pl

from forensics.case.case import Case
from forensics.case.steps import case_step
from forensics.config.durations import HOUR
from forensics.timeline.sessions import starts_session

VISIT_GAP_S = 6 * HOUR
TIMES_LIKELIER = 3

_FEWEST_SEEN = 3
_LEAST_SHARE = 0.002  # of the edges; among many words some would otherwise qualify by chance
_LONGEST_CLOSER = 80
_SAMPLED_ROWS, _BLOCK_ROWS = 300_000, 8_192
_WORD = r"[\p{L}\p{N}\p{M}]+"
_NO_WORD = r"[\s\p{P}]+"
_UNSPACED_WORD = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]{1,2}"

# Enough of a message for first_word and whole_message.
BEGINNING_SQL = f"left(content, {_LONGEST_CLOSER + 1})"
# False only for a message that is too long for whole_message.
MAY_CLOSE_SQL = f"strlen(content) <= {4 * _LONGEST_CLOSER}"


def first_word(role: pl.Expr, text: pl.Expr) -> pl.Expr:
    """Prefixed with the role, since a word may open a user's visit and yet be common in replies."""
    return role + ":" + text.str.extract(f"{_UNSPACED_WORD}|{_WORD}", 0).str.to_lowercase()


def whole_message(role: pl.Expr, text: pl.Expr) -> pl.Expr:
    """A short message without its case and punctuation; null for a long one."""
    short = pl.when(text.str.len_chars().is_between(1, _LONGEST_CLOSER)).then(text)
    # The pattern is slow per match, so plain spaces go first.
    return role + ":" + short.str.to_lowercase().str.replace_all(" ", "", literal=True).str.replace_all(_NO_WORD, "")


@case_step(version=1, columns={"text": pl.String, "use": pl.String}, doing="Learning how visits open and close")
def edge_words(case: Case, _: None) -> pl.DataFrame:
    """The uses are `opener` and `carry_on`, as first_word gives them, and `closer`, as whole_message does."""
    every = -(-case.info.message_count // _SAMPLED_ROWS) or 1
    rows = case.db.frame(
        f"""SELECT key, role::VARCHAR AS role, {BEGINNING_SQL} AS text, {starts_session(VISIT_GAP_S)} AS opens
        FROM messages WHERE (key // {_BLOCK_ROWS}) % {every} = 0"""
    )
    role, text = pl.col("role"), pl.col("text")
    is_last = pl.col("opens").shift(-1, fill_value=True)
    closes = is_last | ((role == "user") & (role.shift(-1) == "assistant") & is_last.shift(-1)).fill_null(False)
    starts = _rates(rows.select("role", text=first_word(role, text), at_edge="opens"))
    ends = _rates(rows.select("role", text=whole_message(role, text), at_edge=closes))

    at_edge, elsewhere, edges = pl.col("at_edge"), pl.col("elsewhere"), pl.col("edges")
    marks_edge = (at_edge >= pl.max_horizontal(_FEWEST_SEEN, _LEAST_SHARE * edges)) & (
        at_edge >= TIMES_LIKELIER * elsewhere * edges
    )
    avoids_edge = (role == "user") & (elsewhere >= _LEAST_SHARE) & (elsewhere * edges >= TIMES_LIKELIER * (at_edge + 1))
    uses = {
        "opener": starts.filter(marks_edge),
        "carry_on": starts.filter(avoids_edge),
        "closer": ends.filter(marks_edge),
    }
    return pl.concat(found.select("text", use=pl.lit(use)) for use, found in uses.items())


def _rates(rows: pl.DataFrame) -> pl.DataFrame:
    """Per text: how many of its role's `edges` have it (`at_edge`), and what share of the other rows (`elsewhere`)."""
    at_edge = pl.col("at_edge")
    totals = rows.group_by("role").agg(edges=at_edge.sum(), others=(~at_edge).sum())
    counts = rows.drop_nulls("text").group_by("role", "text").agg(at_edge.sum(), elsewhere=(~at_edge).sum())
    return (
        counts.join(totals, on="role").filter(pl.col("others") > 0).with_columns(pl.col("elsewhere") / pl.col("others"))
    )
