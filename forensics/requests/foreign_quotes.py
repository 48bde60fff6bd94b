"""Another person's sentences inside a request's own text: its system prompt, a summary, or folded history."""

import polars as pl

from forensics.case.case import Case
from forensics.case.steps import case_step
from forensics.config.settings import Rules
from forensics.requests.alignment import alignment_reads, all_aligned
from forensics.requests.linking import words
from forensics.text.sentences import sentences

# A sentence is looked up by its first words, and then compared whole. Two people write a shorter one by chance.
_OPENING_WORDS = 5
_LEAST_BYTES = 40
_BATCH_ROWS = 20_000
_QUOTES = {"item": pl.Int32, "foreign_key": pl.Int64, "sentence": pl.String, "is_question": pl.Boolean}


@case_step(
    version=1,
    columns=dict.fromkeys(("key", "request", "foreign_key"), pl.Int64),
    reads=alignment_reads,
    doing="Looking for other users' words in prompts",
)
def foreign_quotes(case: Case, rules: Rules) -> pl.DataFrame:
    """The turns whose request quotes a row that one other person wrote, and wrote before any prompt held it."""
    uses = f"""(SELECT key, request, person, created_at, unnest(own_items) AS item
        FROM {all_aligned(case, rules)} WHERE key IS NOT NULL AND request >= 0)"""
    # What was sent before a row was written cannot quote it, which spares most apps the search.
    latest = case.db.value(
        f"SELECT max(sent) FROM (SELECT coalesce(min(created_at), 'infinity') AS sent FROM {uses} GROUP BY item)"
    )
    quotes = pl.DataFrame(schema=_QUOTES)
    if latest and case.db.value("SELECT count(DISTINCT person) FROM streams") > 1:
        quotes = _quotes(case, uses, _openings(case, latest))
    found = case.db.frame(
        f"""WITH held AS (
            SELECT sentence, min(foreign_key) AS foreign_key, min(person) AS owner, min(created_at) AS written,
                bool_or(is_question) AS is_question
            FROM quotes JOIN messages ON key = foreign_key JOIN streams USING (stream)
            GROUP BY sentence HAVING count(DISTINCT person) = 1
        ), sent AS (
            SELECT *, min(created_at) OVER (PARTITION BY sentence) AS first_sent
            FROM {uses} JOIN (SELECT DISTINCT item, sentence FROM quotes) USING (item) JOIN held USING (sentence)
        )
        SELECT key, request, foreign_key, sentence, is_question, person, owner FROM sent
        WHERE person <> owner
            AND coalesce(written <= first_sent + INTERVAL 1 MINUTE AND written <= created_at, true)""",
        quotes=quotes,
    )
    # One question may be a help page's heading, which somebody has typed word for word.
    is_telling = (~pl.col("is_question")).any() | (pl.col("sentence").n_unique() > 1)
    found = _never_written_by_others(case, found).filter(is_telling.over("request", "owner"))
    return found.select("key", "request", "foreign_key").unique().sort(pl.all())


def _own_sentences(rows: pl.DataFrame) -> pl.DataFrame:
    split = sentences(rows["content"])
    return split.select(
        foreign_key=rows["key"].gather(split["row"]),
        sentence=words(pl.col("text")),
        is_question=pl.col("text").str.contains("[?？]"),
    ).filter(pl.col("sentence").str.len_bytes() >= _LEAST_BYTES)


def _runs(texts: pl.Series) -> pl.DataFrame:
    """`row`, and the hash of each run of _OPENING_WORDS words in the texts, in order."""
    split = texts.str.strip_chars().str.split(" ").alias("word").to_frame().with_row_index("row").explode("word")
    row, hashed = pl.col("row"), pl.col("hashed")
    run = pl.struct(hashed.shift(-step).alias(str(step)) for step in range(_OPENING_WORDS)).hash()
    split = split.select("row", hashed=pl.col("word").hash())
    return split.select("row", run=pl.when(row.shift(1 - _OPENING_WORDS) == row).then(run)).drop_nulls()


def _openings(case: Case, latest: object) -> pl.DataFrame:
    """foreign_key and run: how each long sentence of a user begins."""
    sql = "SELECT key, content FROM messages WHERE role = 'user' AND coalesce(created_at <= $latest, true)"
    found = [pl.DataFrame(schema={"foreign_key": pl.Int64, "run": pl.UInt64})]
    for rows in case.db.batches(f"{sql} AND strlen(content) >= {_LEAST_BYTES - 2}", _BATCH_ROWS, latest=latest):
        own = _own_sentences(rows)
        first = _runs(own["sentence"]).filter(pl.col("row").is_first_distinct())
        found.append(first.select(own["foreign_key"].gather(first["row"]), "run"))
    return pl.concat(found)


def _quotes(case: Case, uses: str, openings: pl.DataFrame) -> pl.DataFrame:
    # An opening that very many rows share is a stock phrase.
    openings = openings.filter(pl.len().over("run") <= 50)
    found = [pl.DataFrame(schema=_QUOTES)]
    sql = f"SELECT item, text FROM request_items WHERE item IN (SELECT item FROM {uses})"
    for items in case.db.batches(sql, _BATCH_ROWS // 20) if openings.height else ():
        # Prompts repeat most of their lines.
        lines = items.with_columns(pl.col("text").str.replace_all(r"\\n", "\n").str.split("\n")).explode("text")
        lines = lines.group_by("text").agg("item").with_columns(words(pl.col("text")))
        hits = _runs(lines["text"]).join(openings, on="run").select("row", "foreign_key").unique()
        if hits.height:
            rows = case.db.frame("SELECT key, content FROM messages WHERE key IN (FROM own)", own=hits[["foreign_key"]])
            hits = hits.hstack(lines[hits["row"]]).join(_own_sentences(rows), on="foreign_key")
            hits = hits.filter(pl.col("text").str.contains(pl.col("sentence"), literal=True))
            found.append(hits.explode("item").select(pl.col(name).cast(kind) for name, kind in _QUOTES.items()))
    return pl.concat(found)


def _never_written_by_others(case: Case, found: pl.DataFrame) -> pl.DataFrame:
    """A sentence is also that of anybody who wrote it later, or within a longer one."""
    if found.is_empty():
        return found
    owners, shared = found.select("sentence", "owner").unique(), []
    sql = "SELECT person, content FROM messages JOIN streams USING (stream) WHERE role = 'user'"
    patterns = owners["sentence"].unique().implode()
    for rows in case.db.batches(sql, _BATCH_ROWS):
        held = rows.select("person", sentence=words(pl.col("content")).str.extract_many(patterns, overlapping=True))
        shared.append(held.explode("sentence").join(owners, on="sentence").filter(pl.col("person") != pl.col("owner")))
    return found.join(pl.concat(shared), on="sentence", how="anti")
