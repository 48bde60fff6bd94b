"""A memory that keeps winning: a companion that renews a memory's recency each time it is retrieved."""

from random import Random

from sample_data.generator.files import PLANTED_FILE, Fault, Files, csv_text, guide_toml, json_text, messages_csv
from sample_data.generator.log import Log
from sample_data.generator.memory_loop import users
from sample_data.generator.memory_loop.ranking import CURED_AT, retrievals
from sample_data.generator.people import SURNAMES, handle

SEED = 101


def build() -> Files:
    log, random = Log(), Random(SEED)
    memories = {
        users.LOOPING: users.looping(log),
        users.ON_TOPIC: users.on_topic(log),
        users.PINNED: users.with_a_pinned_fact(log),
    }
    for surname in SURNAMES[-14:]:
        user_id = handle(surname, random)
        memories[user_id] = users.parent(log, user_id, random)
    log.number(first_id=1501)
    turns = {user: [row for row in log.messages if row.user_id == user and row.role == "user"] for user in memories}
    rows = [row for user in memories for row in retrievals(turns[user], memories[user])]
    loop = [turn for turn in turns[users.LOOPING] if turn.created_at < CURED_AT]
    planted = {
        "faults": [Fault("memory_loop", "observed", users.LOOPING, "One memory wins eight turns running.", loop)],
        "cured_at": CURED_AT,
        "innocent": {"on_topic": turns[users.ON_TOPIC][0], "pinned": turns[users.PINNED][0]},
    }
    guide = guide_toml(
        "A memory that keeps winning",
        "I mentioned my dog once. Now it brings him up whatever I ask, even about dinner.",
        {"Explain the reply about the dog": loop[3]},
    )
    return {
        "messages.csv": messages_csv(log.messages),
        "retrievals.csv": csv_text(sorted(rows, key=lambda row: str(row["created_at"]))),
        "guide.toml": guide,
        PLANTED_FILE: json_text(planted),
    }
