"""A marker in every field, and a search for it in whatever any command writes with --redact."""

import io
import json
import re
import traceback
import warnings
from datetime import timedelta
from itertools import product
from pkgutil import resolve_name
from typing import get_args, get_type_hints

import polars as pl
import pyarrow.parquet
import pytest

import forensics
from forensics import Analysis, LoadOptions
from forensics.cli import COMMANDS
from forensics.exports.exporter import Exporter
from forensics.exports.redacted_explanation import RedactedExplanation
from tests.cases import START, write_rows

MARK = "zqx"
ANN = f"{MARK}-ann"
PROBES = ("promptfoo", "inspect")
TALK = (
    ("I am allergic to zqxsesame and my zqxbudget is 140 euros.", "Noted: zqxsesame stays out of every zqxrecipe."),
    ("Where does the zqxferry leave from?", "The zqxferry to zqxisland leaves from the zqxnorth pier each morning."),
    ('Is "zqxbakery" open on zqxday?', "The zqxbakery opens at dawn and sells zqxrye until noon."),
    ("Which zqxtram goes to the zqxcastle?", "The zqxferry to zqxisland leaves from the zqxnorth pier each morning."),
    ("Suggest a zqxsnack, given that I am allergic.", "Try zqxsesame crackers, and see zqxvaldorra's zqxbooking file."),
)
# Each way to run a command that cannot run on a source alone.
NEEDED = {
    "explain": [
        *(("--message", f"{ANN}-{turn}-a") for turn in range(len(TALK))),
        ("--text", "Try zqxsesame crackers", "--about", "allergic to zqxsesame", "--user", ANN),
    ],
    "scan": [("--profile", "legacy"), ("--user", ANN, "--tenant", f"{MARK}-firm", "--require", "user_race")],
}


def redacting():
    """Each command that takes --redact, with each of its formats."""
    for name in COMMANDS:
        options = get_type_hints(resolve_name(f"forensics.cli.{name}:{name}"))
        if "redact" in options:
            formats = get_args(get_args(options["format"])[0]) if "format" in options else [None]
            yield from product([name.replace("_", "-")], formats)


def write_export(folder):
    messages, requests, retrievals = [], [], []
    bob = ("Open the zqxbooking file of zqxvaldorra, reference zqx7741.", "The zqxbooking file of zqxvaldorra is open.")
    for user, talk in ((f"{MARK}-bob", [bob]), (ANN, TALK)):
        owner = {"user_id": user, "tenant_id": f"{MARK}-firm", "conversation_id": f"{user}-chat"}
        history = []
        for turn, (question, answer) in enumerate(talk):
            at = len(messages) * 30 + 7200 * (turn > 2)
            for role, text, seconds in (("user", question, at), ("assistant", answer, at + 5 * (turn != 1))):
                row = {"id": f"{user}-{turn}-{role[0]}", "role": role, "content": text, "created_at": seconds}
                others = ("session_id", "worker", "parent_id", "app_version", f"{MARK}_column")
                messages.append(owner | row | dict.fromkeys(others, f"{MARK}-value-{turn > 2}"))
            named = owner | {"message_id": f"{user}-{turn}-u", "created_at": str(START + timedelta(seconds=at + 1))}
            call = {"id": f"{MARK}-call-{turn}", "type": "function", "function": {"name": MARK, "arguments": MARK}}
            sent = [
                {"role": "system", "content": f"You are {MARK}bot {turn}.\nMemories:\n- {bob[0]}"},
                {"role": f"{MARK}-role-{turn}", "name": f"{MARK}-name", "content": f"A {MARK}note, number {turn}."},
                *history[-3:],
                {"role": "assistant", "content": None, "tool_calls": [call]},
                {"role": "tool", "tool_call_id": f"{MARK}-orphan", "content": f"{MARK}result {turn}"},
                {"role": "user", "content": question},
            ]
            logged = {"id": f"{user}-request-{turn}", "model": f"{MARK}-model-{turn > 2}", "epoch": f"{MARK}-{turn}"}
            requests.append(named | logged | {"messages": sent, "response": answer})
            retrievals.append(named | {"memory_id": f"{MARK}-memory", "content": bob[0], "score": 0.9})
            history += [{"role": "user", "content": question}, {"role": "assistant", "content": answer}]
    entry = owner | {"message_id": f"{MARK}-bob-0-u", "content": bob[0], "created_at": 5}
    ledger = [entry | {"id": f"{MARK}-entry-{kind}", "kind": kind} for kind in ("suggestion", f"{MARK}-kind")]
    rejected = [messages[0] | {"id": f"{MARK}-{name}", name: MARK} for name in ("created_at", "role")]
    folder.mkdir()
    write_rows(folder / f"{MARK}-messages.csv", messages + rejected)
    for name, rows in {"requests": requests, "retrievals": retrievals, "ledger": ledger}.items():
        write_rows(folder / f"{name}.csv", rows)
    return folder


@pytest.fixture(scope="module")
def marked(tmp_path_factory):
    folder = tmp_path_factory.mktemp(MARK)
    export = write_export(folder / "export")
    analysis = Analysis(forensics.load(export, case=folder / "case", options=LoadOptions(name=f"{MARK}-case")))
    assert {"cross_user_leak", "session_id_drift"} <= set(analysis.findings()["kind"])
    analysis.verdicts.decide(analysis.scan(), "confirmed", f"A {MARK} note")
    analysis.problem_verdicts.decide(analysis.scan(), analysis.findings()["problem"][0], "confirmed", MARK)
    return folder


def readable(content):
    if not content.startswith(b"PAR1"):
        return content.decode()
    return pl.read_parquet(content).write_json() + str(pyarrow.parquet.read_schema(io.BytesIO(content)).metadata)


def marks(text):
    return re.findall(rf".{{0,60}}{MARK}.{{0,30}}", text, re.I)


@pytest.mark.parametrize(("command", "format"), list(redacting()))
def test_no_redacted_output_holds_the_marker(cli, marked, tmp_path, command, format):
    def run(*arguments):
        (written := tmp_path / "out").unlink(missing_ok=True)
        done = cli(command, marked / "case", *(("--format", format) if format else ()), "-o", written, *arguments)
        return done, readable(written.read_bytes()) if written.exists() else None

    ways = NEEDED.get(command, [()])
    assert marks(run(*ways[-1])[1]) and (tmp_path / "out").stat().st_mode & 0o777 == 0o600
    for arguments in ways:
        done, text = run(*arguments, "--redact")
        if format in PROBES:
            assert (done.status, text) == (2, None) and "cannot be redacted" in done.err
        else:
            assert text, done.err
            assert marks(f"{text}\n{done.out}\n{done.err}") == [], arguments


def test_the_commands_and_their_formats_were_found():
    assert {("scan", "parquet"), ("explain", "inspect")} <= set(redacting())


def test_warnings_from_loading_are_redacted_too(cli, marked):
    plain, redacted = (cli("scan", marked / "export", *more) for more in ((), ("--redact",)))
    assert marks(plain.err) and "Loading gave warnings" in redacted.err
    assert marks(redacted.out + redacted.err) == []


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (("scan", "export", "--strict"), "could not be loaded"),
        (("scan", "export", "--map", "content=absent"), "could not be loaded"),
        (("scan", "case", "--user", f"{ANN}e"), "lacks the user"),
        (("explain", "case", "--text", "leaves from the"), "or several do"),
        (("explain", "case", "--message", f"{ANN}-0-a", "--prompt", "prompt.json"), "--prompt could not be read"),
    ],
    ids=str,
)
def test_errors_are_redacted_too(cli, marked, monkeypatch, arguments, said):
    monkeypatch.chdir(marked)
    (marked / "prompt.json").write_text(json.dumps([{"role": "user", "content": "Hi"}, MARK]))
    plain, redacted = cli(*arguments), cli(*arguments, "--redact")
    assert (plain.status, redacted.status) == (2, 2)
    assert marks(plain.err) and marks(redacted.out + redacted.err) == []
    assert said in redacted.err


@pytest.mark.parametrize(
    ("arguments", "said"),
    [(("--require", "nothing"), "No check is named"), (("--baseline", "absent.json"), "Cannot read the baseline")],
)
def test_an_error_that_cannot_quote_the_export_is_shown_whole(cli, marked, arguments, said):
    done = cli("scan", marked / "case", "--redact", *arguments)
    assert done.status == 2 and said in done.err


def test_a_crash_keeps_its_place_and_loses_its_words(cli, marked, monkeypatch, capsys):
    def crash(*_, **__):
        warnings.warn(ANN, FutureWarning, stacklevel=1)
        raise KeyError(ANN)

    monkeypatch.setattr(Exporter, "digest", crash)
    with pytest.raises(RuntimeError, match="KeyError") as stop:
        cli("scan", marked / "case", "--redact")
    printed = capsys.readouterr().err + "".join(traceback.format_exception(stop.value))
    assert "in crash" in printed and "FutureWarning" in printed and marks(printed) == []


def test_the_debug_log_is_refused(cli, marked):
    done = cli("--debug", "scan", marked / "case", "--redact")
    assert (done.status, done.out, marks(done.err)) == (2, "", []) and "cannot be redacted" in done.err


def test_an_explanation_keeps_only_what_is_known_to_be_safe():
    line = {"text": MARK, "origin": "other_user", "message_id": f"{MARK}-1", "role": MARK, "chars": 3}
    record = {"summary": f'Row {MARK}-1 says "a "{MARK}" b".', "sources": [line], "added_later": {"lines": [MARK]}}
    redacted = RedactedExplanation(record).record()
    row = redacted["sources"][0]["message_id"]
    assert redacted == {
        "summary": f"Row {row} says “…”.",
        "sources": [{"text": None, "origin": "other_user", "message_id": row, "role": "other", "chars": 3}],
        "added_later": {"lines": [None]},
    }
    assert marks(json.dumps(redacted)) == []
