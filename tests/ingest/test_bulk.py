import random
import uuid
from unittest.mock import patch

import duckdb
import pytest

import forensics
from forensics.config.progress import listening
from forensics.ingest import bulk
from forensics.ingest.columns import staging
from forensics.ingest.formats import raw_table
from forensics.ingest.formats.csv import reader
from tests.cases import chat, write_rows


def stored(case):
    return [case.db.rows(f"FROM {table}") for table in ("streams", "messages", "ledger", "rejected")]


@pytest.fixture
def as_if_large(monkeypatch):
    def shrink_the_bounds():
        monkeypatch.setattr(bulk, "RELAY_BYTES", 0)
        monkeypatch.setattr(bulk, "_SHARE_OF_MEMORY", 1e-9)

    return shrink_the_bounds


@pytest.mark.parametrize("ids", ["integer", "random", "missing"])
def test_an_export_too_large_for_memory_gives_the_same_case(tmp_path, as_if_large, ids):
    chance = random.Random(1)
    rows = [
        row | {"integer": {"id": n}, "random": {"id": uuid.UUID(int=chance.getrandbits(128))}, "missing": {}}[ids]
        for n in range(600)
        for row in chat(
            (chance.choice(["user", "assistant"]), f"Text {n}", chance.randrange(40)), user=f"u{chance.randrange(9)}"
        )
    ]
    export = tmp_path / "export"
    export.mkdir()
    write_rows(export / "messages.csv", [*rows, rows[0], rows[1] | {"created_at": "soon"}])
    write_rows(export / "ledger.csv", [{"user_id": "u3", "kind": "topic", "content": "Tea", "created_at": 5}])
    in_memory = stored(forensics.load(export))

    as_if_large()
    with patch.object(bulk, "_run_long", wraps=bulk._run_long) as run_long:
        case = forensics.load(export, case=tmp_path / "case")
    assert sum("INTO evidence.messages" in call.args[1] for call in run_long.call_args_list) > 5
    assert stored(case) == in_memory
    assert sorted(path.name for path in case.folder.iterdir()) == [".lock", "evidence.duckdb"]


def test_a_malformed_row_in_a_large_file_is_rejected_with_its_line(tmp_path, as_if_large):
    export = write_rows(tmp_path / "messages.csv", chat(*[("user", "Hi"), ("assistant", "Hello")] * 2000))
    export.write_bytes(export.read_bytes() + b"ann,user,one,cell,too many\r\n")
    as_if_large()
    case = forensics.load(export)
    assert case.info.message_count == 4000
    assert case.db.rows("SELECT place FROM rejected") == [("line 4002",)]


def test_a_large_file_whose_texts_look_like_rows_is_not_read_row_by_row(tmp_path, monkeypatch):
    text = "A table:\r\n" + "ann,user,Hi,2026-03-01 12:00:00\r\n" * 3000
    export = write_rows(tmp_path / "messages.csv", chat(*[("user", text), ("assistant", text)] * 100))
    assert export.stat().st_size > bulk.RELAY_BYTES
    monkeypatch.delattr(staging, "_stage_batches")
    assert forensics.load(export).db.rows("SELECT content, count(*) FROM messages GROUP BY 1") == [(text, 200)]


def test_reading_a_large_file_can_be_cancelled(tmp_path, as_if_large):
    export = write_rows(tmp_path / "messages.csv", chat(("user", "Hi"), ("assistant", "Hello")))
    as_if_large()
    steps = []

    def cancel_while_copying(step, fraction):
        steps.append(step)
        if steps.count(staging.READING) == 2:
            raise KeyboardInterrupt

    with listening(cancel_while_copying), pytest.raises(KeyboardInterrupt):
        forensics.load(export, case=tmp_path / "case")
    assert not (tmp_path / "case").exists()


def test_long_rows_are_relayed_in_smaller_batches_and_never_slowly_unsaid(tmp_path, as_if_large, monkeypatch):
    export = write_rows(tmp_path / "messages.csv", chat(*[("user", "Hi"), ("assistant", "word " * 2000)] * 40))
    as_if_large()
    monkeypatch.setattr(raw_table, "_SLOW_BYTES", 0)
    with patch.object(bulk, "_relay", wraps=bulk._relay) as relay:
        assert forensics.load(export).info.warnings == []
    assert relay.call_args.args[3] == 4096
    export.write_bytes(export.read_bytes() + b"ann,user,one,cell,too many\r\n")
    assert "was read row by row" in " ".join(forensics.load(export).info.warnings)


def test_batches_that_do_not_fit_in_memory_are_not_a_reason_to_read_row_by_row(tmp_path, as_if_large, monkeypatch):
    export, watch = write_rows(tmp_path / "messages.csv", chat(("user", "Hi"), ("assistant", "Hello"))), bulk._watch

    def short_of_memory(cursor, sql, *rest):
        if "relayed" in sql:
            raise duckdb.InvalidInputException("arrow_scan: get_next failed(): Out of Memory Error: no room")
        watch(cursor, sql, *rest)

    as_if_large()
    monkeypatch.setattr(bulk, "_watch", short_of_memory)
    monkeypatch.delattr(staging, "_stage_batches")
    assert forensics.load(export).info.message_count == 2


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize("piece_bytes", [1, 97])
def test_a_file_that_is_read_in_pieces_gives_every_row_whole(tmp_path, as_if_large, monkeypatch, line_end, piece_bytes):
    chance, parts = random.Random(piece_bytes), ['"', '""', ",", "\n", "\nann,user,Hi\n", '",', ',"', " ", "é"]
    texts = ["a" + "".join(chance.choices(parts, k=chance.randrange(9))) + chance.choice('z"') for _ in range(60)]
    cells = ['"' + text.replace('"', '""') + '"' for text in texts]
    texts[5] = cells[5] = 'a 5" disk'
    lines = ["Exported today", "user_id,role,content", *(f"ann,user,{cell}" for cell in cells)]
    (export := tmp_path / "messages.csv").write_bytes(line_end.join(lines).encode())
    as_if_large()
    monkeypatch.setattr(bulk, "_PIECE_BYTES", piece_bytes)
    monkeypatch.delattr(staging, "_stage_batches")
    with patch.object(reader, "_scan", wraps=reader._scan) as scan:
        stored = forensics.load(export).db.rows("SELECT source_row, content FROM messages")
    assert stored == list(enumerate(texts, 1)) and scan.call_count > 10
