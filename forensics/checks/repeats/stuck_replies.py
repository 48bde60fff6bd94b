"""The same words in reply after reply, and boilerplate that comes twice in a session."""

import polars as pl

from forensics.case.case import Case
from forensics.case.shards import Shard
from forensics.checks.check import NOTHING_FOUND, Check, Opportunity
from forensics.config.settings import Rules
from forensics.config.wording import counted_column
from forensics.text.corpus import TEXT_VERSION
from forensics.text.runs import run_sentences
from forensics.text.templates import MOST_CITED, repeated_templates, stock_repeats
from forensics.timeline.sessions import starts_session


def _runs(shard: Shard, rules: Rules) -> pl.DataFrame:
    thresholds = rules.profile.thresholds
    last, is_main = pl.col("last"), pl.col("is_main")
    return (
        run_sentences(shard, thresholds)
        .group_by(piece=pl.sql_expr(starts_session(rules.gap_s, "longest_pause_us")).cum_sum())
        .agg(
            pl.col("key", "position", "length", "is_main", "is_large").first(),
            last=pl.col("key").last(),
            message_keys=pl.col("key").head(MOST_CITED),
            covers="key",
            count=pl.len(),
        )
        .filter(pl.col("count") >= thresholds.stuck_replies)
        .sort("key", -last, ~is_main, -pl.col("length"), "position")
        # A run inside a longer one is the same trouble, unless the longer one is only a sign-off.
        .filter(last > pl.when(is_main).then(_reach(is_main)).otherwise(_reach(pl.lit(True))))
    )


def _reach(counted: pl.Expr) -> pl.Expr:
    """The last row of any counted run above this one."""
    return pl.when(counted).then("last").otherwise(-1).cum_max().shift(fill_value=-1)


def _find_stuck(shard: Shard, rules: Rules) -> pl.DataFrame:
    whole = pl.format("The assistant sent the same sentence in {} replies running.", "count")
    framing = pl.format(
        "The assistant used one opening or sign-off in {} replies running that otherwise differ.", "count"
    )
    return _runs(shard, rules).select(
        *("key", "message_keys", "covers", "count"),
        grade=pl.lit("suspect"),
        severity=pl.when("is_large").then(pl.lit("high")).otherwise(pl.lit("low")),
        summary=pl.when("is_large").then(whole).otherwise(framing),
        details=pl.struct(sentence="position").struct.json_encode(),
    )


def _has_room_for_a_run(case: Case, rules: Rules) -> str:
    return f"""person IN (SELECT person FROM messages JOIN streams USING (stream) WHERE role = 'assistant'
        GROUP BY stream, person HAVING count(*) >= {rules.profile.thresholds.stuck_replies})"""


def _note_stock_repeats(shard: Shard, rules: Rules) -> pl.DataFrame:
    stock_repeats.file(shard, rules.profile.thresholds)  # while the tables that it reads are in hand
    return NOTHING_FOUND


def _find_templates(case: Case, rules: Rules) -> pl.DataFrame:
    return repeated_templates(case, rules).select(
        *("key", "count", "message_keys", "covers"),
        grade=pl.lit("suspect"),
        summary=pl.format(
            "A stock phrase came again within a session {}, in {}.",
            counted_column(pl.col("count"), "time"),
            counted_column(pl.col("streams"), "conversation"),
        ),
        details=pl.struct(sentence="position", conversations="streams", users="users").struct.json_encode(),
    )


STUCK_REPLY = Check(
    kind="stuck_reply",
    version=TEXT_VERSION + 1,
    title="Stuck on one reply",
    family="repeats",
    is_symptom=True,
    severity="high",
    rank=0,
    meaning="Several replies running, in one session, are identical or share a sentence.",
    cure="Count consecutive fallbacks, and after the second offer choices or a person. If the sentence is the model's "
    "own, check that the prompt ends with the user's latest message, and that no cache serves the reply.",
    opportunity=Opportunity("enough replies in one conversation to make a run", _has_room_for_a_run),
    reads=lambda rules: (run_sentences.key(rules.profile.thresholds), rules.gap_s),
    find=_find_stuck,
)

TEMPLATE_REPEAT = Check(
    kind="template_repeat",
    version=TEXT_VERSION + 2,
    title="Stock phrase twice in a session",
    family="repeats",
    is_symptom=True,
    severity="low",
    rank=99,
    meaning="A phrase that many users receive was sent to one of them again within a session.",
    cure="Often none is needed. If it grates, vary the template, or remember which ones the session has already used.",
    reads=repeated_templates.key,
    find=_note_stock_repeats,
    find_across=_find_templates,
)
