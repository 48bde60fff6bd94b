"""Requests in batches of bounded size, taken apart into items, beside the stored rows of the same people."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from forensics.case.case import Case
from forensics.case.shards import each_shard
from forensics.chat.items import items_of_body, parse_item
from forensics.chat.pasted import parse_prompt
from forensics.config.progress import report_progress
from forensics.config.settings import CapturedPrompt

CAPTURED = "captured"
BATCH_BYTES = 32_000_000

_STEP = "Reading the requests"
_REQUEST = """key AS request, id AS request_id, person, stream, created_at, message_id, NULL::BIGINT AS given_turn,
    epoch, coalesce(may_be_truncated, false) AS may_be_truncated"""
_ITEM_SCHEMA = {"role": pl.String, "text": pl.String, "calls": pl.String, "answers": pl.String}
# The usual item, as DuckDB writes it out. Only the others are parsed one by one.
_PLAIN_ITEM = r'^\{"role":"(user|assistant|system)","content":"([^"\\]|\\.)*"\}$'
_SUMMARY = (
    r"(?i)\bsummar(y|i[sz]ed)\b|\brecap\b|\bso far\b|\bpreviously\b|\bcompacted\b"
    r"|\b(earlier|previous|prior) (in (the|this|our) )?(conversation|chat|messages|turns)"
)


def fingerprint(role: str, text: str) -> str:
    """SQL for what makes two messages the same: role and text, whatever their case and spacing."""
    return f"hash({role}::VARCHAR, lower({_unspaced(text)}))"


def _unspaced(text: str) -> str:
    # Several times quicker than one regular expression.
    for code in (32, 10, 13, 9):
        text = f"replace({text}, chr({code}), '')"
    return text


@dataclass(frozen=True)
class Batch:
    """A log repeats each message many times, so `items` only points to the distinct `texts`.

    `rows` holds whole streams in key order, and everything that is aligned points into it by `at`.
    """

    requests: pl.DataFrame  # request, request_id, person, stream, created_at, message_id, given_turn, epoch, ...
    items: pl.DataFrame  # request, position, item; in that order
    texts: pl.DataFrame  # item (its row number), role, text, calls, answers, print, is_said, is_summary
    rows: pl.DataFrame


def logged_batches(case: Case) -> Iterator[Batch]:
    """Every request that has an owner."""
    total = case.db.value("SELECT count(*) FROM requests")
    for shard in each_shard(case, _STEP):
        for batch in _batches(case, shard.covers("person"), {}):
            report_progress(_STEP, batch.requests["request"][0] / total)
            yield batch


def request_batches(case: Case, prompts: Sequence[CapturedPrompt], requests: pl.Series) -> Iterator[Batch]:
    """Chosen requests, by their numbers."""
    if chosen := [prompt for prompt in prompts if -1 - prompt.key in requests]:
        yield captured_batch(case, chosen)
    if len(keys := requests.filter(requests >= 0)):
        condition = f"key BETWEEN {keys.min()!r} AND {keys.max()!r} AND key IN (FROM chosen)"
        yield from _batches(case, condition, {"chosen": keys.to_frame()})


def empty_batch(case: Case) -> Batch:
    return _batch(case, "(FROM requests LIMIT 0)", {}, None)


def _batches(case: Case, condition: str, inputs: dict[str, object]) -> Iterator[Batch]:
    spans = case.db.rows(
        f"""SELECT min(key), max(key) FROM (
            SELECT key, sum(size) OVER (ORDER BY key) // {BATCH_BYTES} AS batch
            FROM (SELECT key, coalesce(strlen(messages), 0) AS size FROM requests WHERE {condition})
        ) GROUP BY batch ORDER BY 1""",
        **inputs,
    )
    batch = None
    for first, last in spans:
        source = f"(FROM requests WHERE key BETWEEN {first} AND {last} AND {condition})"
        yield (batch := _batch(case, source, inputs, batch))


def captured_batch(case: Case, prompts: Sequence[CapturedPrompt]) -> Batch:
    """Each is numbered below zero by its turn, apart from the logged requests."""
    pasted = pl.DataFrame(
        [(prompt.key, json.dumps(parse_prompt(prompt.text))) for prompt in prompts],
        schema={"turn": pl.Int64, "messages": pl.String},
        orient="row",
    )
    source = f"""(
        SELECT -1 - turn AS key, '{CAPTURED}' AS id, person, stream, created_at, NULL::VARCHAR AS message_id,
            NULL::VARCHAR AS epoch, false AS may_be_truncated, NULL::VARCHAR AS response, pasted.messages
        FROM pasted JOIN (FROM messages WHERE key IN $turns) ON key = turn JOIN streams USING (stream))"""
    batch = _batch(case, source, {"pasted": pasted, "turns": pasted["turn"].to_list()}, None)
    return Batch(batch.requests.with_columns(given_turn=-1 - pl.col("request")), batch.items, batch.texts, batch.rows)


def _batch(case: Case, source: str, inputs: dict[str, object], previous: Batch | None) -> Batch:
    requests = case.db.frame(
        f"""SELECT {_REQUEST}, try(json_extract_string(messages, '$[*]')) AS listed,
            CASE WHEN NOT starts_with(messages, '[') THEN messages END AS wrapped
        FROM {source}""",
        **inputs,
    ).sort("request")
    if requests["wrapped"].null_count() < requests.height:
        unwrapped = pl.Series([_unwrapped(body) for body in requests["wrapped"]], dtype=pl.List(pl.String))
        requests = requests.with_columns(listed=pl.coalesce(unwrapped, "listed"))
    listed = requests.filter(pl.col("listed").list.len() > 0).select(
        "request", raw="listed", position=pl.int_ranges(pl.col("listed").list.len())
    )
    items = listed.explode("raw", "position").with_columns(same=pl.col("raw").fill_null("null").hash())
    distinct = items.filter(pl.col("same").is_first_distinct()).with_row_index("item")
    items = items.select("request", "position", "same").join(
        distinct.select("same", "item"), on="same", maintain_order="left"
    )
    persons = requests["person"].unique().sort()
    # One person's requests may fill many batches.
    if previous is not None and previous.rows["person"].unique().sort().equals(persons):
        rows = previous.rows
    else:
        rows = stored_rows(case, persons)
    return Batch(requests.drop("listed", "wrapped"), items.drop("same"), _texts(case, distinct["raw"]), rows)


def _unwrapped(body: str | None) -> list[str] | None:
    listed = items_of_body(body)
    return listed and [json.dumps(value) for value in listed]


def _texts(case: Case, raw: pl.Series) -> pl.DataFrame:
    is_plain = raw.str.contains(_PLAIN_ITEM).fill_null(False)
    plain = raw.filter(is_plain).str.json_decode(pl.Struct({"role": pl.String, "content": pl.String}))
    items = [parse_item(value or "null") for value in raw.filter(~is_plain).to_list()]
    columns = {
        "role": [item.role for item in items],
        "text": [item.text for item in items],
        # Polars builds a column of lists from JSON far sooner than from Python's lists.
        "calls": [json.dumps(item.calls) if item.calls else None for item in items],
        "answers": [json.dumps(item.answers) if item.answers else None for item in items],
    }
    parts = (
        pl.DataFrame(columns, schema=_ITEM_SCHEMA).with_columns(item=(~is_plain).arg_true()),
        plain.struct.unnest().select("role", text="content", item=is_plain.arg_true()),
    )
    texts = pl.concat(parts, how="diagonal").sort("item")
    prints = case.db.frame(
        f"SELECT item, {fingerprint('role', 'text')} AS print FROM texts", texts=texts["item", "role", "text"]
    )
    is_dialogue = pl.col("role").is_in(["user", "assistant"]).fill_null(False)
    # A system prompt may have a summary anywhere in it. A message that is one says so at its start.
    opening = pl.when(is_dialogue).then(pl.col("text").str.head(60)).otherwise("text")
    return texts.with_columns(
        pl.col("calls", "answers").str.json_decode(pl.List(pl.String)),
        print=prints.sort("item")["print"],
        is_said=is_dialogue & (pl.col("text").str.strip_chars() != ""),
        is_summary=opening.str.contains(_SUMMARY) & (pl.col("role") != "tool"),
    )


def stored_rows(case: Case, persons: pl.Series) -> pl.DataFrame:
    """All their rows. `at` counts the rows, and each `_before` column those with text, across streams."""
    streams = case.db.frame(
        "SELECT stream, person, first_key, end_key FROM streams WHERE person IN (FROM persons)",
        persons=persons.to_frame(),
    )
    rows = case.db.frame(
        f"""SELECT key, stream, id, role::VARCHAR AS role, created_at, pause_us, split, time_estimated, content,
            {fingerprint("role", "content")} AS print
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
            at=pl.int_range(pl.len()),
            is_said=counted["users"] | counted["replies"],
            **{f"{name}_before": flag.cum_sum().cast(pl.Int64) - flag for name, flag in counted.items()},
        )
        .with_columns(
            stream_at=pl.col("at") - pl.col("key") + pl.col("first_key"),
            said_before=pl.col("users_before") + pl.col("replies_before"),
        )
    )
