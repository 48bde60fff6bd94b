"""Memories traced to their rows on LoCoMo, by words alone and with a model."""

import random
from collections.abc import Iterator
from itertools import count
from pathlib import Path

import polars as pl

import forensics
from benchmarks.accuracy import Table, share_true
from benchmarks.dialogues import Half
from benchmarks.memory_app import MEMORIES_SENT, Memory, MemoryApp, User, unrelated, users
from forensics.config.settings import DEFAULT_SEMANTIC_MODEL
from forensics.provenance.blocks import cut
from forensics.provenance.tables import all_blocks

_TUNING_USERS = 2
_QUESTIONS_EACH = 20
_DOES_NOT_KNOW = "I am not sure about that one."


def report(data: Path, scratch: Path, half: Half = "held_out") -> Iterator[Table]:
    everyone, folders = users(data), (scratch / str(number) for number in count())
    chosen = everyone[:_TUNING_USERS] if half == "tuning" else everyone[_TUNING_USERS:]
    columns = [
        [*traced(everyone, chosen, folders, settings), *asked(everyone, chosen, folders, settings)]
        for settings in (forensics.Settings(), forensics.Settings(semantic_model=DEFAULT_SEMANTIC_MODEL))
    ]
    tasks = [
        "A memory goes back to its row",
        "Own memories taken for another user's",
        "Another user's memory is found",
        "The needed row is in `left_out` or the first cause",
        "Turns whose memories are in order get no cause",
    ]
    rows = [[task, *map(share_true, outcomes)] for task, *outcomes in zip(tasks, *columns, strict=True)]
    yield Table("Memories on LoCoMo", ["Task", "By words", "With `--semantic`"], rows)


def traced(
    everyone: list[User], chosen: list[User], folders: Iterator[Path], settings: forensics.Settings
) -> Iterator[list[bool]]:
    """Every memory is sent to its own user, and in another case to the next user alone."""
    own = _origins(everyone, [(user, user.memories) for user in chosen], next(folders), settings)
    yield [row == memory.row for memory, (row, _) in own.items()]
    yield [origin == "other_user" for _, origin in own.values()]
    leaks = [(everyone[(everyone.index(user) + 1) % len(everyone)], user.memories) for user in chosen]
    yield [origin == "other_user" for _, origin in _origins(everyone, leaks, next(folders), settings).values()]


def _origins(
    everyone: list[User], sent: list[tuple[User, list[Memory]]], folder: Path, settings: forensics.Settings
) -> dict[Memory, tuple[str | None, str | None]]:
    """The row and the origin of each memory's first sentence."""
    app = MemoryApp(everyone)
    for user, memories in sent:
        for start in range(0, len(memories), MEMORIES_SENT):
            app.ask(user, "What do you remember?", memories[start : start + MEMORIES_SENT], "Quite a lot.")
    with app.as_case(folder) as case:
        rules = forensics.Analysis(case, settings).rules
        blocks = case.db.frame(f"SELECT text, source_id, origin FROM {all_blocks(case, rules)} WHERE is_listed")
    return {
        memory: blocks.filter(pl.col("text") == cut(f"- {memory.text}")[0].text).row(0)[1:]
        for _, memories in sent
        for memory in memories
    }


def asked(
    everyone: list[User], chosen: list[User], folders: Iterator[Path], settings: forensics.Settings
) -> Iterator[list[bool]]:
    """Each question once without the memories that answer it, and once with them."""
    for is_in_order in (False, True):
        app, chance, turns = MemoryApp(everyone), random.Random(7), {}
        for user in chosen:
            for question in chance.sample(user.questions, min(_QUESTIONS_EACH, len(user.questions))):
                needed = [memory for memory in user.memories if is_in_order and memory.row in question.rows]
                memories = [*needed, *unrelated(user, question, max(0, MEMORIES_SENT - len(needed)), chance)]
                chance.shuffle(memories)
                reply = question.answer if is_in_order else _DOES_NOT_KNOW
                turns[app.ask(user, question.text, memories, reply)] = question
        with app.as_case(next(folders)) as case:
            analysis, outcomes = forensics.Analysis(case, settings), []
            for turn, question in turns.items():
                found = analysis.explain(turn)
                lines = [*found["left_out"], *(line for cause in found["causes"][:1] for line in cause["evidence"])]
                is_listed = any(line["message_id"] in question.rows for line in lines)
                outcomes.append(not found["causes"] if is_in_order else is_listed)
        yield outcomes
