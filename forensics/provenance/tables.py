"""The account as tables. Checks, explanations, measures and the console all read these, so they cannot disagree."""

from collections.abc import Iterator
from typing import NamedTuple
from weakref import WeakKeyDictionary

import polars as pl

from forensics.case.case import Case
from forensics.case.database import sql_files
from forensics.case.shards import Shard
from forensics.case.steps import case_step
from forensics.config.settings import Rules
from forensics.config.wording import counted
from forensics.provenance import account
from forensics.provenance.account import BLOCKS, CALLS, VERSION, given_by
from forensics.provenance.batches import Batch, captured_items, in_batches, logged_batch
from forensics.provenance.others import case_origins
from forensics.provenance.some_people import People, Scope, blocks_of, calls_of, chosen_people, narrowed, some_people
from forensics.provenance.turn_links import linked_requests

_FIRST_TRIED = 200
# A memory is first sought among so many people with several conversations, and confirmed on so many.
_RETURNING, _CONFIRMING = 200, 5
_HOLDER = {"item": pl.Int64} | {
    name: CALLS[name] for name in ("request", "key", "near", "stream", "created_at", "purpose", "is_main")
}
_CAUSES = {
    "unreadable": "could not be read as a list of messages",
    "unlinked": "could not be linked to a turn by message_id or by text",
}
_ANY_LINKED = WeakKeyDictionary[Case, bool]()  # most checks ask


class Among(NamedTuple):
    """What a fact about several people's calls is worked out from."""

    rules: Rules
    people: People


def has_requests(case: Case, rules: Rules) -> bool:
    return bool(rules.prompts) or case.info.has_rows("requests")


def account_reads(rules: Rules) -> object:
    """For the cache key of whatever rests on the account."""
    return account.calls.key(given_by(rules))


def among_reads(among: Among) -> object:
    return account_reads(among.rules), among.people


def concerning(shard: Shard, rules: Rules, others: str) -> Among:
    """Everyone, unless the shard's people alone were asked about: then those and the `others`.

    That is SQL for a `person`, and may read the shard's calls as `own`.
    """
    given = given_by(rules)
    if (few := chosen_people(shard, given)) is None:
        return Among(rules, None)
    more = shard.case.db.frame(others, own=calls(shard, rules))["person"].drop_nulls()
    return Among(rules, narrowed(shard.case, given, [*few, *more]))


def all_calls(case: Case, rules: Rules, people: People = None) -> str:
    """SQL for the CALLS of the case, or of some people. A captured prompt hides the logged requests of its turn."""
    return f"(FROM {calls_of(case, given_by(rules), people)} WHERE NOT is_hidden)"


def main_calls(case: Case, rules: Rules, columns: str, people: People = None) -> str:
    """SQL for some columns of the call that wrote each turn's reply."""
    return f"(SELECT {columns} FROM {all_calls(case, rules, people)} WHERE is_main)"


def calls(shard: Shard, rules: Rules) -> pl.DataFrame:
    """The shard's CALLS by turn, with those that served none last."""
    return shard.once(_calls, rules)


def turn_calls(shard: Shard, rules: Rules) -> pl.DataFrame:
    """The call that wrote each turn's reply."""
    return shard.once(_turn_calls, rules)


def departures(shard: Shard, rules: Rules) -> pl.DataFrame:
    """A row for each thing about a call that does not add up: request, turn, person, purpose, is_main and DEPARTURE."""
    return shard.once(_departures, rules)


def blocks(shard: Shard, rules: Rules) -> pl.DataFrame:
    """The BLOCKS of one person's shard. Those of a scan's may not fit in memory, so a check asks for `blocks_where`."""
    return shard.once(blocks_where, rules, "true")


def blocks_where(shard: Shard, rules: Rules, where: str, /, **inputs: object) -> pl.DataFrame:
    """Some BLOCKS. `origin` is app or other_user, with its `owner`, and null where `origin_in` must say."""
    schema = {**BLOCKS, "origin": pl.String, "owner": pl.Int32}
    if not has_requests(shard.case, rules):
        return pl.DataFrame(schema=schema)
    sql = f"FROM {shard.once(_blocks_sql, rules)} WHERE {where} ORDER BY person, block"
    return shard.case.db.frame(sql, **inputs).cast(schema)  # type: ignore[arg-type]


def blocks_named(shard: Shard, rules: Rules, naming: pl.DataFrame) -> pl.DataFrame:
    """The BLOCKS that a frame names by person and block."""
    return blocks_where(shard, rules, "(person, block) IN (FROM named)", named=naming.select("person", "block"))


def origin_in(stream: pl.Expr) -> pl.Expr:
    """A block's origin as a call of that conversation holds it."""
    tests = {
        "withdrawn": pl.col("is_withdrawn"),
        "other_conversation": pl.col("source_stream") != stream,
        # With a method and no row, it is what an earlier call returned.
        "this_conversation": pl.any_horizontal(pl.col("source", "via", "method").is_not_null()),
        "tool": pl.col("role") == "tool",
    }
    return pl.coalesce("origin", *(pl.when(test).then(pl.lit(name)) for name, test in tests.items()), pl.lit("unknown"))


def held_blocks(shard: Shard, rules: Rules, chosen: pl.DataFrame, held_by: pl.DataFrame | None = None) -> pl.DataFrame:
    """A row for each of some blocks and each call that holds it: the block's columns, item, and the call's request,
    key, near, stream, created_at, purpose and is_main.
    """
    if chosen.is_empty():
        return chosen.drop("items").with_columns(pl.lit(None, kind).alias(name) for name, kind in _HOLDER.items())
    uses = (calls(shard, rules) if held_by is None else held_by).select("person", *list(_HOLDER)[1:], item="own_items")
    pairs = uses.explode("item").join(chosen.rename({"items": "item"}).explode("item"), on=["person", "item"])
    pairs = pairs.with_columns(origin=origin_in(pl.col("stream"))).sort("request", "block", "item")
    return pairs.unique(["request", "block"], keep="first", maintain_order=True)


def all_blocks(case: Case, rules: Rules, people: People = None) -> str:
    """SQL for the BLOCKS of the case, or of some people, with what the whole case shows of each."""
    given = given_by(rules)
    shared = case_origins.table(case, Scope(given, narrowed(case, given, people)))
    return _with_case_origins(blocks_of(case, given, people), shared)


def items_of(case: Case, rules: Rules, numbers: list[int]) -> pl.DataFrame:
    """Those rows of `request_items`, or of a captured prompt, in that order."""
    wanted = pl.DataFrame({"item": numbers}, {"item": pl.Int64})
    logged = case.db.frame(
        "FROM request_items WHERE item BETWEEN $low AND $high AND item IN (FROM wanted)",
        wanted=wanted,
        low=min(numbers, default=0),
        high=max(numbers, default=0),
    )
    pasted = [captured_items(prompt) for prompt in rules.prompts if min(numbers, default=0) < 0]
    return wanted.join(
        pl.concat([logged, *pasted], how="vertical_relaxed").cast({"item": pl.Int64}), on="item", maintain_order="left"
    )


def remembers(case: Case, rules: Rules) -> bool:
    """Whether the app carries anything from one of a user's conversations into another."""
    return bool(_remembers(case, rules).item())


@case_step(version=VERSION, columns={"remembers": pl.Boolean}, reads=account_reads)
def _remembers(case: Case, rules: Rules) -> pl.DataFrame:
    if case.db.value("SELECT EXISTS (FROM retrievals) OR EXISTS (FROM requests WHERE purpose = 'memory')"):
        return pl.DataFrame({"remembers": [True]})
    few = some_people(case, _RETURNING, "count(*) > 1")
    likely = case.db.frame(
        f"""SELECT b.person FROM {_recalled(case, rules, blocks_of(case, given_by(rules), few), few)}
        GROUP BY 1 ORDER BY count(*) FILTER (is_listed) DESC, count(*) DESC, 1 LIMIT {_CONFIRMING}"""
    )

    def shown_by(people: People) -> bool:
        """The app's own text may have the words of someone's row by chance."""
        recalled = _recalled(case, rules, all_blocks(case, rules, people), people)
        return bool(case.db.value(f"SELECT 1 FROM {recalled} AND origin IS NULL LIMIT 1"))

    # A few people can show that there is a memory, and only everyone that there is none.
    is_shown = bool(likely.height) and shown_by(tuple(likely["person"]))
    return pl.DataFrame({"remembers": [is_shown or shown_by(None)]})


def _recalled(case: Case, rules: Rules, blocks: str, people: People) -> str:
    return f"""{blocks} b JOIN {all_calls(case, rules, people)} c ON c.request = first_request
        WHERE role <> 'tool' AND source_stream <> c.stream"""


def is_logged(shard: Shard, rules: Rules, turn: int) -> bool:
    return bool(account.calls(shard, given_by(rules)).filter(pl.col("request") >= 0, key=turn).height)


def why_no_requests(case: Case, rules: Rules) -> str | None:
    """Why a check that needs requests cannot run, if it cannot."""
    if not has_requests(case, rules):
        return "needs the requests table, or a captured prompt"
    if not rules.prompts and case not in _ANY_LINKED:
        _ANY_LINKED[case] = _any_linked(case, None).item()
    if rules.prompts or _ANY_LINKED[case]:
        return None
    return "needs requests that can be read and linked to turns, and none of these could be"


def link_counts(case: Case, rules: Rules) -> dict[str, int]:
    """How many logged requests were linked to their turns in each way, the commonest first."""
    if not case.info.has_rows("requests"):
        return {}
    linked = f"{account.calls.table(case, given_by(rules))} WHERE key IS NOT NULL AND request >= 0"
    return dict(case.db.rows(f"SELECT linked_by, count(*) FROM {linked} GROUP BY 1 ORDER BY 2 DESC, 1"))


def links_in_words(case: Case, rules: Rules) -> str | None:
    if not (counts := link_counts(case, rules)):
        return None
    ways = ", ".join(f"{count:,} by {way}" for way, count in counts.items())
    total = counted(case.db.value("SELECT count(*) FROM requests"), "request")
    return f"Linked {sum(counts.values()):,} of {total} to {'' if case.info.rebuilt else 'stored '}turns: {ways}."


def unchecked_requests(case: Case, rules: Rules) -> dict[str, list[str]]:
    """The ids of the logged requests that are neither a turn's nor known side calls, by cause."""
    found: dict[str, list[str]] = {cause: [] for cause in _CAUSES}
    if case.info.has_rows("requests"):
        placed = f"{account.calls.table(case, given_by(rules))} WHERE purpose IS NOT NULL OR parent_id IS NOT NULL"
        sql = f"""SELECT if(items IS NULL, 'unreadable', 'unlinked'), list(id ORDER BY key) FROM requests
            WHERE key NOT IN (SELECT request FROM {placed}) AND purpose IS NULL GROUP BY 1"""
        found |= dict(case.db.rows(sql))
    return found


def unchecked_warning(case: Case, rules: Rules) -> str | None:
    """Free of the export's text and ids."""
    unchecked = unchecked_requests(case, rules)
    parts = [f"{counted(len(ids), 'request')} {_CAUSES[cause]}" for cause, ids in unchecked.items() if ids]
    if not parts:
        return None
    rest = (
        "The rest were checked."
        if link_counts(case, rules)
        else "None was checked. Is the log from the same app and days?"
    )
    return f"{'; '.join(parts)}. {rest}"


@case_step(version=VERSION, columns={"is_linked": pl.Boolean})
def _any_linked(case: Case, _: None) -> pl.DataFrame:
    """It stops at the first link, and the first few requests nearly always have one."""

    def batches() -> Iterator[Batch]:
        yield logged_batch(case, f"person IS NOT NULL AND key < {_FIRST_TRIED}")
        yield from (logged_batch(case, whose) for whose in in_batches(case, "person IS NOT NULL"))

    found = (
        linked_requests(each, is_rebuilt=case.info.rebuilt)["turn"].count()
        for each in batches()
        if each.requests.height
    )
    return pl.DataFrame({"is_linked": [any(found)]})


def _calls(shard: Shard, rules: Rules) -> pl.DataFrame:
    if not has_requests(shard.case, rules):
        return pl.DataFrame(schema=CALLS)
    return account.calls(shard, given_by(rules)).filter(~pl.col("is_hidden"))


def _turn_calls(shard: Shard, rules: Rules) -> pl.DataFrame:
    return calls(shard, rules).filter("is_main")


def _departures(shard: Shard, rules: Rules) -> pl.DataFrame:
    listed = calls(shard, rules).select("request", "person", "purpose", "is_main", "departures", turn="key")
    return listed.filter(pl.col("departures").list.len() > 0).explode("departures").unnest("departures")


def _blocks_sql(shard: Shard, rules: Rules) -> str:
    given = given_by(rules)
    account.calls.file(shard, given)
    shared = case_origins.table(shard.case, Scope(given, chosen_people(shard, given)))
    own = sql_files([account.own_blocks.file(shard, given)])
    return _with_case_origins(own, f"(FROM {shared} WHERE {shard.covers('person')})")


def _with_case_origins(own: str, shared: str) -> str:
    replaced = ", ".join(f"if(origin IS NULL, b.{name}, c.{name}) AS {name}" for name in ("method", "score", "source"))
    cleared = ", ".join(
        f"if(origin IS NULL, {name}, NULL) AS {name}" for name in ("source_id", "source_text", "source_role", "part")
    )
    return f"""(SELECT b.* REPLACE ({replaced}, {cleared}), origin, owner
        FROM {own} b LEFT JOIN {shared} c USING (person, block))"""
