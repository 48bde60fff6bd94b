"""Simulated apps: conversations, a rule for what is sent, and the requests or token counts that it would leave."""

import json
from random import Random

from forensics import Analysis, Settings
from tests.cases import build_case

INSTRUCTIONS = "You are the assistant of a ferry company. Be brief, and never promise a refund. " * 3


def invented_conversations(count=30, turns=12, seed=0):
    random = Random(seed)
    words = ["".join(random.choices("aeioubcdfghklmnprst", k=random.randint(2, 8))) for _ in range(3000)]

    def text(usual):
        return " ".join(random.choices(words, k=4 + int(usual * random.lognormvariate(0, 0.7)))) + "."

    return [[row for _ in range(turns) for row in (("user", text(10)), ("assistant", text(45)))] for _ in range(count)]


def last(rows):
    return lambda earlier: earlier[-rows:] if rows else []


def everything(earlier):
    return earlier


def exchanges(count):
    def window(earlier):
        turns = [n for n, row in enumerate(earlier) if row["role"] == "user"]
        return earlier[turns[-count] :] if len(turns) > count else earlier

    return window


def budget(chars):
    def window(earlier):
        while sum(len(row["content"]) for row in earlier) > chars:
            earlier = earlier[1:]
        return earlier

    return window


def without_replies(window):
    return lambda earlier: [row for row in window(earlier) if row["role"] == "user"]


def run(conversations, window, reset_s=None, pauses=(20, 45, 90), system=None, seed=0):
    """Rows, and a request for each turn. `window` may be a list, of which conversations take one after another."""
    random, rows, requests, now = Random(seed), [], [], 0
    windows = window if isinstance(window, list) else [window]
    for number, conversation in enumerate(conversations):
        own, since = [], 0
        for role, text in conversation:
            pause = random.choice(pauses) if role == "user" else 3
            now += pause
            since = len(own) if reset_s and pause > reset_s else since
            row = {"id": len(rows) + len(own) + 1, "user_id": f"u{number}", "role": role, "content": text}
            if role == "user":
                history = windows[number * len(windows) // len(conversations)](own[since:])
                messages = [{"role": "system", "content": system(own) if system else INSTRUCTIONS}]
                messages += [{"role": sent["role"], "content": sent["content"]} for sent in (*history, row)]
                requests.append(
                    {"user_id": row["user_id"], "message_id": row["id"], "created_at": now, "messages": messages}
                )
            own.append(row | {"created_at": now})
        rows += own
    return rows, requests


def with_counts(rows, requests, noise=0.1, count=lambda text: 1.3 * len(text.split()), seed=0):
    """Each reply with its input tokens, which are off by `noise`, and now and then by far."""
    random, counts = Random(seed), {}
    for request in requests:
        tokens = sum(4 + count(message["content"]) for message in request["messages"])
        stray = random.choice([0.3, 4]) if random.random() < noise / 3 else 1
        counts[request["message_id"] + 1] = round(tokens * stray * random.lognormvariate(0, noise))
    return [row | {"input_tokens": counts.get(row["id"]) if row["role"] == "assistant" else None} for row in rows]


def shuffled(rows, within=None, seed=0):
    groups = {}
    for row in rows:
        if row["input_tokens"]:
            groups.setdefault(row.get(within), []).append(row["input_tokens"])
    for counts in groups.values():
        Random(seed).shuffle(counts)
    return [row | {"input_tokens": row["input_tokens"] and groups[row.get(within)].pop()} for row in rows]


def measured(folder, rows, requests=(), **settings):
    return Analysis(build_case(folder, rows, requests=requests), Settings(**settings)).measurement


def real_conversations(data, name):
    if name == "taubench":
        runs = json.loads((data / name / "gpt-4o-airline.json").read_text("utf-8"))
        spoken = ([(row["role"], row["content"]) for row in run["traj"] if row.get("content")] for run in runs)
        return [[row for row in rows if row[0] in ("user", "assistant")] for rows in spoken]
    [path] = (data / name).glob("*.jsonl")
    records = map(json.loads, path.read_text("utf-8").splitlines())
    pairs = (record.get("history") or record["conversation"] for record in records)
    return [
        [row for pair in each for row in (("user", pair["user"]), ("assistant", pair.get("bot") or pair["sys"]))]
        for each in pairs
    ]
