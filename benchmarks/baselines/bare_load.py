"""DuckDB's own read_csv or read_json of each file of a log, into a database file."""

import sys
from pathlib import Path

import duckdb

if __name__ == "__main__":
    target, log = map(Path, sys.argv[1:])
    target.mkdir()
    with duckdb.connect(target / "bare.duckdb") as database:
        for ending, reader in ((".csv", "read_csv"), (".jsonl", "read_json")):
            for path in sorted(log.glob(f"*{ending}")):
                database.execute(f"CREATE TABLE {path.stem} AS FROM {reader}(?)", [str(path)])
