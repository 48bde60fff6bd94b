import json

import pytest

import forensics
from forensics.config.errors import ForensicsError
from forensics.ingest.formats import raw_table, text_window
from forensics.ingest.formats.limits import MAX_NESTING
from tests.ingest.containers import counts, read, transcript, written

HI = {"user_id": "ann", "role": "user", "content": "hi"}
HELLO = {"user_id": "ann", "role": "assistant", "content": "hello"}
CHAT = [{"role": "user", "content": "hi"}, {"role": "assistant", "content": "hello"}]


@pytest.fixture
def saved(tmp_path):
    def save(content, name="export.json"):
        text = content if isinstance(content, str | bytes) else json.dumps(content)
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return save


def test_a_bad_line_is_a_rejected_row_and_a_blank_one_is_skipped(saved):
    lines = ['ole": "user"}', json.dumps(HI), "", "[1]", '{"role": "user", "role": "tool"}', json.dumps(HELLO)]
    (table,) = read(
        saved("\n".join(lines).encode() + b'\n{"content": "\xff"}\n{"content": "\xc3\xa9", "ro', "log.jsonl"),
        encoding="utf-8",
    )
    assert table.rows == [HI, HELLO]
    assert table.raw.skipped == 1
    assert {place: reason.split(" (")[0] for place, reason in table.reasons} == {
        "line 1": "not valid JSON",
        "line 4": "not a JSON object",
        "line 5": "one key has two different values",
        "line 7": "it has bytes that are not UTF-8",
        "line 8": "not valid JSON",
    }


@pytest.mark.parametrize(
    "text",
    [
        f"{json.dumps(HI, indent=2)}\n{json.dumps(HELLO, indent=2)}\n",
        f"{json.dumps(HI)}{json.dumps(HELLO)}",
        f"{json.dumps(HI)}\r{json.dumps(HELLO)}\r",
        f"{json.dumps(HI)},\n{json.dumps(HELLO)}\n",
        f"{json.dumps(HI)}\n\ufeff{json.dumps(HELLO)}\n",
        f"[{json.dumps(HI)},\n{json.dumps(HELLO)},]",
        f"[{json.dumps(HI)}]\n[{json.dumps(HELLO)}]\n",
        f'{{"messages": [\n{json.dumps(HI)},\n{json.dumps(HELLO)}\n]}}',
        json.dumps({"user_id": "ann", "exported": "today", "messages": CHAT}),
        json.dumps([HI, HELLO]).encode("utf-16-be"),
    ],
)
def test_layouts_of_the_same_two_messages(saved, text):
    (table,) = read(saved(text))
    assert (table.rows, table.reasons) == ([HI, HELLO], [])


@pytest.mark.parametrize("container", ["array.json", "wrapped.json", "lines.jsonl"])
def test_values_are_whole_wherever_the_window_ends(container, tmp_path, monkeypatch):
    rows = [HI | {"content": "é\\" * n, "id": str(n)} for n in range(1, 150, 7)]
    monkeypatch.setattr(text_window, "CHUNK_CHARS", 53)
    assert read(written(tmp_path, container, rows))[0].rows == rows


def test_long_numbers_and_keys_that_come_late_are_kept(saved):
    (table,) = read(saved([HI | {"id": 12345678901234567890123}, HELLO | {"a/b~": 1760000000.123456}]))
    assert table.column("id")[0] == "12345678901234567890123"
    assert table.column("a/b~") == [None, "1760000000.123456"]


def test_half_an_emoji_is_kept_as_its_escape(saved):
    assert read(saved([HI | {"content": "cut \ud83d"}]))[0].column("content") == ["cut \\ud83d"]


def test_another_encoding_is_read_and_said(saved):
    (table,) = read(saved(json.dumps([HI | {"content": "café"}], ensure_ascii=False).encode("cp1252")))
    assert table.column("content") == ["café"]
    assert "cp1252" in table.raw.warnings[0]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('[\n{"role": "user"},\n{"role": "us', "line 3: the JSON stops before it is complete"),
        ('[\n{"role": "user"}\n{"role": "user"}]', "line 3: this is not valid JSON"),
        ('{"role": {"0": "user"}, "content": {"0": "hi"}}', "orient='records'"),
        ("[" * 100_000, "levels deep"),
        ('{"a": 1}\n{"a": ' + "[" * MAX_NESTING + "]" * MAX_NESTING + "}", "line 2: the JSON nests more"),
        (json.dumps([{str(n): 1} for n in range(2001)]), "different keys"),
    ],
    ids=range(6),
)
def test_refusals_name_the_place_and_the_cause(saved, text, cause):
    with pytest.raises(ForensicsError, match=cause):
        read(saved(text))


@pytest.mark.parametrize("start", ['[{"content": "', '{"a": 1}\n{"content": "'])
def test_a_record_past_the_limit_is_refused(saved, monkeypatch, start):
    monkeypatch.setattr(text_window, "MAX_RECORD_BYTES", 1000)
    monkeypatch.setattr(text_window, "CHUNK_CHARS", 100)
    with pytest.raises(ForensicsError, match="one record is larger"):
        read(saved(start + "x" * 5000 + '"}]'))


def test_a_record_just_past_the_limit_is_refused_though_it_was_read_whole(saved):
    rows = [{"role": "user", "content": text} for text in ("hi", "hello", "x" * 65 * 2**20)]
    with pytest.raises(ForensicsError, match="one record is larger than 64 MiB"):
        read(saved("".join(json.dumps(row) + "\n" for row in rows)))


@pytest.mark.parametrize("container", ["lines.jsonl", "table.csv", "app.sqlite"])
def test_nested_fields_are_found_by_their_paths(container, tmp_path):
    rows = [
        {"user": {"id": 7}, "payload": {"role": role, "content": [{"type": "text", "text": text}]}}
        for role, text in [("user", "hi"), ("assistant", "hello")]
    ]
    case = forensics.load(written(tmp_path, container, rows))
    assert transcript(case, "user_id", "role", "content") == [("7", "user", "hi"), ("7", "assistant", "hello")]


def test_a_mapped_path_may_pass_through_a_list(tmp_path):
    rows = [HI | {"meta": {"people": [{"mail": "a@example.com"}]}}, HELLO | {"meta": "not JSON"}]
    (table,) = read(written(tmp_path, "table.csv", rows), mapping={"user_id": "meta.people.0.mail"})
    assert table.column("meta.people.0.mail") == ["a@example.com", None]


def test_a_bot_that_replies_in_json_is_quoted_exactly(saved):
    rows = [HELLO | {"content": '{"text":  "hello"}'}] * 9 + [HI]
    assert read(saved(rows))[0].rows == rows


def test_plain_words_after_many_objects_are_not_lost(saved, monkeypatch):
    monkeypatch.setattr(raw_table, "BATCH_ROWS", 2)
    (table,) = read(saved([HELLO | {"content": {"text": "hello"}}] * 2 + [HI]))
    assert table.column("content.text") == ["hello", "hello", "hi"]


@pytest.mark.parametrize("container", ["lines.jsonl", "table.csv", "app.sqlite"])
def test_a_conversation_in_each_row(container, tmp_path):
    rows = [
        {"id": "c1", "user": {"id": "ann"}, "created_at": "2026-03-01 10:00:00", "messages": CHAT * 2},
        {"id": "c2", "user": {"id": "ann"}, "created_at": "2026-03-02 10:00:00", "messages": [CHAT[0], 5]},
        {"id": "c3", "user": {"id": "bob"}, "created_at": "2026-03-03 10:00:00", "messages": []},
        {"id": "c4", "user": {"id": "bob"}, "created_at": "2026-03-04 10:00:00", "messages": "[{"},
    ]
    case = forensics.load(written(tmp_path, container, rows))
    assert transcript(case, "user_id", "conversation_id", "content", "split") == [
        *[("ann", "c1", "hi", "true"), ("ann", "c1", "hello", "true")] * 2,
        ("ann", "c2", "hi", "true"),
    ]
    assert counts(case) == (5, 1, 2)


@pytest.mark.parametrize(
    "document",
    [
        {"ann": CHAT, "bob": CHAT},
        [CHAT, CHAT],
        [{"conversations": [{"from": "human", "value": "hi"}, {"from": "gpt", "value": "hello"}]}] * 2,
        [{"log": [{"type": "human", "data": {"content": "hi"}}, {"type": "ai", "data": {"content": "hello"}}]}] * 2,
        {"version": 4, "history": [{"messages": CHAT}] * 2, "folders": [{"name": "x"}]},
    ],
)
def test_conversations_stay_apart(saved, document):
    case = forensics.load(saved(document))
    assert transcript(case, "stream", "role", "content") == [
        (stream, message["role"], message["content"]) for stream in "01" for message in CHAT
    ]


def test_a_conversation_in_each_file(saved, tmp_path):
    for name in ("c1", "c2"):
        saved({"id": name, "title": "Greetings", "messages": CHAT}, f"{name}.json")
    assert transcript(forensics.load(tmp_path), "user_id") == ["c1", "c1", "c2", "c2"]


def test_a_request_log_is_not_opened_into_messages(tmp_path):
    rows = [{"user_id": "ann", "created_at": 1760000000, "messages": CHAT[:n]} for n in (1, 2)]
    path = written(tmp_path, "lines.jsonl", rows)
    assert [json.loads(cell) for cell in read(path, "requests")[0].column("messages")] == [CHAT[:1], CHAT]
    assert read(path)[0].raw.table == "requests"


def test_a_snapshots_items_stay_a_list(saved):
    items = [{"text": "try tea"}, {"text": "try toast"}]
    (table,) = read(saved({"user_id": "ann", "updated_at": 1, "content": items}, "session_suggestions.json"))
    assert json.loads(table.column("content")[0]) == items


def test_one_file_may_hold_several_tables(saved):
    entry = {"user_id": "ann", "content": "try tea", "created_at": 1760000000}
    tables = read(saved({"recent_messages": [HI], "session_suggestions": [entry], "settings": [{"theme": "dark"}]}))
    assert [table.raw.source_table for table in tables] == ["recent_messages", "session_suggestions"]
