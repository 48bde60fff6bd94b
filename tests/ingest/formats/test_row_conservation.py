"""Every row of a damaged export is loaded, skipped or rejected, and what becomes of it depends on that row alone."""

import csv
import io
import json
import random

import duckdb
import pytest

from forensics.ingest.formats.csv.reader import read_delimited
from forensics.ingest.formats.raw_table import LoadContext, Origin
from forensics.ingest.formats.text_window import TextFile
from forensics.ingest.options import DEFAULT_OPTIONS
from tests.ingest.loading import HEADER, load

AT = "2026-07-14 09:15:02"
TEXTS = ["plain", "a, b; c", 'say "hi"', "two\nlines", "ends in a line break\n", ", starts oddly", "é😀", "C:\\new"]


def csv_line(number, text, separator=","):
    out = io.StringIO()
    csv.writer(out, delimiter=separator, lineterminator="\n").writerow([number, "ann", "user", text, AT])
    return out.getvalue()


@pytest.mark.parametrize("broken", [1, 4, 1500, 3000])
@pytest.mark.parametrize(("separator", "text"), [(",", "plain"), (",", "quoted, too"), (";", "plain"), (",", '""')])
def test_an_open_quote_costs_one_row_wherever_it_lies(tmp_path, broken, separator, text):
    lines = [csv_line(number, text, separator) for number in range(1, 3001)]
    lines[broken - 1] = separator.join([str(broken), "ann", "user", '"never closed', AT]) + "\n"
    loaded = load(tmp_path, HEADER.replace(",", separator) + "".join(lines))
    assert loaded.counts() == (3000, 2999, 0, 1)
    assert loaded.rows("SELECT place FROM rejected") == [(f"line {broken + 1}",)]


@pytest.mark.parametrize("other", ["", "2,ann\n"])
def test_a_cell_reads_the_same_beside_a_ragged_row(tmp_path, other):
    assert load(tmp_path, f'{HEADER}1,ann,user,"hello" ,{AT}\n{other}').messages("content") == ["hello"]


def test_duckdb_is_given_only_files_that_it_reads_as_the_grammar_does(tmp_path):
    chance, path, compared = random.Random(1), tmp_path / "a.csv", 0
    pieces = ['"', '"', '""', '"a"', " ", "a", "a", ",", "\n", "\\"]
    with duckdb.connect() as connection:
        for _ in range(400):
            cells = ["".join(chance.choices(pieces, k=chance.randrange(4))) for _ in range(4)]
            body = "1,{},{}\n2,{},{}".format(*cells) + chance.choice(["", "\n"])
            path.write_bytes(f"id,role,content\n{body}".replace("\n", chance.choice(["\n", "\r\n"])).encode())
            context = LoadContext(DEFAULT_OPTIONS, tmp_path, None)
            table = read_delimited(TextFile(path, "a.csv", "utf-8"), Origin("a.csv"), context)
            try:
                scanned = connection.sql(table.scan).fetchall() if table.scan else None
            except duckdb.Error:
                continue
            if scanned is not None:
                compared += 1
                assert [tuple(record.values()) for _, record in table.records()] == scanned, body
                assert not table.rejected, body
    assert compared > 50


CSV_DAMAGE = [
    lambda number: f'{number},ann,user,"never closed,{AT}\n',
    lambda number: f'{number},ann,user,"closed" early,{AT}\n',
    lambda number: f"{number},ann,user,one,too many,{AT}\n",
    lambda number: f"{number},ann\n",
    lambda number: f"{number},ann,user,hello,never\n",
]
JSON_DAMAGE = [
    lambda number: f'{{"id": {number}, "role": "user", "content": "cut sho\n',
    lambda number: f'{{"id": {number}, "id": 0}}\n',
    lambda number: f"{number}\n",
    lambda number: json_line(number, "hello").replace(AT, "never"),
    lambda number: json_line(number, "hello").replace("}", "}}"),
]


def json_line(number, text):
    return json.dumps({"id": number, "user_id": "ann", "role": "user", "content": text, "created_at": AT}) + "\n"


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(
    ("name", "header", "line", "damage", "blank"),
    [("a.csv", HEADER, csv_line, CSV_DAMAGE, ",,,,\n"), ("a.jsonl", "", json_line, JSON_DAMAGE, "null\n")],
    ids=["csv", "jsonl"],
)
def test_damage_costs_only_the_damaged_rows(tmp_path, seed, name, header, line, damage, blank):
    chance = random.Random(seed)
    texts = {number: chance.choice(TEXTS) for number in range(60)}
    lines = {number: line(number, text) for number, text in texts.items()}
    blanked, *damaged = chance.sample(range(60), chance.randint(2, 9))
    lines |= {blanked: blank} | {number: chance.choice(damage)(number) for number in damaged}
    loaded = load(tmp_path, {name: header + "".join(lines.values())})
    assert loaded.counts() == (60, 59 - len(damaged), 1, len(damaged))
    assert loaded.messages("id::INT, content") == [row for row in texts.items() if row[0] not in (blanked, *damaged)]
