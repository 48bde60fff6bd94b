"""Every request, logged or captured, aligned with the store once and kept. Nothing here depends on the gap."""

from collections.abc import Iterator
from pathlib import Path

import duckdb
import polars as pl

from forensics.case.case import Case
from forensics.case.database import sql_files
from forensics.case.shards import Shard
from forensics.config.settings import Rules
from forensics.config.wording import counted
from forensics.requests.batches import captured_batch, empty_batch, logged_batches
from forensics.requests.measures import measured

VERSION = 3
# Of a turn's requests, the one that stands for it: a captured one, else not a side call such as a title's.
MAIN_FIRST = "request < 0 DESC, history_items DESC, all_items DESC, request"

_CAUSES = {
    "unreadable": "could not be read as a list of messages with known roles",
    "untied": "could not be tied to a stored turn by message_id or by text",
}


def has_requests(case: Case, rules: Rules) -> bool:
    return bool(rules.prompts) or case.info.has_rows("requests")


def alignment_reads(rules: Rules) -> object:
    """For the cache key of whatever rests on the alignment. DuckDB's hash of a text may differ between its versions."""
    return VERSION, duckdb.__version__, rules.prompts


def all_aligned(case: Case, rules: Rules) -> str:
    """SQL for the rows of measures.measured. A captured prompt hides the logged requests of its turn."""
    logged = sql_files([_logged(case)])
    if not rules.prompts:
        return logged
    captured = case.cache.get(
        "captured-requests", VERSION, alignment_reads(rules), lambda: measured(captured_batch(case, rules.prompts))
    )
    turns = ", ".join(str(int(prompt.key)) for prompt in rules.prompts)
    return f"(FROM {logged} WHERE key IS NULL OR key NOT IN ({turns}) UNION ALL FROM {sql_files([captured])})"


def main_aligned(case: Case, rules: Rules, columns: str) -> str:
    """SQL for some columns of the request that stands for each turn."""
    return f"""(SELECT {columns} FROM {all_aligned(case, rules)} WHERE key IS NOT NULL
        QUALIFY row_number() OVER (PARTITION BY key ORDER BY {MAIN_FIRST}) = 1)"""


def aligned(shard: Shard, rules: Rules) -> pl.DataFrame:
    """The shard's tied requests by turn. `is_main` marks the one that stands for its turn."""
    return shard.once(_aligned, rules)


def unchecked_requests(case: Case) -> dict[str, list[str]]:
    """The ids of the logged requests that no check could look at, by cause: unreadable or untied."""
    found: dict[str, list[str]] = {"unreadable": [], "untied": []}
    if case.info.has_rows("requests"):
        sql = f"""
            SELECT CASE WHEN is_readable THEN 'untied' ELSE 'unreadable' END, list(request_id ORDER BY request) FROM (
                SELECT request, request_id, is_readable FROM {sql_files([_logged(case)])} WHERE key IS NULL
                UNION ALL SELECT key, id, true FROM requests WHERE person IS NULL
            ) GROUP BY 1"""
        found |= dict(case.db.rows(sql))
    return found


def unchecked_warning(case: Case) -> str | None:
    """Free of the export's text and ids."""
    parts = [
        f"{counted(len(ids), 'request')} {_CAUSES[cause]}" for cause, ids in unchecked_requests(case).items() if ids
    ]
    return f"{'; '.join(parts)}. The rest were checked." if parts else None


def _logged(case: Case) -> Path:
    def build() -> Iterator[pl.DataFrame]:
        yield measured(empty_batch(case))  # the columns, should there be no request
        yield from map(measured, logged_batches(case))

    return case.cache.get("logged-requests", VERSION, duckdb.__version__, build)


def _aligned(shard: Shard, rules: Rules) -> pl.DataFrame:
    rows = shard.case.db.frame(
        f"""SELECT * FROM {all_aligned(shard.case, rules)} WHERE {shard.covers("person")} AND key IS NOT NULL
        ORDER BY key, {MAIN_FIRST}"""
    )
    return rows.with_columns(is_main=pl.col("key").is_first_distinct())
