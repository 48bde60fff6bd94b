"""Faults planted at random in the replies of real dialogues."""

import random

from benchmarks.dialogues import Dialogue, replies
from forensics.text.sentences import word_places


def with_stale_replies(conversations: list[Dialogue], seed: int) -> tuple[list[Dialogue], set[str]]:
    """In each dialogue one reply gives way to an earlier one with a word changed. Also gives those replies' ids."""
    chance, planted, ids = random.Random(seed), [], set()
    vocabulary = sorted({word for dialogue in conversations for word in _user_words(dialogue)})
    for user, dialogue in enumerate(conversations):
        planted.append([dict(message) for message in dialogue])
        if len(places := replies(dialogue)) >= 2:
            earlier, later = sorted(chance.sample(places, 2))
            text = dialogue[earlier]["content"]
            _, start, end = chance.choice(word_places(text).rows() or [("", 0, 0)])
            planted[-1][later]["content"] = text[:start] + chance.choice(vocabulary) + text[end:]
            ids.add(f"{user}.{later}")
    return planted, ids


def shifted(dialogue: Dialogue) -> Dialogue:
    """Each turn gets the answer to the turn before it. The first gets a greeting."""
    moved, text = [dict(message) for message in dialogue], "Hello!"
    for place in answers(dialogue):
        moved[place]["content"], text = text, dialogue[place]["content"]
    return moved


def answers(dialogue: Dialogue) -> list[int]:
    """The places of the replies that end a turn."""
    return [n for n in replies(dialogue) if n + 1 == len(dialogue) or dialogue[n + 1]["role"] == "user"]


def _user_words(dialogue: Dialogue) -> list[str]:
    texts = (message["content"] for message in dialogue if message["role"] == "user")
    return [word for text in texts for word in text.lower().split() if word.isalpha()]
