import json
from pathlib import Path
from textwrap import indent
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

from forensics.cli.options import CHECK_OPTIONS, Output, shared_options
from forensics.cli.terminal import emit, warn
from forensics.config.durations import parse_duration
from forensics.config.errors import ForensicsError

if TYPE_CHECKING:
    from forensics.analysis import Analysis
    from forensics.results import Endpoint, Plan, Replay


@shared_options(without=(*CHECK_OPTIONS, "since", "until"))
def replay(
    analysis: "Analysis",
    message: Annotated[str, Option(metavar="ID", help="The user's turn, or the reply to it.")],
    base_url: Annotated[str, Option(metavar="URL", help="An OpenAI-compatible endpoint. Key: OPENAI_API_KEY.")],
    model: Annotated[str, Option(metavar="NAME", help="The model, as the endpoint names it.")],
    prompt: Annotated[Path | None, Option(metavar="FILE", help="The prompt captured at that turn.")] = None,
    switch: Annotated[str, Option(metavar="FIX", help="The fix in which the arms differ.")] = "send_replies",
    trials: Annotated[int, Option(min=1, max=100, help="Requests per arm.")] = 3,
    temperature: Annotated[float, Option(help="From 0 to 2.")] = 0.7,
    max_tokens: Annotated[int | None, Option(min=1, help="The longest reply.")] = None,
    timeout: Annotated[str, Option(metavar="DURATION", help="How long to wait for each reply.")] = "2m",
    dry_run: Annotated[bool, Option("--dry-run", help="Show what would be sent, and send nothing.")] = False,
    format: Literal["table", "json"] = "table",
    output: Output = None,
) -> None:
    """Ask a model one turn again, with and without one fix."""
    from forensics.results import Endpoint

    timeout_s = parse_duration(timeout)
    endpoint = Endpoint(
        base_url=base_url, model=model, temperature=temperature, max_tokens=max_tokens, timeout_s=timeout_s
    )
    key = analysis.message(message)["key"]
    if prompt and (turn := analysis.replays.turn_of(key)) is not None:
        analysis = analysis.with_prompt(turn, prompt)
    planned = analysis.replays.plan(key, switch)
    if prompt and planned.basis != "recorded":
        raise ForensicsError("A captured prompt can only be replayed with and without replies. Leave out --switch.")
    if dry_run:
        arms = [{"title": title, "body": endpoint.body(messages)} for title, messages in planned.arms.items()]
        requests = {"url": endpoint.url, "basis": planned.basis, "trials": trials, "arms": arms}
        emit(json.dumps(requests, indent=2) if format == "json" else _dry_run(planned, endpoint, trials), output)
        return
    result = analysis.replays.run(planned, endpoint, trials)
    document = result.model_dump(exclude={"identity"})
    emit(json.dumps(document, indent=2) if format == "json" else _results(planned, result), output)
    if analysis.case.is_temporary:
        warn("The results are not kept, since SOURCE is not a case. To keep them, run `forensics load` first.")
    if not any(arm.answered for arm in result.arms):
        raise ForensicsError(f"Every trial failed, the first because: {result.arms[0].trials[0].failure}.")


def _dry_run(planned: "Plan", endpoint: "Endpoint", trials: int) -> str:
    arms = (
        f"{title}\n{json.dumps(endpoint.body(messages), indent=2, ensure_ascii=False)}"
        for title, messages in planned.arms.items()
    )
    intent = f"Nothing was sent. {2 * trials} requests would go to {endpoint.url}. {endpoint.key_in_words()}"
    return "\n\n".join([f"{intent}\n{planned.basis_in_words}", *arms]).encode(errors="backslashreplace").decode()


def _results(planned: "Plan", result: "Replay") -> str:
    old = f"row {planned.old_answer['id']}" if planned.old_answer else "any earlier reply in the context"
    blocks = [f"Turn {result.message_id}, sent to {result.model}. {planned.basis_in_words}\nThe old answer is {old}."]
    for arm in result.arms:
        blocks.append(f"{arm.title}: {arm.tally}.")
        for number, trial in enumerate(arm.trials, 1):
            blocks.append(f"  Trial {number}, {trial.outcome}\n{indent(trial.reply or '', '    | ')}".rstrip())
    caveat = "Replies are matched by their words, so read them. The finding's page lets you correct the count."
    return "\n\n".join([*blocks, f"{result.conclusion}\n{caveat}"])
