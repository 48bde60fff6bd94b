"""A gate passes only on a log that it could judge, and that shows no fault."""

import json
import re
from datetime import datetime, timedelta

import pytest

from forensics import Analysis, Settings
from tests.cases import START, chat, page_text

QUESTIONS = ("ferry", "museum", "harbour", "bakery", "tram", "market", "castle", "garden")
MIDNIGHT = datetime(2026, 7, 15)


def calls(user="ann", turns=8, faulty=range(1, 8), start=MIDNIGHT - timedelta(minutes=2.5)):
    """A call a minute. Those in `faulty` leave out the assistant's earlier replies."""
    history = []
    for turn, topic in enumerate(QUESTIONS[:turns]):
        history.append({"role": "user", "content": f"What about the {topic}, for {user}?"})
        sent = [each for each in history if turn not in faulty or each["role"] == "user"]
        history.append({"role": "assistant", "content": f"{topic.title()} opens at {turn + 1}, {user}."})
        yield {
            "id": f"{user}-{turn}",
            "created_at": str(start + timedelta(minutes=turn)),
            "request": {"model": "m", "user": user, "messages": sent},
            "response": {"choices": [{"message": history[-1]}]},
        }


@pytest.fixture
def log(tmp_path):
    def written(*records, name="requests.jsonl"):
        (tmp_path / name).write_text("".join(json.dumps(record) + "\n" for record in records))
        return tmp_path / name

    return written


@pytest.mark.parametrize(
    ("dates", "status"),
    [
        (("--since", "2026-07-15"), 1),
        (("--since", "2026-07-15T00:03"), 0),
        (("--since", "2026-07-15", "--until", "2026-07-15T00:02"), 0),  # between two of its turns
        (("--until", "2026-07-14T23:58"), 0),
    ],
)
def test_a_fault_counts_on_every_date_at_which_it_recurs(cli, log, dates, status):
    assert cli("scan", log(*calls(faulty=(1, 2, 5))), "--fail-on", "high", *dates).status == status


@pytest.mark.parametrize(
    "selection",
    [
        ("--since", "2026-07-20"),
        ("--until", "2026-07-01"),
        ("--user", "bob", "--since", "2026-07-15"),
        ("--since", "2026-07-15T00:00:40", "--until", "2026-07-15T00:01"),  # between two turns
    ],
    ids=" ".join,
)
def test_a_gate_that_looked_at_no_turn_fails(cli, log, selection):
    source = log(*calls(faulty=()), *calls("bob", faulty=(), start=MIDNIGHT - timedelta(days=2)))
    done = cli("scan", source, "--fail-on", "high", *selection)
    assert done.status == 1 and "had nothing to judge" in done.err
    assert cli("scan", source, *selection).status == 0


def test_a_gate_fails_on_a_log_of_replies_alone(cli, make_case):
    case = make_case([*chat(("assistant", "It is open.")), *chat(("user", "Is it open?"), user="bob")])
    gate = ("scan", case.folder, "--fail-on", "high")
    assert (cli(*gate, "--user", "ann").status, cli(*gate, "--user", "bob").status) == (1, 0)


def test_a_shared_conversation_counts_for_as_long_as_it_is_written_in(make_case):
    rows = [row for user in "abcdef" for row in chat(("user", "Hi", 0), user=user, conversation_id=user)]
    rows += chat(("user", "Hi", 60), user="g", conversation_id="a")
    case = make_case([*rows, *chat(("user", "Still here", 600), user="a", conversation_id="a")])
    found = [
        Analysis(case, Settings(since=START + timedelta(seconds=seconds))).scan(["shared_conversation"]).count()
        for seconds in (600, 601)
    ]
    assert found == [1, 0]


def test_the_end_of_a_run_longer_than_its_citations_counts(make_case):
    pairs = (
        (("user", f"Is table {n} free?", 60 * n), ("assistant", "Sorry, the booking desk is closed now.", 60 * n + 5))
        for n in range(260)
    )
    case = make_case(chat(*(row for pair in pairs for row in pair)))
    last = case.db.value("SELECT max(created_at) FROM messages")
    assert Analysis(case, Settings(since=last)).scan(["stuck_reply"]).count() == 1


@pytest.mark.parametrize("redact", [(), ("--redact",)])
def test_a_known_fault_fails_once_it_reaches_another_turn(cli, log, tmp_path, redact):
    def gate(**shape):
        return cli("scan", log(*calls(**shape)), "--fail-on", "high", "--baseline", tmp_path / "known.json").status

    cli("scan", log(*calls(faulty=(1, 2, 5))), "-o", tmp_path / "known.json", *redact)
    assert gate(faulty=(1, 2, 5)) == 0
    assert gate(faulty=(2, 5)) == 0
    assert gate(faulty=(1, 2, 5, 6)) == 1
    assert gate(faulty=(1, 3, 5)) == 1


def test_a_baseline_knows_only_the_dates_that_it_was_asked_for(cli, log, tmp_path):
    source, until = log(*calls()), ("--until", "2026-07-14")
    cli("scan", source, "-o", tmp_path / "known.json", *until)
    gate = ("scan", source, "--fail-on", "high", "--baseline", tmp_path / "known.json")
    assert (cli(*gate, *until).status, cli(*gate).status) == (0, 1)


def test_a_baseline_without_occurrences_goes_by_counts_and_severity(cli, log, tmp_path):
    def gate(turns, **changes):
        findings = [finding | changes for finding in earlier["findings"]]
        (tmp_path / "known.json").write_text(json.dumps(earlier | {"findings": findings}))
        return cli("scan", log(*calls(turns=turns)), "--fail-on", "high", "--baseline", tmp_path / "known.json").status

    earlier = json.loads(cli("scan", log(*calls(turns=4)), "--format", "json").out)
    [stripped] = [finding for finding in earlier["findings"] if finding["kind"] == "role_stripped"]
    assert (len(stripped["occurrences"]), stripped["last_at"]) == (3, "2026-07-15T00:00:30Z")
    for finding in earlier["findings"]:
        del finding["occurrences"], finding["last_at"]
    assert (gate(4), gate(5), gate(4, severity="low")) == (0, 1, 1)


@pytest.mark.parametrize(("unreadable", "status"), [(1, 0), (5, 1)])
@pytest.mark.parametrize("gate", [("--fail-on", "high"), ("--require", "role_stripped")])
def test_a_log_that_was_mostly_rejected_does_not_pass(cli, log, gate, unreadable, status):
    lost = (call | {"created_at": "at ten"} for call in calls("bob", unreadable))
    done = cli("scan", log(*calls(turns=3, faulty=()), *lost), *gate)
    assert (done.status, "5 of 8 rows of requests were rejected" in done.err) == (status, bool(status))


def test_earlier_good_rows_do_not_hide_an_append_that_was_mostly_rejected(cli, log, tmp_path):
    def gate_after_adding(*records):
        assert cli("load", log(*records), "--case", tmp_path / "case", "--append").status == 0
        return cli("scan", tmp_path / "case", "--fail-on", "high")

    cli("load", log(*calls(faulty=())), "--case", tmp_path / "case")
    today = list(calls("bob", 4, faulty=()))
    done = gate_after_adding(today[0], *(call | {"created_at": "at ten"} for call in today[1:]))
    assert done.status == 1 and "3 of 4 rows of requests were rejected by the latest append" in done.err
    assert gate_after_adding(*today).status == 0


def test_a_required_check_that_could_not_have_fired_fails_and_says_why(cli, log):
    first_turns = log(*calls("ann", 1), *calls("bob", 1))
    done = cli("scan", first_turns, "--require", "role_stripped", "--format", "json")
    [check] = [check for check in json.loads(done.out)["checks"] if check["kind"] == "role_stripped"]
    assert (done.status, check["status"]) == (1, "ran")
    assert check["reason"] in done.err and "a turn past a conversation's first" in check["reason"]

    healthy = ("scan", log(*calls(faulty=())), "--require", "role_stripped")
    assert cli(*healthy).status == 0
    assert cli(*healthy, "--until", "2026-07-14T23:58").status == 1
    assert cli(*healthy, "--require", "stuck_reply").status == 0
    assert cli("scan", log(*calls(turns=2, faulty=())), "--require", "stuck_reply").status == 1


@pytest.mark.parametrize("page", ["overview", "findings"])
def test_the_pages_name_a_check_that_could_not_have_fired(make_case, open_page, page):
    app = open_page(page, make_case(chat(("user", "Is it open?"), ("assistant", "It is."))))
    assert "since it needs replies, and a conversation of more than one turn" in page_text(app)


@pytest.mark.parametrize("profile", [None, "legacy", "fixed"])
@pytest.mark.parametrize("has_times", [True, False])
def test_no_reason_for_not_running_names_a_column_or_a_setting(make_case, has_times, profile):
    rows = chat(("user", "Is it open?"), ("assistant", "It is."))
    rows = [{name: row[name] for name in row if has_times or name != "created_at"} for row in rows]
    reasons = Analysis(make_case(rows), Settings(profile=profile)).checks()["reason"].drop_nulls()
    assert "needs an export that says which message each one follows" in reasons
    assert [reason for reason in reasons if re.search(r"\w_\w", reason)] == []


@pytest.mark.parametrize(
    ("name", "options", "said"),
    [
        ("midnight.jsonl", ("--fail-on", "high", "--since", "2026-07-15"), "--fail-on high matched"),
        ("rejected.jsonl", ("--fail-on", "high"), "5 of 8 rows of requests were rejected"),
        ("all_default_conversation.csv", ("--require", "shared_conversation"), "users have one conversation id"),
    ],
)
def test_the_shared_logs_fail(cli, shared_cases, name, options, said):
    done = cli("scan", shared_cases / "safety/gate" / name, *options)
    assert done.status == 1 and said in done.err


def test_the_shared_log_whose_fault_went_on_fails_against_its_baseline(cli, shared_cases, tmp_path):
    first, second = (shared_cases / f"safety/gate/base_{number}.jsonl" for number in (1, 2))
    cli("scan", first, "-o", tmp_path / "known.json")
    gate = ("--fail-on", "high", "--baseline", tmp_path / "known.json")
    assert (cli("scan", first, *gate).status, cli("scan", second, *gate).status) == (0, 1)
