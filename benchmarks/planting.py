"""Known repeats planted in a real log, as extra exchanges."""

import random
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

import forensics
from forensics.case.case import Case
from forensics.case.shards import shards_of
from forensics.config.thresholds import Thresholds
from forensics.text.corpus import contents
from forensics.text.matches import comparable_sentences
from forensics.text.sentences import sentence_at, word_places
from forensics.text.word_sets import word_sets

FURTHEST_REPLIES = 30


@dataclass(frozen=True)
class Plant:
    group: str
    repeat_id: str = ""  # ids are known once the log is built
    original_id: str | None = None  # None when the original is a real sentence, which the log may hold several times
    score: float | None = None
    is_long_enough: bool = True  # for the rules to count it


class Planter:
    """Each planted reply follows a real reply, and answers a message drawn from the log's real ones."""

    def __init__(self, case: Case, seed: int = 1) -> None:
        self.case = case
        self.random = random.Random(seed)
        self.rows = case.db.frame(
            "SELECT key, stream, user_id, role::VARCHAR AS role, content, created_at "
            "FROM messages JOIN streams USING (stream) ORDER BY key"
        )
        self.prompts = self.rows.filter(role="user")["content"].to_list()
        self.replies = self.rows.filter(role="assistant").select("key", "stream")
        self.planted: list[tuple[int, str, Plant]] = []
        self.added: dict[int, list[tuple[str, str]]] = {}

    def own_sentences(self, group: str, count: int, *, change_a_word: bool) -> None:
        """Sentences of the log with six or more distinct words that are not stock phrases, served again."""
        found: list[tuple[int, str]] = []
        for shard in shards_of(self.case):
            rows = comparable_sentences(shard, Thresholds()).filter(pl.col("words").list.len() >= 6)
            rows = rows.unique(["stream", "phrase"], keep="first", maintain_order=True)
            found += zip(rows["key"], sentence_at(contents(shard, rows["key"]), rows["position"]), strict=True)
        vocabulary = sorted({word for text in self.prompts for word in text.lower().split() if word.isalpha()})
        for key, text in self.random.sample(found, min(count, len(found))):
            if change_a_word:
                # A changed number makes a filled-in template, which is no repeat by the rules.
                places = word_places(text).filter(~pl.col("word").str.contains(r"\d"))
                _, start, end = self.random.choice(places.rows())
                text = text[:start] + self.random.choice(vocabulary) + text[end:]
            self.planted.append((self._later(key), text, Plant(group)))

    def pairs(self, group: str, pairs: pl.DataFrame) -> None:
        """Scored pairs (first, second, score), without those that reuse a sentence and so could become stock."""
        used: set[str] = set()
        shortest = pl.min_horizontal(word_sets(pairs["first"])["length"], word_sets(pairs["second"])["length"])
        for first, second, score, words in pairs.with_columns(words=shortest).iter_rows():
            if used.isdisjoint({first.lower(), second.lower()}):
                used |= {first.lower(), second.lower()}
                key = self.random.choice(self.replies["key"])
                is_long_enough = words >= Thresholds().repeat_min_words
                plant = Plant(group, original_id=self._add(key, first), score=score, is_long_enough=is_long_enough)
                self.planted.append((self._later(key), second, plant))

    def build(self, folder: Path) -> tuple[Case, list[Plant]]:
        names = [self._add(key, text) for key, text, _ in self.planted]
        ids, rows = {}, []
        for key, _, user, role, content, at in self.rows.iter_rows():
            rows.append((user, role, content, at))
            for name, text in self.added.get(key, ()):
                rows += [(user, "user", self.random.choice(self.prompts), at), (user, "assistant", text, at)]
                ids[name] = str(len(rows))
        folder.mkdir(parents=True)
        table = pl.DataFrame(rows, schema=["user_id", "role", "content", "created_at"], orient="row")
        table.with_row_index("id", offset=1).write_parquet(folder / "messages.parquet")
        plants = [
            replace(plant, repeat_id=ids[name], original_id=plant.original_id and ids[plant.original_id])
            for name, (_, _, plant) in zip(names, self.planted, strict=True)
        ]
        return forensics.load(folder / "messages.parquet", case=folder / "case"), plants

    def _add(self, key: int, text: str) -> str:
        after = self.added.setdefault(key, [])
        after.append((f"{key}+{len(after)}", text))
        return after[-1][0]

    def _later(self, key: int) -> int:
        """This reply, or one of its stream's next few."""
        nearby = self.replies.slice(self.replies["key"].search_sorted(key), FURTHEST_REPLIES)
        return int(self.random.choice(nearby.filter(stream=nearby["stream"][0])["key"]))
