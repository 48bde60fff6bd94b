from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

from forensics.cli.options import CHECK_OPTIONS, Output, shared_options
from forensics.cli.terminal import destination, emit, excerpt, table, warn
from forensics.config.durations import in_words

if TYPE_CHECKING:
    from forensics.analysis import Analysis


@shared_options(without=CHECK_OPTIONS)
def compare(
    analysis: "Analysis",
    message: Annotated[str | None, Option(metavar="ID", help="Compare at this turn.")] = None,
    format: Literal["table", "json"] = "table",
    limit: Annotated[int, Option(min=1, help="The most turns in a user's table. JSON is complete.")] = 100,
    output: Output = None,
) -> None:
    """Show what each part of the app treats as current.

    At one turn with --message, at each turn of --user, or else in total.
    """
    if not analysis.rules.profile_applies:
        warn(
            "No profile was chosen, so this shows what legacy, an example, would do. Describe your app with --profile."
        )
    key = None if message is None else analysis.message(message)["key"]
    if format == "json":
        with destination(output) as out:
            analysis.documents.comparison(analysis.definitions, key, out)
    elif key is not None:
        emit(_one_turn(analysis, key), output)
    else:
        emit(_in_total(analysis) if analysis.selection.user is None else _each_turn(analysis, limit), output)


def _in_total(analysis: "Analysis") -> str:
    def row(total: dict[str, Any]) -> list[object]:
        judged = total["turns"] - total["no_evidence"]
        share = f"{total['disagreeing'] / judged:.1%}" if judged else "no evidence"
        return [
            total["name"],
            analysis.definitions.rule(total["name"]),
            total["basis"],
            judged,
            total["disagreeing"] if judged else None,
            share + (" (intended)" if total["intended"] else ""),
        ]

    headers = ["Definition", "Rule", "Basis", "Turns judged", "Disagreeing", "Share"]
    return f"{_settings(analysis)}\n\n{table(headers, map(row, analysis.definitions.totals().to_dicts()))}"


def _one_turn(analysis: "Analysis", key: int) -> str:
    view = analysis.definitions.at_turn(key)
    lanes = [*view.lanes, *view.side_lanes]
    rows = [[lane.name, lane.basis, lane.status.replace("_", " "), lane.sentence] for lane in lanes]
    place = f"Row {view.turn['id']} of {view.turn['user_id']}"
    if view.session_start:
        place += f" is turn {view.session_turn} of the session that began {view.session_start:%Y-%m-%d %H:%M:%S} UTC"
    stale = [
        [lane.name, item["id"], item["created_at"], excerpt(item["content"] or "")]
        for lane in view.lanes
        if lane.definition.reads_ledger
        for item in lane.items.filter("stale").tail(12).to_dicts()
    ]
    text = f"{place}. {_settings(analysis)}\n\n{table(['Definition', 'Basis', 'Status', 'What it does'], rows)}"
    return f"{text}\n\n{table(['Stale item of', 'Id', 'Written (UTC)', 'Text'], stale)}" if stale else text


def _each_turn(analysis: "Analysis", limit: int) -> str:
    rows, note = [], ""
    for number, turn in enumerate(analysis.definitions.reports()):
        if number == limit:
            note = f"\n\nThe first {limit:,} turns are shown; --limit, --since or --format json gives the rest."
            break
        names = {
            status: ", ".join(each["name"] for each in turn["definitions"] if each["status"] == status) or None
            for status in ("disagrees", "no_evidence")
        }
        rows.append([turn["conversation_id"], turn["message_id"], turn["at"], turn["session_turn"], *names.values()])
    headers = ["Conversation", "Row", "Time (UTC)", "Turn", "Disagreeing", "No evidence"]
    return f"{_settings(analysis)}\n\n{table(headers, rows)}{note}"


def _settings(analysis: "Analysis") -> str:
    return f"Profile {analysis.rules.profile.name}, gap {in_words(analysis.rules.gap_s)}."
