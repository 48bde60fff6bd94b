"""Parent links that lead nowhere, or in a circle."""

import numpy as np
import polars as pl

from forensics.case.case import Case
from forensics.case.shards import Shard
from forensics.case.steps import case_step
from forensics.checks.check import Check, lacking, needs_field
from forensics.config.settings import Rules
from forensics.config.wording import counted_column

# What apps write in place of null to say that a row has no parent.
_NO_PARENT = r"(?i)[0\- ]*|-1|null|none|nil|root|client-created-root"


def _needs_ids(case: Case, rules: Rules) -> str | None:
    return lacking("id") if case.info.id_type == "missing" else None


def _find(shard: Shard, rules: Rules) -> pl.DataFrame:
    return pl.concat([_missing_parents(shard), _cycles(shard)]).with_columns(
        key=pl.col("message_keys").list.first(),
        covers="message_keys",
        count=pl.col("message_keys").list.len(),
        grade=pl.lit("observed"),
    )


def _missing_parents(shard: Shard) -> pl.DataFrame:
    children = counted_column(pl.col("message_keys").list.len(), "row names", "rows name")
    caveat = pl.when("is_first").then(pl.lit(", which may simply start later")).otherwise(pl.lit(""))
    return (
        orphans.rows(shard, None)
        .group_by("stream", "parent_id")
        .agg(pl.col("is_first").any(), message_keys=pl.col("key").sort())
        .select(
            "message_keys",
            summary=pl.format("{} a parent that is not in the export{}.", children, caveat),
            severity=pl.when("is_first").then(pl.lit("low")).otherwise(pl.lit("medium")),
        )
    )


@case_step(version=1, columns={"key": pl.Int64, "stream": pl.Int32, "parent_id": pl.String, "is_first": pl.Boolean})
def orphans(case: Case, _: None) -> pl.DataFrame:
    """Case-wide, since a row may answer another stream's. An id that several other streams use names none of them."""
    sql = """
        WITH named AS (
            SELECT stream, id FROM messages WHERE has_id UNION ALL SELECT stream, id FROM branches
        ), unresolved AS MATERIALIZED (
            SELECT child.key, child.stream, child.parent_id FROM messages AS child
            ANTI JOIN named ON named.stream = child.stream AND named.id = child.parent_id
            WHERE NOT regexp_full_match(child.parent_id, $no_parent)
        ), elsewhere AS (
            SELECT id FROM named WHERE id IN (SELECT parent_id FROM unresolved) GROUP BY id HAVING count(*) = 1
        )
        SELECT key, stream, parent_id, key = first_key AS is_first
        FROM unresolved JOIN streams USING (stream) ANTI JOIN elsewhere ON elsewhere.id = parent_id
        WHERE parent_id IS DISTINCT FROM conversation_id ORDER BY key
    """
    return case.db.frame(sql, no_parent=_NO_PARENT)


def _cycles(shard: Shard) -> pl.DataFrame:
    rows = shard.messages("stream, CASE WHEN has_id THEN id END AS id, parent_id").with_row_index("position")
    # An id that a stream uses twice could be either row, so it proves no cycle.
    parents = rows.unique(["stream", "id"], keep="none").select("stream", parent_id="id", parent="position")
    linked = rows.join(parents, on=["stream", "parent_id"], how="left", maintain_order="left")

    # After enough doublings each row has reached the root, a slot past the end, or is going round its cycle.
    root = rows.height
    ancestor = np.append(linked["parent"].fill_null(root).to_numpy(), root)
    lowest_passed = np.arange(root + 1)
    for _ in range(root.bit_length()):
        lowest_passed = np.minimum(lowest_passed, lowest_passed[ancestor])
        ancestor = ancestor[ancestor]
    on_cycle = np.unique(ancestor[ancestor != root])

    size = pl.col("message_keys").list.len()
    circle = pl.format("The parent links of {} rows lead round in a circle.", size)
    return (
        pl.DataFrame({"key": on_cycle.astype(np.int64) + shard.keys.start, "cycle": lowest_passed[on_cycle]})
        .group_by("cycle")
        .agg(message_keys="key")
        .select(
            "message_keys",
            summary=pl.when(size == 1).then(pl.lit("A row names itself as its parent.")).otherwise(circle),
            severity=pl.lit("medium"),
        )
    )


BROKEN_CHAIN = Check(
    kind="broken_chain",
    version=2,
    title="Broken parent link",
    family="storage",
    severity="medium",
    rank=65,
    meaning="A parent link names no row or leads in a circle, so an app that follows the links loses earlier history.",
    cure="Store a parent before its child, in one transaction, and guard parent_id with a foreign key.",
    needs=(needs_field("parent_id"), _needs_ids),
    reads=lambda rules: None,
    find=_find,
)
