"""History that the server no longer had: a support bot whose client and server each kept the conversation."""

from datetime import datetime, timedelta
from random import Random

from sample_data.generator.dialogue import play, read_dialogues, tell
from sample_data.generator.files import PLANTED_FILE, Fault, Files, guide_toml, json_text, messages_csv
from sample_data.generator.log import Log, Message, Visit
from sample_data.generator.people import SURNAMES, handle, purchase
from sample_data.generator.requests import Request, replayed, requests_jsonl

SEED, WINDOW_ROWS = 4417, 20
FIRST_DAY, CURED_AT = datetime(2026, 3, 2), datetime(2026, 3, 9)
OWNER = ("user_id", "conversation_id")
SYSTEM_PROMPT = "You are the support assistant of Fellside, an outdoor shop. Be brief and never promise a date."


def build() -> Files:
    log = Log()
    ghost, ghost_requests = _wiped_by_a_restart(log)
    forgotten, forgotten_requests = _lost_by_a_reload(log)
    cured_requests = _after_the_cure(log)
    requests = ghost_requests + forgotten_requests + cured_requests + _other_customers(log, Random(SEED))
    log.number(first_id=7001)
    faults = [
        Fault("split_brain", "observed", ghost.user_id, "The client sends turns that a restart wiped.", [ghost]),
        Fault("split_brain", "observed", forgotten.user_id, "The client sends none of what is stored.", [forgotten]),
    ]
    guide = guide_toml(
        "History that the server no longer had",
        "I opened the chat and said hello, and it started on about a refund. Support says there is no such chat.",
        {"Explain the reply about a refund": ghost, "Explain the reverse: a chat that the bot forgot": forgotten},
    )
    return {
        "messages.csv": messages_csv(log.messages, OWNER),
        "requests.jsonl": requests_jsonl(requests, SYSTEM_PROMPT, OWNER),
        "guide.toml": guide,
        PLANTED_FILE: json_text({"faults": faults, "cured_at": CURED_AT}),
    }


def _wiped_by_a_restart(log: Log) -> tuple[Message, list[Request]]:
    # Not added to the log: these rows and their requests were on the disk of the one server that restarted.
    wiped = Visit("n_harcourt", datetime(2026, 3, 3, 14, 10))
    wiped.exchanges(
        "The camping stove from order 4417 arrived with a cracked valve. I want a refund.",
        "I'm sorry about the stove. Please don't light it. Was the outer box damaged too?",
        "No, the box looked perfect.",
        "Then you have two options: a refund of £64 to your card, or £70 in store credit.",
        "Let me think about which and come back to you.",
        "Take your time. Both options stay open for thirty days.",
    )
    visit = log.visit(wiped.user_id, "2026-03-05 15:02:11", conversation="chat-2291")
    turns = visit.exchanges(
        "Hello",
        "Welcome back! For the refund on order 4417, would you like the first option or the second?",
        "Sorry, what? This is a shared computer, I only came to ask about opening hours.",
        "The shop is open from nine to six. Shall I keep the stove refund on hold meanwhile?",
        "I don't know anything about a stove.",
        "Understood, I'll leave that as it is.",
    )
    return turns[0], [sent for sent in replayed(wiped.messages + visit.messages, WINDOW_ROWS) if sent.turn in turns]


def _lost_by_a_reload(log: Log) -> tuple[Message, list[Request]]:
    visit = log.visit("i_thorne", "2026-03-06 10:41:37", conversation="chat-2340")
    *_, after_reload = visit.exchanges(
        "One pole is missing from the tent in order 4630.",
        "Sorry about that. Is it one of the long grey poles or the short red one?",
        "The short red one, for the porch.",
        "I can post a spare today, or you can collect it from the shop.",
        "The page reloaded. Post it, please.",
        "Happy to help. What would you like me to post, and for which order?",
    )
    requests = list(replayed(visit.messages, WINDOW_ROWS))
    requests[-1].history = []
    return after_reload, requests


def _after_the_cure(log: Log) -> list[Request]:
    before = log.visit("o_beaumont", "2026-03-10 09:20:05", conversation="chat-2512")
    before.exchanges(
        "The boots from order 4802 rub at the heel. Can I still send them back?",
        "If they've only been worn indoors, yes. Would you prefer a half size up or your money back?",
        "I'll try thicker socks first and let you know.",
        "Good plan. The return window runs until the end of the month.",
    )
    resumed = log.visit(before.user_id, "2026-03-12 18:44:50", conversation="chat-2512")
    resumed.exchanges("The socks didn't help.", "Then let's try the half size up. A label is in your inbox.")
    # The server announced a reset, so the client cleared itself and began a conversation with a new epoch.
    reset = log.visit(before.user_id, "2026-03-14 11:03:26", conversation="chat-2688")
    reset.exchanges(
        "Hello",
        "Hello! This is a fresh chat. What can I do for you?",
        "Do you sell wax for leather boots?",
        "We do, in tins and as a spray.",
    )
    kept = replayed(before.messages + resumed.messages, WINDOW_ROWS, epoch=1)
    return [*kept, *replayed(reset.messages, WINDOW_ROWS, epoch=2)]


def _other_customers(log: Log, random: Random) -> list[Request]:
    templates = read_dialogues("support")
    requests: list[Request] = []
    for number, surname in enumerate(SURNAMES[:36]):
        start = FIRST_DAY + timedelta(days=number // 3, seconds=random.randint(8 * 3600, 20 * 3600))
        visit = log.visit(handle(surname, random), start, conversation=f"chat-{2101 + number * 16}")
        details = purchase(random)
        for position, template in enumerate(random.sample(templates, random.choice([1, 1, 2]))):
            play(visit, tell(template, details, random), random, "One more thing. " if position else "")
        requests += replayed(visit.messages, WINDOW_ROWS, epoch=1 if start >= CURED_AT else None)
    return requests
