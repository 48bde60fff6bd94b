"""An earlier JSON export, read so that a scan can tell what is new."""

import json
from pathlib import Path
from typing import Any

import polars as pl

from forensics.config.errors import ShareableError
from forensics.config.vocabulary import GRADES, SEVERITIES
from forensics.exports.header import SCHEMA
from forensics.exports.redaction import KEY_VARIABLE, Redaction
from forensics.review.extent import with_extent
from forensics.review.findings import FindingSet

_CURE = "Write one with: forensics scan SOURCE --format json -o FILE"
# The settings that decide which findings a row gives.
_DECISIVE = ("gap_s", "profile_values", "profile_applies", "as_fetched", "semantic_model", "sample_share")
_REMEMBERED: dict[str, pl.DataType] = {
    **dict.fromkeys(("id", "grade", "severity"), pl.String()),
    "count": pl.Int64(),
    "occurrences": pl.List(pl.String),
}
# Lower is surer, or worse.
_RANKS = (
    pl.col("grade").cast(pl.Enum(GRADES)).to_physical(),
    pl.col("severity").cast(pl.Enum(SEVERITIES)).to_physical(),
)
_HAS_GROWN = pl.col("count") > pl.col("earlier")


class Baseline:
    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            document = json.loads(path.read_bytes())
            if document["schema"] > SCHEMA:
                raise ShareableError(f"The baseline {path} was written by a newer version. Upgrade to read it.")
            self._settings: dict[str, Any] = dict(document["settings"])
            self._known = pl.DataFrame([_remembered(finding) for finding in document["findings"]], _REMEMBERED)
        except OSError as error:
            raise ShareableError(f"Cannot read the baseline {path}: {error.strerror}. {_CURE}") from None
        except (ValueError, KeyError, TypeError, RecursionError, pl.exceptions.PolarsError):
            raise ShareableError(f"The baseline {path} is not the JSON export of a scan. {_CURE}") from None
        for name, allowed in (("grade", GRADES), ("severity", SEVERITIES)):
            if not self._known[name].is_in(allowed).all(ignore_nulls=False):
                raise ShareableError(f"The baseline {path} has a finding whose {name} is unknown. {_CURE}")

    def applied_to(self, findings: FindingSet) -> FindingSet:
        """A finding is known if the baseline has it at each of its turns, as sure, as severe and as often."""
        redaction, known = self._redaction(), []
        columns = ("id", "kind", "definition", "grade", "severity", "count", "at", "key", "covers")
        for batch in findings.including_dismissed().batches(columns):
            today = with_extent(findings.case, findings.selection, batch).with_columns(plain="id")
            known.append(self._among(redaction.apply(today) if redaction else today).select(id="plain"))
        return findings.against(pl.concat(known))

    def _among(self, today: pl.DataFrame) -> pl.DataFrame:
        earlier = self._known.select("id", earlier="count", has_turns=pl.col("occurrences").is_not_null())
        today = today.join(earlier.unique("id"), on="id", how="left").filter(~_HAS_GROWN.fill_null(False))
        # A baseline that lists no occurrences knows a finding by its id and count alone.
        own = pl.when(~pl.col("has_turns")).then(pl.concat_list("id")).otherwise("occurrences")
        wanted = today.select("plain", *_RANKS, turn=own).explode("turn")
        turns = self._known.select(*_RANKS, turn=pl.coalesce("occurrences", pl.concat_list("id"))).explode("turn")
        pairs = wanted.join(turns.group_by("turn").min(), on="turn", how="left", suffix="_then")
        is_known = (pl.col("grade") >= pl.col("grade_then")) & (pl.col("severity") >= pl.col("severity_then"))
        return today.join(pairs.filter(~is_known.fill_null(False)), on="plain", how="anti")

    def _redaction(self) -> Redaction | None:
        if not (key_id := self._settings.get("redaction_key")):
            return None
        redaction = Redaction.with_own_key()
        if key_id != redaction.key_id:
            raise ShareableError(
                f"The baseline {self._path} was redacted with another key, so its findings cannot be recognised. "
                f"Set {KEY_VARIABLE} to the same secret for both scans, or keep a baseline without --redact."
            )
        return redaction

    def warnings(self, settings: dict[str, Any]) -> list[str]:
        """`settings` are those in the header of today's export."""
        if all(self._settings.get(name) == settings[name] for name in _DECISIVE):
            return []
        return [
            "The baseline was made with another gap or profile, or other options, so some findings may be "
            "new for that reason alone."
        ]


def _remembered(finding: dict[str, Any]) -> dict[str, Any]:
    required = {name: finding[name] for name in ("id", "grade", "severity", "count")}
    return required | {"occurrences": finding.get("occurrences")}
