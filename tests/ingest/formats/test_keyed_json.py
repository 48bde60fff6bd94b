import json

import pytest

import forensics

CHATS = {"c1": {"-a": {"role": "user", "text": "Hi"}, "-b": {"role": "assistant", "text": "Hello"}}}
LEDGER = {"-x": {"kind": "topic", "content": "Tea", "created_at": "2026-03-01 10:00:00"}}


@pytest.mark.parametrize(
    ("document", "unread"),
    [
        ({"chats": CHATS, "version": 2, "drafts": {}}, None),
        ({"chats": CHATS, "ledger": LEDGER}, "'ledger'"),
        ({"app": {"chats": CHATS, "ledger": LEDGER}}, "'app.ledger'"),
    ],
)
def test_what_lies_beside_the_messages_is_named(tmp_path, document, unread):
    (export := tmp_path / "export.json").write_text(json.dumps(document))
    info = forensics.load(export).info
    assert info.message_count == 2
    named = [text.partition("and not ")[2].partition(". ")[0] for text in info.warnings if "and not " in text]
    assert named == ([unread] if unread else [])
