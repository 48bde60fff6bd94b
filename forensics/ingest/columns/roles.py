"""The many words for who spoke, as the four roles."""

from collections import Counter
from collections.abc import Mapping

from forensics.case.schema import ROLE_TYPE
from forensics.chat.roles import known_role
from forensics.config.vocabulary import ROLES
from forensics.ingest.columns.staging import Staged, Value
from forensics.ingest.columns.values import fault_reason, sql_list
from forensics.ingest.fields.names import NO, ROLE_FLAGS, YES, squashed
from forensics.ingest.formats.raw_table import NULL_MARKS
from forensics.ingest.options import UnknownRolesError

SKIP = "skip"
ANY_OTHER = "*"
_MOST_VALUES = 200
_MOST_LISTED = 20
_MOST_SENDERS = 200_000  # with ANY_OTHER, the column may hold every user's name


def role_counts(staged: Staged, column: str, chosen: Mapping[str, str]) -> list[tuple[str | None, str | None, int]]:
    """The commonest values of a role column, each with its role, if that is known, and its number of rows."""
    told = {value.strip().casefold(): role.strip().lower() for value, role in chosen.items()}
    yes = ROLE_FLAGS.get(squashed(column.split(".")[-1]))
    flags = dict.fromkeys(YES, yes) | dict.fromkeys(NO, "user" if yes == "assistant" else "assistant") if yes else {}

    def role_of(value: str) -> str | None:
        word = value.strip().casefold()
        if "\0" in value:
            return None
        is_value = value.strip() not in (*NULL_MARKS, column)
        return told.get(word) or flags.get(word) or known_role(value) or (told.get(ANY_OTHER) if is_value else None)

    most = _MOST_SENDERS if ANY_OTHER in told else _MOST_VALUES
    counts = staged.select(f"{staged.cell(column)}, count(*)", f"GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT {most}")
    return [(value, None if value is None else role_of(value), count) for value, count in counts]


def unknown_roles(counts: list[tuple[str | None, str | None, int]], column: str) -> Counter[str]:
    unknown: Counter[str] = Counter()
    for value, role, count in counts:
        if role is None and value is not None and value.strip() not in (*NULL_MARKS, column):
            unknown[value.strip()] += count
    return unknown


def read_role(staged: Staged, column: str, chosen: Mapping[str, str]) -> Value:
    """A stray value rejects its rows. One that may be a whole side of the conversation is asked about."""
    counts = role_counts(staged, column, chosen)
    found = {role for _, role, _ in counts}
    if unknown := unknown_roles(counts, column):
        listed = ", ".join(repr(value[:40]) for value, _ in unknown.most_common(8))
        example = unknown.most_common(1)[0][0][:40]
        cure = f"Say what each means with --role {example!r}=ROLE ({', '.join(ROLES)} or {SKIP})"
        if len(unknown) > 2 or "assistant" in found:
            cure += f", or all the rest at once with --role '{ANY_OTHER}=ROLE'"
        if not {"user", "assistant"} <= found or unknown.total() * 2 > sum(count for *_, count in counts):
            raise UnknownRolesError(
                f"{staged.raw.label}: the roles in column {column!r} cannot be guessed: {listed}.",
                f"{cure}, or name another column with --map role=COLUMN.",
                [value for value, _ in unknown.most_common()],
            )
        staged.unknown_roles = [value for value, _ in unknown.most_common(_MOST_LISTED)]
        staged.warn(f"rows with an unknown role in {column!r} were rejected: {listed}. {cure}.")

    cell = staged.cell(column)
    spellings = {
        role: sql_list(value for value, its, _ in counts if value is not None and its == role) for role in found if role
    }
    cases = [f"WHEN {cell} IN {spellings[role]} THEN '{role}'::{ROLE_TYPE}" for role in ROLES if role in spellings]
    sql = f"CASE {' '.join(cases)} END" if cases else f"NULL::{ROLE_TYPE}"
    faults = []
    if SKIP in found:
        faults.append((f"{cell} IN {spellings[SKIP]}", "NULL"))
    if None in found or len(counts) >= _MOST_VALUES:
        faults.append((f"{sql} IS NULL", fault_reason(column, cell, "which is no known role")))
    return Value(sql, tuple(faults))
