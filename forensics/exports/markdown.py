"""Findings as Markdown, for a ticket or a pull request.

The export's text is always set as code: escaping would still let a renderer link addresses and notify @names.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import IO

import polars as pl

from forensics.config.vocabulary import GRADE_MEANINGS
from forensics.exports.digest import Digest, Row
from forensics.exports.tables import iso, with_iso_times

_PUNCTUATION = r"([\\`*_\[\]<>|&~#$@{}])"


def write_markdown(digest: Digest, out: IO[bytes]) -> None:
    sections = (_summary, _evidence, _gone, _not_run, _settings)
    out.write("".join(f"{block}\n\n" for section in sections for block in section(digest)).encode())
    if digest.total:
        _write_list(digest, out)


def _summary(digest: Digest) -> Iterator[str]:
    yield "# Findings" + (f" in {_code(digest.header['case'])}" if digest.header["case"] else "")
    yield digest.in_a_sentence()
    yield from (f"Warning: {_code(warning)}" for warning in digest.header["warnings"])
    if digest.problems:
        rows = (
            [_prose(cell) for cell in (each.title, each.grade, each.counts_in_words(), each.reach_in_words())]
            for each in digest.problems
        )
        yield _table(["Problem", "Grade", "Findings", "Affects"], rows)
        yield "\n".join(f"- **{grade}**: {meaning}" for grade, meaning in GRADE_MEANINGS.items())


def _evidence(digest: Digest) -> Iterator[str]:
    for problem in digest.problems:
        yield f"## {_prose(problem.title)} ({_code(problem.id)})" + (f": {problem.verdict}" if problem.verdict else "")
        yield f"{_prose(digest.checks[problem.kind]['meaning'])} **Cure:** {_prose(problem.cure)}"
        yield from map(_code, problem.dates_in_words())
        if symptoms := problem.symptoms_in_words():
            yield _prose(symptoms)
        if problem.note:
            yield f"Note:\n\n{_block(problem.note)}"
        for finding in digest.featured:
            if finding["problem"] == problem.id:
                yield from _finding(finding)


def _finding(finding: Row) -> Iterator[str]:
    yield f"### {_code(finding['id'])}, {finding['grade']}, {finding['verdict'] or 'not reviewed'}"
    owner, cited = Digest.owner_in_words(finding), Digest.cited_in_words(finding)
    yield f"{_prose(finding['summary'])} User {_code(owner)}, rows {_code(cited)}."
    if finding["note"]:
        yield f"Note:\n\n{_block(finding['note'])}"
    for row in finding["evidence"]:
        yield f"{row['role'].capitalize()} {_code(row['message_id'])}" + (
            f", {iso(row['created_at'])}" if row["created_at"] else ""
        )
        if row["content"]:
            yield _block(row["content"] + (f"… ({row['cut']:,} more characters)" if row["cut"] else ""))


def _gone(digest: Digest) -> Iterator[str]:
    if digest.gone:
        yield "## Verdicts whose finding has gone"
        yield "\n".join(
            f"- {row['verdict'] or 'open'}: {_code(row['kind'])}, user {_code(Digest.owner_in_words(row))}, "
            f"rows {_code(Digest.cited_in_words(row))}. {_code(row['note']) if row['note'] else ''}".rstrip()
            for row in digest.gone
        )


def _not_run(digest: Digest) -> Iterator[str]:
    if digest.not_run:
        yield "## Checks that could not run"
        yield "\n".join(f"- {_prose(c['title'])}: {c['status']}, {_code(c['reason'])}" for c in digest.not_run)


def _settings(digest: Digest) -> Iterator[str]:
    yield "## Settings and sources"
    yield "\n".join(f"- {label}: {_code(phrase)}" for label, phrase in digest.settings_in_words().items())
    yield "\n".join(
        f"- Source of {source['table']}: {_code(source['name'])}, SHA-256 {_code(source['sha256'] or 'not known')}"
        for source in digest.header["sources"]
    )


def _write_list(digest: Digest, out: IO[bytes]) -> None:
    """A list, since a table's cell cannot hold every text as code."""
    out.write(b"## All findings\n\n")
    owner = pl.concat_str("user_id", "tenant_id", "conversation_id", separator=", ", ignore_nulls=True)
    ledger = pl.when(pl.col("ledger_ids").list.len() > 0).then("; ledger " + pl.col("ledger_ids").list.join(", "))
    rows = pl.concat_str(pl.col("message_ids").list.join(", "), ledger, ignore_nulls=True)
    new = [pl.when("new").then(pl.lit("new"))] if digest.has_baseline else []
    facts = pl.concat_str("grade", "severity", "verdict", *new, "at", separator=", ", ignore_nulls=True)
    line = pl.format(
        "- `{}` `{}` ({}). {} User {}, rows {}.{}\n",
        *("id", "kind", facts, pl.col("summary").str.replace_all(_PUNCTUATION, r"\$1")),
        *(_code_column(owner), _code_column(rows), (" Note: " + _code_column(pl.col("note"))).fill_null("")),
    )
    for batch in digest.batches():
        out.write(with_iso_times(batch).select(line.str.join("")).item().encode())


def _table(headers: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (headers, ["---"] * len(headers), *rows))


def _prose(text: str) -> str:
    """The product's own words, which may name a setting with underscores."""
    return re.sub(_PUNCTUATION, r"\\\1", text)


def _fence(text: str, shortest: int) -> str:
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", text))])


def _code(text: str) -> str:
    line, fence = re.sub(r"[\r\n]", " ", text), _fence(text, 1)
    return f"`{line}`" if line and fence == "`" else f"{fence} {line} {fence}"


def _code_column(text: pl.Expr) -> pl.Expr:
    """`_code` for a column. A fence of all the text's backticks and one more is longer than any run in it."""
    line = text.str.replace_all(r"[\r\n]", " ")
    fence = line.str.replace_all("[^`]+", "") + "`"
    return pl.when((fence == "`") & (line != "")).then("`" + line + "`").otherwise(fence + " " + line + " " + fence)


def _block(text: str) -> str:
    fence = _fence(text, 3)
    return f"{fence}text\n{text}\n{fence}"
