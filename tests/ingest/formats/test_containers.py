"""Random conversations come back from every container as they went in."""

from datetime import datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import forensics
from tests.ingest.containers import CONTAINERS, counts, read, transcript, written

AWKWARD = [
    "'",
    '"',
    "\\",
    "\\N",
    "\\.",
    "\\n",
    "\n",
    "\r\n",
    "\t",
    ",",
    ");",
    "--",
    "/*",
    "`",
    "$$",
    "{",
    "]",
    "%s",
    "😀",
]
texts = st.lists(
    st.sampled_from(AWKWARD)
    | st.text(st.characters(codec="utf-8", min_codepoint=32, exclude_categories=["Cn"]), max_size=8),
    max_size=6,
).map(lambda pieces: "<" + "".join(pieces))


@st.composite
def conversations(draw):
    drawn = draw(st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from(["user", "assistant"]), texts), min_size=1))
    start = datetime(2026, 3, 1)
    return [
        {"id": str(n), "user_id": user, "role": role, "content": text, "created_at": str(start + timedelta(minutes=n))}
        for n, (user, role, text) in enumerate(drawn, start=1)
    ]


@pytest.mark.parametrize("container", CONTAINERS)
@settings(max_examples=8)
@given(rows=conversations())
def test_readers_give_back_the_rows(container, rows, tmp_path_factory):
    (table,) = read(written(tmp_path_factory.mktemp("export"), container, rows))
    assert (table.rows, table.reasons, table.raw.skipped) == (rows, [], 0)


@pytest.mark.parametrize("container", CONTAINERS)
def test_a_load_keeps_awkward_text_exactly(container, tmp_path):
    rows = [
        {"id": str(n), "user_id": "ann", "role": "user", "content": text, "created_at": f"2026-03-01 10:00:{n:02}"}
        for n, text in enumerate(f"a{piece}b {piece}" for piece in AWKWARD)
    ]
    case = forensics.load(written(tmp_path, container, rows))
    assert transcript(case, *rows[0]) == [tuple(row.values()) for row in rows]
    assert counts(case) == (len(rows), 0, 0)
