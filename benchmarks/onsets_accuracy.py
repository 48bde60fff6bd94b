"""Whether a problem is dated where it began, and a steady one is left undated."""

import random
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path
from statistics import median

import forensics
from benchmarks.accuracy import Table, share, share_true
from benchmarks.chat_apps import START, App, exchanges_of
from benchmarks.dialogues import Dialogue, dialogues
from forensics.diagnosis.problems import Problem

_USERS, _RUNS, _NEAR = 120, 20, 3
_FAULT = "role_stripped"


def report(data: Path, scratch: Path) -> Iterator[Table]:
    talks = [each for each in dialogues(data, "mtbench101", "held_out") if len(list(exchanges_of(each))) >= 3]
    rows = []
    for rate in (1.0, 0.3):
        misses, dated = [], []
        for run in range(_RUNS):
            chance = random.Random(f"{rate} {run}")
            sample, first = chance.sample(talks, _USERS), chance.randrange(_USERS // 4, 3 * _USERS // 4)
            victims = [user for user in range(first, _USERS) if chance.random() < rate]
            if began := _problem(sample, victims, scratch / f"{rate}-{run}").began_at:
                earlier, later = sorted((first, (began - START) // timedelta(hours=1)))
                misses.append(sum(earlier <= user < later for user in victims))
            steady = [user for user in range(_USERS) if chance.random() < rate / 2]
            problem = _problem(sample, steady, scratch / f"steady-{rate}-{run}")
            dated.append(bool(problem.began_at or problem.ended_at or problem.changes))
        near = share(sum(miss <= _NEAR for miss in misses), _RUNS)
        rows.append([f"{rate:.0%}", near, f"{median(misses):g}", share_true(dated)])
    headers = ["Conversations hit", f"Dated within {_NEAR} affected ones", "Median miss", "Steady, and dated"]
    yield Table("Onsets", headers, rows)


def _problem(sample: list[Dialogue], victims: list[int], folder: Path) -> Problem:
    with App("clock", _FAULT, set(victims)).run(sample).as_case(folder) as case:
        analysis = forensics.Analysis(case)
        return analysis.problems(analysis.scan([_FAULT])).all[0]
