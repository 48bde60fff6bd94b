"""A large request log has its repeated history taken out as it is read. That must change nothing."""

import json
import random

import pytest

import forensics
from forensics.case.request_parsing import KnownItems
from forensics.ingest import json_tables
from forensics.ingest.formats import text_window
from forensics.ingest.formats.json import repeats


def log_lines(chance, nested):
    histories, lines = {user: [] for user in "abc"}, []
    for number in range(90):
        history = histories[user := chance.choice("abc")]
        history.append({"role": "user", "content": f'{"Alike. " * 20}Question {number} é "messages": ['})
        prompt = [{"role": "system", "content": ["Be brief.", "Be kind.\x1f"][number % 2]}] * bool(number % 5)
        sent = [*prompt, *history[-chance.choice([3, 99]) :]]
        sent += chance.choice([[], [], [], [{"type": "item_reference", "id": "x"}], ["bare text"]])
        body = {"model": "m", "messages": sent, "system": "Be brief."}
        row = {"user_id": user, "created_at": 1_800_000_000 + number, **({"request": body} if nested else body)}
        row = ({"meta": {"messages": sent}} if number % 11 == 10 else {}) | row
        line = json.dumps(row, separators=chance.choice([(",", ":"), (" , ", " : ")]), ensure_ascii=number % 2)
        lines.append(line[:-9] if number % 17 == 16 else line)
        history.append({"role": "assistant", "content": f"Answer {number}. " * 9})
    return lines


@pytest.mark.parametrize("nested", [False, True])
def test_it_loads_as_it_does_whole(tmp_path, monkeypatch, nested):
    (path := tmp_path / "requests.jsonl").write_text("\n".join(log_lines(random.Random(1), nested)), "utf-8")

    def loaded():
        with forensics.load(path) as case:
            tables = ("messages", "requests", "request_details", "rejected")
            return [forensics.Analysis(case).console.run(f"FROM {table}").rows.rows() for table in tables]

    whole, handed_in, add = loaded(), [], KnownItems.add
    monkeypatch.setattr(KnownItems, "add", lambda known, item: handed_in.append(item) or add(known, item))
    monkeypatch.setattr(json_tables, "_SHORTENED_BYTES", 0)
    monkeypatch.setattr(text_window, "CHUNK_CHARS", 9000)
    for name, value in {"_SHORTEST_LINE": 0, "_REMEMBERED_CHARS": 20_000}.items():
        monkeypatch.setattr(repeats, name, value)
    assert loaded() == whole and len(whole[1]) == 85 and len(handed_in) > 100
