import json
import warnings

import pytest

from forensics.config.errors import ForensicsError
from forensics.config.settings import Settings, rules_of
from forensics.config.window_env import history_exchanges
from tests.cases import chat

NEW, OLD = "CONVERSATION_HISTORY_EXCHANGES", "WORKING_MEMORY_RECENT_TURNS"


def window(tmp_path, text):
    (path := tmp_path / "app.env").write_text(text)
    history = rules_of(Settings(history_exchanges=history_exchanges(path)), has_ledger=True).profile.history
    return history.size, history.unit


@pytest.mark.parametrize(
    ("text", "size", "is_deprecated"),
    [
        ("OTHER=1", 5, False),
        (f"export {NEW}='3' # three", 3, False),
        (f"{NEW}=0", 0, False),
        (f"{OLD}=6", 6, True),
        (f"{OLD}=4\n{NEW}=04", 4, True),
    ],
)
def test_accepted(tmp_path, monkeypatch, text, size, is_deprecated):
    monkeypatch.setenv(NEW, "99")
    with warnings.catch_warnings(record=True) as raised:
        warnings.simplefilter("always")
        assert window(tmp_path, text) == (size, "exchanges")
    assert [warning.category for warning in raised] == [FutureWarning] * is_deprecated


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"{NEW}=3\n{OLD}=6", "neither wins"),
        (f"{NEW}=-1", "negative"),
        (f"{OLD}=-1", "negative"),
        (f"{NEW}=many", "whole number"),
        (f"{NEW}=", "whole number"),
        (f"{NEW}='3", "line 1"),
    ],
)
def test_refused(tmp_path, text, cause):
    with pytest.raises(ForensicsError, match=cause):
        window(tmp_path, text)


def test_the_file_alone_does_not_make_the_app_legacy(make_case, cli, tmp_path):
    (path := tmp_path / "app.env").write_text(f"{NEW}=2")
    folder = make_case(chat(("user", "a"), ("assistant", "b"), ("user", "c", 9000))).folder

    def kinds(*options):
        document = json.loads(cli("scan", folder, "--env", path, "--format", "json", *options).out)
        assert document["settings"]["profile_values"]["definitions"]["history_fetch"]["size"] == 2
        return {finding["kind"] for finding in document["findings"]}

    assert kinds() == {"stale_context"}
    assert kinds("--profile", "legacy") == {"stale_context", "role_stripped"}
