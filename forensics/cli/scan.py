import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Exit, Option

from forensics.cli.options import Cluster, Output, shared_options
from forensics.cli.scan_table import scan_table
from forensics.cli.terminal import destination, emit, warn
from forensics.config.errors import CrashedCheckError, ShareableError
from forensics.config.vocabulary import Severity

if TYPE_CHECKING:
    from forensics.analysis import Analysis

MATCHED = 1


@shared_options()
def scan(
    analysis: "Analysis",
    format: Literal["table", "json", "csv", "markdown", "parquet", "html"] = "table",
    output: Output = None,
    severity: Annotated[
        Severity | None, Option(help="Keep only findings of this severity or a worse one. The table folds low.")
    ] = None,
    fail_on: Annotated[
        Literal["observed", "suspect", "simulated", "high", "medium", "low"] | None,
        Option(help="Exit with 1 on a finding of this grade or a surer one, or of this severity or a worse one."),
    ] = None,
    require: Annotated[
        list[str] | None, Option(metavar="KIND", help="Exit with 1 if this check could not fire. Repeatable.")
    ] = None,
    baseline: Annotated[
        Path | None, Option(metavar="FILE", help="An earlier JSON export: fail on what is new.")
    ] = None,
    redact: Annotated[bool, Option("--redact", help="Leave out all text, and use pseudonyms for ids.")] = False,
    include_dismissed: Annotated[bool, Option("--include-dismissed", help="Also list dismissed findings.")] = False,
    limit: Annotated[int, Option(min=0, max=1000, help="Examples of each problem.")] = 3,
    cluster: Cluster = None,
) -> None:
    """Run every check, and list or export the problems and their findings."""
    from forensics.loading import on_cluster

    if format == "parquet" and output is None and sys.stdout.isatty():
        raise ShareableError("Parquet is not text. Name a file with -o findings.parquet.")
    if unknown := [kind for kind in require or () if kind not in analysis.kinds]:
        raise ShareableError(f"No check is named {unknown[0]!r}. The kinds are: {', '.join(sorted(analysis.kinds))}.")
    earlier = analysis.exporter.baseline(baseline) if baseline else None
    with on_cluster(cluster):
        findings = earlier.applied_to(analysis.scan()) if earlier else analysis.scan()
        if severity in ("high", "medium"):
            findings = findings.at_least(severity)
        listed = findings.including_dismissed() if include_dismissed else findings
        digest = analysis.exporter.digest(listed, redact=redact, examples=limit)
        if format == "table":
            emit(scan_table(digest, analysis.sent.links(), with_low=severity == "low"), output)
        else:
            with destination(output, is_text=format != "parquet") as out:
                analysis.exporter.write(digest, format, out)

    of_baseline = earlier.warnings(digest.header["settings"]) if earlier else []
    for warning in (*analysis.exporter.warnings(redact=redact), *of_baseline):
        warn(warning)
    if format != "table" and (skipped := [check["kind"] for check in digest.not_run if check["status"] == "skipped"]):
        warn(f"Skipped for lack of evidence: {', '.join(skipped)}.")
    if format != "table" and (idle := [check["kind"] for check in digest.not_run if check["status"] == "ran"]):
        warn(f"Ran, but could not have fired on these turns: {', '.join(idle)}.")
    if failed := [check for check in digest.not_run if check["status"] == "failed"]:
        causes = (
            f"The check {check['kind']} crashed, so its findings are missing: {check['reason']}" for check in failed
        )
        raise CrashedCheckError("\n".join(causes))
    if failures := analysis.gate_failures(findings, fail_on, require or ()):
        for failure in failures:
            warn(failure, "Failed")
        raise Exit(MATCHED)
