"""Which of the stored decisions stands for which finding."""

import polars as pl

from forensics.case.case import Case
from forensics.checks.citations import finding_ids
from forensics.review.store import VERDICTS, read

_COLUMNS = ("anchor_ids", "kind", "user_id", "verdict", "note")


def standing_verdicts(case: Case, findings_sql: str, inputs: dict[str, object]) -> pl.DataFrame:
    """id, entry (of the decision), verdict and note.

    The latest decision on an id stands. Under other settings a finding may start at a row that nobody has judged and
    take in rows that somebody has. It then inherits a confirmation, but never a dismissal, which would hide the rest.
    """
    stored = read(case.folder, VERDICTS.select().with_only_columns(VERDICTS.c.entry, *VERDICTS.c[_COLUMNS]))
    latest = (
        pl.DataFrame(stored, schema={"entry": pl.Int64} | dict.fromkeys(_COLUMNS, pl.String))
        .with_columns(id=pl.col("anchor_ids").str.split(" "), note=pl.col("note").replace("", None))
        .drop("anchor_ids")
        .explode("id")
        .sort("entry")
        .with_columns(pl.col("note").forward_fill().over("id"))  # a decision without a note erases none
        .unique("id", keep="last", maintain_order=True)
    )
    confirmed = latest.filter(verdict="confirmed")
    standing = latest.select("id", "entry", "verdict", "note")
    if confirmed.is_empty():
        return standing
    covered = case.db.frame(
        f"""
        SELECT id AS new_id, kind, definition, unnest(covers) AS key FROM {findings_sql}
        SEMI JOIN confirmed USING (kind, user_id) ANTI JOIN standing USING (id) WHERE len(covers) > 1
        """,
        confirmed=confirmed.select("kind", "user_id").unique(),
        standing=standing.select("id"),
        **inputs,
    )
    inherited = (
        covered.with_columns(id=finding_ids(case, covered))
        .join(confirmed, on="id")
        .sort("entry")
        .unique("new_id", keep="last")
        .select(pl.col("new_id").alias("id"), "entry", "verdict", "note")
    )
    return pl.concat([standing, inherited])
