from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

from forensics.cli.options import CHECK_OPTIONS, Output, shared_options
from forensics.cli.terminal import destination, emit, table
from forensics.config.durations import in_words

if TYPE_CHECKING:
    from forensics.analysis import Analysis


@shared_options(without=(*CHECK_OPTIONS, "fix", "env"))
def sessions(
    analysis: "Analysis",
    format: Literal["table", "json", "csv"] = "table",
    limit: Annotated[int, Option(min=0, help="The most rows in the table. JSON and CSV are complete.")] = 50,
    output: Output = None,
) -> None:
    """List the sessions."""
    analysis.case.require_times()
    if format == "table":
        emit(_as_table(analysis, limit), output)
        return
    with destination(output) as out:
        analysis.documents.sessions(format, out)


def _as_table(analysis: "Analysis", limit: int) -> str:
    from forensics.config.wording import counted

    rows: list[tuple[object, ...]] = []
    total = 0
    for batch in analysis.session_batches():
        rows += batch.head(limit - len(rows)).rows()
        total += batch.height
    headers = ["Tenant", "User", "Conversation", "Start (UTC)", "End", "Messages", "Turns", "First row", "Last row"]
    summary = f"{counted(total, 'session')} at a gap of {in_words(analysis.rules.gap_s)}."
    if total > len(rows):
        summary += f" The first {len(rows):,} are shown; --limit, --user or --format csv gives the rest."
    return f"{table(headers, rows)}\n\n{summary}" if rows else summary
