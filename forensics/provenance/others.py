"""What only the whole case can tell of a block: that the app sends it to many alike, or that it is someone else's."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import datetime
from typing import Any

import polars as pl

from forensics.case.case import Case
from forensics.case.steps import Columns, case_step
from forensics.provenance.account import VERSION, Given, calls, own_blocks
from forensics.provenance.origins import FEWEST_OPENINGS, FIELD, LONGEST_RECALL
from forensics.text.embedding import Model, open_model
from forensics.text.matching import Stems, blended, flat_column, only, stems
from forensics.text.sentences import sentences
from forensics.text.statements import NOTE_ON_THE_USER, SIDES, is_question, refers_to_self, statements

# A sentence is looked up by its first words, and then compared whole. Many people write any shorter one.
_OPENING_WORDS, _LEAST_BYTES = 4, 20
# In other words, another's row must account for so much of a block, and for so much more than anyone else's does.
_MIN_OVERLAP, _LEAD = 0.4, 0.15
# A block of which the user's own row accounts for this much is theirs.
_OWN_ENOUGH = 0.6
_FEWEST_WORDS = 3
# Only a word that few people use leads to a row. That keeps the search in step with the number of people.
_MOST_PEOPLE = 20
# What many could have said accuses nobody, so one of the words must be used by two people at most, or this share.
_FEW_SHARE = 0.05
_BATCH_ROWS = 20_000
# Of the memory limit, what a text and its words take. The rows are read again for each batch of texts.
_BYTES_PER_TEXT = 2000
_RESULTS = "SELECT item FROM request_items WHERE role = 'tool'"  # unlike a call's arguments, which a model wrote
_FOUND: Columns = {
    "person": pl.Int32,
    "block": pl.Int64,
    **dict.fromkeys(("origin", "method"), pl.String),
    "score": pl.Float64,
    "source": pl.Int64,
    "owner": pl.Int32,
}


# Sent to many alike. With one user there is nothing to compare, but instructions are there from the start.
_IS_COMMON = """people >= 3 OR standing >= 2 OR (role = 'system' AND NOT is_listed AND (
    people = 2 AND {everyone} = 2 OR {everyone} = 1 AND is_standing AND heading = ''))"""
_SPREAD = """(SELECT * EXCLUDE (items), items[1] AS item, count(*) OVER alike AS people,
        count(coalesce(source, via)) OVER alike AS traced,
        count(*) FILTER (is_standing) OVER alike AS standing, min(first_sent) OVER alike AS first_anywhere
    FROM {blocks} WINDOW alike AS (PARTITION BY hash(text)))"""
# A block is also another's if it goes back to a row of theirs, and to nothing of the person who got it later.
_CLAIMED = """
    WITH claimed AS MATERIALIZED (
        SELECT person, block, 'other_user' AS origin, c.* EXCLUDE (text) FROM {wanted} b JOIN (
            SELECT text, method, score, source, owner, quote FROM claims
            UNION ALL SELECT text, coalesce(method, 'contained'), score, source, person, NULL FROM {blocks}
            WHERE traced = 1 AND people > 1 AND first_sent = first_anywhere AND role <> 'tool'
                AND (via IS NOT NULL OR (source IS NOT NULL AND is_listed AND score >= 0.5))
                AND len(string_split(text, ' ')) > 4
        ) c USING (text)
        WHERE c.owner <> person AND (c.method IN ('exact', 'contained', 'named') OR c.score >= b.score + {lead})
    ), own AS (
        SELECT person, regexp_replace(lower(content), '[^\\pL\\pN]+', '', 'g') AS content
        FROM messages JOIN streams USING (stream) WHERE role = 'user' AND person IN (SELECT person FROM claimed)
    )
    SELECT * EXCLUDE (quote) FROM claimed ANTI JOIN own
        ON own.person = claimed.person AND contains(content, regexp_replace(quote, '[^\\pL\\pN]+', '', 'g'))
    ORDER BY person, block, method = 'named', score DESC, source"""


@case_step(version=VERSION, columns=_FOUND, reads=own_blocks.key, doing="Looking for other users' words in prompts")
def case_origins(case: Case, given: Given) -> pl.DataFrame:
    """The blocks whose origin is `app` or `other_user`, by person."""
    calls.table(case, given)
    is_common = _IS_COMMON.format(everyone=case.db.value("SELECT count(DISTINCT person) FROM requests"))
    blocks = f"(SELECT *, {is_common} AS is_common FROM {_SPREAD.format(blocks=own_blocks.table(case, given))})"
    app = case.db.frame(
        f"""SELECT person, block, 'app' AS origin FROM {blocks} WHERE is_common AND role <> 'tool' AND via IS NULL
            AND (method IS NULL OR (traced * 2 < people AND method NOT IN ('exact', 'contained')))"""
    )
    has_others = case.db.value("SELECT min(person) < max(person) FROM streams")
    foreign = [_foreign(case, blocks, given)] if has_others else []
    origins = pl.concat([pl.DataFrame(schema=_FOUND), *foreign, app], how="diagonal_relaxed")
    return origins.unique(["person", "block"], keep="first", maintain_order=True).sort("person", "block")


def _foreign(case: Case, blocks: str, given: Given) -> pl.DataFrame:
    """What is sent to many is looked at once. Titles, a model's words and a tool's data are sought word for word."""
    wanted = f"(FROM {blocks} WHERE score < {_OWN_ENOUGH} AND coalesce(method, '') NOT IN ('exact', 'contained'))"
    distinct = f"""SELECT text, min(first_anywhere) AS sent,
            bool_and(role = 'assistant') AS is_models,
            bool_and(role = 'user' AND NOT is_listed AND heading = '') AS is_users,
            bool_or(is_common OR role = 'assistant' OR ends_with(text, ':')
                OR (role = 'tool' AND NOT (regexp_matches(text, $note) AND item IN ({_RESULTS})))) AS is_verbatim
        FROM {wanted} WHERE strlen(text) >= {_LEAST_BYTES} GROUP BY text"""
    claims, short = [], []
    for batch in case.db.batches(distinct, case.db.memory_limit_bytes() // _BYTES_PER_TEXT, note=NOTE_ON_THE_USER):
        texts = batch.with_row_index("number")
        claims += [_with_text(claim(case, texts), texts) for claim in (_quoted, _named) if texts.height]
        short.append(batch.filter(~pl.col("is_verbatim"), pl.col("text").str.len_bytes() < LONGEST_RECALL // 4))
    if not claims:
        return pl.DataFrame(schema=_FOUND)
    model, notes = given.model and open_model(given.model), pl.concat(short).sort("text").with_row_index("number")
    # An app rewords what it notes of a user. Talk is passed on as it was written, and customers talk alike.
    is_talk = [is_question(text) or (own and refers_to_self(text)) for text, own in notes["text", "is_users"].rows()]
    notes = notes.filter(~pl.Series(is_talk, dtype=pl.Boolean))
    claims.append(_with_text(_reworded(case, notes, model if isinstance(model, Model) else None), notes))
    found = pl.concat(claims, how="diagonal_relaxed")
    if found.is_empty() and not case.db.value(f"SELECT 1 FROM {blocks} WHERE traced = 1 AND people > 1 LIMIT 1"):
        return pl.DataFrame(schema=_FOUND)
    return case.db.frame(_CLAIMED.format(wanted=wanted, blocks=blocks, lead=_LEAD), claims=found)


def _with_text(claims: pl.DataFrame, texts: pl.DataFrame) -> pl.DataFrame:
    return claims.join(texts.select("number", "text"), on="number")


def _rows(case: Case, where: str, **inputs: object) -> Iterator[pl.DataFrame]:
    return case.db.batches(
        f"""SELECT key, person, role::VARCHAR AS role, created_at, content FROM messages JOIN streams USING (stream)
        WHERE {where}""",
        _BATCH_ROWS,
        **inputs,
    )


def _until(texts: pl.DataFrame) -> datetime:
    """What was sent before a row was written cannot come from it, which spares most apps the search."""
    latest = texts.select((pl.col("sent") + pl.duration(minutes=1)).max()).item()
    return datetime.max if latest is None or texts["sent"].null_count() else latest


def _runs(flat_texts: pl.Series) -> pl.DataFrame:
    """`row`, and the hash of each run of words in the texts, in order. A shorter text is one run."""
    words = flat_texts.str.strip_chars().str.split(" ").to_frame("word").with_row_index("row").explode("word")
    row, word = pl.col("row"), pl.col("word").hash()
    later = [
        pl.when(row.shift(-n) == row).then(word.shift(-n)).fill_null(0).alias(str(n)) for n in range(_OPENING_WORDS)
    ]
    is_whole = (row.shift(1 - _OPENING_WORDS) == row) | row.is_first_distinct()
    return words.select("row", run=pl.struct(later).hash(), is_whole=is_whole).filter("is_whole").drop("is_whole")


def _quoted(case: Case, texts: pl.DataFrame) -> pl.DataFrame:
    """Texts that hold a sentence which one person alone ever wrote or was told, and before any prompt had it."""
    texts = texts.with_columns(flat=flat_column(pl.col("text").str.replace_all(r"\\[nrt]", " ")))
    spoken = "role IN ('user', 'assistant') AND coalesce(created_at <= $until, true)"
    hits = _sentences_in(case, texts, spoken, until=_until(texts))
    if hits.height:
        later = "role IN ('user', 'assistant') AND created_at > $until"
        hits = hits.vstack(_sentences_in(case, texts.join(hits, on="number", how="semi"), later, until=_until(texts)))
    # An app may store a user's message a little after it sent it. A reply that copies a document comes after it.
    slack = pl.when(role="user").then(pl.duration(minutes=1)).otherwise(pl.duration(microseconds=-1))
    first = hits.sort("created_at", "key").filter(pl.col("person").n_unique().over("sentence") == 1)
    first = first.unique(["number", "sentence"], keep="first", maintain_order=True)
    first = first.filter((pl.col("created_at") <= pl.col("sent") + slack).fill_null(True))
    # A model opens its sentences alike for everyone, and passes on the data that tools give to everyone.
    first = first.join(texts.select("number", "text", "is_models"), on="number", maintain_order="left")
    is_alike = pl.col("is_models") & (pl.col("flat") != pl.col("sentence"))
    first = first.filter((pl.col("role") == "user") | ~(is_alike | pl.col("text").str.contains(f"^{FIELD.pattern}$")))
    method = pl.when(pl.col("flat") == pl.col("sentence")).then(pl.lit("exact")).otherwise(pl.lit("contained"))
    return first.select("number", method=method, score=pl.lit(1.0), source="key", owner="person", quote="sentence")


def _sentences_in(case: Case, texts: pl.DataFrame, where: str, **inputs: object) -> pl.DataFrame:
    runs, found = _runs(texts["flat"]).unique(), []
    for rows in _rows(case, where if texts.height else f"false AND {where}", **inputs):
        split = sentences(rows["content"])
        split = rows.drop("content")[split["row"]].with_columns(
            sentence=split.select(flat_column(pl.col("text"))).to_series()
        )
        split = split.filter(pl.col("sentence").str.len_bytes() >= _LEAST_BYTES)
        pairs = split.with_columns(
            _runs(split["sentence"]).unique("row", keep="first", maintain_order=True)["run"]
        ).join(runs, on="run")
        pairs = pairs.drop("run", "row").hstack(texts.select("number", "flat", "sent")[pairs["row"]])
        found.append(pairs.filter(pl.col("flat").str.contains(pl.col("sentence"), literal=True)))
    schema: Columns = {
        "key": pl.Int64,
        "person": pl.Int32,
        "role": pl.String,
        "created_at": pl.Datetime("us"),
        "sentence": pl.String,
    }
    return pl.concat([pl.DataFrame(schema=schema).hstack(texts.select("number", "flat", "sent").clear()), *found])


def _named(case: Case, texts: pl.DataFrame) -> pl.DataFrame:
    """Texts that hold a user's id. One that is a plain word must not be a word that others use."""
    tokens = texts.select(
        "number", "text", token=pl.col("text").str.to_lowercase().str.extract_all(r"\w(?:[\w.@+-]*\w)?")
    )
    return case.db.frame(
        """WITH ids AS (
            SELECT lower(user_id) AS token, min(person) AS owner, regexp_matches(token, '[0-9@_]') AS is_code
            FROM streams WHERE regexp_matches(user_id, '\\pL') AND length(user_id) > 3
            GROUP BY token HAVING count(DISTINCT person) = 1
        ), hits AS MATERIALIZED (
            FROM (SELECT DISTINCT number, text, unnest(token) AS token FROM tokens) JOIN ids USING (token)
            WHERE is_code OR regexp_matches(text, '["''=]' || regexp_escape(token) || '\\b')
                OR regexp_matches(text, '\\w ' || upper(token[1]) || regexp_escape(token[2:]) || '\\b')
        ), used AS (
            SELECT DISTINCT token FROM (SELECT DISTINCT token, owner FROM hits LIMIT 1000)
            JOIN (SELECT person, content FROM messages JOIN streams USING (stream)
                WHERE role = 'user' AND EXISTS (FROM hits))
            ON person <> owner AND contains(lower(content), token)
            WHERE regexp_matches(lower(content), '\\b' || regexp_escape(token) || '\\b')
        )
        SELECT number, 'named' AS method, 1.0::DOUBLE AS score, NULL::BIGINT AS source, min(owner) AS owner
        FROM hits ANTI JOIN used USING (token) GROUP BY number HAVING count(DISTINCT owner) = 1""",
        tokens=tokens,
    )


def _reworded(case: Case, texts: pl.DataFrame, model: Model | None) -> pl.DataFrame:
    """Texts that one person's statement accounts for, and nobody else's comes near."""
    openers = Counter(stem for text in texts["text"] for stem in stems(text.split(maxsplit=1)[0]))
    frame = {stem for stem, times in openers.items() if times >= FEWEST_OPENINGS}
    wanted = [
        (number, text, words, sent)
        for number, text, sent in texts.select("number", "text", "sent").iter_rows()
        if len(words := stems(text) - (frame & stems(text.split(maxsplit=1)[0])) - SIDES) >= _FEWEST_WORDS
    ]
    index = _Statements(case, frozenset().union(*(each[2] for each in wanted)), _until(texts)) if wanted else None
    found = [(each[0], *claim) for each in wanted if index and (claim := index.claim(*each[1:], model))]
    schema: Columns = {
        "number": pl.UInt32,
        "method": pl.String,
        "score": pl.Float64,
        "source": pl.Int64,
        "owner": pl.Int32,
    }
    return pl.DataFrame(found, schema, orient="row")


class _Statements:
    """Users' statements by their words, of which only the `wanted` ones are kept."""

    def __init__(self, case: Case, wanted: Stems, until: datetime) -> None:
        self._case, self._total, self._counts = case, 0, Counter[str]()
        self._few = max(2, min(_MOST_PEOPLE, _FEW_SHARE * case.db.value("SELECT max(person) FROM streams")))
        self._people: dict[str, set[int]] = defaultdict(set)
        self._holders: dict[str, list[tuple[int, int, Any, Stems]]] = defaultdict(list)
        for rows in _rows(case, "role = 'user' AND coalesce(created_at <= $until, true)", until=until):
            self._total += rows.height
            for key, person, _, at, content in rows.iter_rows():
                words = stems(" ".join(statements(content[:LONGEST_RECALL]))) & wanted
                self._counts.update(words)
                for stem in words if len(words) > 1 else ():
                    if len(people := self._people[stem]) <= _MOST_PEOPLE:
                        people.add(person)
                        self._holders[stem].append((key, person, at, words))
                    else:
                        self._holders.pop(stem, None)

    def claim(self, text: str, words: Stems, sent: Any, model: Model | None) -> tuple[str, float, int, int] | None:
        weights = {
            stem: math.log((self._total + 8) / (self._counts[stem] + 0.5)) for stem in words if self._counts[stem]
        }
        whole = math.fsum(weights.values()) + (len(words) - len(weights)) * math.log(self._total + 8) / 2
        rows = {
            row
            for stem in weights
            if len(self._people.get(stem, ())) <= _MOST_PEOPLE
            for row in self._holders.get(stem, ())
        }
        scored = [
            (math.fsum(weights[stem] for stem in own & words) / whole, key, person, own & words)
            for key, person, at, own in rows
            if not (at and sent and at >= sent) and len(own & words) > 1
        ]
        scored = sorted(scored, key=lambda each: each[:2], reverse=True)[:10]
        if model and scored:
            keys = [key for _, key, _, _ in scored]
            contents = dict(self._case.db.rows("SELECT key, content FROM messages WHERE key IN $keys", keys=keys))
            vectors = model.embed([only(text, words), *(contents[key] for key in keys)])
            scored = sorted(
                (
                    (max(each[0], blended(each[0], float(cosine))), *each[1:])
                    for each, cosine in zip(scored, vectors[1:] @ vectors[0], strict=True)
                ),
                reverse=True,
            )
        if not scored:
            return None
        score, key, person, shared = scored[0]
        is_own = any(len(self._people[stem]) <= self._few for stem in shared)
        rival = max((each[0] for each in scored if each[2] != person), default=0)
        is_telling = score >= max(_MIN_OVERLAP, rival + _LEAD / 2) and len(shared) >= _FEWEST_WORDS and is_own
        return ("meaning" if model else "words", round(score, 4), key, person) if is_telling else None
