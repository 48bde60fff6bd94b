"""A scan's findings in each format."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any, Literal

import polars as pl

from forensics.case.case import Case
from forensics.case.study import Study
from forensics.config.errors import ForensicsError
from forensics.config.settings import Rules
from forensics.exports.baseline import Baseline
from forensics.exports.digest import Digest
from forensics.exports.header import header
from forensics.exports.redaction import Redaction
from forensics.exports.tables import write_csv, write_json_rows, write_parquet
from forensics.provenance.tables import unchecked_warning
from forensics.review.findings import FindingSet
from forensics.text.embedding import semantic_warnings

Format = Literal["json", "csv", "markdown", "parquet", "html"]

EXAMPLES_PER_PROBLEM = 3
_MOST_HASHES_IN_A_CELL = 8


class Exporter(Study):
    def digest(self, findings: FindingSet, *, redact: bool = False, examples: int = EXAMPLES_PER_PROBLEM) -> Digest:
        redaction = Redaction.with_own_key() if redact else None
        described = header(findings, self.rules, self.warnings(redact=redact), redaction)
        return Digest(findings, self.rules, described, redaction, examples)

    def baseline(self, path: Path) -> Baseline:
        return Baseline(path)

    def warnings(self, *, redact: bool = False) -> list[str]:
        """What limits a scan, besides the checks that could not run."""
        of_model = semantic_warnings(self.rules)
        if redact:  # the reason that follows may name a folder
            of_model = [warning.partition(". ")[0] + "." for warning in of_model]
        return [warning for warning in (_of_requests(self.case, self.rules), *of_model) if warning]

    def write(self, digest: Digest, format: Format, out: IO[bytes]) -> None:
        """The same case, settings and verdicts give the same bytes."""
        if format == "json":
            write_json_rows(_head(digest), "findings", digest.as_json(), out)
        elif format == "csv":
            write_csv(_with_settings(digest), out)
        elif format == "parquet":
            write_parquet(digest.batches("excerpt"), out, {"forensics": json.dumps(digest.header)})
        elif format == "markdown":
            from forensics.exports.markdown import write_markdown

            write_markdown(digest, out)
        else:
            from forensics.exports.report import report

            out.write(report(digest).encode())


def _of_requests(case: Case, rules: Rules) -> str | None:
    try:
        return unchecked_warning(case, rules)
    except (ForensicsError, OSError):
        raise
    # The checks on requests have met the same crash and report it. It must not cost the others their findings.
    except (Exception, pl.exceptions.PanicException):
        return "Reading the requests crashed, so none was checked."


def _head(digest: Digest) -> dict[str, Any]:
    return digest.header | {
        "dismissed": digest.dismissed,
        "filtered_out": sum(digest.left_out.values()),
        "verdicts_without_finding": digest.gone,
        "problems": digest.problem_records(),
    }


def _with_settings(digest: Digest) -> Iterator[pl.DataFrame]:
    """CSV has no place for a header, so each row says what produced it."""
    settings = digest.header["settings"]
    hashes = list(dict.fromkeys(source["sha256"] for source in digest.header["sources"] if source["sha256"]))
    more = len(hashes) - _MOST_HASHES_IN_A_CELL
    constants = {
        "gap_s": settings["gap_s"],
        "profile": settings["profile"],
        "settings": "; ".join(f"{label}: {phrase}" for label, phrase in digest.settings_in_words().items()),
        "source_sha256": " ".join(hashes[:_MOST_HASHES_IN_A_CELL]) + (f" and {more} more" if more > 0 else ""),
    }
    for batch in digest.batches("excerpt"):
        yield batch.with_columns(**{name: pl.lit(value) for name, value in constants.items()})
