"""Requests in batches of bounded size, beside the stored rows of the same people."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from forensics.case.case import Case
from forensics.case.request_items import item_frame
from forensics.chat.pasted import pasted_request
from forensics.config.settings import CapturedPrompt

CAPTURED = "captured"
BATCH_ITEMS = 250_000
# The fingerprints of one text as a turn and as a reply differ in this bit.
OTHER_ROLE = 1

Prompts = Sequence[CapturedPrompt]

_REQUEST = """key AS request, id AS request_id, person, stream, created_at, message_id, NULL::BIGINT AS given_turn,
    epoch, model, coalesce(may_be_truncated, false) AS may_be_truncated,
    coalesce(provider_history, false) AS provider_history, items, system_item, input_tokens, output_tokens, cache_hit,
    strlen(reply_text) AS reply_bytes, if(reply_bytes > 0, {}, NULL) AS reply"""
_SUMMARY = (
    r"(?i)\bsummar(y|i[sz]ed)\b|\brecap\b|\bso far\b|\bpreviously\b|\bcompacted\b"
    r"|\b(earlier|previous|prior) (in (the|this|our) )?(conversation|chat|messages|turns)"
)


def fingerprint(role: str, text: str) -> str:
    """SQL for what makes two messages the same: role and text, whatever their case and spacing."""
    code = f"CASE {role}::VARCHAR WHEN 'user' THEN 0 WHEN 'assistant' THEN {OTHER_ROLE} ELSE 2 END"
    return f"xor(hash(lower({_unspaced(text)})), ({code})::UBIGINT)"


def _unspaced(text: str) -> str:
    # Several times quicker than one regular expression.
    for code in (32, 10, 13, 9):
        text = f"replace({text}, chr({code}), '')"
    return text


@dataclass(frozen=True)
class Batch:
    """A log repeats each message many times, so `items` only points to the distinct `texts`.

    `rows` holds whole streams in key order, and everything that is aligned points into it by `row`.
    """

    requests: pl.DataFrame  # request, request_id, person, stream, created_at, message_id, given_turn, epoch, ...
    items: pl.DataFrame  # request, position, item; in that order
    texts: pl.DataFrame  # item (its row number), raw, role, text, calls, answers, fingerprint, is_dialogue, is_summary
    rows: pl.DataFrame


def logged_batches(case: Case, condition: str, **inputs: object) -> Iterator[Batch]:
    """The readable requests that meet an SQL condition."""
    source = f"requests WHERE items IS NOT NULL AND {condition}"
    spans = case.db.rows(
        f"""SELECT min(key), max(key)
        FROM (SELECT key, sum(len(items)) OVER (ORDER BY key) // {BATCH_ITEMS} AS batch FROM {source})
        GROUP BY batch ORDER BY 1""",
        **inputs,
    )
    persons, rows = None, pl.DataFrame()
    for first, last in spans:
        requests = case.db.frame(
            f"SELECT {_request_columns()} FROM {source} AND key BETWEEN {first} AND {last}", **inputs
        )
        used = requests.select(item=pl.col("items").explode().drop_nulls().unique())
        texts = case.db.frame("FROM request_items WHERE item IN (FROM used)", used=used)
        # One person's requests may fill many batches.
        if persons != (persons := set(requests["person"])):
            rows = stored_rows(case, requests["person"].unique())
        yield _batch(case, requests, texts, rows)


def captured_batch(case: Case, prompt: CapturedPrompt) -> Batch:
    """It is numbered below zero by its turn, apart from the logged requests."""
    pasted = pasted_request(prompt.text)
    requests = case.db.frame(
        f"""SELECT {_request_columns()} FROM (
            SELECT -1 - key AS key, '{CAPTURED}' AS id, person, stream, created_at, $held AS provider_history,
                range({len(pasted.items)})::INTEGER[] AS items
            FROM messages JOIN streams USING (stream) WHERE messages.key = $turn
            UNION ALL BY NAME (FROM requests LIMIT 0))""",
        turn=prompt.key,
        held=pasted.provider_holds_history,
    ).with_columns(given_turn=pl.lit(prompt.key, pl.Int64))
    texts = item_frame([json.dumps(item) for item in pasted.items])
    return _batch(case, requests, texts, stored_rows(case, requests["person"]))


def request_batches(case: Case, prompts: Prompts, requests: pl.Series) -> Iterator[Batch]:
    """Chosen requests, by their numbers."""
    yield from (captured_batch(case, prompt) for prompt in prompts if -1 - prompt.key in requests)
    if len(keys := requests.filter(requests >= 0)):
        condition = f"key BETWEEN {keys.min()!r} AND {keys.max()!r} AND key IN (FROM chosen)"
        yield from logged_batches(case, condition, chosen=keys.to_frame())


def _request_columns() -> str:
    return _REQUEST.format(fingerprint("'assistant'", "reply_text"))


def _batch(case: Case, requests: pl.DataFrame, texts: pl.DataFrame, rows: pl.DataFrame) -> Batch:
    requests, texts = requests.sort("request"), texts.sort("item")
    items = requests.select("request", position=pl.int_ranges(pl.col("items").list.len()), item="items")
    items = items.explode("position", "item").drop_nulls("item")
    sql = f"SELECT item, {fingerprint('role', 'text')} AS fingerprint FROM texts"
    is_spoken = pl.col("role").is_in(["user", "assistant"]).fill_null(False)
    # A system prompt may have a summary anywhere in it. A message that is one says so at its start.
    opening = pl.when(is_spoken).then(pl.col("text").str.head(60)).otherwise("text")
    described = texts.with_columns(
        case.db.frame(sql, texts=texts["item", "role", "text"]).sort("item")["fingerprint"],
        item=pl.int_range(pl.len(), dtype=pl.UInt32),
        stored_item=pl.col("item").cast(pl.Int32),
        is_dialogue=is_spoken & (pl.col("text").str.strip_chars() != ""),
        is_summary=opening.str.contains(_SUMMARY) & (pl.col("role") != "tool").fill_null(False),
    )
    return Batch(
        requests.drop("items"), items.with_columns(texts["item"].search_sorted(items["item"])), described, rows
    )


def stored_rows(case: Case, persons: pl.Series) -> pl.DataFrame:
    """All their rows. `row` counts the rows, and each `_before` column those with text, across streams."""
    streams = case.db.frame(
        "SELECT stream, person, first_key, end_key FROM streams WHERE person IN (FROM persons)",
        persons=persons.to_frame(),
    )
    rows = case.db.frame(
        f"""SELECT key, stream, id, role::VARCHAR AS role, created_at, pause_us, split, time_estimated, content,
            {fingerprint("role", "content")} AS fingerprint
        FROM messages WHERE key >= $low AND key < $high AND stream IN (SELECT stream FROM own)""",
        own=streams,
        low=streams["first_key"].min() or 0,
        high=streams["end_key"].max() or 0,
    )
    is_user, has_text = pl.col("role") == "user", pl.col("content").str.strip_chars() != ""
    counted = {"users": is_user & has_text, "replies": (pl.col("role") == "assistant") & has_text}
    return (
        rows.sort("key")
        .join(streams.select("stream", "person", "first_key"), on="stream", maintain_order="left")
        .with_columns(
            row=pl.int_range(pl.len()),
            is_dialogue=counted["users"] | counted["replies"],
            **{f"{name}_before": flag.cum_sum().cast(pl.Int64) - flag for name, flag in counted.items()},
        )
        .with_columns(
            first_row=pl.col("row") - pl.col("key") + pl.col("first_key"),
            dialogue_before=pl.col("users_before") + pl.col("replies_before"),
        )
    )
