"""Logs as apps on language models have them: long replies in Markdown, and requests that repeat the whole history."""

import json
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.data.prose import Integers, scrambled, sentences

SHAPES = ("long_replies", "whole_history", "one_long_conversation")

_DEEPEST = 38
_CHUNK_TURNS = 5000
# With the sentences, about 2,500 characters.
_MARKDOWN = "{}. {}.\n\n## {}\n\n" + "- **{}**: {}. {}.\n" * 5 + "\n{}. {}. {}.\n\n" + "1. {}. {}.\n" * 5 + "\n{}. {}?"
_SYSTEM = {"role": "system", "content": "You are the assistant of an outdoor shop. Be thorough, and use Markdown."}


def write_llm_log(shape: str, size: int, folder: Path) -> None:
    """`size` counts the messages of long_replies, and the requests of the others."""
    folder.mkdir(parents=True, exist_ok=True)
    turns = _turns(size // 2 if shape == "long_replies" else size, is_one=shape == "one_long_conversation")
    with (folder / "messages.csv").open("wb") as store:
        for nth, chunk in enumerate(_with_texts(turns.sort("at", "turn"))):
            _messages(chunk).write_csv(store, include_header=nth == 0, datetime_format="%Y-%m-%d %H:%M:%S")
    if shape != "long_replies":
        _write_requests(turns, folder / "requests.jsonl", 20 if shape == "one_long_conversation" else None)


def _turns(count: int, *, is_one: bool) -> pl.DataFrame:
    depths = np.array([count]) if is_one else _DEEPEST - scrambled(np.arange(count), 7) % 3 * 2
    user: Integers = np.repeat(np.arange(len(depths)), depths)[:count]
    turn = np.arange(count)
    second = pl.Series(scrambled(user, 8) % 2_000_000) + (pl.col("pause").cum_sum().over("user"))
    frame = pl.DataFrame({"turn": turn, "user": user, "pause": 30 + scrambled(turn, 9) % 200})
    return frame.with_columns(at=pl.lit(datetime(2026, 1, 1)) + pl.duration(seconds=second))


def _with_texts(turns: pl.DataFrame) -> Iterator[pl.DataFrame]:
    parts = _MARKDOWN.count("{}")
    for chunk in turns.iter_slices(_CHUNK_TURNS):
        seeds, topics = chunk["turn"].to_numpy() * (parts + 2), chunk["turn"].to_numpy() // 3
        first, second, *rest = (sentences(seeds + part, topics) for part in range(parts + 2))
        yield chunk.with_columns(question=first + ". " + second + "?", answer=pl.format(_MARKDOWN, *rest))


def _messages(turns: pl.DataFrame) -> pl.DataFrame:
    sides = (
        turns.select(
            id=2 * pl.col("turn") + 1 + side,
            user_id=pl.format("user_{}", "user"),
            role=pl.lit(role),
            content=column,
            created_at=pl.col("at") + pl.duration(seconds=9 * side),
        )
        for side, (role, column) in enumerate((("user", "question"), ("assistant", "answer")))
    )
    return pl.concat(sides).sort("created_at", "id")


def _write_requests(turns: pl.DataFrame, path: Path, window: int | None) -> None:
    history, current = list[str](), None
    with path.open("w", encoding="utf-8") as log:
        for row in (row for chunk in _with_texts(turns) for row in chunk.iter_rows(named=True)):
            history, current = history[-(window or 0) :] if row["user"] == current else [], row["user"]
            history.append(json.dumps({"role": "user", "content": row["question"]}))
            head = {"id": f"req-{row['turn']}", "user_id": f"user_{current}", "created_at": row["at"].isoformat()}
            head |= {"message_id": str(2 * row["turn"] + 1), "model": "small-chat"}
            log.write(f'{json.dumps(head)[:-1]}, "messages": [{", ".join([json.dumps(_SYSTEM), *history])}]}}\n')
            history.append(json.dumps({"role": "assistant", "content": row["answer"]}))
