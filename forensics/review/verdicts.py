"""Confirming and dismissing findings, and listing what was decided."""

from collections.abc import Iterator
from typing import Any, Literal

import polars as pl
from sqlalchemy import func

from forensics.case.study import Study
from forensics.checks.citations import finding_ids
from forensics.config.progress import report_progress
from forensics.config.selection import Selection
from forensics.review.findings import FindingSet
from forensics.review.store import VERDICTS, Receipt, added, read, writing

Verdict = Literal["confirmed", "dismissed"]

# What is kept of a finding beside its verdict, to list it by once it has gone.
_KEPT: dict[str, pl.DataType] = {
    **dict.fromkeys(("id", "kind", "grade", "severity", "tenant_id", "user_id", "conversation_id"), pl.String()),
    "at": pl.Datetime("us"),
    "message_ids": pl.List(pl.String),
    "ledger_ids": pl.List(pl.String),
    "count": pl.Int64(),
    "summary": pl.String(),
    "definition": pl.String(),
    "gap_s": pl.Float64(),
    "profile": pl.String(),
}
_DECISION = {"entry": pl.Int64, **dict.fromkeys(("written_at", "verdict", "note", "finding"), pl.String)}


class Verdicts(Study):
    def decide(self, findings: FindingSet, verdict: Verdict | None, note: str = "") -> int:
        """Give all of these findings a verdict, or with None reopen them, all or nothing. Returns how many."""
        return self.record(findings, verdict, note).count

    def record(self, findings: FindingSet, verdict: Verdict | None, note: str = "") -> Receipt:
        """As `decide`, with what it takes to undo it."""
        columns = [name for name in _KEPT if name not in ("gap_s", "profile")]
        total = findings.count()  # also reads the verdicts so far, before the store is locked

        def decisions() -> Iterator[list[dict[str, Any]]]:
            done = 0
            for batch in findings.batches([*columns, "key", "covers"]):
                batch = findings.as_filed(batch)
                report_progress("Storing the verdicts", done / max(total, 1))
                yield [row | {"verdict": verdict, "note": note.strip()} for row in self._as_stored(batch).to_dicts()]
                done += batch.height

        with writing(self.case.folder) as store:
            return added(store, VERDICTS, decisions())

    def history(self, finding: dict[str, Any]) -> list[dict[str, Any]]:
        """written_at, verdict and note of every decision at a finding's anchor, oldest first."""
        named = func.instr(" " + VERDICTS.c.anchor_ids + " ", f" {finding['id']} ") > 0
        query = VERDICTS.select().with_only_columns(VERDICTS.c.written_at, VERDICTS.c.verdict, VERDICTS.c.note)
        return read(self.case.folder, query.where(VERDICTS.c.kind == finding["kind"], named).order_by("entry"))

    def gone(self, findings: FindingSet) -> pl.DataFrame:
        """Verdicts and notes that no finding of a whole scan has, each with its finding as it was, oldest first."""
        standing = findings.verdicts().filter(pl.col("verdict").is_not_null() | pl.col("note").is_not_null())
        entries: set[int] = set()
        if not standing.is_empty():
            everything = findings.unfiltered(Selection())
            matched = everything.query("SELECT entry FROM findings JOIN standing USING (id)", standing=standing)
            entries = set(standing["entry"]) - set(matched["entry"])
        stored = read(self.case.folder, VERDICTS.select()) if entries else []
        gone = (
            pl.DataFrame([row for row in stored if row["entry"] in entries], schema=_DECISION)
            .with_columns(pl.col("finding").str.json_decode(pl.Struct(_KEPT)), pl.col("note").replace("", None))
            .unnest("finding")
        )
        condition, inputs = self.selection.condition('"at"')
        return self.case.db.frame(
            f"SELECT * EXCLUDE (entry) FROM gone WHERE {condition} ORDER BY entry", gone=gone, **inputs
        )

    def _as_stored(self, findings: pl.DataFrame) -> pl.DataFrame:
        # An id with a dash shares its anchor with another finding, whose verdict this one must not overwrite.
        covered = (
            findings.filter(~pl.col("id").str.contains("-"))
            .select("id", "kind", "definition", key="covers")
            .explode("key")
            .drop_nulls("key")
        )
        others = covered.select("id", anchor_ids=finding_ids(self.case, covered.drop("id")))
        anchors = (
            pl.concat([findings.select("id", anchor_ids="id"), others])
            .unique(maintain_order=True)
            .group_by("id")
            .agg(pl.col("anchor_ids").str.join(" "))
        )
        return (
            findings.with_columns(gap_s=pl.lit(self.rules.gap_s), profile=pl.lit(self.rules.profile.name))
            .join(anchors, on="id", maintain_order="left")
            .select("anchor_ids", "kind", "user_id", finding_id="id", finding=pl.struct(*_KEPT).struct.json_encode())
        )
