"""What an export may show of a scan. All of it passes through here, so no format can forget to redact."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import polars as pl

from forensics.config.settings import Rules
from forensics.config.wording import counted
from forensics.diagnosis.problems import Problem, Problems
from forensics.exports.header import settings_in_words
from forensics.exports.problems import problem_record, redacted
from forensics.exports.redaction import Redaction
from forensics.exports.tables import json_rows
from forensics.replay.stored import stored_replays
from forensics.review.extent import with_extent
from forensics.review.findings import PUBLIC_COLUMNS, FindingSet
from forensics.timeline.lookup import ledger_by_key, rows_by_key

if TYPE_CHECKING:
    from forensics.replay.results import Trial

Row = dict[str, Any]

MOST_CONFIRMED_SHOWN = 50
_MOST_EVIDENCE_ROWS = 6
_LONGEST_TEXT = 1200


@dataclass(frozen=True)
class Digest:
    findings: FindingSet
    rules: Rules
    header: Row
    redaction: Redaction | None
    examples_per_problem: int

    def shown(self, frame: pl.DataFrame) -> pl.DataFrame:
        return self.redaction.apply(frame) if self.redaction else frame

    def batches(self, *more_columns: str) -> Iterator[pl.DataFrame]:
        """Every finding, worst first."""
        return map(self.shown, self.findings.batches([*self._columns, *more_columns]))

    def as_json(self) -> Iterator[pl.Series]:
        """With `last_at` and `occurrences`, by which a later scan knows the turns that were already at fault."""

        def spelled(batch: pl.DataFrame) -> pl.Series:
            whole = with_extent(self.findings.case, self.findings.selection, batch).drop("key", "covers")
            return json_rows(self.shown(whole), nested="details")

        return self.findings.texts([*self._columns, "key", "covers"], spelled)

    @property
    def _columns(self) -> list[str]:
        return [*PUBLIC_COLUMNS, *(["new"] if self.has_baseline else [])]

    @property
    def has_baseline(self) -> bool:
        return self.findings.baseline is not None

    @cached_property
    def checks(self) -> dict[str, Row]:
        return {check["kind"]: check for check in self.header["checks"]}

    @property
    def not_run(self) -> list[Row]:
        """Those that failed, those that ran but could not have fired, and those that were skipped."""
        return sorted((check for check in self.checks.values() if check["reason"]), key=lambda c: c["status"])

    @cached_property
    def problems(self) -> list[Problem]:
        problems = Problems(self.findings, self.rules).all
        return list(map(redacted, problems)) if self.redaction else problems

    def problem_records(self) -> list[Row]:
        examples = self.shown(self.examples.select("problem", "id"))
        return [problem_record(each, examples.filter(problem=each.id)["id"].to_list()) for each in self.problems]

    @cached_property
    def new(self) -> dict[str, int]:
        """By problem, the findings that the baseline lacks."""
        counts = "SELECT problem, count_if(new)::BIGINT FROM findings GROUP BY problem"
        return dict(self.findings.query(counts).iter_rows()) if self.has_baseline else {}

    @property
    def total(self) -> int:
        return sum(problem.findings for problem in self.problems)

    def of_grade(self, grade: str) -> int:
        return sum(problem.grades.get(grade, 0) for problem in self.problems)

    @property
    def is_filtered(self) -> bool:
        return bool(self.findings.filters)

    @cached_property
    def left_out(self) -> dict[str, int]:
        """By kind, the findings that are not dismissed and that the filters hide."""
        if not self.is_filtered:
            return {}
        counts = "SELECT kind, count(*) FROM findings WHERE verdict IS DISTINCT FROM 'dismissed' GROUP BY kind"
        every, listed = (dict(each.query(counts).iter_rows()) for each in (self.findings.unfiltered(), self.findings))
        return {kind: more for kind in self.checks if (more := every.get(kind, 0) - listed.get(kind, 0))}

    def found_nothing(self) -> list[Row]:
        """The checks that ran and have no finding at all, whether filtered out, dismissed or listed."""
        kinds = self.findings.unfiltered().query("SELECT DISTINCT kind FROM findings")["kind"]
        return [check for kind, check in self.checks.items() if not check["reason"] and kind not in kinds]

    @cached_property
    def dismissed(self) -> int:
        if self.findings.verdicts().is_empty() and not self.findings.problem_verdicts():
            return 0
        return self.findings.including_dismissed().where(verdict=["dismissed"]).count()

    @cached_property
    def gone(self) -> list[Row]:
        if self.findings.verdicts().is_empty() or self.is_filtered:
            return []
        # SQLAlchemy is slow to import, and most scans have no verdicts.
        from forensics.review.verdicts import Verdicts

        return self.shown(
            Verdicts(self.findings.case, self.rules, self.findings.selection).gone(self.findings)
        ).to_dicts()

    @cached_property
    def replays(self) -> list[Row]:
        shown = []
        for replay in stored_replays(self.findings.case, self.findings.selection):
            turn = pl.DataFrame([replay.model_dump(include={"message_id", "user_id"})])
            # A fine-tuned model's name holds its owner's.
            row = self.shown(turn).row(0, named=True) | {"model": "a model" if self.redaction else replay.model}
            arms = [
                {"title": arm.title, "tally": arm.tally, "trials": [self._trial(trial) for trial in arm.trials]}
                for arm in replay.arms
            ]
            rule = [(name, text) for name, text in (("holds", replay.bad), ("lacks", replay.good)) if text]
            culprits = [{"action": each["action"], "label": "", "text": None} for each in replay.culprits]
            row |= {"rule": [], "culprits": culprits} if self.redaction else {"rule": rule, "culprits": replay.culprits}
            row |= {"temperature": replay.temperature_in_words, "arms": arms}
            shown.append(row | replay.model_dump(include={"basis", "cause", "conclusion"}))
        return shown

    def _trial(self, trial: "Trial") -> Row:
        reply = None if self.redaction else trial.reply
        if self.redaction and trial.failure:  # an endpoint's reason may quote the request
            trial = trial.model_copy(update={"failure": trial.failure.partition(":")[0]})
        return {"reply": reply, "failure": trial.failure, "repeats": trial.repeats, "outcome": trial.outcome}

    def settings_in_words(self) -> dict[str, str]:
        return settings_in_words(self.header["settings"])

    def in_a_sentence(self) -> str:
        simulated = self.of_grade("simulated")
        ran = len(self.checks) - len(self.not_run)
        parts = [f"{ran} of {counted(len(self.checks), 'check')} ran and gave {counted(self.total, 'finding')}"]
        if simulated:
            parts.append(f": {self.total - simulated:,} from the export and {simulated:,} simulated")
        parts.append(f", in {counted(len(self.problems), 'problem')}." if self.problems else ".")
        if self.left_out:
            parts.append(f" Filtered out: {counted(sum(self.left_out.values()), 'more finding')}.")
        if self.has_baseline:
            parts.append(f" New since the baseline: {sum(self.new.values()):,}.")
        if self.dismissed:
            counting = "counted" if self.findings.with_dismissed else "not counted"
            parts.append(f" Dismissed, and {counting}: {self.dismissed:,}.")
        return "".join(parts)

    @cached_property
    def examples(self) -> pl.DataFrame:
        """A few findings of each problem, not yet redacted. With a baseline they are new ones."""
        source = self.findings.where(new=[True]) if self.has_baseline else self.findings
        return source.examples(self.examples_per_problem, "problem")

    @cached_property
    def featured(self) -> list[Row]:
        """The confirmed findings and the examples, each with its `evidence` rows and a count of `more_evidence`."""
        confirmed = self.findings.where(verdict=["confirmed"]).frame(MOST_CONFIRMED_SHOWN)
        chosen = pl.concat([confirmed, self.examples]).unique("id", keep="first", maintain_order=True)
        chosen = chosen.with_columns(more_evidence=pl.col("message_keys").list.len() + pl.col("ledger_keys").list.len())
        chosen = chosen.with_columns(pl.col("message_keys", "ledger_keys").list.head(_MOST_EVIDENCE_ROWS))
        keys = chosen.select(pl.col("message_keys", "ledger_keys").explode().drop_nulls().implode())
        message_keys, ledger_keys = keys.row(0)
        messages = self.messages(message_keys).rows_by_key("key", named=True, unique=True)
        ledger = ledger_by_key(self.findings.case, ledger_keys).with_columns(role=pl.lit("ledger"))
        entries = self._as_evidence(ledger).rows_by_key("key", named=True, unique=True)
        featured = self.shown(chosen).to_dicts()
        for finding in featured:
            finding["evidence"] = [
                *(entries[key] for key in finding["ledger_keys"]),
                *(messages[key] for key in finding["message_keys"]),
            ]
            finding["more_evidence"] -= len(finding["evidence"])
        return featured

    def messages(self, keys: list[int]) -> pl.DataFrame:
        """key, message_id, role, created_at, user_id, tenant_id, content and cut (characters left out)."""
        return self._as_evidence(rows_by_key(self.findings.case, keys))

    def _as_evidence(self, rows: pl.DataFrame) -> pl.DataFrame:
        rows = rows.select("key", "role", "created_at", "user_id", "tenant_id", "content", message_id="id")
        text = pl.col("content")
        cut = (text.str.len_chars().cast(pl.Int64) - _LONGEST_TEXT).clip(0).fill_null(0)
        return self.shown(rows.with_columns(text.str.head(_LONGEST_TEXT), cut=0 if self.redaction else cut))

    @staticmethod
    def owner_in_words(row: Row) -> str:
        where = ", ".join(row[name] for name in ("tenant_id", "conversation_id") if row.get(name) is not None)
        return f"{row['user_id']} ({where})" if where else str(row["user_id"])

    @staticmethod
    def cited_in_words(finding: Row, most: int = 8) -> str:
        def listed(ids: list[str]) -> str:
            return ", ".join(ids[:most]) + (f" and {len(ids) - most:,} more" if len(ids) > most else "")

        ledger = f"; ledger {listed(finding['ledger_ids'])}" if finding["ledger_ids"] else ""
        return listed(finding["message_ids"]) + ledger
