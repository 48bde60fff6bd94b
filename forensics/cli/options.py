"""The options that commands share, declared once as the parameters of two functions."""

import inspect
from collections.abc import Callable, Collection
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, get_args

from typer import Argument, Option

from forensics import LoadOptions
from forensics.cli.overwriting import refuse_overwriting, refuse_overwriting_sources
from forensics.cli.terminal import warn
from forensics.cli.withholding import withholding
from forensics.config.errors import ForensicsError

if TYPE_CHECKING:
    from forensics.analysis import Analysis
    from forensics.config.settings import Settings

Output = Annotated[Path | None, Option("-o", "--output", metavar="FILE", help="Write the result to a file.")]
Cluster = Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")]
Append = Annotated[bool, Option("--append", help="Add to the case. Rows that it has count once.")]
Replace = Annotated[bool, Option("--replace", help="Drop the case's rows that the export does not have.")]
FILTERS = ("user", "tenant", "conversation", "since", "until")
CHECK_OPTIONS = ("as_fetched", "semantic", "semantic_model")

_SOURCE_HELP = Argument(metavar="SOURCE", help="A case folder, a file, a folder of files or a database URL.")
_SOURCE = inspect.Parameter("source", inspect.Parameter.KEYWORD_ONLY, annotation=Annotated[str, _SOURCE_HELP])
_Sources = list[str] | None
_FORMAT_BY_SUFFIX = {
    **{f".{name}": name for name in ("json", "csv", "parquet", "html", "toml")},
    ".md": "markdown",
    ".jsonl": "inspect",
}


def load_options(
    ledger: Annotated[_Sources, Option(metavar="SOURCE", help="A ledger export. Repeatable.")] = None,
    requests: Annotated[_Sources, Option(metavar="SOURCE", help="A log of what the model was sent.")] = None,
    retrievals: Annotated[_Sources, Option(metavar="SOURCE", help="A log of memory retrievals.")] = None,
    map_: Annotated[_Sources, Option("--map", metavar="FIELD=COLUMN", help="Name a column. Repeatable.")] = None,
    join: Annotated[_Sources, Option(metavar="COLUMN=TABLE.KEY", help="Follow a key, or with COLUMN= none.")] = None,
    role: Annotated[_Sources, Option(metavar="VALUE=ROLE", help="Say what a role value means. Repeatable.")] = None,
    mapping: Annotated[Path | None, Option(metavar="FILE", help="Reuse a saved mapping.")] = None,
    timezone: Annotated[str | None, Option(metavar="ZONE", help="Of times that carry none. Default: UTC.")] = None,
    day_first: Annotated[bool, Option("--day-first", help="01/02 is 1 February.")] = False,
    month_first: Annotated[bool, Option("--month-first", help="01/02 is 2 January.")] = False,
    encoding: Annotated[str | None, Option(metavar="NAME", help="The encoding of CSV, if the guess is wrong.")] = None,
    table: Annotated[str | None, Option(metavar="NAME", help="The table or sheet that holds the messages.")] = None,
    query: Annotated[str | None, Option(metavar="SQL", help="A query that gives a database's messages.")] = None,
    strict: Annotated[bool, Option("--strict", help="Treat a rejected row as an error.")] = False,
    sample_users: Annotated[str | None, Option(metavar="SHARE", help="Keep a stable share of users: 5%.")] = None,
    memory_limit: Annotated[str | None, Option(metavar="SIZE", help="Spill to disk beyond this: 1GB.")] = None,
) -> LoadOptions:
    if day_first and month_first:
        raise ForensicsError("--day-first and --month-first contradict each other. Give one.")
    options = LoadOptions(
        ledger=tuple(ledger or ()),
        requests=tuple(requests or ()),
        retrievals=tuple(retrievals or ()),
        mapping=_pairs(map_, "--map", "FIELD=COLUMN", str.partition),
        joins=_pairs(join, "--join", "COLUMN=TABLE.KEY", str.partition),
        roles=_pairs(role, "--role", "VALUE=ROLE", str.rpartition),
        timezone=timezone,
        date_order="day_first" if day_first else "month_first" if month_first else None,
        encoding=encoding,
        table=table,
        query=query,
        strict=strict,
        sample_users=None if sample_users is None else _share(sample_users),
        memory_limit=memory_limit,
    )
    if mapping is None:
        return options
    from forensics.loading import Export

    return Export(options=options).with_mapping(mapping.read_bytes(), mapping.name).options


def settings(
    gap: Annotated[
        str | None, Option(metavar="DURATION", help="A longer pause starts a session. Default: 30m.")
    ] = None,
    profile: Annotated[str | None, Option(metavar="NAME|FILE", help="legacy, fixed or a TOML file.")] = None,
    fix: Annotated[_Sources, Option(metavar="NAME", help="Apply a named fix to the profile. Repeatable.")] = None,
    env: Annotated[Path | None, Option(metavar="FILE", help="Take the history window from a .env file.")] = None,
    as_fetched: Annotated[bool, Option("--as-fetched", help="The file is in the order the app's query gave.")] = False,
    semantic: Annotated[bool, Option("--semantic", help="Also find reworded repeats, with a local model.")] = False,
    semantic_model: Annotated[str | None, Option(metavar="NAME|DIR", help="The model for --semantic.")] = None,
    user: Annotated[str | None, Option(metavar="ID", help="Report on this user only.")] = None,
    tenant: Annotated[str | None, Option(metavar="ID", help="Report on this tenant only.")] = None,
    conversation: Annotated[str | None, Option(metavar="ID", help="Report on this conversation only.")] = None,
    since: Annotated[str | None, Option(metavar="TIME", help="Report from this ISO date or time (UTC).")] = None,
    until: Annotated[str | None, Option(metavar="TIME", help="Report up to this time, or through this date.")] = None,
) -> "Settings":
    from forensics.config.selection import naive_utc
    from forensics.config.settings import DEFAULT_SEMANTIC_MODEL, Settings, rules_of
    from forensics.config.window_env import history_exchanges

    chosen = Settings(
        gap=gap,
        profile=profile,
        fixes=tuple(fix or ()),
        history_exchanges=None if env is None else history_exchanges(env),
        as_fetched=as_fetched,
        semantic_model=semantic_model or (DEFAULT_SEMANTIC_MODEL if semantic else None),
        user=user,
        tenant=tenant,
        conversation=conversation,
        since=parse_moment(since, "--since", timedelta()),
        until=parse_moment(until, "--until", timedelta(days=1)),
    )
    if chosen.since and chosen.until and naive_utc(chosen.since) >= naive_utc(chosen.until):
        raise ForensicsError(f"--since {since} is not before --until {until}, so nothing lies between. Swap them.")
    rules_of(chosen, has_ledger=False)  # a bad gap or profile is refused before a long load
    return chosen


def _analysis(source: str, options: LoadOptions, chosen: "Settings", *, redact: bool) -> "Analysis":
    from forensics.analysis import Analysis
    from forensics.loading import Export

    with withholding(redact, "The source could not be loaded. Check its path, and the options for loading."):
        case = Export([source], options).open()
    if case.is_temporary and redact and case.info.warnings:
        warn("Loading gave warnings, which may quote the export. Run without --redact to read them.")
    elif case.is_temporary:
        for warning in case.info.warnings:
            warn(warning)
    elif share := case.info.sample_share:
        warn(f"This case is a sample: {share * 100:g}% of the export's users.")
    with withholding(redact, "The case lacks the user, tenant, conversation or times that were asked for."):
        return Analysis(case, chosen)


def shared_options(*, without: Collection[str] = ()) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command the shared options. What it is handed depends on the names of its parameters.

    `analysis` gets SOURCE opened under all of them; `options` gets LoadOptions; `chosen` gets Settings.
    `format`, a Literal with a default, becomes --format. `without` names shared parameters that mean nothing to it.
    """

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        own = dict(inspect.signature(command).parameters)
        handed = {name for name in ("analysis", "options", "chosen") if own.pop(name, None)}
        for_settings = _parameters(settings, without) if handed & {"analysis", "chosen"} else {}
        for_loading = _parameters(load_options, without)
        source = [_SOURCE] if "analysis" in handed else []

        if formats := own.get("format"):
            described = f"The form of the result. Default: by -o's ending, or {formats.default}."
            own["format"] = formats.replace(
                annotation=Annotated[formats.annotation | None, Option(help=described)], default=None
            )

        def run(**given: Any) -> None:
            refuse_overwriting(given)
            if formats and given["format"] is None:
                given["format"] = _format_of(given["output"], get_args(formats.annotation), formats.default)
            built: dict[str, Any] = {"options": load_options(**{name: given[name] for name in for_loading})}
            if for_settings:
                built["chosen"] = settings(**{name: given[name] for name in for_settings})
            redact = bool(given.get("redact"))
            if source:
                built["analysis"] = _analysis(given["source"], **built, redact=redact)
                refuse_overwriting_sources(given, built["analysis"].case.info)
            with withholding(redact, "The command could not finish."):
                command(**{name: given[name] for name in own}, **{name: built[name] for name in handed})

        merged = [*source, *own.values(), *for_settings.values(), *for_loading.values()]
        vars(run)["__signature__"] = inspect.Signature([p.replace(kind=p.KEYWORD_ONLY) for p in merged])
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in merged}
        run.__name__, run.__doc__ = command.__name__, command.__doc__
        return run

    return decorate


def _parameters(function: Callable[..., object], without: Collection[str]) -> dict[str, inspect.Parameter]:
    return {name: found for name, found in inspect.signature(function).parameters.items() if name not in without}


def _format_of(output: Path | None, offered: tuple[str, ...], default: str) -> str:
    suffix = output.suffix.lower() if output else ""
    named = _FORMAT_BY_SUFFIX.get(suffix, default)
    if named not in offered and default == "table":
        raise ForensicsError(f"This command writes no {suffix} file. Give --format {'|'.join(offered)}.")
    return named if named in offered else default


def _pairs(
    given: list[str] | None, flag: str, form: str, split: Callable[[str, str], tuple[str, str, str]]
) -> dict[str, str]:
    pairs = {}
    for pair in given or ():
        name, equals, value = split(pair, "=")
        if not equals:
            raise ForensicsError(f"{flag} {pair!r} has no equals sign. Write {flag} {form}.")
        pairs[name] = value
    return pairs


def _share(text: str) -> float:
    try:
        if text.endswith("%") and 0 < (percent := float(text.removesuffix("%"))) <= 100:
            return percent / 100
    except ValueError:
        pass
    raise ForensicsError(f"--sample-users {text!r} is not a share. Write a percentage above 0, such as 5%.")


def parse_moment(text: str | None, flag: str, added_to_date: timedelta) -> datetime | None:
    if text is None:
        return None
    try:
        moment = datetime.fromisoformat(text)
        return moment + added_to_date if len(text) <= len(date.min.isoformat()) else moment
    except (ValueError, OverflowError):
        raise ForensicsError(f"{flag} {text!r} is not a time. Write it like 2026-07-10 or 2026-07-10T23:39Z.") from None
