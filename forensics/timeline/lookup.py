"""Finding users, streams and rows."""

from typing import Any

import polars as pl

from forensics.case.case import Case
from forensics.config.errors import ForensicsError
from forensics.config.selection import Selection

ROW_COLUMNS = (
    "key, stream, id, role::VARCHAR AS role, created_at, time_estimated, pause_us, content, "
    "tenant_id, user_id, conversation_id"
)
ROWS = f"SELECT {ROW_COLUMNS} FROM messages JOIN streams USING (stream)"


def among(keys: list[int]) -> str:
    """SQL that keeps a few keys. They are written out, which lets DuckDB skip the rest of the table."""
    return f"key IN ({', '.join(str(int(key)) for key in keys) or 'NULL'})"


def ledger_by_key(case: Case, keys: list[int]) -> pl.DataFrame:
    return case.db.frame(f"SELECT * FROM ledger WHERE {among(keys)} ORDER BY key")


def rows_by_key(case: Case, keys: list[int]) -> pl.DataFrame:
    """ROW_COLUMNS of a few messages, in key order."""
    return case.db.frame(f"{ROWS} WHERE {among(keys)} ORDER BY key")


def rows_in_range(case: Case, keys: range) -> pl.DataFrame:
    return case.db.frame(f"{ROWS} WHERE key >= {keys.start} AND key < {keys.stop} ORDER BY key")


def streams_of(case: Case, selection: Selection, limit: int = 1000) -> pl.DataFrame:
    condition, inputs = selection.condition()
    return case.db.frame(f"SELECT * FROM streams WHERE {condition} ORDER BY stream LIMIT {limit}", **inputs)


def require_match(case: Case, selection: Selection) -> None:
    """A mistyped user must not pass for a user with nothing to report."""
    named = {"user": selection.user, "tenant": selection.tenant, "conversation": selection.conversation}
    given = " and ".join(f"{name} {value!r}" for name, value in named.items() if value is not None)
    if given and streams_of(case, selection, 1).is_empty():
        raise ForensicsError(f"No message has {given}. Check the spelling; `forensics sessions` lists the users.")
    if selection.since or selection.until:
        case.require_times()


def rows_with_id(case: Case, message_id: str, selection: Selection) -> pl.DataFrame:
    condition, inputs = selection.condition()
    [(low, high)] = case.db.rows(f"SELECT min(first_key), max(end_key) FROM streams WHERE {condition}", **inputs)
    return case.db.frame(
        f"{ROWS} WHERE key >= {low or 0} AND key < {high or 0} AND id = $id AND {condition} ORDER BY key LIMIT 20",
        id=message_id,
        **inputs,
    )


def one_message(case: Case, message_id: str, selection: Selection) -> dict[str, Any]:
    """ROW_COLUMNS of the one message that an id names."""
    rows = rows_with_id(case, message_id, selection)
    if rows.is_empty():
        raise ForensicsError(f"No message has the id {message_id!r}. Check the id, and any --user or --tenant given.")
    if rows.height > 1:
        owners = rows.select("user_id", "tenant_id", "conversation_id").unique(maintain_order=True)
        if owners.height == 1:
            raise ForensicsError(
                f"The id {message_id!r} names {rows.height} rows of one conversation. "
                "Load the export with a column that is unique: --map id=COLUMN."
            )
        choices = "; ".join(_as_flags(owner) for owner in owners.head(5).iter_rows(named=True))
        raise ForensicsError(f"The id {message_id!r} names several rows. Choose one with: {choices}")
    return rows.row(0, named=True)


def _as_flags(owner: dict[str, str | None]) -> str:
    return " ".join(f"--{name.removesuffix('_id')} {value!r}" for name, value in owner.items() if value is not None)
