"""What a check is. Any module of this package that holds a Check is found and run."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from forensics.case.case import Case
from forensics.case.shards import Shard
from forensics.config.settings import Rules
from forensics.config.vocabulary import Severity
from forensics.provenance.tables import why_no_requests
from forensics.windows.descriptions import title

# What `find` returns, a row per finding. Only key, grade and summary are required.
FOUND_SCHEMA: dict[str, pl.DataType] = {
    "key": pl.Int64(),  # the anchor, a message of the shard
    "grade": pl.String(),
    "summary": pl.String(),  # one sentence, free of the export's text and user ids so that it can be shared redacted
    "severity": pl.String(),  # default: the check's
    "message_keys": pl.List(pl.Int64),  # the cited rows, of any shard; default: the anchor
    "message_ids": pl.List(pl.String),  # their ids, if many lie in other shards; default: looked up
    "ledger_keys": pl.List(pl.Int64),
    # Every row at which the fault occurs, however many; default: the anchor. Dates, baselines and verdicts go by these.
    "covers": pl.List(pl.Int64),
    "count": pl.Int64(),  # default: 1
    "definition": pl.String(),
    "details": pl.String(),  # a JSON object of further facts, as free of text as the summary
}

NOTHING_FOUND = pl.DataFrame(schema=FOUND_SCHEMA)

# A need gives the reason to skip a check, or None when it is met. Reviewers read it, so it names no column.
Need = Callable[[Case, Rules], str | None]

_FIELD_TELLS = {
    "id": "gives each message an id",
    "created_at": "says when each message was written",
    "tenant_id": "says which tenant each user belongs to",
    "conversation_id": "says which conversation each message belongs to",
    "session_id": "says which session the app put each message in",
    "parent_id": "says which message each one follows",
}


@dataclass(frozen=True)
class Opportunity:
    """The turns at which a check could fire. Where no selected turn is one, its silence clears nothing.

    `where` is SQL over a turn's `turn` (its key), `person`, `session`, `created_at`, `depth` (1 at a conversation's
    first turn), `is_return` (past its first session) and `has_request`. It may read any table, or a step's.
    """

    needs: str  # completes "it needs", with no text of the export
    where: str | Callable[[Case, Rules], str]


HAS_REPLIES = "EXISTS (FROM messages WHERE role = 'assistant')"
SEVERAL_USERS = "(SELECT min(person) < max(person) FROM streams)"

ANY_TURN = Opportunity("a turn", "true")
ANY_REQUEST = Opportunity("a turn with a request", "has_request")
LATER_REQUEST = Opportunity("a request past a conversation's first turn", "has_request AND depth > 1")
LATER_REPLY = Opportunity("replies, and a conversation of more than one turn", f"depth > 1 AND {HAS_REPLIES}")
ANOTHER_USER = Opportunity("more than one user", SEVERAL_USERS)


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
    # Default: LATER_REQUEST in the family `requests`, LATER_REPLY for any other symptom, and otherwise ANY_TURN.
    opportunity: Opportunity | None = None
    reads: Callable[[Rules], object]  # every setting that the findings depend on, and no other
    find: Callable[[Shard, Rules], pl.DataFrame] = lambda shard, rules: NOTHING_FOUND
    # As `find`, once for the case: the findings that cover rows of several users or conversations.
    find_across: Callable[[Case, Rules], pl.DataFrame] | None = None
    # Where that is one finding at most of the case's turns, too many to list in `covers`: SQL for their `key`.
    covers_by_rule: Callable[[Case, Rules], str] | None = None

    @property
    def fires_at(self) -> Opportunity:
        usual = LATER_REQUEST if self.family == "requests" else LATER_REPLY if self.is_symptom else ANY_TURN
        return self.opportunity or usual


def lacking(field: str) -> str:
    """The reason to skip a check for want of a field of the messages."""
    tells = _FIELD_TELLS.get(field, f"gives each message's {field.replace('_', ' ')}")
    return f"needs an export that {tells}"


def needs_times(case: Case, rules: Rules) -> str | None:
    return None if case.info.has_times else lacking("created_at")


def needs_profile(case: Case, rules: Rules) -> str | None:
    return None if rules.profile_applies else "needs a profile that describes your app"


def needs_table(table: str) -> Need:
    return lambda case, rules: None if case.info.has_rows(table) else f"needs the {table} table"


def needs_field(name: str) -> Need:
    return lambda case, rules: None if name in case.info.message_fields else lacking(name)


def needs_requests(case: Case, rules: Rules) -> str | None:
    return why_no_requests(case, rules)


def needs_definition(name: str) -> Need:
    def need(case: Case, rules: Rules) -> str | None:
        if name in rules.profile.all_definitions and rules.profile.resolved(name).type.is_known:
            return None
        return f"needs a profile that describes the {title(name).lower()}"

    return need
