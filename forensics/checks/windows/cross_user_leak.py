"""One person's words in another's ledger or request."""

import polars as pl

from forensics.case.case import Case
from forensics.case.shards import Shard
from forensics.case.steps import case_step
from forensics.checks.check import Check, needs_requests
from forensics.checks.requests.request_findings import once_per_session, request_settings
from forensics.config.settings import Rules
from forensics.requests.alignment import has_requests
from forensics.requests.foreign_quotes import foreign_quotes
from forensics.requests.unmatched import unmatched_items

# Each entry is anchored on its owner's last row before it, or failing that on the row it came from.
_MISFILED = """
    WITH origins AS MATERIALIZED (
        SELECT l.key AS ledger_key, l.person, l.created_at, min(m.key) AS origin
        FROM ledger l JOIN messages m ON m.id = l.message_id AND m.has_id JOIN streams s ON s.stream = m.stream
        GROUP BY ALL
        HAVING NOT bool_or(s.user_id = l.user_id AND coalesce(s.tenant_id = l.tenant_id, true))
            -- Ids that start again for each user name nobody's row in particular.
            AND count(DISTINCT s.person) = 1
    ), own_rows AS (
        SELECT person, created_at, max(key) AS key FROM messages JOIN streams USING (stream)
        WHERE person IN (SELECT person FROM origins) GROUP BY ALL
    )
    SELECT coalesce(own_rows.key, origin) AS key, origin, ledger_key
    FROM origins
    ASOF LEFT JOIN own_rows ON own_rows.person = origins.person AND own_rows.created_at <= origins.created_at
    ORDER BY key, ledger_key
"""


def _find(shard: Shard, rules: Rules) -> pl.DataFrame:
    found = pl.concat([_in_ledger(shard), _in_requests(shard, rules)], how="diagonal_relaxed")
    return found.with_columns(
        pl.col("ledger_keys").fill_null([]), pl.col("covers").fill_null(pl.concat_list("key")), grade=pl.lit("observed")
    )


@case_step(version=1, columns=dict.fromkeys(("key", "origin", "ledger_key"), pl.Int64))
def _misfiled(case: Case, _: None) -> pl.DataFrame:
    return case.db.frame(_MISFILED + ("" if _names_messages(case) else " LIMIT 0"))


def _in_ledger(shard: Shard) -> pl.DataFrame:
    return (
        _misfiled.rows(shard, None)
        .group_by("key", maintain_order=True)
        .agg(
            message_keys=pl.col("origin").unique(maintain_order=True),
            ledger_keys="ledger_key",
            count=pl.len(),
            summary=pl.lit("A ledger entry filed under one user came from a message of another user or tenant."),
        )
    )


def _in_requests(shard: Shard, rules: Rules) -> pl.DataFrame:
    leaked = unmatched_items(shard, rules).filter(verdict="foreign").select("key", "request", "foreign_key")
    if has_requests(shard.case, rules):
        leaked = leaked.vstack(foreign_quotes.rows(shard, rules))
    leaked = leaked.with_columns(is_sure=True)
    return once_per_session(shard, rules, leaked, foreign_keys=pl.col("foreign_key").unique().sort()).select(
        "key",
        "count",
        "covers",
        message_keys=pl.concat_list("key", "foreign_keys"),
        summary=pl.lit("A request carried words that belong only to another user or tenant."),
    )


def _names_messages(case: Case) -> bool:
    is_named = "SELECT 1 FROM ledger WHERE message_id IS NOT NULL LIMIT 1"
    return case.info.id_type != "missing" and bool(case.db.value(is_named))


def _needs_evidence(case: Case, rules: Rules) -> str | None:
    if _names_messages(case):
        return None
    if has_requests(case, rules):
        return needs_requests(case, rules)
    return "needs a ledger with a message_id column, or the requests table"


CROSS_USER_LEAK = Check(
    kind="cross_user_leak",
    version=3,
    title="Another user's words leaked in",
    family="windows",
    severity="high",
    rank=5,
    meaning="Something that one user wrote is filed under, or was sent for, another user or tenant.",
    cure="Keep the user local to the request, and filter every read by both tenant and user.",
    needs=(_needs_evidence,),
    reads=request_settings,
    find=_find,
)
