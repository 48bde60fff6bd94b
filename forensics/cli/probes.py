import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

from forensics.cli.options import Output, shared_options
from forensics.cli.terminal import destination, emit, warn
from forensics.config.errors import ForensicsError

if TYPE_CHECKING:
    from forensics.analysis import Analysis


@shared_options(without=("as_fetched",))
def probes(
    analysis: "Analysis",
    format: Literal["promptfoo", "inspect"] = "promptfoo",
    output: Output = None,
    task: Annotated[Path | None, Option(metavar="FILE", help="Also write an Inspect task that scores them.")] = None,
    limit: Annotated[int, Option(min=0, max=10_000, help="The most probes made from findings.")] = 50,
    mined: Annotated[int, Option(min=0, max=10_000, help="The most probes mined from the log.")] = 10,
) -> None:
    """Turn findings into regression cases for promptfoo or Inspect AI."""
    from forensics.config.wording import counted

    if task and not (output and format == "inspect"):
        raise ForensicsError("--task needs --format inspect, and -o for the samples that the task will read.")
    findings = analysis.scan(analysis.replays.probed_kinds)
    findings.require_no_crash("Probes would be missing")
    made = analysis.replays.probes(findings, limit, mined)
    if not made:
        raise ForensicsError(
            "There is nothing to make a probe of: no finding cites a bad reply, and no session opens with a statement "
            "after a question was answered. Widen the filters, or try another --gap."
        )
    with destination(output) as out:
        out.write(analysis.documents.probes(made, format).encode())
    if task and output:
        emit(analysis.documents.inspect_task(os.path.relpath(output.resolve(), task.resolve().parent)), task)
    from_findings = sum(probe.finding_id is not None for probe in made)
    warn(
        f"{from_findings:,} from {counted(findings.count(), 'finding')} with a bad reply, and "
        f"{len(made) - from_findings:,} mined. They hold the conversations' text.",
        "Probes",
    )
