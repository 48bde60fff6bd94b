"""An earlier JSON export, read so that a scan can tell what is new."""

import json
from pathlib import Path
from typing import Any

import polars as pl

from forensics.config.errors import ForensicsError
from forensics.config.vocabulary import GRADES
from forensics.exports.header import SCHEMA
from forensics.exports.redaction import KEY_VARIABLE, Redaction
from forensics.review.findings import FindingSet

_CURE = "Write one with: forensics scan SOURCE --format json -o FILE"
# The settings that decide which findings a row gives.
_DECISIVE = ("gap_s", "profile_values", "profile_applies", "as_fetched", "semantic_model", "sample_share")


class Baseline:
    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            document = json.loads(path.read_bytes())
            if document["schema"] > SCHEMA:
                raise ForensicsError(f"The baseline {path} was written by a newer version. Upgrade to read it.")
            self._settings: dict[str, Any] = dict(document["settings"])
            known = {name: [finding[name] for finding in document["findings"]] for name in ("id", "grade")}
            self._known = pl.DataFrame(known, schema={"id": pl.String, "grade": pl.String})
        except OSError as error:
            raise ForensicsError(f"Cannot read the baseline {path}: {error.strerror}. {_CURE}") from None
        except (ValueError, KeyError, TypeError, RecursionError):
            raise ForensicsError(f"The baseline {path} is not the JSON export of a scan. {_CURE}") from None
        if not self._known["grade"].is_in(GRADES).all(ignore_nulls=False):
            raise ForensicsError(f"The baseline {path} has a finding whose grade is unknown. {_CURE}")

    def applied_to(self, findings: FindingSet) -> FindingSet:
        if not (key_id := self._settings.get("redaction_key")):
            return findings.against(self._known)
        redaction = Redaction.with_own_key()
        if key_id != redaction.key_id:
            raise ForensicsError(
                f"The baseline {self._path} was redacted with another key, so its findings cannot be recognised. "
                f"Set {KEY_VARIABLE} to the same secret for both scans, or keep a baseline without --redact."
            )
        today = findings.including_dismissed().query("SELECT id, id AS plain FROM findings")
        return findings.against(redaction.apply(today).join(self._known, on="id").select("grade", id="plain"))

    def warnings(self, settings: dict[str, Any]) -> list[str]:
        """`settings` are those in the header of today's export."""
        if all(self._settings.get(name) == settings[name] for name in _DECISIVE):
            return []
        return [
            "The baseline was made with another gap or profile, or other options, so some findings may be "
            "new for that reason alone."
        ]
