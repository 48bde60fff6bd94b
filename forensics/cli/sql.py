from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from forensics.cli.options import FILTERS, Output, shared_options
from forensics.cli.terminal import destination, emit, table, warn
from forensics.config.durations import parse_duration

if TYPE_CHECKING:
    from forensics.analysis import Analysis


@shared_options(without=FILTERS)
def sql(
    analysis: "Analysis",
    statement: Annotated[str, Argument(metavar="QUERY", help="One SELECT in DuckDB's dialect. Try SHOW TABLES.")],
    format: Literal["table", "json", "csv"] = "table",
    limit: Annotated[int, Option(min=1, max=10**9, help="The most rows.")] = 1000,
    timeout: Annotated[str, Option(metavar="DURATION", help="Stop the query after this long.")] = "30s",
    output: Output = None,
) -> None:
    """Query the evidence, sessions and findings, read-only."""
    from forensics.config.wording import counted

    answer = analysis.console.run(statement, limit, parse_duration(timeout))
    rows = answer.rows
    if format == "table":
        # As text, so that a year or a numeric id gets no thousands separator.
        cells = (["NULL" if value is None else str(value) for value in row] for row in rows.iter_rows())
        emit(f"{table(rows.columns, cells)}\n\n{counted(rows.height, 'row')}.", output)
    else:
        with destination(output) as out:
            analysis.documents.answer(answer, format, out)
    if answer.is_cut:
        warn(f"The result was cut at {counted(limit, 'row')}. Raise --limit for more.")
