"""A right request that went wrong after it left the app: cut by the provider, or answered from a cache."""

import polars as pl

from forensics.case.case import Case
from forensics.case.shards import Shard
from forensics.case.steps import case_step
from forensics.checks.check import Need, needs_requests
from forensics.checks.requests.request_findings import as_findings, once_per_session, request_check
from forensics.config.settings import Rules
from forensics.requests.alignment import aligned, alignment_reads, all_aligned, turn_requests

# No provider's context is smaller.
_LEAST_LIMIT = 200
_GROWTH_BYTES, _GROWTH_SHARE = 200, 0.08
# Text takes a token for every 3 to 5 bytes, and even a padded table for every 10.
_MOST_BYTES_PER_TOKEN = 12
# A count far below the highest is one that leaves out cached tokens, and not a ceiling.
_NEAR_THE_CEILING = 0.6
# Without an earlier count to compare with, the request as a whole must be too long for its tokens.
_ROOMY_BYTES_PER_TOKEN = 6


def _truncated(shard: Shard, rules: Rules) -> pl.DataFrame:
    tokens, chars, own = pl.col("input_tokens"), pl.col("chars"), ("stream", "model")
    requests = turn_requests(shard, rules).filter(tokens > 0, cache_hit=False, provider_history=False)
    ceiling = tokens.cum_max().shift()
    sets_ceiling = (tokens > ceiling).fill_null(True)
    growth = chars - pl.when(sets_ceiling).then(chars).forward_fill().shift()
    has_stalled = (growth >= pl.max_horizontal(_GROWTH_BYTES, _GROWTH_SHARE * chars)) & (
        (tokens - ceiling) * _MOST_BYTES_PER_TOKEN < growth
    )
    is_at_limit = (ceiling >= _LEAST_LIMIT) & (tokens >= _NEAR_THE_CEILING * ceiling)
    # A log that gives every request the same count has a placeholder there.
    is_counted = (tokens.first() < tokens.max()) | (chars > _ROOMY_BYTES_PER_TOKEN * tokens)
    requests = requests.with_columns(
        is_cut=(has_stalled & is_at_limit & is_counted).fill_null(False).over(own), limit=tokens.max().over(own)
    )
    # One dip that the counts recover from is a picture or a tool's definition that has gone.
    is_lasting = (pl.col("is_cut").sum() > 1) | pl.col("is_cut").last()
    cut = requests.filter(pl.col("is_cut") & is_lasting.over(own)).with_columns(is_sure=False)
    summary = pl.format("The requests keep growing, but the provider counts no more than {} input tokens.", "limit")
    return as_findings(once_per_session(shard, rules, cut), summary, input_tokens=pl.col("limit"))


@case_step(version=1, columns=dict.fromkeys(("key", "request", "origin"), pl.Int64), reads=alignment_reads)
def _misplaced_hits(case: Case, rules: Rules) -> pl.DataFrame:
    """Cache hits whose reply was first given at the turn `origin`, and by the model never to their own message."""
    return case.db.frame(
        f"""WITH answered AS (
            SELECT key, request, reply, turn_fingerprint, cache_hit, created_at FROM {all_aligned(case, rules)}
            WHERE key IS NOT NULL AND reply IS NOT NULL
        ), hits AS (FROM answered WHERE cache_hit), firsts AS (
            SELECT reply, arg_min(key, (cache_hit, created_at, request)) AS origin,
                arg_min(turn_fingerprint, (cache_hit, created_at, request)) AS first_asked
            FROM answered SEMI JOIN hits USING (reply) GROUP BY reply
        )
        SELECT key, request, origin FROM hits JOIN firsts USING (reply)
        ANTI JOIN (FROM answered WHERE NOT cache_hit) USING (reply, turn_fingerprint)
        WHERE turn_fingerprint <> first_asked ORDER BY key"""
    )


def _cached(shard: Shard, rules: Rules) -> pl.DataFrame:
    hits = aligned(shard, rules).join(_misplaced_hits.rows(shard, rules), on=["key", "request"])
    hits = hits.with_columns(
        key=pl.coalesce("reply_key", "key"),
        cited=pl.concat_list(pl.when(pl.col("reply_key").is_not_null()).then("key"), "origin").list.drop_nulls(),
        is_sure=True,
    )
    summary = pl.lit("A cache answered in place of the model, with a reply that was first given to another message.")
    return as_findings(once_per_session(shard, rules, hits), summary, "cited")


def _needs_logged(column: str, words: str) -> Need:
    def need(case: Case, rules: Rules) -> str | None:
        is_logged = case.db.value(f"SELECT 1 FROM requests WHERE {column} IS NOT NULL LIMIT 1")
        return None if is_logged else f"needs a request log that {words}"

    return need


PROVIDER_TRUNCATION = request_check(
    kind="provider_truncation",
    version=1,
    title="Prompt cut by the provider",
    rank=31,
    meaning="The reported input tokens stop rising while the requests grow, so the model reads only part of them.",
    cure="Raise the server's context length (num_ctx in Ollama), or trim the history yourself to fit within it.",
    needs=(needs_requests, _needs_logged("input_tokens", "gives input tokens")),
    find=_truncated,
)

CACHED_REPLY = request_check(
    kind="cached_reply",
    version=1,
    title="Another message's reply served from a cache",
    rank=17,
    meaning="The log marks a cache hit, and the reply was first given to a different message.",
    cure="Key the cache on the user's latest message as well as the history, and raise its similarity threshold. A "
    "long shared history makes any two requests of a conversation look alike.",
    needs=(needs_requests, _needs_logged("cache_hit", "marks cache hits")),
    find=_cached,
)
