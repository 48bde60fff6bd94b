"""Repeats that people and models make all the time are no alarm. Each has a twin that is."""

import pytest

from forensics.analysis import Analysis
from forensics.checks.repeats.repeated_sentences import REPEAT_KINDS
from tests.cases import chat

TASKS = ("Add a footer.", "Paint the title green.", "Remove the banner.")
CHECKING = "Jetzt prüfe ich, ob das Projekt noch baut."
WELCOME = "You're welcome! Come back whenever the parcel has arrived."
REFUSAL = "I am afraid that tickets cannot be moved to another passenger."
GREETING = "Välkommen till Norrsken, här svarar din digitala guide."
HOURS = 3600
CAPITAL = "The capital that you are after is {}."
VAN = "For that load you should rent the small van."
LOADS = ("I own two wardrobes, a piano and eleven crates. ", "Yesterday somebody took away my sofa, happily. ")


def turns(*pairs):
    return [row for asked, reply in pairs for row in (("user", asked), ("assistant", reply))]


def working(*steps):
    return [row for task in TASKS for row in (("user", task), *steps, ("assistant", f"{task.split()[-1]} Ready."))]


ORDINARY = {
    "narration": working(("assistant", CHECKING), ("tool", "ok")),
    "narration without its tools": working(("assistant", "Let me run the whole build once more:")),
    "a brief report": [row for task in TASKS for row in (("user", task), ("tool", "ok"), ("assistant", "All done."))],
    "farewells": turns(("Thanks a lot", "Goodbye!"), ("Bye for now", "Goodbye!"), ("ok", "Goodbye!")),
    "farewells in any language": turns(*[("Näkemiin", "Näkemiin!")] * 3),
    "thanks twice": turns(("Thanks, I will wait for the post.", WELCOME), ("I appreciate your patience.", WELCOME)),
    "asked again": turns(
        ("Can I move my ticket to my sister?", REFUSAL), ("Is moving the ticket to a sister allowed?", REFUSAL)
    ),
    "a point pressed": turns(
        ("My sister would fly instead.", REFUSAL),
        (
            "Surely one exception for a loyal passenger is possible?",
            REFUSAL.replace("I am afraid that", "I repeat that"),
        ),
    ),
    "a frame with another answer": turns(
        ("Who governs from where in Peru?", CAPITAL.format("Lima")), ("And in Norway?", CAPITAL.format("Oslo"))
    ),
    "new facts, the same question": turns(*((f"{load}Which van should I rent?", VAN) for load in LOADS)),
    "greetings": [
        ("assistant", GREETING),
        *turns(("Var ligger hotellet?", "Vid hamnen.")),
        ("assistant", GREETING, 30 * HOURS),
    ],
}
FAULTY = {
    "no tool follows": turns(*((task, CHECKING) for task in TASKS)),
    "goodbye to questions": turns(*((f"Where is my {thing}?", "Goodbye!") for thing in ("tent", "pole", "refund"))),
    "a fallback to short messages": turns(*((word, "I did not understand that.") for word in ("ok", "yes", "thanks"))),
    "thanks, then a question": turns(("Thanks, I will wait.", WELCOME), ("Thanks. Do you sell stoves?", WELCOME)),
    "another question": turns(("Can I move my ticket to my sister?", REFUSAL), ("Is lunch served on board?", REFUSAL)),
    "a frame with the old answer": turns(
        ("Who governs from where in Peru?", CAPITAL.format("Lima")), ("And in Norway?", CAPITAL.format("Lima"))
    ),
    "new facts, the same vague plea": turns(*((f"{load}Can you help?", VAN) for load in LOADS)),
    "a greeting for an answer": [("assistant", GREETING), *turns(("Var ligger hotellet?", GREETING))],
}


@pytest.mark.parametrize(("talks", "are_alarms"), [(ORDINARY, False), (FAULTY, True)])
def test_only_the_faulty_twin_is_an_alarm(make_case, talks, are_alarms):
    case = make_case([row for name, rows in talks.items() for row in chat(*rows, user=name)])
    findings = Analysis(case).scan(["stuck_reply", *REPEAT_KINDS])
    assert {run.status for run in findings.runs} == {"ran"}
    alarmed = {user for user, severity in findings.frame()["user_id", "severity"].rows() if severity != "low"}
    assert alarmed == (set(talks) if are_alarms else set())
