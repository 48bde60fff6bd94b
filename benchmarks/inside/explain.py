"""Seconds for an explanation on a scanned case, in a process that is already running: the median and the slowest."""

import statistics
import sys
import time

import forensics

_TURNS = 9

if __name__ == "__main__":
    case = forensics.open_case(sys.argv[1])
    step = case.info.message_count // (_TURNS + 2)
    sql = "SELECT arg_min(id, key) FROM messages WHERE role = 'user' GROUP BY key // $step ORDER BY min(key)"
    taken = []
    for (turn,) in case.db.rows(sql, step=step)[: _TURNS + 1]:
        started = time.perf_counter()
        forensics.Analysis(case).explain(turn)
        taken.append(time.perf_counter() - started)
    print(statistics.median(taken[1:]), max(taken[1:]))
