import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from forensics.chat.items import Item, item_of
from forensics.chat.pasted import parse_prompt, read_prompt
from forensics.config.errors import ForensicsError

SAID = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi\nthere"}]


@pytest.mark.parametrize(
    ("value", "item"),
    [
        ({"role": "developer", "content": "x"}, Item("system", "x")),
        ({"role": "user", "content": [{"type": "text", "text": "x"}, {"type": "image_url"}]}, Item("user", "x")),
        ({"role": "model", "parts": [{"text": "x"}, {"functionCall": {}}]}, Item("assistant", "x", ("",))),
        (
            {"role": "model", "parts": [{"text": "hm", "thought": True}, {"text": "x", "function_call": None}]},
            Item("assistant", "x"),
        ),
        ({"role": "user", "parts": [{"function_response": {"name": "f"}}]}, Item("tool", "", (), ("",))),
        ({"lc": 1, "type": "constructor", "kwargs": {"type": "human", "content": "x"}}, Item("user", "x")),
        ({"type": "human", "data": {"content": "x"}}, Item("user", "x")),
        (["ai", "x"], Item("assistant", "x")),
        ({"role": "user", "name": "example_user", "content": "x"}, Item("system", "x")),
        ({"type": "function_call", "id": "fc", "call_id": "c"}, Item("assistant", "", ("c",))),
        ({"type": "function_call_output", "call_id": "c", "output": "x"}, Item("tool", "x", (), ("c",))),
        (
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c", "content": "x"}]},
            Item("tool", "x", (), ("c",)),
        ),
        ({"role": "user", "body": "x"}, Item(None)),
    ],
)
def test_items_of_each_format(value, item):
    assert item_of(value) == item


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(SAID),
        json.dumps({"model": "m", "messages": SAID}),
        json.dumps({"system": "Be brief.", "messages": SAID[1:]}),
        json.dumps({"system_instruction": "Be brief.", "contents": SAID[1:]}),
        "Be brief.\n\nHuman: Hi\nthere\n\nAssistant:",
    ],
)
def test_forms_of_a_prompt(text):
    assert parse_prompt(text) == SAID


@pytest.mark.parametrize(
    ("text", "cause"),
    [("", "no messages"), ("just words", "no messages"), ('[{"role": "user"', "not valid JSON"), ("[1]", "Item 1")],
)
def test_a_bad_prompt_is_refused_with_its_file(tmp_path, text, cause):
    (path := tmp_path / "prompt.txt").write_text(text)
    with pytest.raises(ForensicsError, match=f"prompt.txt.*{cause}"):
        read_prompt(path)


WORDS = st.sampled_from(
    [
        "role",
        "content",
        "type",
        "text",
        "parts",
        "data",
        "tool_calls",
        "messages",
        "user",
        "tool",
        "tool_use",
        "tool_result",
    ]
)
VALUES = st.recursive(st.none() | st.integers() | WORDS, lambda part: st.lists(part) | st.dictionaries(WORDS, part))


@given(st.text() | VALUES.map(json.dumps) | VALUES.map(lambda value: json.dumps([{"role": "user", "content": value}])))
def test_any_text_is_read_or_refused(text):
    try:
        listed = parse_prompt(text)
    except ForensicsError:
        return
    assert all(item_of(value).role and isinstance(item_of(value).text, str) for value in listed)
