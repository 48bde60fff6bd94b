import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from forensics.chat.message import parse_message
from forensics.chat.pasted import parse_prompt, read_prompt
from forensics.config.errors import ForensicsError

MESSAGES = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi\nthere"}]


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(MESSAGES),
        json.dumps({"model": "m", "messages": MESSAGES}),
        json.dumps({"system": "Be brief.", "messages": MESSAGES[1:]}),
        json.dumps({"system_instruction": "Be brief.", "contents": MESSAGES[1:]}),
        "Be brief.\n\nHuman: Hi\nthere\n\nAssistant:",
    ],
)
def test_forms_of_a_prompt(text):
    assert parse_prompt(text) == MESSAGES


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
    assert any(parse_message(value).role for value in listed)
