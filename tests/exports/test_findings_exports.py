import csv
import hashlib
import io
import json
import shutil
from html.parser import HTMLParser

import polars as pl
import pyarrow.parquet
import pytest
from markdown_it import MarkdownIt

import forensics
from forensics import Analysis, Settings
from forensics.config.paths import sample_folder
from tests.cases import build_case, chat, write_rows
from tests.incident import ANSWER, AWKWARD, few_checks, incident_case, re_answered

FORMATS = ("json", "csv", "markdown", "parquet", "html")
REPEAT = "re_answered_question"


def exported(analysis, format, **options):
    digest = analysis.exporter.digest(analysis.scan(), **options)
    analysis.exporter.write(digest, format, out := io.BytesIO())
    return out.getvalue()


def readable(analysis, format, **options):
    content = exported(analysis, format, **options)
    if format != "parquet":
        return content.decode()
    table = pyarrow.parquet.read_table(io.BytesIO(content))
    return f"{table.to_pylist()} {table.schema.metadata}"


class Document(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.addresses, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.addresses += [value for name, value in attributes if name in ("href", "src")]

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    """Awkward text in a message, a user id, the file's name and a note."""
    folder = tmp_path_factory.mktemp("awkward")
    rows = re_answered(AWKWARD, answer=f"{AWKWARD}``` \n{ANSWER}")
    source = write_rows(folder / "<i>`x`{{ 7*7 }}.csv", [{"id": f"<u>{n}", **row} for n, row in enumerate(rows)])
    analysis = Analysis(forensics.load(source, case=folder / "case"), Settings(profile="legacy"))
    assert analysis.verdicts.decide(analysis.scan([REPEAT]), "confirmed", AWKWARD) == 1
    return analysis


def test_every_format_lists_the_same_findings(whitaker):
    analysis = Analysis(whitaker)
    ids = analysis.scan().frame()["id"].to_list()
    assert [finding["id"] for finding in json.loads(exported(analysis, "json"))["findings"]] == ids
    assert [row["id"] for row in csv.DictReader(io.StringIO(readable(analysis, "csv")))] == ids
    assert pl.read_parquet(exported(analysis, "parquet"))["id"].to_list() == ids
    listed = readable(analysis, "markdown").partition("## All findings\n\n")[2].splitlines()
    assert [line.split("`")[1] for line in listed] == ids


def test_json_has_the_promised_keys(tmp_path):
    case = incident_case(tmp_path)
    document = json.loads(exported(Analysis(case, Settings(gap="45m")), "json"))
    assert (document["schema"], document["settings"]["gap_s"]) == (1, 2700)
    checks = {check["kind"]: check for check in document["checks"]}
    assert checks[REPEAT]["status"] == "ran"
    assert checks["split_brain"]["status"] == "skipped" and "requests" in checks["split_brain"]["reason"]
    [finding] = document["findings"]
    expected = {
        **{"kind": REPEAT, "grade": "suspect", "severity": "medium", "user_id": "ann", "tenant_id": None},
        **{"at": "2026-03-01T14:00:10Z", "message_ids": ["1", "2", "4"], "ledger_ids": [], "count": 1},
        **{"definition": None, "verdict": None, "conversation_id": None},
    }
    assert finding.items() >= expected.items()
    assert finding["details"]["distance_s"] == 7200


@few_checks
def test_an_export_names_its_settings_and_sources(tmp_path):
    case = build_case(tmp_path, re_answered())
    analysis = Analysis(case, Settings(gap="47m", profile="legacy", fixes=("order_by_id",)))
    for format in FORMATS:
        text = readable(analysis, format)
        assert hashlib.sha256((tmp_path / "export" / "messages.csv").read_bytes()).hexdigest() in text, format
        assert ("47 min" in text or "2820" in text) and "order_by_id" in text, format


@few_checks
def test_with_no_findings_and_no_times_an_export_is_still_whole(make_case):
    analysis = Analysis(make_case([{"user_id": "ann", "role": "user", "content": "hello"}]))
    for format in FORMATS:
        assert ("summary" if format == "csv" else "says when each message was written") in readable(analysis, format), (
            format
        )


def test_a_second_load_of_the_same_export_gives_the_same_bytes(whitaker, tmp_path):
    again = forensics.load(sample_folder("whitaker"), case=tmp_path / "elsewhere")
    for format in FORMATS:
        assert exported(Analysis(again), format) == exported(Analysis(whitaker), format), format


def test_text_is_verbatim_in_json_and_parquet_and_no_formula_in_csv(awkward):
    [finding] = (row for row in json.loads(exported(awkward, "json"))["findings"] if row["kind"] == REPEAT)
    assert finding["user_id"] == finding["note"] == AWKWARD
    assert pl.read_parquet(exported(awkward, "parquet")).filter(kind=REPEAT)["excerpt"].item().startswith(AWKWARD)
    [row] = (row for row in csv.DictReader(io.StringIO(readable(awkward, "csv"))) if row["kind"] == REPEAT)
    assert row["user_id"] == row["note"] == f"'{AWKWARD}" and row["excerpt"].startswith("'=1+1")


def test_text_stays_text_in_rendered_markdown(awkward):
    document = Document(MarkdownIt().enable("table").render(readable(awkward, "markdown")))
    assert not document.tags & {"script", "img", "a", "i", "u"}
    assert AWKWARD in document.text and "<i>`x`{{ 7*7 }}.csv" in document.text


def test_text_stays_text_in_the_report_which_needs_nothing_else(awkward):
    html = readable(awkward, "html")
    document = Document(html)
    assert not document.tags & {"script", "img", "link", "u"} and "url(" not in html
    assert document.addresses and all(address.startswith("#") for address in document.addresses)
    assert f"Note: {AWKWARD}" in document.text and "<i>`x`{{ 7*7 }}.csv" in document.text


def test_the_report_tells_the_samples_story(whitaker):
    html = readable(Analysis(whitaker), "html")
    story = Document(html.partition('id="timeline"')[2].partition('id="evidence"')[0]).text
    assert "loop0_whitaker_4" in story and "22916, 22917" in story
    assert "Last write: 2 h 02 min ago" in story and html.count('<svg role="img"') == 8
    assert "needs the requests table" in html and len(html) < 400_000


@few_checks
def test_dismissed_and_gone_verdicts_are_in_the_report_but_not_in_its_counts(tmp_path):
    analysis = Analysis(build_case(tmp_path, [*re_answered("ann"), *re_answered("bob")]))
    for user, verdict in (("ann", "dismissed"), ("bob", "confirmed")):
        analysis.verdicts.decide(analysis.scan().where(user_id=[user]), verdict, f"about {user}")
    text = Document(readable(Analysis(build_case(tmp_path, re_answered("ann"))), "html")).text
    assert "gave 0 findings" in text and "Dismissed, and not counted: 1" in text
    assert text.index("about ann") < text.index("Verdicts whose finding has gone (1)") < text.index("about bob")


def secretive_case(folder):
    def owned(rows, user):
        owner = {"user_id": user, "tenant_id": "SECRET-tenant", "conversation_id": f"SECRET-chat-{user}"}
        return [
            row | owner | {"id": f"{user}-{n}", "session_id": "SECRET-session", "SECRET column": "SECRET"}
            for n, row in enumerate(rows)
        ]

    rows = owned(re_answered(answer=f"SECRET {ANSWER}"), "SECRET-ann") + owned(chat(("user", "SECRET")), "SECRET-bob")
    entry = {"id": "SECRET-entry", "kind": "suggestion", "content": "SECRET", "created_at": 5}
    owner = {name: rows[0][name] for name in ("user_id", "tenant_id", "conversation_id")}
    export = folder / "SECRET-export"
    export.mkdir()
    write_rows(export / "SECRET-messages.csv", [*rows, rows[0] | {"id": "SECRET-bad", "created_at": "SECRET"}])
    write_rows(export / "ledger.csv", [entry | owner | {"message_id": "SECRET-bob-0"}])
    return forensics.load(export, case=folder / "case")


def test_a_redacted_export_holds_nothing_that_came_from_the_export(tmp_path, cli):
    analysis = Analysis(secretive_case(tmp_path), Settings(user="SECRET-ann"))
    assert {REPEAT, "cross_user_leak", "stale_context", "session_id_drift"} <= set(analysis.scan().frame()["kind"])
    analysis.verdicts.decide(analysis.scan(), "confirmed", "SECRET note")
    analysis = analysis.changed(profile="fixed")  # so that some verdicts have lost their finding
    real_ids = analysis.scan().frame()["id"]
    for format in FORMATS:
        assert "SECRET" in readable(analysis, format)
        text = readable(analysis, format, redact=True)
        assert "SECRET" not in text and "xanthoria" not in text and REPEAT in text, format
        assert not any(finding_id in text for finding_id in real_ids), format
    printed = cli("scan", analysis.case.folder, "--redact")
    assert "user-" in printed.out and "SECRET" not in printed.out + printed.err


@few_checks
def test_pseudonyms_are_stable_and_depend_on_a_private_key(make_case, tmp_path, monkeypatch):
    case = incident_case(tmp_path)

    def first_finding(case):
        return json.loads(exported(Analysis(case), "json", redact=True))["findings"][0]

    monkeypatch.setenv("FORENSICS_HOME", str(home := tmp_path / "home"))
    finding = first_finding(case)
    assert finding["user_id"].startswith("user-") and finding["message_ids"] == ["1", "2", "4"]
    assert first_finding(make_case([*re_answered(), *chat(("user", "hi"), user="abe")])) == finding
    assert (home / "redaction.key").stat().st_mode & 0o077 == 0

    secret = (home / "redaction.key").read_text().strip()
    shutil.rmtree(home)
    assert first_finding(case)["user_id"] != finding["user_id"]
    monkeypatch.setenv("FORENSICS_REDACT_KEY", secret)
    assert first_finding(case) == finding
    monkeypatch.setenv("FORENSICS_REDACT_KEY", "short")
    with pytest.raises(forensics.ForensicsError, match="short enough to guess"):
        first_finding(case)


def test_json_is_the_same_and_worst_first_in_batches_of_any_size(monkeypatch):
    with forensics.load(sample_folder("whitaker")) as case:
        analysis = Analysis(case)
        whole = exported(analysis, "json")
        monkeypatch.setattr("forensics.review.findings._BATCH_ROWS", 7)
        assert exported(analysis, "json") == whole
        ids = [finding["id"] for finding in json.loads(whole)["findings"]]
        assert len(ids) > 7 and ids == analysis.findings()["id"].to_list()
