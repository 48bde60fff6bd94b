"""LangGraph's checkpoints, in each layout that its savers have had."""

import json
import pickle
import sqlite3
from contextlib import closing

import msgpack
import pytest

import forensics
from forensics.config.errors import ForensicsError
from tests.ingest.containers import counts, transcript

HISTORY = [("human", "Is it raining?"), ("ai", "Yes."), ("human", "Tomorrow?"), ("ai", "Yes.")]
LOADED = ["user: Is it raining?", "assistant: Yes.", "user: Tomorrow?", "assistant: Yes."]


def message(number, **fields):
    kind, text = HISTORY[number]
    value = {"type": kind, "content": text, "id": f"m{number}", **fields}
    return msgpack.ExtType(5, msgpack.packb(["langchain_core.messages", "Message", value, "model_validate_json"]))


def state(step, **values):
    return {"ts": f"2026-03-01T10:0{step}:00+00:00", "channel_values": values, "channel_versions": {"messages": step}}


def checkpoints(cells, kind="msgpack"):
    owner = {"thread_id": "t", "checkpoint_ns": ""}
    return [
        owner | {"checkpoint_id": f"k{step}", "parent_checkpoint_id": f"k{step - 1}", "type": kind, "checkpoint": cell}
        for step, cell in enumerate(cells)
    ]


def packed(*lists):
    return checkpoints(msgpack.packb(state(step, messages=held)) for step, held in enumerate(lists))


def load(folder, **tables):
    with closing(sqlite3.connect(folder / "graph.db")) as connection, connection:
        for name, rows in tables.items():
            connection.execute(f"CREATE TABLE {name} ({', '.join(rows[0])})")
            connection.executemany(f"INSERT INTO {name} VALUES ({', '.join(f':{key}' for key in rows[0])})", rows)
    return forensics.load(folder / "graph.db")


def lines(case):
    return transcript(case, "concat(role, ': ', content)")


@pytest.mark.parametrize("fields", [{}, {"id": None}], ids=["with ids", "without"])
def test_turns_that_were_trimmed_come_from_older_checkpoints(tmp_path, fields):
    kept = [[0], [0, 1], [1, 2], [1, 2, 3]]
    case = load(tmp_path, checkpoints=packed(*([message(number, **fields) for number in held] for held in kept)))
    assert lines(case) == LOADED and case.info.warnings == []
    assert [time[11:16] for time in transcript(case, "created_at")] == ["10:00", "10:01", "10:02", "10:03"]


def test_a_summary_is_no_turn(tmp_path):
    summary = message(0, id="s", content="They asked about rain.")
    case = load(tmp_path, checkpoints=packed([message(0)], [message(0), message(1)], [summary, message(1)]))
    assert lines(case) == [*LOADED[:2], "system: They asked about rain."]


def test_a_lone_checkpoint_does_not_give_its_time_to_older_turns(tmp_path):
    case = load(tmp_path, checkpoints=packed([message(number) for number in range(4)]))
    assert lines(case) == LOADED and transcript(case, "time_estimated") == ["true", "true", "false", "false"]


def test_postgresql_keeps_the_messages_in_blobs(tmp_path):
    blob = {"thread_id": "t", "checkpoint_ns": "", "channel": "messages", "type": "msgpack"}
    lists = [msgpack.packb([message(number) for number in range(step + 1)]) for step in range(4)]
    blobs = [blob | {"version": str(step), "blob": f"\\x{held.hex()}"} for step, held in enumerate(lists)]
    rows = checkpoints((json.dumps(state(step)) for step in range(4)), kind=None)
    assert lines(load(tmp_path, checkpoints=rows[::-1], checkpoint_blobs=blobs)) == LOADED


def test_without_the_blobs_the_cure_is_named(tmp_path):
    with pytest.raises(ForensicsError, match=r"from LangGraph.*checkpoint_blobs"):
        load(tmp_path, checkpoints=checkpoints([json.dumps(state(0))], kind=None))


def test_a_delta_channel_is_read_from_its_writes(tmp_path):
    write = {"thread_id": "t", "task_id": "a", "idx": 0, "channel": "messages", "type": "msgpack"}
    writes = [write | {"checkpoint_id": f"k{step}", "value": msgpack.packb([message(step)])} for step in range(4)]
    rows = checkpoints(msgpack.packb(state(step)) for step in range(5))
    assert lines(load(tmp_path, checkpoints=rows, writes=writes)) == LOADED


def test_a_damaged_checkpoint_is_rejected_and_loses_no_message(tmp_path):
    rows = packed(*([message(number) for number in range(step + 1)] for step in range(4)))
    rows[1]["checkpoint"] = rows[1]["checkpoint"][:-9]
    case = load(tmp_path, checkpoints=rows)
    assert lines(case) == LOADED and counts(case) == (4, 0, 1)
    assert "in thread t, the state is damaged" in case.db.value("SELECT reason FROM rejected")


class Trap:
    def __reduce__(self):
        return pytest.fail, ("it was unpickled",)


@pytest.mark.parametrize(
    ("kind", "cause"), [("pickle", "pickled"), (None, "pickled"), ("msgpack+aes", "encrypted"), ("cbor", "'cbor'")]
)
def test_a_state_that_cannot_be_opened_is_refused_with_its_place(tmp_path, kind, cause):
    cell = pickle.dumps(Trap()) if cause == "pickled" else b"\xff\xfe"
    with pytest.raises(ForensicsError, match=f"from LangGraph.*row 1: in thread t.*{cause}"):
        load(tmp_path, checkpoints=checkpoints([cell], kind))
