"""Logs with known pauses."""

from hypothesis import strategies as st

from tests.cases import chat

DAY = 86_400
GAPS = [60, 300, 1800, 1800.5, 2700]
_PAUSES = [0, 0, 5, 60, 61, 300, 1799, 1800, 1800.000001, 1800.5, 2700, 2701, 4000, 2 * DAY]


@st.composite
def random_logs(draw):
    """Shuffled rows of a few streams, with ties and with pauses at and beside each of GAPS."""
    rows = []
    for user, conversation in draw(st.lists(st.sampled_from(["a1", "a2", "b1", "A1"]), min_size=1, unique=True)):
        at = 0
        for pause in draw(st.lists(st.sampled_from(_PAUSES), min_size=1, max_size=10)):
            at = round(at + pause, 6)
            role, channel = draw(st.sampled_from(["user", "assistant"])), draw(st.sampled_from(["web", "app"]))
            rows += chat((role, "text", at), user=user, conversation_id=conversation, channel=channel)
    return draw(st.permutations(rows))


def visits(user, days=3):
    """A visit a day, which opens with "Hallo" and closes with "Tschüss"."""
    rows = []
    for day in range(days):
        rows += chat(
            ("user", f"Hallo, Frage {user} {day}", day * DAY),
            ("assistant", f"Antwort {user} {day}"),
            *[
                line
                for n in range(3)
                for line in (("user", f"Und {n} {user} {day}"), ("assistant", f"So {n} {user} {day}"))
            ],
            ("user", "Tschüss!"),
            ("assistant", f"Gern {user} {day}"),
            user=user,
        )
    return rows


def regulars():
    return [row for number in range(12) for row in visits(f"regular{number}")]
