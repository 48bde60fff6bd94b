"""One name, two units: a window set to 6 rows that replays 6 exchanges, in an app with two tenants."""

from datetime import datetime, timedelta
from random import Random

from sample_data.generator.dialogue import play, read_dialogues, tell
from sample_data.generator.files import PLANTED_FILE, Fault, Files, guide_toml, json_text, messages_csv
from sample_data.generator.log import Log, Message
from sample_data.generator.people import purchase
from sample_data.generator.requests import Request, replayed, requests_jsonl

SEED, DECLARED_ROWS = 1042, 6
FIRST_DAY, CURED_AT = datetime(2026, 5, 4), datetime(2026, 5, 12)
OWNER = ("tenant_id", "user_id", "conversation_id")
TENANTS = ("fellside", "tidewater")
SYSTEM_PROMPT = "You are a shop's support assistant. Answer from the conversation and the customer's orders."
LEAD_INS = ("Another thing. ", "While I'm here: ", "Also: ", "Separate question. ")


def build() -> Files:
    log = Log()
    leaked, leak_requests = _same_id_in_two_tenants(log)
    conversations = _customers(log, Random(SEED))
    log.number(first_id=301)
    oversized = [[sent for sent in requests if len(sent.history) > DECLARED_ROWS] for requests in conversations]
    doubled = next(sent for requests in oversized for sent in requests if len(sent.history) == 2 * DECLARED_ROWS)
    faults = [
        Fault("cross_user_leak", "observed", leaked.user_id, "The request has the other tenant's rows.", [leaked]),
        Fault("window_mismatch", "observed", doubled.turn.user_id, "Six exchanges are sent for six rows.", []),
    ]
    guide = guide_toml(
        "One name, two units",
        "Our prompts are twice the size we budgeted for, and one customer was told about somebody else's kayak.",
        {"Explain the oversized prompt": doubled.turn, "Explain the kayak": leaked},
    )
    planted = {
        "faults": faults,
        "cured_at": CURED_AT,
        "oversized_turns": [sent.turn for requests in oversized for sent in requests],
    }
    requests = leak_requests + [sent for requests in conversations for sent in requests]
    return {
        "messages.csv": messages_csv(log.messages, OWNER),
        "requests.jsonl": requests_jsonl(requests, SYSTEM_PROMPT, OWNER),
        "guide.toml": guide,
        PLANTED_FILE: json_text(planted),
    }


def _same_id_in_two_tenants(log: Log) -> tuple[Message, list[Request]]:
    theirs = log.visit("u1042", "2026-05-07 11:12:09", "tidewater", "t-588")
    theirs.exchanges(
        "I need the yellow sea kayak delivered to the boathouse at Crannock Point, not to my flat.",
        "The kayak will go to the boathouse at Crannock Point. Is there a gate the driver should know about?",
        "Yes, tell them to ask for Morwenna at the chandlery and she'll unlock it.",
        "I've noted that the driver should ask for Morwenna at the chandlery.",
    )
    ours = log.visit("u1042", "2026-05-07 11:26:44", "fellside", "f-213")
    leaked, _ = ours.exchanges(
        "Where is my order being delivered?",
        "Your kayak is going to Crannock Point, where Morwenna will let the driver in.",
        "I ordered socks.",
        "Apologies for the mix-up. Your socks are on their way to your home address.",
    )
    requests = list(replayed(ours.messages, 2 * DECLARED_ROWS))
    requests[0].history = theirs.messages
    return leaked, [*replayed(theirs.messages, 2 * DECLARED_ROWS), *requests]


def _customers(log: Log, random: Random) -> list[list[Request]]:
    """Each tenant numbers its own users, so every id here exists in both."""
    templates = read_dialogues("support")
    conversations = []
    for number in range(24):
        tenant = TENANTS[number % 2]
        start = FIRST_DAY + timedelta(days=number * 10 // 24, seconds=random.randint(8 * 3600, 19 * 3600))
        visit = log.visit(f"u{1030 + number // 2}", start, tenant, f"{tenant[0]}-{100 + number * 3}")
        details = purchase(random)
        for position, template in enumerate(random.sample(templates, random.choice([1, 3, 3, 4]))):
            play(visit, tell(template, details, random), random, random.choice(LEAD_INS) if position else "")
        conversations.append(list(replayed(visit.messages, DECLARED_ROWS * (1 if start >= CURED_AT else 2))))
    return conversations
