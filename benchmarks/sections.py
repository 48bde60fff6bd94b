"""The rows of the benchmark, and their targets."""

import csv
import json
import os
import shutil
from collections.abc import Callable
from functools import partial

from benchmarks.agents import agents
from benchmarks.loading import LIMIT, LIMITED_PEAK_GB, cluster, loading
from benchmarks.processes import Measured, MeasurementError, median
from benchmarks.results import GB, Result, Rows, cost, faster, in_memory, ratio_within, seconds, under, within
from benchmarks.workbench import Log, Workbench

SMALL, MEDIUM, LARGE = 100_000, 1_000_000, 10_000_000
_GROWTH = 12
_PEAK_GB = 4
_ON_DISK = 0.15
# About 2 s and 4.5 s where the bare load takes 20 s.
_FIRST_VISIT_TIMES, _TRACE_TIMES = 0.1, 0.225
_SHAPES = {
    "one_user": ("One user", MEDIUM),
    "lone_users": ("A user per message", MEDIUM),
    "one_second": ("All rows in one second", SMALL),
    "same_reply": ("One reply every time", 2 * SMALL),
    "endless_envelope": ("An envelope that never lapses", MEDIUM),
}


def speed(bench: Workbench) -> Rows:
    """Beside the bare load"""

    def beside_bare_load(times: float, command: str, log: Log) -> Result:
        return within(times, _COMMANDS[command](bench, log), bench.bare_load(log))

    for log in (bench.log(MEDIUM), bench.log(LARGE)):
        for command, times in (("`load`", 2), ("`scan`, first", 6), ("`scan`, another gap", 1.5), ("`compare`", 2)):
            yield f"{command}, {log.size:,} messages", partial(beside_bare_load, times, command, log)


def llm_logs(bench: Workbench) -> Rows:
    """Logs of apps on language models: load and scan, beside the bare load"""
    whole = bench.log(20_000, "whole_history")

    def both(times: float, log: Log) -> Result:
        runs, bare = (bench.load(log), bench.command(log, "scan")), bench.bare_load(log)
        total = sum(run.seconds for run in runs)
        return ratio_within(times, total / bare.seconds, " + ".join(seconds(run.seconds) for run in runs), cost(bare))

    def on_disk() -> Result:
        case, sources = (
            sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / GB
            for folder in (bench.scanned_case(whole), bench.files(whole))
        )
        share, target = case / sources, f"at most {_ON_DISK:.0%}"
        return Result(f"{case:.2f} GB", f"{sources:.2f} GB", f"{share:.1%}", target, share <= _ON_DISK)

    def limited(log: Log) -> Result:
        case = bench.scratch / "limited"
        runs = [
            bench.run("forensics", *arguments, *LIMIT)
            for arguments in (("load", bench.files(log), "--case", case), ("scan", case))
        ]
        shutil.rmtree(case)
        return under(LIMITED_PEAK_GB, max(runs, key=lambda run: run.peak_bytes))

    yield f"{whole.size:,} requests with whole history, and their messages", partial(both, 2.5, whole)
    yield "That case on disk, with its cache, beside its sources", on_disk
    for title, log in {
        "the whole histories": whole,
        "one conversation of 5,000 turns": bench.log(5000, "one_long_conversation"),
        "one user with a million rows": bench.log(MEDIUM, "one_user"),
    }.items():
        yield f"Peak memory with `--memory-limit 1GB`: {title}", partial(limited, log)


def gaps(bench: Workbench) -> Rows:
    """Beside pandas regrouping a sorted frame"""

    def beside_pandas(times: float, way: str, log: Log) -> Result:
        taken = json.loads(bench.run("benchmarks.inside.gaps", way, bench.case(log), bench.files(log)).output)
        return faster(times, taken["product_s"], taken["baseline_s"])

    medium, large = bench.log(MEDIUM), bench.log(LARGE)
    yield f"Session counts for 200 gaps, {medium.size:,} messages", partial(beside_pandas, 50, "sweep", medium)
    yield f"Session total at a new gap, {large.size:,} messages", partial(beside_pandas, 10, "slider", large)


def growth(bench: Workbench) -> Rows:
    """Ten times the messages, and peak memory"""
    medium, large = bench.log(MEDIUM), bench.log(LARGE)

    def grown(command: str) -> Result:
        run = _COMMANDS[command](bench, large)
        return in_memory(within(_GROWTH, run, _COMMANDS[command](bench, medium)), _PEAK_GB, run)

    for command in _COMMANDS:
        yield f"{command}, {large.size:,} against {medium.size:,}", partial(grown, command)


def pages(bench: Workbench) -> Rows:
    """Pages of a scanned case"""
    small, medium, large = map(bench.log, (SMALL, MEDIUM, LARGE))

    def visits(what: str, log: Log) -> Measured:
        return bench.once((what, log), lambda: bench.run("benchmarks.inside.pages", what, bench.as_scanned(log)))

    def one_user(page: str) -> Result:
        at_small, at_large = (json.loads(visits("user", log).output)[page] for log in (small, large))
        return ratio_within(2, at_large / at_small, seconds(at_large), seconds(at_small))

    def slowest() -> Result:
        page, taken = max(json.loads(visits("every", large).output).items(), key=lambda visit: visit[1])
        return Result(seconds(taken), "", page, "none", None)

    for page in ("conversation", "definitions"):
        yield f"One user's {page.title()} page, {large.size:,} against {small.size:,}", partial(one_user, page)
    yield f"Every page in one process, {large.size:,} messages", lambda: under(_PEAK_GB, visits("every", large))
    yield "The slowest first visit among them", slowest

    def explained() -> Result:
        output = bench.run("benchmarks.inside.explain", bench.as_scanned(medium)).output
        usual, longest = map(float, output.split())
        figure = f"{usual / bench.bare_load(medium).seconds:.2f}×"
        return Result(
            f"{seconds(usual)}, at most {seconds(longest)}", cost(bench.bare_load(medium)), figure, "1 s", longest < 1
        )

    def first_visit(page: str) -> Result:
        taken, bare = json.loads(visits(page, large).output)[page], bench.bare_load(large)
        return ratio_within(_FIRST_VISIT_TIMES, taken / bare.seconds, seconds(taken), cost(bare))

    def traced() -> Result:
        return within(_TRACE_TIMES, _COMMANDS["`trace`"](bench, large), bench.bare_load(large))

    yield f"An explanation, {medium.size:,} messages, beside the bare load", explained
    for page, title in (("gap_tuning", "Gap tuning"), ("before_after", "Before and after")):
        yield f"First visit to {title}, {large.size:,} messages, beside the bare load", partial(first_visit, page)
    yield f"`trace`, {large.size:,} messages, beside the bare load", traced


def shapes(bench: Workbench) -> Rows:
    """Awkward shapes, at ten times the rows"""

    def grown(command: str, fewer: Log, more: Log) -> Result:
        return within(_GROWTH, _COMMANDS[command](bench, more), _COMMANDS[command](bench, fewer))

    def long_stream(fewer: Log, more: Log) -> Result:
        warmed_up = bench.run("benchmarks.inside.repeats", *map(bench.files, (fewer, fewer, more)))
        _, short_s, long_s = map(float, warmed_up.output.split())
        return ratio_within(15, long_s / short_s, seconds(long_s), seconds(short_s))

    for shape, (title, size) in _SHAPES.items():
        fewer, more = bench.log(size // 10, shape), bench.log(size, shape)
        for command in ("`load`", "`scan`, first", "`compare`", "`sweep`"):
            yield f"{title}, {more.size:,} rows: {command}", partial(grown, command, fewer, more)
    fewer, more = bench.log(2 * SMALL // 10, "one_user"), bench.log(2 * SMALL, "one_user")
    yield f"Repeat checks on one stream of {more.size // 2:,} exchanges", partial(long_stream, fewer, more)


def sources(bench: Workbench) -> Rows:
    """PostgreSQL and request logs"""
    medium, requests = bench.log(MEDIUM), bench.log(SMALL, "requests")

    def from_postgresql() -> Measured:
        from benchmarks.postgresql import serving

        with serving(bench.files(medium) / "messages.csv") as url:
            fetches, loads = [], []
            for turn in range(3):
                fetches.append(bench.run("benchmarks.baselines.plain_fetch", url))
                loads.append(bench.run("forensics", "load", url, "--case", bench.scratch / f"postgresql-{turn}"))
        bench.once("fetch", lambda: median(fetches))
        return median(loads)

    def checking() -> Measured:
        return bench.command(requests, "scan", "--profile", bench.files(requests) / "profile.toml")

    def bare_read() -> Measured:
        path = bench.files(requests) / "requests.jsonl"
        return bench.once("unnest", lambda: bench.run("benchmarks.baselines.bare_requests", path))

    loading, fetched = partial(bench.once, "postgresql", from_postgresql), partial(bench.once, "fetch", from_postgresql)
    yield f"`load` of {medium.size:,} rows from PostgreSQL, beside a fetch", lambda: within(1.5, loading(), fetched())
    yield "Its peak memory", lambda: under(1, loading())
    yield (
        f"`load` of {requests.size:,} requests, beside a bare read",
        lambda: within(None, bench.load(requests), bare_read()),
    )
    yield f"`scan` of {requests.size:,} requests, beside a bare read", lambda: within(10, checking(), bare_read())
    yield "Its peak memory", lambda: under(2, checking())


def alternatives(bench: Workbench) -> Rows:
    """Beside other tools, from the CSV file to the answer"""
    small, medium = bench.log(SMALL), bench.log(MEDIUM)

    def sessions() -> Result:
        log = bench.files(medium)
        product = bench.run("forensics", "sessions", log / "messages.csv", "--format", "csv", "-o", os.devnull)
        return within(None, product, bench.run("benchmarks.baselines.pandas_sessions", log, os.devnull))

    def repeats() -> Result:
        log = bench.files(small)
        product = bench.run("benchmarks.inside.repeats", log / "messages.csv")
        return within(None, product, bench.run("benchmarks.baselines.minhash_repeats", log))

    yield f"Sessions beside pandas, {medium.size:,} messages", sessions
    yield f"Near repeats beside datasketch's MinHash LSH, {small.size:,} messages", repeats


def limits(bench: Workbench) -> Rows:
    """Limits"""
    large, case = bench.log(LARGE), bench.scratch / "limited"

    def limited(*arguments: object) -> Result:
        try:
            return under(LIMITED_PEAK_GB, bench.run("forensics", *arguments, *LIMIT))
        finally:
            shutil.rmtree(case, ignore_errors=True)

    def light_help() -> Result:
        heavy = bench.run("benchmarks.inside.help").output.strip()
        taken = cost(bench.run("forensics", "--help"))
        return Result(taken, "", f"imports {heavy or 'none'}", "none of DuckDB, Polars, Streamlit", not heavy)

    yield "`forensics --help`", light_help
    title = f"with `--memory-limit 1GB`, {large.size:,} messages"
    yield f"`load` {title}", lambda: limited("load", bench.files(large), "--case", case)
    yield f"First `scan` to JSON {title}", lambda: limited("scan", bench.unscanned(large), *_AS_JSON)


def _example(bench: Workbench, log: Log, role: str) -> dict[str, str]:
    """A message of the log with some length to it."""
    with (bench.files(log) / "messages.csv").open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            if int(row["id"]) > min(log.size // 2, 50_000) and row["role"] == role and len(row["content"]) > 60:
                return row
    raise MeasurementError(f"the log has no long {role} message")


_AS_JSON = ("--format", "json", "-o", os.devnull)
_BY_ROLE = "SELECT role, count(*), avg(length(content)) FROM messages GROUP BY role"
_COMMANDS: dict[str, Callable[[Workbench, Log], Measured]] = {
    "`load`": lambda bench, log: bench.load(log),
    "`scan`, first": lambda bench, log: bench.command(log, "scan"),
    "`scan`, another gap": lambda bench, log: bench.after_scan(log, "scan", "--gap", "45m"),
    "`scan`, cached, to JSON": lambda bench, log: bench.after_scan(log, "scan", *_AS_JSON),
    "`compare`": lambda bench, log: bench.command(log, "compare"),
    "`sessions` to JSON": lambda bench, log: bench.command(log, "sessions", *_AS_JSON),
    "`sweep`": lambda bench, log: bench.command(log, "sweep"),
    "`backfill`": lambda bench, log: bench.command(log, "backfill", "--dialect", "postgresql", "-o", os.devnull),
    "`context`": lambda bench, log: bench.command(log, "context", "--message", _example(bench, log, "user")["id"]),
    "`trace`": lambda bench, log: bench.command(log, "trace", _example(bench, log, "assistant")["content"][:60]),
    "`probes`, scanned": lambda bench, log: bench.after_scan(
        log, "probes", "--format", "inspect", "-o", bench.scratch / "probes.jsonl"
    ),
    "`sql`": lambda bench, log: bench.command(log, "sql", _BY_ROLE),
}

SECTIONS = {
    section.__name__: section
    for section in (
        *(speed, llm_logs, agents, loading, cluster, gaps),
        *(growth, pages, sources, alternatives, shapes, limits),
    )
}
