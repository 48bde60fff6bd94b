"""What becomes of a user's rows depends on that user alone."""

import random

import pytest

from forensics import Analysis
from tests.cases import build_case

SPELLINGS = {
    "integer": lambda number: number,
    "random": lambda number: f"{number * 7919 % 1000:x}-{number}",
    "none": lambda number: None,
    "some": lambda number: number if number % 5 else None,
}
TEXTS = [
    "What shall I cook tonight?",
    "Try a lentil soup with plenty of cumin and lemon.",
    "Thanks",
    "You are welcome.",
]


def history(chance, user, spelling, first_id, *, is_newest_first=False):
    rows, at = [], 0
    for number in range(first_id, first_id + 14):
        at += chance.choice([0, 0, 0, 4, 9000]) if number != first_id + 7 else 5
        role = chance.choice(["user", "assistant"])
        row = {"user_id": user, "role": role, "content": chance.choice(TEXTS), "created_at": at}
        rows.append({"id": SPELLINGS[spelling](number), **row})
    return rows[::-1] if is_newest_first else rows


def outcome(folder, rows):
    with build_case(folder, rows) as case:
        analysis = Analysis(case)
        # A missing reply is judged against what the app does for everyone.
        found = analysis.scan(analysis.kinds.keys() - {"unanswered_turn"}).frame().filter(user_id="ann")
        return (
            case.db.rows(
                "SELECT source_row FROM messages JOIN streams USING (stream) WHERE user_id = 'ann' ORDER BY key"
            ),
            analysis.sessions().filter(user_id="ann").rows(),
            sorted(found.select("id", "kind", "grade", "summary").rows()),
        )


@pytest.mark.parametrize(
    ("seed", "own", "other"),
    [
        (1, "integer", "random"),
        (2, "integer", "none"),
        (3, "none", "integer"),
        (4, "none", "none"),
        (5, "some", "random"),
        (6, "random", "some"),
    ],
)
def test_an_unrelated_user_changes_no_order_session_or_finding(tmp_path, seed, own, other):
    chance = random.Random(seed)
    rows = history(chance, "ann", own, 1, is_newest_first=seed % 2)
    others = [row for n in (1, 2) for row in history(chance, f"al{n}", other, 100 * n, is_newest_first=not seed % 2)]
    others = [row | {"content": f"{row['content'][::-1]} {n}"} for n, row in enumerate(others)]
    alone = outcome(tmp_path / "alone", rows)
    assert alone[2] and outcome(tmp_path / "together", rows + others) == alone
