"""The one door for pages, commands and scripts. It joins the layers and holds no rules of its own."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

import polars as pl

from forensics.case.case import Case
from forensics.case.schema import REVIEW_FILE
from forensics.config.errors import ForensicsError
from forensics.config.selection import Selection
from forensics.config.settings import CapturedPrompt, Rules, Settings, rules_of, selection_of
from forensics.timeline import listing, lookup

# Each part is imported when first used, so that a command pays only for what it runs.
if TYPE_CHECKING:
    from forensics.checks.check import Check
    from forensics.checks.scan import CheckRun
    from forensics.console.queries import Console
    from forensics.diagnosis.audit.report import Audit
    from forensics.diagnosis.before_after import BeforeAfter
    from forensics.diagnosis.complaints import Complaints
    from forensics.diagnosis.explain.explainer import Explainer
    from forensics.diagnosis.explain.investigation import Investigation
    from forensics.diagnosis.measure.measurement import Measurement
    from forensics.diagnosis.problems import Problems
    from forensics.exports.documents import Documents
    from forensics.exports.explanation import ExplanationFiles
    from forensics.exports.exporter import Exporter
    from forensics.gaps.study import GapStudy
    from forensics.memory.what_if import MemoryStudy
    from forensics.provenance.trace import Provenance
    from forensics.provenance.view import SentContext
    from forensics.replay.experiment import Replays
    from forensics.review.annotations import CapturedPrompts
    from forensics.review.findings import FindingSet
    from forensics.review.problem_verdicts import ProblemVerdicts
    from forensics.review.repeat_study import RepeatStudy
    from forensics.review.verdicts import Verdicts
    from forensics.timeline.reader import Reader
    from forensics.windows.comparison import Comparison

_DEFAULTS = Settings()


def _part(path: str) -> Any:
    """A part of the analysis, made from its case, rules and selection when it is first used."""
    return cached_property(lambda analysis: resolve_name(path)(analysis.case, analysis.rules, analysis.selection))


class Analysis:
    """A case under some settings. Results are computed when asked for, and kept in the case's cache."""

    def __init__(self, case: Case, settings: Settings = _DEFAULTS) -> None:
        if not isinstance(case, Case):
            raise ForensicsError(f"{case!r} is not an open case. Pass the result of load() or open_case().")
        self.case = case
        self.settings = settings
        self.selection = selection_of(settings)
        self.rules: Rules = rules_of(settings, has_ledger=case.info.has_rows("ledger"))
        if (case.folder / REVIEW_FILE).exists():
            self.rules = replace(self.rules, prompts=self.prompts.all())
        lookup.require_match(case, self.selection)

    # The public API, as in docs/api.md.

    def load_report(self) -> dict[str, Any]:
        """Each table's counts and mapping, the sources, and the warnings from loading."""
        return self.case.info.report()

    def sessions(self) -> pl.DataFrame:
        """A row per session."""
        return pl.concat(self.session_batches())

    def compare(self) -> pl.DataFrame:
        """A row per definition: at how many turns it disagrees with the session."""
        return self.definitions.totals().filter(is_side_list=False).drop("is_side_list")

    def compare_turns(self, message_id: str | None = None) -> Iterator[dict[str, Any]]:
        """What each definition holds at one turn, or at every selected turn."""
        return self.definitions.reports(None if message_id is None else self.message(message_id)["key"])

    def findings(self) -> pl.DataFrame:
        """A row per finding that is not dismissed, worst first. See `checks` for what could not be looked for."""
        from forensics.review.findings import PUBLIC_COLUMNS

        return self.scan().frame().select(PUBLIC_COLUMNS)

    def checks(self) -> pl.DataFrame:
        """A row per check: its kind, whether it ran, was skipped or failed, and why."""
        rows = [(run.kind, run.status, run.reason) for run in self.check_outcomes(self.scan())]
        return pl.DataFrame(rows, dict.fromkeys(("kind", "status", "reason"), pl.String), orient="row")

    def explain(
        self, message_id: str | None = None, *, text: str | None = None, about: str | None = None
    ) -> dict[str, Any]:
        """Why a reply went wrong. Name it or its turn by id, or give its words. `about` is a fact it needed."""
        return self.explainer.explain(self.key_of(message_id, text), about).as_dict()

    def measure(self) -> dict[str, Any]:
        """What the app really sends, read off its requests or its token counts."""
        return self.measurement.document()

    # The rest serves the dashboard and the commands, and may change in any release.

    audit: Audit = _part("forensics.diagnosis.audit.report:Audit")
    documents: Documents = _part("forensics.exports.documents:Documents")
    definitions: Comparison = _part("forensics.windows.comparison:Comparison")
    explainer: Explainer = _part("forensics.diagnosis.explain.explainer:Explainer")
    investigation: Investigation = _part("forensics.diagnosis.explain.investigation:Investigation")
    explanation_files: ExplanationFiles = _part("forensics.exports.explanation:ExplanationFiles")
    gaps: GapStudy = _part("forensics.gaps.study:GapStudy")
    sent: SentContext = _part("forensics.provenance.view:SentContext")
    memory: MemoryStudy = _part("forensics.memory.what_if:MemoryStudy")
    provenance: Provenance = _part("forensics.provenance.trace:Provenance")
    repeats: RepeatStudy = _part("forensics.review.repeat_study:RepeatStudy")
    verdicts: Verdicts = _part("forensics.review.verdicts:Verdicts")
    exporter: Exporter = _part("forensics.exports.exporter:Exporter")
    replays: Replays = _part("forensics.replay.experiment:Replays")
    console: Console = _part("forensics.console.queries:Console")

    def changed(self, **settings: Any) -> Analysis:
        return Analysis(self.case, replace(self.settings, **settings))

    def with_prompt(self, key: int, path: Path) -> Analysis:
        """A captured prompt for one turn, used without being stored."""
        from forensics.chat.pasted import read_prompt

        analysis = self.changed()
        others = tuple(prompt for prompt in self.rules.prompts if prompt.key != key)
        analysis.rules = replace(self.rules, prompts=(*others, CapturedPrompt(key, read_prompt(path))))
        return analysis

    def message(self, message_id: str) -> dict[str, Any]:
        return lookup.one_message(self.case, str(message_id), self.selection)

    def key_of(self, message_id: str | None, text: str | None) -> int:
        if (message_id is None) == (text is None):
            raise ForensicsError("Name the reply by its id or by its text, and not by both.")
        return self.explainer.only_candidate(text or "") if message_id is None else self.message(message_id)["key"]

    def rows(self, keys: list[int]) -> pl.DataFrame:
        return lookup.rows_by_key(self.case, keys)

    def row(self, key: int) -> dict[str, Any]:
        return self.rows([key]).row(0, named=True)

    def rows_by_key(self, keys: Iterable[int]) -> dict[int, dict[str, Any]]:
        return {row["key"]: row for row in self.rows(list(keys)).iter_rows(named=True)}

    def closest_rows(self, text: str, dates: Selection, keys: range | None = None) -> pl.DataFrame:
        """ROW_COLUMNS, best first, with `spans`: where each holds the words of the text."""
        from forensics.text.closest import closest_rows, with_spans

        return with_spans(closest_rows(self.case, text, dates, keys), text)

    def rejected_rows(self, limit: int) -> pl.DataFrame:
        from forensics.case.rejected import rejected_rows

        return rejected_rows(self.case, limit)

    def session_count(self) -> int:
        return listing.session_count(self.case, self.rules.gap_s)

    def session_batches(self) -> Iterator[pl.DataFrame]:
        return listing.session_batches(self.case, self.rules.gap_s, self.selection)

    def scan(self, kinds: Collection[str] | None = None) -> FindingSet:
        from forensics.review.findings import scan

        return scan(self.case, self.rules, self.selection, kinds)

    def is_quick_to_scan(self) -> bool:
        from forensics.checks.scan import is_quick

        return is_quick(self.case, self.rules, self.selection)

    def findings_of_stream(self, stream: Mapping[str, Any]) -> FindingSet | None:
        """None if they would keep the page waiting."""
        own = self.changed(user=stream["user_id"])
        return own.scan().of_stream(stream["stream"]) if own.is_quick_to_scan() else None

    def problems(self, findings: FindingSet | None = None) -> Problems:
        from forensics.diagnosis.problems import Problems

        return Problems(findings or self.scan(), self.rules)

    def before_after(self, findings: FindingSet) -> BeforeAfter:
        from forensics.diagnosis.before_after import BeforeAfter

        return BeforeAfter(self.problems(findings))

    def complaints(self, findings: FindingSet) -> Complaints | None:
        from forensics.diagnosis.complaints import complaints_of

        return complaints_of(self.problems(findings))

    def check_outcomes(self, findings: FindingSet) -> list[CheckRun]:
        """As `findings.runs`, with a reason also for each check that ran but could not have fired."""
        from forensics.diagnosis.coverage import check_outcomes

        return check_outcomes(findings, self.rules)

    def gate_failures(self, findings: FindingSet, fail_on: str | None, required: Collection[str]) -> list[str]:
        from forensics.diagnosis.gate import failures

        return failures(findings, self.rules, fail_on, required)

    def review_stamp(self) -> object:
        """Changes whenever anyone stores or undoes a verdict, a mark or a replay in this case."""
        from forensics.review.store import stamp

        return stamp(self.case.folder)

    def can_see_swaps(self) -> bool:
        from forensics.provenance.tables import has_requests

        return self.rules.as_fetched or has_requests(self.case, self.rules)

    @property
    def kinds(self) -> Mapping[str, Check]:
        """The installed checks by kind, worst first."""
        from forensics.checks.registry import all_checks

        return all_checks()

    @cached_property
    def measurement(self) -> Measurement:
        from forensics.diagnosis.measure.measurement import Measurement

        is_described = self.settings.profile is not None or self.settings.history_exchanges is not None
        return Measurement(self.case, self.rules, self.selection, is_described)

    @cached_property
    def reader(self) -> Reader:
        from forensics.timeline.reader import Reader

        return Reader(self.case, self.rules.gap_s)

    @cached_property
    def prompts(self) -> CapturedPrompts:
        from forensics.review.annotations import CapturedPrompts

        return CapturedPrompts(self.case)

    @cached_property
    def problem_verdicts(self) -> ProblemVerdicts:
        from forensics.review.problem_verdicts import ProblemVerdicts

        return ProblemVerdicts(self.case)
