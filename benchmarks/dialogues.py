"""Public conversations with language models, each set cut in two: one half to choose thresholds, one to report on."""

import json
import zlib
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, Literal

import polars as pl

import forensics
from forensics.case.case import Case

Dialogue = list[dict[str, Any]]  # messages of the Chat Completions API
Half = Literal["tuning", "held_out"]

SETS = ("mtbench101", "mteval", "taubench")

_START = datetime(2026, 1, 5, 9)


def dialogues(data: Path, name: str, half: Half) -> list[Dialogue]:
    """The runs of one taubench task share a customer, so they stay in one half."""
    return [messages for task, messages in _read(data, name) if zlib.crc32(task.encode()) % 2 == (half == "held_out")]


def as_case(conversations: list[Dialogue], folder: Path) -> Case:
    """A user for each dialogue, named by its place in the list. The id of its message m is "user.m"."""
    rows = [
        (f"{user}.{n}", str(user), message["role"], message["content"], _START + timedelta(hours=user, seconds=20 * n))
        for user, messages in enumerate(conversations)
        for n, message in enumerate(messages)
    ]
    folder.mkdir(parents=True)
    table = pl.DataFrame(rows, ["id", "user_id", "role", "content", "created_at"], orient="row")
    table.write_parquet(folder / "messages.parquet")
    return forensics.load(folder / "messages.parquet", case=folder / "case")


def replies(dialogue: Dialogue) -> list[int]:
    """The places of the assistant's messages that have text."""
    return [n for n, message in enumerate(dialogue) if message["role"] == "assistant" and message["content"]]


def _read(data: Path, name: str) -> Iterator[tuple[str, Dialogue]]:
    if name == "taubench":
        for run in json.loads((data / name / "gpt-4o-airline.json").read_bytes()):
            yield str(run["task_id"]), run["traj"]
        return
    file, task, turns, reply = {
        "mtbench101": ("mtbench101.jsonl", "id", "history", "bot"),
        "mteval": ("mt-bench_extended.jsonl", "question_id", "conversation", "sys"),
    }[name]
    roles = {"user": "user", "assistant": reply}
    for record in map(json.loads, (data / name / file).read_bytes().splitlines()):
        messages = [{"role": role, "content": turn[key]} for turn in record[turns] for role, key in roles.items()]
        yield str(record[task]), messages
