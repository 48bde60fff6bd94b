"""What the messages around each pause suggest. None of it depends on the gap, so it is worked out once per case."""

import polars as pl

from forensics.case.case import Case
from forensics.case.database import sql_text
from forensics.case.shards import Shard
from forensics.case.steps import Columns, case_step, step
from forensics.config.durations import MINUTE, to_micros
from forensics.gaps.edge_words import (
    BEGINNING_SQL,
    MAY_CLOSE_SQL,
    TIMES_LIKELIER,
    VISIT_GAP_S,
    edge_words,
    first_word,
    whole_message,
)
from forensics.timeline.sessions import starts_session

# Shorter pauses are typing and thinking, and are not read.
SHORTEST_PAUSE_S = MINUTE

CONTINUING_CUES = {
    "owed": "A reply was owed",
    "answer": "The assistant had asked a question",
    "carry_on": "The message starts as messages do in mid-visit",
}
ENDING_CUES = {
    "opener": "The message starts as new visits do",
    "closer": "The exchange before it ended as visits do",
}

_WEAK_CUES = ("answer", "carry_on")
_FEWEST_RETURNS = 20
_BAND = f"floor(log2(pause_us / {to_micros(SHORTEST_PAUSE_S)}))::INTEGER"  # a band per doubling of the length
PAUSE_COLUMNS: Columns = {"key": pl.Int64, "stream": pl.Int64, "created_at": pl.Datetime("us"), "pause_us": pl.Int64}


@step(version=1, reads=edge_words.key, columns={**PAUSE_COLUMNS, "cue": pl.String}, doing="Reading the pauses")
def cues(shard: Shard, _: None) -> pl.DataFrame:
    words = edge_words(shard.case, None)
    # Most logs have closers of one role, if any, and the other's messages need no reading.
    closing = sorted({closer.partition(":")[0] for closer in words.filter(use="closer")["text"]})
    may_close = f"{MAY_CLOSE_SQL} AND role IN ({', '.join(map(sql_text, closing))})" if closing else "false"
    rows = shard.messages(
        f"""key, stream, created_at, pause_us, role::VARCHAR AS role,
        CASE WHEN pause_us > {to_micros(SHORTEST_PAUSE_S)} OR {may_close} THEN {BEGINNING_SQL} END AS text,
        CASE WHEN role <> 'assistant' THEN false WHEN contains(content, '?') THEN true
            WHEN contains(content, '？') THEN true ELSE contains(content, '؟') END AS asks"""
    )
    role, text = pl.col("role"), pl.col("text")
    before, turn = pl.col("before_role"), pl.col("turn_role")
    is_exchange = (role.shift(2) == "user") & (role.shift() == "assistant") & pl.col("pause_us").shift().is_not_null()
    pauses = rows.with_columns(
        before_role=role.shift(),
        before_text=text.shift(),
        asked=pl.col("asks").shift(),
        turn_role=pl.when(is_exchange).then(role.shift(2)),
        turn_text=text.shift(2),
    ).filter(pl.col("pause_us") > to_micros(SHORTEST_PAUSE_S))
    pauses = pauses.with_columns(word=first_word(role, text))

    def is_a(use: str, found: pl.Expr) -> pl.Expr:
        return found.is_in(words.filter(use=use)["text"].implode()).fill_null(False)

    def closes(role: pl.Expr, text: pl.Expr) -> pl.Expr:
        return is_a("closer", whole_message(role, pl.when(role.is_in(closing)).then(text)))

    cue = pl.coalesce(
        pl.when(test).then(pl.lit(name))
        for name, test in (
            ("opener", is_a("opener", pl.col("word"))),
            ("owed", (role == "tool") | ((role == "assistant") & before.is_in(["user", "tool"]))),
            ("closer", closes(before, pl.col("before_text"))),
            ("closer", closes(turn, pl.col("turn_text")) & ~pl.col("asked")),
            ("answer", (role == "user") & pl.col("asked")),
            ("carry_on", is_a("carry_on", pl.col("word"))),
        )
    )
    return pauses.select(*PAUSE_COLUMNS, cue=cue)


@case_step(version=1, reads=lambda _: cues.key(None), columns={"cue": pl.String, "band": pl.Int64})
def noisy_cues(case: Case, _: None) -> pl.DataFrame:
    """Each weak cue at the lengths where it fires about as often as it does between separate visits.

    An assistant that ends every visit with "Anything else?" would otherwise make each return look like an answer.
    """
    counts = case.db.frame(
        f"""SELECT {_BAND} AS band, cue, count(*) AS seen, count(*) FILTER ({starts_session(VISIT_GAP_S)}) AS returns
        FROM {cues.table(case, None)} GROUP BY ALL"""
    )
    is_noise = pl.col("cue") == "carry_on"
    if (returns := int(counts["returns"].sum())) >= _FEWEST_RETURNS:
        share = pl.col("seen") / pl.col("seen").sum().over("band")
        chance = (pl.col("returns").sum().over("cue") + 1) / returns
        is_noise = pl.col("cue").is_in(_WEAK_CUES) & (share < TIMES_LIKELIER * chance)
    return counts.filter(is_noise).select("cue", "band")


def pauses_table(case: Case) -> str:
    """SQL for key (of the row after the pause), stream, created_at, pause_us and cue, null if nothing tells."""
    noise = noisy_cues(case, None).group_by("cue").agg("band").rows()
    is_noise = " OR ".join(f"(cue = '{cue}' AND {_BAND} IN {bands})" for cue, bands in noise) or "false"
    return f"(SELECT * REPLACE (if({is_noise}, NULL, cue) AS cue) FROM {cues.table(case, None)})"
