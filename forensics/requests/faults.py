"""The one fault that best names what is wrong with the rows of a request. Other checks leave such a request alone."""

import polars as pl

from forensics.case.shards import Shard
from forensics.config.durations import to_micros
from forensics.config.settings import Rules
from forensics.requests.alignment import turn_requests
from forensics.requests.window_fit import SUMMARY_CHARS

_SENT = pl.col("keys").list.len()


def judged_requests(shard: Shard, rules: Rules) -> pl.DataFrame:
    """`turn_requests` without side calls, with `fault` (a kind, or null) and `is_sure`."""
    return shard.once(_judged, rules)


def faultless(shard: Shard, rules: Rules, requests: pl.DataFrame) -> pl.DataFrame:
    faulty = judged_requests(shard, rules).drop_nulls("fault").select("key")
    return requests.join(faulty, on="key", how="anti", maintain_order="left")


def _judged(shard: Shard, rules: Rules) -> pl.DataFrame:
    requests = turn_requests(shard, rules).filter(~pl.col("is_side_call"))
    is_in_session = (pl.col("pause_us") <= to_micros(rules.gap_s)).fill_null(pl.col("earlier_turns") > 0)
    # A turn with no text, such as a picture, cannot be looked for.
    has_text = pl.col("turn_chars") > 0
    # An app may pin the opening of a conversation, and put a summary or a fresh start after it.
    is_pinned = (_SENT == 1) | ((_SENT == 2) & ~is_in_session) | pl.col("mentions_summary")
    requests = requests.with_columns(lacks_history=_carries_none().all().over("stream") & is_in_session)
    tests = {
        "turn_not_sent": ~pl.col("has_turn") & has_text & ~pl.col("provider_history"),
        "role_confused": pl.col("confused").list.len() > 0,
        "history_duplicated": pl.col("doubled").list.len() > 0,
        "recent_turns_missing": (pl.col("unsent").list.len() > 0) & ~is_pinned,
        "history_not_sent": pl.col("lacks_history") & (pl.col("earlier_turns") > 0) & pl.col("has_turn"),
    }
    fault = pl.coalesce(pl.when(test).then(pl.lit(kind)) for kind, test in tests.items())
    # A pasted prompt may have been copied in part.
    return requests.with_columns(fault=fault, is_sure=~pl.col("may_be_truncated") & (pl.col("request") >= 0))


def _carries_none() -> pl.Expr:
    """Over a stream. What its first request holds beside the turn, such as examples, is not history."""
    is_first = pl.col("earlier_turns") == 0
    extras, preamble = (pl.col(name).filter(is_first).max() for name in ("history_items", "preamble_chars"))
    # Text that only later turns get may be a summary that does not call itself one.
    has_grown = (pl.col("preamble_chars").filter(~is_first).min() > preamble + SUMMARY_CHARS).fill_null(False)
    is_held = pl.any_horizontal("provider_history", "is_folded", "quotes_previous")
    is_summarised = pl.col("mentions_summary") & (pl.col("preamble_fingerprint").n_unique() > 1)
    return (_SENT == 0) & (pl.col("history_items") <= extras.fill_null(0)) & ~(is_held | is_summarised | has_grown)
