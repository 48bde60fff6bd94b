"""What a check is. Any module of this package that holds a Check is found and run."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from forensics.case.case import Case
from forensics.case.shards import Shard
from forensics.config.settings import Rules
from forensics.config.vocabulary import Severity
from forensics.requests.alignment import why_no_requests
from forensics.windows.descriptions import title

# What `find` returns, a row per finding. Only key, grade and summary are required.
FOUND_SCHEMA: dict[str, pl.DataType] = {
    "key": pl.Int64(),  # the anchor, a message of the shard
    "grade": pl.String(),
    "summary": pl.String(),  # one sentence, free of the export's text and user ids so that it can be shared redacted
    "severity": pl.String(),  # default: the check's
    "message_keys": pl.List(pl.Int64),  # the cited rows, of any shard; default: the anchor
    "ledger_keys": pl.List(pl.Int64),
    "covers": pl.List(pl.Int64),  # all the anchors that it stands for, so that a verdict outlives another gap
    "count": pl.Int64(),  # default: 1
    "definition": pl.String(),
    "details": pl.String(),  # a JSON object of further facts, as free of text as the summary
}

NOTHING_FOUND = pl.DataFrame(schema=FOUND_SCHEMA)

# A need gives the reason to skip a check, or None when it is met.
Need = Callable[[Case, Rules], str | None]


@dataclass(frozen=True, kw_only=True)
class Check:
    kind: str
    version: int  # raise it when the results change, so that cached ones are dropped
    title: str  # the kind as a phrase, for people
    family: str  # the page under docs/findings that explains it
    severity: Severity
    rank: int  # among findings of one severity, lower comes first
    meaning: str
    cure: str
    is_symptom: bool = False  # something wrong with a reply, which explanations and problems put under its cause
    needs: tuple[Need, ...] = ()
    reads: Callable[[Rules], object]  # every setting that the findings depend on, and no other
    find: Callable[[Shard, Rules], pl.DataFrame]


def needs_times(case: Case, rules: Rules) -> str | None:
    return None if case.info.has_times else "needs a created_at column in messages"


def needs_profile(case: Case, rules: Rules) -> str | None:
    return None if rules.profile_applies else "needs a profile that describes your app"


def needs_table(table: str) -> Need:
    return lambda case, rules: None if case.info.has_rows(table) else f"needs the {table} table"


def needs_field(name: str) -> Need:
    return lambda case, rules: None if name in case.info.message_fields else f"needs a {name} column in messages"


def needs_requests(case: Case, rules: Rules) -> str | None:
    return why_no_requests(case, rules)


def needs_definition(name: str) -> Need:
    def need(case: Case, rules: Rules) -> str | None:
        if name in rules.profile.all_definitions and rules.profile.resolved(name).type.is_known:
            return None
        return f"needs a profile that describes the {title(name).lower()} ({name})"

    return need
