import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Exit, Option

from forensics.cli.options import Output, shared_options
from forensics.cli.terminal import destination, emit, table, warn
from forensics.config.errors import CrashedCheckError, ForensicsError
from forensics.config.vocabulary import GRADES, Grade

if TYPE_CHECKING:
    from forensics.analysis import Analysis
    from forensics.results import Digest

MATCHED = 1


@shared_options()
def scan(
    analysis: "Analysis",
    format: Literal["table", "json", "csv", "markdown", "parquet", "html"] = "table",
    output: Output = None,
    fail_on: Annotated[Grade | None, Option(help="Exit with 1 on a finding of this grade or a surer one.")] = None,
    baseline: Annotated[
        Path | None, Option(metavar="FILE", help="An earlier JSON export: fail on what is new.")
    ] = None,
    redact: Annotated[bool, Option("--redact", help="Leave out all text, and use pseudonyms for ids.")] = False,
    include_dismissed: Annotated[bool, Option("--include-dismissed", help="Also list dismissed findings.")] = False,
    limit: Annotated[int, Option(min=0, max=1000, help="Examples of each kind in table, markdown and html.")] = 3,
) -> None:
    """Run every check, and list or export the findings."""
    if format == "parquet" and output is None and sys.stdout.isatty():
        raise ForensicsError("Parquet is not text. Name a file with -o findings.parquet.")
    earlier = analysis.exporter.baseline(baseline) if baseline else None
    findings = earlier.applied_to(analysis.scan()) if earlier else analysis.scan()
    listed = findings.including_dismissed() if include_dismissed else findings
    digest = analysis.exporter.digest(listed, redact=redact, examples=limit)
    if format == "table":
        emit(_as_table(digest), output)
    else:
        with destination(output) as out:
            analysis.exporter.write(digest, format, out)

    of_baseline = earlier.warnings(digest.header["settings"]) if earlier else []
    for warning in (*analysis.exporter.warnings(redact=redact), *of_baseline):
        warn(warning)
    if format != "table" and (skipped := [check["kind"] for check in digest.not_run if check["status"] == "skipped"]):
        warn(f"Skipped for lack of evidence: {', '.join(skipped)}.")
    if failed := [check for check in digest.not_run if check["status"] == "failed"]:
        causes = (
            f"The check {check['kind']} crashed, so its findings are missing: {check['reason']}" for check in failed
        )
        raise CrashedCheckError("\n".join(causes))
    if fail_on:
        counted = findings.where(new=[True]) if earlier else findings
        if matched := counted.where(grade=GRADES[: GRADES.index(fail_on) + 1]).count():
            warn(f"--fail-on {fail_on} matched {matched:,} of the {'new ' if earlier else ''}findings.", "Failed")
            raise Exit(MATCHED)


def _as_table(digest: "Digest") -> str:
    settings = "; ".join(f"{label}: {phrase}" for label, phrase in digest.settings_in_words().items())
    blocks = [f"{digest.in_a_sentence()}\n{settings}"]
    titles = {False: "From the export", True: "Simulated: what the profile would do with these rows"}
    for is_simulated, title in titles.items():
        if kinds := [kind for kind in digest.kinds if (kind["grade"] == "simulated") == is_simulated]:
            names = ("kind", "grade", "severity", "findings", "new", "users", "title")
            headers = [*map(str.capitalize, names[:-1]), "Meaning"]
            blocks.append(f"{title}\n{table(headers, ([kind[name] for name in names] for kind in kinds))}")
    if examples := digest.shown(digest.examples).to_dicts():
        title = f"The worst {'new ones ' if digest.has_baseline else ''}of each kind"
        if len(examples) < digest.total:
            title += " (--limit, --user or --format csv gives more)"
        blocks.append("\n".join([title, *(_example(digest, example) for example in examples)]))
    if digest.not_run:
        rows = ((check["kind"], check["status"], check["reason"]) for check in digest.not_run)
        blocks.append(f"Checks that could not run\n{table(['Check', 'Status', 'Reason'], rows)}")
    if not digest.header["settings"]["profile_applies"]:
        blocks.append(
            "Describe your app with --profile FILE. The dashboard's Definitions page has a form that writes one."
        )
    if digest.gone:
        blocks.append(f"Verdicts whose finding has gone: {len(digest.gone):,}. --format markdown lists them.")
    return "\n\n".join(blocks)


def _example(digest: "Digest", finding: dict[str, Any]) -> str:
    state = ", ".join(filter(None, (finding["grade"], finding["verdict"])))
    time = f"  {finding['at']:%Y-%m-%d %H:%M} UTC" if finding["at"] else ""
    place = f"{digest.owner_in_words(finding)}{time}  rows {digest.cited_in_words(finding)}".replace("\n", "\\n")
    return f"  {finding['kind']} ({state})  {place}\n      {finding['summary']}"
