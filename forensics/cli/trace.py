from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from forensics.cli.options import CHECK_OPTIONS, Output, shared_options
from forensics.cli.terminal import destination, emit, excerpt, table

if TYPE_CHECKING:
    from forensics.analysis import Analysis
    from forensics.results import Trace


@shared_options(without=CHECK_OPTIONS)
def trace(
    analysis: "Analysis",
    phrase: Annotated[str, Argument(metavar="PHRASE", help="A few words of the detail, exact or from memory.")],
    format: Literal["table", "json"] = "table",
    limit: Annotated[int, Option(min=1, help="The most rows in the table. JSON is complete.")] = 20,
    output: Output = None,
) -> None:
    """Say who said a phrase first, and list its later uses."""
    found = analysis.provenance.trace(phrase)
    if format == "table":
        emit(_as_table(analysis, found, limit), output)
        return
    with destination(output) as out:
        analysis.documents.trace(found, out)


def _as_table(analysis: "Analysis", found: "Trace", limit: int) -> str:
    from forensics.config.wording import seen_in_words

    if found.verdict == "not_found":
        return found.not_found()
    shown = found.matches.head(limit)
    texts = dict(analysis.rows(shown["key"].to_list()).select("key", "content").iter_rows())
    rows = [
        (
            *(row["message_id"], row["role"], row["user_id"], row["at"]),
            "exact" if row["exact"] else f"{row['score']:.0%}",
            row["seen_basis"] and seen_in_words(row["could_see"], row["seen_basis"]),
            excerpt(texts[row["key"]]),
        )
        for row in shown.iter_rows(named=True)
    ]
    headers = ["Row", "Role", "User", "Time (UTC)", "Match", "The model and the first row", "Text"]
    first = shown.row(0, named=True)
    answer = [f"Said first by the {first['role']}, row {first['message_id']}.", found.caveat(), found.afterwards()]
    lines = [*filter(None, answer), "", table(headers, rows)]
    if found.matches.height > limit:
        lines += [
            "",
            f"The first {limit:,} of {found.matches.height:,} are shown; --limit or --format json gives the rest.",
        ]
    return "\n".join(lines)
