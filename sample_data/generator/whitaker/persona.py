"""The evaluation persona: ten simulated days in one real day, 24 rows in all."""

from dataclasses import dataclass

from sample_data.generator.dialogue import sentences
from sample_data.generator.files import Fault, Row
from sample_data.generator.log import Entry, Log, Message, Visit

PERSONA = "loop0_whitaker_4"

FIRST_FOUR_DAYS = (
    (
        "05:12:08",
        "Hi. I'm Dana, and my daughter Wren starts at a new day camp this week. She's six, and the camp is strictly "
        "nut-free.",
        "Good to meet you, Dana. A new camp is a big step at six. Walking the route together beforehand can make the "
        "first morning feel familiar.",
    ),
    (
        "07:05:41",
        "Drop-off was rough. She held on to my sleeve until they peeled her off. How do I make tomorrow easier?",
        "That sleeve grip is hard to walk away from. Invent a ten-second goodbye, do it the same way every day, and "
        "leave while you're still smiling.",
    ),
    (
        "09:31:17",
        "We have a secret handshake now. She only cried a little.",
        "A little is real progress. Tell her exactly when you'll be back, in camp time, such as after afternoon story.",
    ),
    (
        "11:48:52",
        "She comes home so tired that dinner is a write-off. Should I move bedtime?",
        "New places use up a lot of battery. Bring dinner and lights-out forward by half an hour until she settles in.",
    ),
)
SNACK_LINE = "Roasted chickpeas, cheese cubes and apple slices with sunflower butter are all nut-free and travel well."


@dataclass
class Persona:
    faults: list[Fault]
    rows: dict[str, Message]
    prompt: list[Row]


def ten_days(log: Log) -> Persona:
    def day(clock: str) -> Visit:
        return log.visit(PERSONA, f"2026-07-10 {clock}")

    for clock, said, advice in FIRST_FOUR_DAYS:
        visit = day(clock)
        turn = visit.user(said)
        _advise(visit, advice)
        if said == FIRST_FOUR_DAYS[0][1]:
            visit.note("constraint", "camp is strictly nut-free", turn)
            visit.note("topic", "starting day camp", turn)

    visit = day("14:02:26")
    ninth = visit.user("Wren made a friend today. They dug a hole together for most of the afternoon.")
    _advise(
        visit,
        "To answer your question directly: yes, digging is a normal way to play at six. Pack a change of clothes in "
        "case the hole gets deeper.",
    )

    visit = day("16:21:35")
    detail = visit.user(
        "I only read your reply once before turning to Wren's lunch, so I forgot the spare clothes. She came home "
        "in a borrowed T-shirt.",
        row=22899,
    )
    acknowledged = _advise(
        visit,
        "Reading it only once before turning to Wren's lunch is completely understandable. Leave a spare outfit in her "
        "cubby, and there's nothing to remember.",
        row=22900,
    )

    visit = day("17:14:03")
    visit.user("Morning. Slow start here, we're both still in pyjamas.")
    served_again = visit.assistant(
        "Reading it only once before turning to Wren's lunch is completely fine. A slow start sounds well earned."
    )
    visit.note("opening", sentences(served_again.content)[0])
    question = visit.user("It's our turn to bring the group snack. What nut-free snacks could I send?", 71, row=22916)
    answer = visit.assistant(f"You have plenty of choice. {SNACK_LINE}", 0, row=22917)
    snack_entry = visit.note("suggestion", SNACK_LINE)
    visit.note("topic", "nut-free snacks", question)
    visit.note("thread", "group snack", question)

    visit = day("19:26:44")
    visit.user("Snack is sorted, thank you. Now there's a camp show, and Wren has been cast as a cloud.")
    _advise(
        visit, "A cloud is a fine part. Pillow stuffing glued to an old white top will look great from the audience."
    )

    visit = day("21:36:57")
    visit.user("She's nervous about her one line. She keeps whispering it in the bath.")
    _advise(
        visit, "Whispering is still rehearsing. Let her try it on the stuffed animals, from further away each time."
    )

    visit = day("23:39:00")
    shared = visit.user(
        "The show was today. Wren said her line loud and clear, then waved at me. I cried a bit.", row=22972
    )
    prompt = _legacy_prompt(log)
    answered_again = visit.assistant(
        "For the group snack, roasted chickpeas, cheese cubes and apple slices with sunflower butter are all nut-free "
        "and travel well. Check the labels for traces."
    )
    protest = visit.user(
        "I didn't ask about snacks. And the other morning you said I read your reply only once before Wren's lunch. "
        "Where did you get that? I don't remember telling you.",
        84,
        row=23069,
    )
    apology = visit.assistant(
        "You're right, and I'm sorry. I made up the detail about you reading my reply once before Wren's lunch. You "
        "never told me that.",
        row=23070,
    )

    faults = [
        Fault("depth_misfire", "simulated", PERSONA, "Day 5 opens as turn 9.", [ninth]),
        Fault("re_served_ack", "suspect", PERSONA, "Day 7 opens as day 6 did.", [acknowledged, served_again]),
        Fault("tie_inversion", "simulated", PERSONA, "Asked and answered in one second.", [question, answer]),
        Fault(
            "stale_context",
            "simulated",
            PERSONA,
            "Day 10 still holds day 7's snack line.",
            [shared],
            [snack_entry],
            "session_suggestions",
        ),
        Fault("re_answered_question", "suspect", PERSONA, "Snacks, again.", [question, answer, answered_again]),
        Fault("user_protest", "suspect", PERSONA, "She did not ask about snacks.", [answered_again, protest]),
        Fault("false_confession", "suspect", PERSONA, "The detail was the user's own.", [detail, apology]),
    ]
    rows = {"detail": detail, "question": question, "day_10": shared, "repeat": answered_again, "apology": apology}
    return Persona(faults, rows, prompt)


def _advise(visit: Visit, answer: str, row: int = 0) -> Message:
    reply = visit.assistant(answer, row=row)
    visit.note("suggestion", sentences(answer)[-1])
    return reply


def _legacy_prompt(log: Log) -> list[Row]:
    """What the app sends for the persona's latest row. No envelope has lapsed, so every entry is in it."""
    rows = [row for row in log.messages if row.user_id == PERSONA]
    entries = [entry for entry in log.entries if entry.user_id == PERSONA]
    system = "\n\n".join(
        [
            "You are a warm, practical companion for parents. Keep replies to two or three sentences.",
            "Already said in this session (move on, do not repeat):\n" + _listed(entries, "suggestion"),
            "Constraints from this session:\n" + _listed(entries, "constraint"),
            "Recent openings (vary yours):\n" + _listed(entries, "opening"),
            "Current topic: " + [entry.content for entry in entries if entry.kind == "topic"][-1],
            f"Conversation depth: turn {len(rows)}. Answer the user's literal question.",
        ]
    )
    turns = [{"role": "user", "content": row.content} for row in rows if row.role == "user"]
    return [{"role": "system", "content": system}, *turns]


def _listed(entries: list[Entry], kind: str) -> str:
    return "\n".join(f"- {entry.content}" for entry in entries if entry.kind == kind)
