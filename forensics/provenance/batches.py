"""Requests in batches of whole people, beside their stored rows."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import polars as pl

from forensics.case.case import Case
from forensics.case.request_items import item_frame
from forensics.chat.pasted import pasted_request
from forensics.config.settings import CapturedPrompt
from forensics.text.matching import fingerprint

CAPTURED = "captured"
# A middling log is cut smaller, so that every core has a share.
BATCH_ITEMS, LEAST_BATCH_ITEMS, _FEWEST_BATCHES = 250_000, 40_000, 4
# A call weighs as some further items, and so does text, which may be cut into blocks.
_ITEMS_PER_CALL, _BYTES_PER_ITEM, _LONG_BYTES = 10, 35, 600
# A captured prompt's items are numbered below zero, so many apart for each turn.
_ITEMS_PER_PROMPT = 2**20

Prompts = Sequence[CapturedPrompt]

_HOSTED_TOOLS = r'"(server_tool_use|\w+_search_call|code_interpreter_call|mcp_call|groundingMetadata)"'
_REQUEST = f"""key AS request, id AS request_id, person, stream, user_id, created_at, ended_at, message_id,
    NULL::BIGINT AS given_turn, epoch, model, coalesce(may_be_truncated, false) AS may_be_truncated,
    coalesce(provider_history, false) AS provider_history, coalesce(is_bare_text, false) AS is_bare_text, unseen, items,
    response_items, tools_item, system_item, parent_id, agent, purpose, response_id, previous_id, held_in, input_tokens,
    coalesce(regexp_matches(response_body, '{_HOSTED_TOOLS}'), false) AS ran_tools,
    output_tokens, cached_tokens, cache_hit, finish_reason, reply_text, strlen(reply_text) AS reply_bytes,
    if(reply_bytes > 0, {fingerprint("'assistant'", "reply_text")}, NULL) AS reply"""
_SIZE = "strlen(text) + coalesce(strlen(tool_text), 0)"
_TEXT = f"""item, role, text, tool_text, calls, answers, unseen, coalesce(compacts, false) AS compacts,
    coalesce(known_print, {fingerprint("role", "text")}) AS fingerprint, {_SIZE} AS size,
    coalesce(ends_with(other_raw, '"type":"instructions"}}'), false) AS is_instructions"""


@dataclass(frozen=True)
class Batch:
    """A log repeats each message many times, so `items` only points to the distinct `texts`.

    `rows` holds whole streams in key order, and everything that is aligned points into it by `row`.
    """

    requests: pl.DataFrame  # request, request_id, person, stream, created_at, message_id, given_turn, epoch, ...
    texts: pl.DataFrame  # item (its row number), role, text, calls, answers, fingerprint, is_dialogue, ...
    rows: pl.DataFrame

    @cached_property
    def items(self) -> pl.DataFrame:
        """request, position and item, in that order."""
        items = self.requests.select("request", position=pl.int_ranges(pl.col("items").list.len()), item="items")
        items = items.explode("position", "item").drop_nulls("item")
        return items.with_columns(self.texts["stored_item"].search_sorted(items["item"].cast(pl.Int64)).alias("item"))


def in_batches(case: Case, whose: str) -> list[str]:
    """SQL on `person` for some people, divided into such SQL for a batch of them at a time."""
    source = f"requests WHERE items IS NOT NULL AND {whose}"
    any_long = case.db.value(f"SELECT EXISTS (FROM request_items WHERE {_SIZE} > {_LONG_BYTES})")
    firsts = case.db.rows(
        f"""WITH held AS (SELECT DISTINCT person, unnest(items) AS item FROM {source} AND {any_long}), long AS (
            SELECT item, {_SIZE} AS text_bytes FROM request_items WHERE item IN (SELECT item FROM held))
        SELECT min(person) FROM (
            SELECT *, (sum(size) OVER (ORDER BY person) - size) // least(
                {BATCH_ITEMS}, greatest({LEAST_BATCH_ITEMS}, sum(size) OVER () // {_FEWEST_BATCHES} + 1)) AS batch
            FROM (
                SELECT person, listed + coalesce(text_bytes, 0) // {_BYTES_PER_ITEM} AS size
                FROM (SELECT person, sum(len(items) + {_ITEMS_PER_CALL}) AS listed FROM {source} GROUP BY person)
                LEFT JOIN (
                    SELECT person, sum(text_bytes) FILTER (text_bytes > {_LONG_BYTES}) AS text_bytes
                    FROM held JOIN long USING (item) GROUP BY person) USING (person))
        ) GROUP BY batch ORDER BY 1 OFFSET 1"""
    )
    bounds = [0, *(person for (person,) in firsts), 2**31 - 1]
    return [f"{whose} AND person >= {first} AND person < {end}" for first, end in pairwise(bounds)]


def logged_batch(case: Case, condition: str) -> Batch:
    """The readable requests that meet an SQL condition."""
    requests = case.db.frame(f"SELECT {_REQUEST} FROM requests WHERE items IS NOT NULL AND {condition}")
    used = pl.concat([requests["items"].explode(), requests["response_items"].explode(), requests["tools_item"]])
    rows = stored_rows(case, requests["person"].unique())
    # Most items are a row as it was written, and a fingerprint is slow to work out again.
    texts = case.db.frame(
        f"""SELECT {_TEXT} FROM (FROM request_items WHERE item IN (FROM used))
        LEFT JOIN known ON verbatim = hash(role, text)""",
        used=used.drop_nulls().unique().to_frame("item"),
        known=rows.select("verbatim", known_print="fingerprint").unique("verbatim"),
    )
    return _batch(requests, texts, rows)


def captured_batch(case: Case, prompt: CapturedPrompt) -> Batch:
    """It is numbered below zero by its turn, apart from the logged requests."""
    pasted, texts = pasted_request(prompt.text), captured_items(prompt)
    requests = case.db.frame(
        f"""SELECT {_REQUEST} FROM (
            SELECT -1 - key AS key, '{CAPTURED}' AS id, person, stream, created_at, $held AS provider_history,
                $items::BIGINT[] AS items
            FROM messages JOIN streams USING (stream) WHERE messages.key = $turn
            UNION ALL BY NAME (FROM requests LIMIT 0))""",
        turn=prompt.key,
        items=texts["item"].to_list(),
        held=pasted.provider_holds_history,
    ).with_columns(given_turn=pl.lit(prompt.key, pl.Int64))
    texts = case.db.frame(
        f"SELECT {_TEXT} FROM (SELECT *, raw AS other_raw, NULL::UBIGINT AS known_print FROM texts)", texts=texts
    )
    return _batch(requests, texts, stored_rows(case, requests["person"]))


def captured_items(prompt: CapturedPrompt) -> pl.DataFrame:
    """The columns of `request_items`."""
    texts = item_frame([json.dumps(item) for item in pasted_request(prompt.text).items])
    return texts.with_columns(pl.col("item").cast(pl.Int64) - (prompt.key + 1) * _ITEMS_PER_PROMPT)


def _batch(requests: pl.DataFrame, texts: pl.DataFrame, rows: pl.DataFrame) -> Batch:
    requests, texts = requests.sort("request"), texts.sort("item")
    is_spoken = pl.col("role").is_in(["user", "assistant"]).fill_null(False)
    described = texts.with_columns(
        item=pl.int_range(pl.len(), dtype=pl.UInt32),
        stored_item=pl.col("item").cast(pl.Int64),
        is_dialogue=is_spoken & (pl.col("text").str.strip_chars() != ""),
    )
    is_bare = pl.all_horizontal(pl.col("tool_text", "calls", "answers", "unseen").is_null(), ~pl.col("compacts"))
    described = described.with_columns(is_plain=pl.col("is_dialogue") & is_bare)
    return Batch(requests, described, rows)


def stored_rows(case: Case, persons: pl.Series) -> pl.DataFrame:
    """All their rows. `row` counts the rows, and each `_before` column those with text, across streams."""
    streams = case.db.frame(
        "SELECT stream, person, first_key, end_key FROM streams WHERE person IN (FROM persons)",
        persons=persons.to_frame(),
    )
    rows = case.db.frame(
        f"""SELECT key, stream, id, role::VARCHAR AS role, created_at, pause_us, split, time_estimated, content,
            tool_call_ids, hash(role::VARCHAR, content) AS verbatim,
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
