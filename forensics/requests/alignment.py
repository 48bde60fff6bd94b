"""Every request, logged or captured, aligned with the store once and kept. Nothing here depends on the gap."""

from collections.abc import Iterator

import duckdb
import polars as pl

from forensics.case.case import Case
from forensics.case.database import sql_files
from forensics.case.shards import Shard
from forensics.case.steps import case_step, step
from forensics.config.settings import Rules
from forensics.config.wording import counted
from forensics.requests.batches import Prompts, captured_batch, logged_batches
from forensics.requests.measures import MEASURES, measure_requests
from forensics.requests.turn_links import linked_requests

_VERSION = 6
# Of a turn's requests, the one that stands for it: a captured one, else not a side call such as a title's.
_MAIN_FIRST = """request < 0 DESC, is_side_call,
    (gave_reply::INT * 2 + (has_turn AND NOT is_rewritten)::INT) * (history_items > 0 OR mentions_summary)::INT DESC,
    history_items DESC, may_be_truncated, gave_reply DESC, system_chars > 0 DESC, all_items DESC, request"""
# The hash of a text may differ between versions.
_HASHES = duckdb.__version__, pl.__version__
_FIRST_TRIED = 200
_CAUSES = {
    "unreadable": "could not be read as a list of messages",
    "unlinked": "could not be linked to a stored turn by message_id or by text",
}


def has_requests(case: Case, rules: Rules) -> bool:
    return bool(rules.prompts) or case.info.has_rows("requests")


def alignment_reads(rules: Rules) -> object:
    """For the cache key of whatever rests on the alignment."""
    return _logged.key(None), rules.prompts


def all_aligned(case: Case, rules: Rules) -> str:
    """SQL for the MEASURES of every request. A captured prompt hides the logged requests of its turn."""
    return _with_captured(case, rules, _logged.table(case, None))


def main_aligned(case: Case, rules: Rules, columns: str) -> str:
    """SQL for some columns of the request that stands for each turn."""
    return f"""(SELECT {columns} FROM {all_aligned(case, rules)} WHERE key IS NOT NULL
        QUALIFY row_number() OVER (PARTITION BY key ORDER BY {_MAIN_FIRST}) = 1)"""


def aligned(shard: Shard, rules: Rules) -> pl.DataFrame:
    """The shard's requests by turn, with the unlinked ones last. `is_main` marks the one that stands for its turn."""
    return shard.once(_aligned, rules)


def turn_requests(shard: Shard, rules: Rules) -> pl.DataFrame:
    return aligned(shard, rules).filter("is_main")


def is_logged(shard: Shard, turn: int) -> bool:
    return shard.case.info.has_rows("requests") and turn in _logged(shard, None)["key"]


def why_no_requests(case: Case, rules: Rules) -> str | None:
    """Why a check that needs requests cannot run, if it cannot."""
    if not has_requests(case, rules):
        return "needs the requests table, or a captured prompt"
    if rules.prompts or _any_linked(case, None).item():
        return None
    return "needs requests that can be read and linked to stored turns, and none of these could be"


def link_counts(case: Case) -> dict[str, int]:
    """How many logged requests were linked to their turns in each way, the commonest first."""
    if not case.info.has_rows("requests"):
        return {}
    source = _logged.table(case, None)
    return dict(
        case.db.rows(f"SELECT linked_by, count(*) FROM {source} WHERE key IS NOT NULL GROUP BY 1 ORDER BY 2 DESC, 1")
    )


def links_in_words(case: Case) -> str | None:
    if not (counts := link_counts(case)):
        return None
    ways = ", ".join(f"{count:,} by {way}" for way, count in counts.items())
    total = counted(case.db.value("SELECT count(*) FROM requests"), "request")
    return f"Linked {sum(counts.values()):,} of {total} to stored turns: {ways}."


def unchecked_requests(case: Case) -> dict[str, list[str]]:
    """The ids of the logged requests that no check could look at, by cause: unreadable or unlinked."""
    found: dict[str, list[str]] = {cause: [] for cause in _CAUSES}
    if case.info.has_rows("requests"):
        sql = f"""SELECT if(items IS NULL, 'unreadable', 'unlinked'), list(id ORDER BY key) FROM requests
            WHERE key NOT IN (SELECT request FROM {_logged.table(case, None)} WHERE key IS NOT NULL) GROUP BY 1"""
        found |= dict(case.db.rows(sql))
    return found


def unchecked_warning(case: Case) -> str | None:
    """Free of the export's text and ids."""
    parts = [
        f"{counted(len(ids), 'request')} {_CAUSES[cause]}" for cause, ids in unchecked_requests(case).items() if ids
    ]
    rest = "The rest were checked." if link_counts(case) else "None was checked. Is the log from the same app and days?"
    return f"{'; '.join(parts)}. {rest}" if parts else None


@step(version=_VERSION, columns=MEASURES, reads=lambda _: _HASHES, doing="Reading the requests")
def _logged(shard: Shard, _: None) -> Iterator[pl.DataFrame]:
    return map(measure_requests, logged_batches(shard.case, shard.covers("person")))


@case_step(version=_VERSION, columns=MEASURES, reads=lambda prompts: (_HASHES, prompts))
def _captured(case: Case, prompts: Prompts) -> Iterator[pl.DataFrame]:
    return (measure_requests(captured_batch(case, prompt)) for prompt in prompts)


@case_step(version=_VERSION, columns={"is_linked": pl.Boolean})
def _any_linked(case: Case, _: None) -> pl.DataFrame:
    """It stops at the first link, and the first few requests nearly always have one."""
    conditions = (f"person IS NOT NULL AND key {side} {_FIRST_TRIED}" for side in ("<", ">="))
    batches = (batch for condition in conditions for batch in logged_batches(case, condition))
    return pl.DataFrame({"is_linked": [any(linked_requests(batch)["turn"].count() for batch in batches)]})


def _with_captured(case: Case, rules: Rules, logged: str) -> str:
    if not rules.prompts:
        return logged
    turns = ", ".join(str(int(prompt.key)) for prompt in rules.prompts)
    captured = _captured.table(case, rules.prompts)
    return f"(FROM {logged} WHERE key IS NULL OR key NOT IN ({turns}) UNION ALL FROM {captured})"


def _aligned(shard: Shard, rules: Rules) -> pl.DataFrame:
    rows = pl.DataFrame(schema=MEASURES)
    if has_requests(shard.case, rules):
        source = _with_captured(shard.case, rules, sql_files([_logged.file(shard, None)]))
        rows = shard.case.db.frame(f"FROM {source} WHERE {shard.covers('person')} ORDER BY key, {_MAIN_FIRST}")
    return rows.with_columns(is_main=pl.col("key").is_first_distinct() & pl.col("key").is_not_null())
