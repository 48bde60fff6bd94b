import json

import pytest

from forensics.case import request_items, request_parsing
from tests.ingest.loading import TIDY, load

ASK, REPLY, AGAIN = (
    {"role": role, "content": text} for role, text in [("user", "Hello"), ("assistant", "Hi"), ("user", "So?")]
)
SENT = """SELECT list((role, text) ORDER BY position) FROM
    (SELECT key, unnest(items) AS item, generate_subscripts(items, 1) AS position FROM requests)
    JOIN request_items USING (item) GROUP BY key ORDER BY key"""


def with_log(folder, *rows):
    lines = (
        json.dumps({"user_id": "ann", "created_at": f"2026-07-14 09:15:0{n}", **row}) for n, row in enumerate(rows)
    )
    return load(folder, {"messages.csv": TIDY, "requests.jsonl": "\n".join(lines)})


@pytest.mark.parametrize("is_small", [False, True])
def test_each_message_is_stored_once_in_order_of_first_use(tmp_path, monkeypatch, is_small):
    if is_small:
        monkeypatch.setattr(request_parsing, "_MOST_IN_BATCH", 1)
        monkeypatch.setattr(request_parsing, "_MOST_REMEMBERED", 0)
        monkeypatch.setattr(request_items, "_REFERENCES_AT_ONCE", 2)
    stranger = {"user_id": "zed", "messages": [AGAIN, {"type": "web_search_call"}]}
    loaded = with_log(tmp_path, stranger, {"messages": [ASK]}, {"messages": [ASK, REPLY, AGAIN]}, {"messages": []})
    assert loaded.rows("SELECT items FROM requests") == [([0],), ([0, 1, 2],), ([],), ([2, 3],)]
    assert loaded.rows("SELECT item, text, opaque, kind FROM request_items") == [
        (0, "Hello", False, None),
        (1, "Hi", False, None),
        (2, "So?", False, None),
        (3, "", True, "web_search_call"),
    ]


@pytest.mark.parametrize(
    "row",
    [
        {"system": "Be brief.", "messages": [ASK]},
        {"system_prompt": "Be brief.", "messages": [ASK]},
        {"instructions": "Be brief.", "input": "Hello"},
        {"request": {"instructions": "Be brief.", "input": "Hello"}},
        {"messages": {"system": [{"type": "text", "text": "Be brief."}], "messages": [ASK]}},
        {"messages": json.dumps({"system": "Be brief.", "messages": [ASK]})},
        {
            "body": {
                "systemInstruction": {"parts": [{"text": "Be brief."}]},
                "contents": [{"parts": [{"text": "Hello"}]}],
            }
        },
    ],
)
def test_the_system_prompt_comes_first_wherever_it_was_logged(tmp_path, row):
    loaded = with_log(tmp_path, row)
    assert loaded.rows(SENT) == [([("system", "Be brief."), ("user", "Hello")],)]
    assert loaded.rows("SELECT system_item, extras FROM requests") == [(0, None)]


def test_a_column_that_names_the_provider_is_no_system_prompt(tmp_path):
    loaded = with_log(
        tmp_path, {"gen_ai": {"system": "openai"}, "messages": [ASK]}, {"system": "openai", "messages": [ASK]}
    )
    assert loaded.rows(SENT) == [([("user", "Hello")],)] * 2


def test_counts_replies_and_other_columns_are_kept(tmp_path):
    response = {"model": "m-2", "choices": [{"message": REPLY}], "usage": {"prompt_tokens": 9, "completion_tokens": 2}}
    loaded = with_log(
        tmp_path,
        {"messages": [ASK], "response": response, "app_version": "v21", "cache_hit": "perhaps"},
        {
            "messages": [ASK],
            "response": "Hi",
            "input_tokens": 5,
            "cache_read_input_tokens": 70,
            "cache_hit": True,
            "previous_response_id": "r1",
        },
    )
    columns = "model, reply_text, input_tokens, output_tokens, cached_tokens, cache_hit, provider_history"
    assert loaded.rows(f"SELECT {columns}, extras ->> 'app_version' FROM requests") == [
        ("m-2", "Hi", 9, 2, None, None, False, "v21"),
        (None, "Hi", 75, None, 70, True, True, None),
    ]
    assert loaded.info.request_columns == ["app_version", "previous_response_id"]
