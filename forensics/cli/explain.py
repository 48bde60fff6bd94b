import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

from forensics.cli.options import Output, shared_options
from forensics.cli.replay import Bad, Good
from forensics.cli.terminal import emit, excerpt, warn
from forensics.cli.withholding import withholding
from forensics.config.errors import ShareableError

if TYPE_CHECKING:
    from forensics.analysis import Analysis
    from forensics.results import Evidence, Explanation, Observation, Opinion, Replay

_MOST_CAUSES = 3
_MOST_ROWS = 3
_WIDTH = 110


@shared_options(without=("since", "until"))
def explain(
    analysis: "Analysis",
    message: Annotated[str | None, Option(metavar="ID", help="The turn, or its reply.")] = None,
    text: Annotated[str | None, Option(metavar="WORDS", help="Find the reply by its words instead.")] = None,
    about: Annotated[str | None, Option(metavar="PHRASE", help="What the bot should have known.")] = None,
    prompt: Annotated[Path | None, Option(metavar="FILE", help="A captured prompt, as this turn's request.")] = None,
    redact: Annotated[bool, Option("--redact", help="Leave out the text, and give pseudonyms for ids.")] = False,
    base_url: Annotated[str | None, Option(metavar="URL", help="Send the brief here, for a model's opinion.")] = None,
    model: Annotated[str | None, Option(metavar="NAME", help="That model, as the endpoint names it.")] = None,
    bad: Bad = None,
    good: Good = None,
    format: Literal["table", "json", "markdown", "promptfoo", "inspect"] = "table",
    output: Output = None,
) -> None:
    """Say why one reply went wrong, and what to change.

    The format markdown is a brief that is enough by itself. The formats promptfoo and inspect write the turn as a
    regression probe, which asserts --bad and --good.
    """
    if (message is None) == (text is None):
        raise ShareableError('Name the reply with one of --message ID and --text "some of its words".')
    is_probe = format in ("promptfoo", "inspect")
    if (bad, good) != (None, None) and not is_probe:
        raise ShareableError("--bad and --good are for a probe. Add --format promptfoo or inspect, or use `replay`.")
    if (base_url is None) != (model is None) or (base_url is not None and is_probe):
        raise ShareableError("An opinion needs both --base-url and --model, and the format table, json or markdown.")
    if redact and is_probe:
        raise ShareableError(
            "A probe is the conversation's wording, so it cannot be redacted. Leave out --redact and read the probe "
            "before you share it, or choose --format json or markdown."
        )
    with withholding(redact, "No message matches, or several do. Give the id, more of its words, or --user."):
        key = analysis.key_of(message, text)
    if prompt is not None:
        with withholding(redact, "The file given with --prompt could not be read as this turn's request."):
            analysis = analysis.with_prompt(analysis.sent.turn_of(key), prompt)
    explanation, files = analysis.explainer.explain(key, about), analysis.explanation_files
    opinion = None if base_url is None else _opinion(analysis, explanation, base_url, model or "", redact)
    if format == "json":
        emit(files.json(explanation, redact=redact, opinion=opinion), output)
    elif format == "markdown" or (format == "table" and redact):
        emit(files.markdown(explanation, redact=redact, opinion=opinion), output)
    elif format == "table":
        emit("\n\n".join([*_paragraphs(explanation, files.proofs(explanation)), *_said(opinion)]), output)
    else:
        emit(files.probe(explanation, format, bad, good), output)
        warn("It holds the conversation's wording.", "Probe")


def _opinion(analysis: "Analysis", explanation: "Explanation", base_url: str, model: str, redact: bool) -> "Opinion":
    from forensics.results import Endpoint

    brief = analysis.explanation_files.markdown(explanation, redact=redact)
    with withholding(redact, "The model gave no opinion. Check --base-url, --model and the key."):
        endpoint = Endpoint(base_url=base_url, model=model)
        warn(f"The brief, of {len(brief):,} characters, goes to {endpoint.url}.", "Sending")
        return analysis.replays.opinion(brief, endpoint)


def _said(opinion: "Opinion | None") -> Iterator[str]:
    if opinion:
        yield f"The opinion of {opinion.model}\n{textwrap.indent(opinion.answer, '  | ')}\n{opinion.caveat}"


def _paragraphs(explanation: "Explanation", proofs: "list[Replay]") -> Iterator[str]:
    turn, causes = explanation.turn, explanation.causes
    badge = f" [{explanation.grade}]" if explanation.grade else ""
    opening = [f"{explanation.headline}{badge}", _wrapped(explanation.summary)]
    if causes:
        opening += [*_lines(causes[0].evidence), _wrapped(f"Fix: {causes[0].cure}")]
    for proof in proofs:
        opening.append(_wrapped(f"Proved by replay ({proof.cause or 'a search'}): {proof.counts}."))
        opening += [f"  {each['action']} {each['label']}: {excerpt(each['text'])}" for each in proof.culprits]
    yield "\n".join(opening)
    said = (f"  {row['role']} {row['id']}: {excerpt(row['content'])}" for row in (turn, explanation.reply) if row)
    request = f", request {explanation.view.request_id}" if explanation.view.request_id else ""
    yield "\n".join([f"The turn, of user {turn['user_id']}{request}", *said])
    for title, lines in (("The reply draws on", explanation.sources), ("Left out", explanation.left_out)):
        if lines:
            yield "\n".join([title, *_lines(lines, len(lines))])
    for cause in causes[1:_MOST_CAUSES]:
        yield _observation("Also", cause) + "\n" + _wrapped(f"Fix: {cause.cure}", "  ")
    if others := causes[_MOST_CAUSES:]:
        yield _wrapped(f"Also at this turn: {'; '.join(f'{each.title} ({each.grade})' for each in others)}.")
    for symptom in explanation.symptoms:
        yield _observation("Symptom", symptom)
    if explanation.fact and explanation.fact.summary not in explanation.summary:
        yield _wrapped(explanation.fact.summary)
    if explanation.diff:
        yield _wrapped(explanation.diff.summary)
    if open_points := [line for line in explanation.missing_evidence if line not in explanation.summary]:
        yield "\n".join(["Missing evidence", *(_wrapped(line, "  - ") for line in open_points)])
    for title, kinds in (("Ruled out", explanation.ruled_out), ("Not checked", explanation.not_checked)):
        if kinds:
            yield _wrapped(f"{title}: {', '.join(kinds)}.")


def _observation(label: str, found: "Observation") -> str:
    heading = f"{label}: {found.title} ({found.kind}, {found.grade})"
    return "\n".join([heading, _wrapped(found.summary, "  "), *_lines(found.evidence)])


def _lines(evidence: "list[Evidence]", most: int = _MOST_ROWS) -> Iterator[str]:
    for line in evidence[:most]:
        yield f"  {line.label}: {excerpt(line.excerpt)}"
        if line.source_text and line.is_sent and all(line.source_text not in other.text for other in evidence[:most]):
            yield f"    which goes back to: {excerpt(line.source_text)}"
    if len(evidence) > most:
        yield f"  and {len(evidence) - most:,} more"


def _wrapped(text: str, indent: str = "") -> str:
    return textwrap.fill(text, _WIDTH, initial_indent=indent, subsequent_indent=" " * len(indent))
