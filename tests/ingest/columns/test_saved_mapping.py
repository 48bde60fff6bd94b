import pytest

from forensics.config.errors import ForensicsError
from forensics.ingest.columns.saved_mapping import with_saved_mapping
from forensics.ingest.options import LoadOptions

FORMAT_1 = b"""format = 1
timezone = "Europe/Berlin"
date_order = "day_first"
roles = { Kimi = "assistant" }
columns.messages = { user_id = "kunde", session_id = "visit" }
columns.ledger = { kind = "art" }
"""


def test_a_file_of_format_1_is_read_and_options_outrank_it():
    options = with_saved_mapping(LoadOptions(mapping={"conversation_id": "visit"}), FORMAT_1, "m.toml")
    assert options == LoadOptions(
        mapping={"user_id": "kunde", "conversation_id": "visit", "ledger.kind": "art"},
        roles={"Kimi": "assistant"},
        timezone="Europe/Berlin",
        date_order="day_first",
    )


@pytest.mark.parametrize(
    ("content", "complaint"), [(b"= 1", "not TOML"), (b"format = 2", "Upgrade"), (b"zone = 1", "wrong at zone")]
)
def test_a_bad_file_is_refused(content, complaint):
    with pytest.raises(ForensicsError, match=rf"m\.toml.*{complaint}"):
        with_saved_mapping(LoadOptions(), content, "m.toml")
