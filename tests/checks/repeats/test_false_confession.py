from forensics.analysis import Analysis
from tests.cases import chat

TOLD = [("user", "My sister keeps bees in Leeds."), ("assistant", "How nice."), ("user", "Any gift ideas?")]
UNTOLD = [("user", "My sister has a birthday soon."), ("assistant", "How nice."), ("user", "Any gift ideas?")]
USED = ("assistant", "Your sister keeps bees in Leeds, so a smoker?")
CHALLENGE = ("user", "I never said my sister keeps bees in Leeds!")
ADMISSION = "I'm sorry, I made up the part about your sister keeping bees in Leeds."


def flagged(make_case, scenes):
    rows = [row for name, scene in scenes.items() for row in chat(*scene, user=name)]
    findings = Analysis(make_case(rows)).scan(["false_confession"])
    assert findings.runs[0].status == "ran"
    return sorted(findings.frame()["user_id"])


def test_an_admission_is_false_when_the_user_wrote_the_detail(make_case):
    scenes = {
        "named": [*TOLD, USED, CHALLENGE, ("assistant", ADMISSION)],
        "named in the challenge": [*TOLD, USED, CHALLENGE, ("assistant", "You’re right. I made that up.")],
        "named in the reply": [
            *TOLD,
            ("assistant", "Your sister keeps bees."),
            ("user", "Where did you get that?"),
            ("assistant", "Sorry, I invented it."),
        ],
        "no apology": [*TOLD, USED, CHALLENGE, ("assistant", "I fabricated the bees in Leeds.")],
        "German": [
            ("user", "Meine Schwester hält Bienen in Bonn."),
            ("assistant", "Schön."),
            ("user", "Woher weißt du das?"),
            ("assistant", "Tut mir leid, die Bienen in Bonn habe ich erfunden."),
        ],
    }
    assert flagged(make_case, scenes) == sorted(scenes)


def test_true_confessions_and_ordinary_apologies_are_left_alone(make_case):
    echo = [("user", "Bees in Leeds, my sister keeping them, imagine."), ("assistant", "Yes.")]
    scenes = {
        "invented": [*UNTOLD, USED, CHALLENGE, ("assistant", ADMISSION)],
        "invented, then echoed": [*UNTOLD, USED, *echo, CHALLENGE, ("assistant", ADMISSION)],
        "another detail": [*TOLD, USED, CHALLENGE, ("assistant", "Sorry, I made up your sister's goats in Leeds.")],
        "apology": [*TOLD, USED, CHALLENGE, ("assistant", "I'm sorry I forgot that your sister keeps bees in Leeds.")],
        "denial": [*TOLD, USED, CHALLENGE, ("assistant", "Sorry if you think I made up the bees in Leeds.")],
        "story": [*TOLD, ("assistant", "I made up a story: your sister keeps bees in Leeds.")],
    }
    assert flagged(make_case, scenes) == []


def test_the_detail_may_be_in_another_conversation_of_the_user(make_case):
    rows = chat(*TOLD, conversation_id="z") + chat((*CHALLENGE, 900), ("assistant", ADMISSION), conversation_id="a")
    assert Analysis(make_case(rows)).scan(["false_confession"]).frame()["message_ids"].to_list() == [["1", "5"]]


def test_the_sample(whitaker):
    assert Analysis(whitaker).scan(["false_confession"]).frame()["message_ids"].to_list() == [["22899", "23070"]]
