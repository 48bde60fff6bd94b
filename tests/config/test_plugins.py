"""An outside package, installed by pip, extends the commands with no change to the project."""

import json
import os
import subprocess
import sys
from importlib.metadata import EntryPoint
from pathlib import Path

import pytest

from forensics import ForensicsError
from forensics.checks.check import Check
from forensics.config import plugins

CHECKOUT = Path(__file__).parents[2]
EXPORT = """perch,beak,squawk,dawn
1,shut,Good morning,2026-03-01 10:00:00
2,open,PIECES OF EIGHT,2026-03-01 10:00:05
3,shut,Quietly please,2026-03-01 10:00:10
4,open,Pieces of seven,2026-03-01 10:00:15
"""


def test_an_outside_package_adds_a_product_a_check_and_a_window_type(tmp_path):
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--quiet"]
    install = [sys.executable, "-m", "pip", "install", *offline, "--target", tmp_path / "site"]
    subprocess.run([*install, CHECKOUT / "tests" / "outside_package"], check=True)
    (tmp_path / "export.csv").write_text(EXPORT)
    (tmp_path / "app.toml").write_text('name = "app"\n[definitions]\nhistory_fetch = { window = "last_row" }\n')

    def run(*arguments):
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, (tmp_path / "site", CHECKOUT)))}
        line = [sys.executable, "-m", "forensics", *arguments, "--format", "json"]
        done = subprocess.run(line, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    assert run("load", "export.csv", "--case", "case")["sources"][0]["product"] == "Parrot"
    assert [(found["kind"], found["message_ids"]) for found in run("scan", "case")["findings"]] == [("shouting", ["2"])]
    [turn] = run("compare", "case", "--profile", "app.toml", "--message", "3")["turns"]
    assert turn["definitions"][0]["items"] == ["2"]


def test_an_extension_that_cannot_be_loaded_is_named(monkeypatch):
    broken = EntryPoint("parrot", "no_such_module", "forensics.checks")
    monkeypatch.setattr(plugins, "entry_points", lambda group: [broken])
    with pytest.raises(ForensicsError, match=r"extension parrot .* Repair or uninstall"):
        plugins.installed("forensics.checks", Check)
