"""Precision and recall of sentence matching, with sentences planted in real logs."""

import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import polars as pl

import forensics
from benchmarks.accuracy import Table, share, share_true
from benchmarks.planting import Plant, Planter
from forensics.analysis import Analysis
from forensics.case.case import Case
from forensics.checks.repeats.repeated_sentences import REPEAT_KINDS
from forensics.config.profile_files import load_profile
from forensics.config.settings import DEFAULT_SEMANTIC_MODEL, Settings
from forensics.config.thresholds import Thresholds
from forensics.text.embedding import Model, open_model
from forensics.text.word_sets import word_sets

LOGS = ("star", "ethikchat")
PLANTED_PER_GROUP = 300
# On the scale of the STS benchmark, 5 is the same meaning, 4 differs in small details, 3 in important ones.
PARAPHRASE, SAME_POINT = 4.5, 4.0
MOST_FALSE_ALARMS = 0.05  # among pairs scored under 3

_PREVIOUS_ONLY = load_profile("legacy").model_copy(update={"thresholds": Thresholds(repeat_lookback_replies=1)})
METHODS = {
    "Previous reply only": Settings(profile=_PREVIOUS_ONLY),
    "Word matching": Settings(),
    "With embeddings": Settings(semantic_model=DEFAULT_SEMANTIC_MODEL),
}


def report(data: Path, scratch: Path) -> Iterator[Table]:
    model, methods, note = open_model(DEFAULT_SEMANTIC_MODEL), dict(METHODS), ""
    if isinstance(model, Model):
        yield _choose_threshold(model, scored_pairs(data, "dev"))
    else:
        note = f"Embeddings are not measured. {model}"
        del methods["With embeddings"]
    rows = [row for log in LOGS for row in _measure(data, log, methods.values(), scratch / log)]
    yield Table("Sentences planted in real logs", ["Log", "Measure", *methods], rows, note)


def scored_pairs(data: Path, split: str) -> pl.DataFrame:
    names = ["first", "second", "score"]
    return pl.read_csv(data / "stsb" / f"stsb-en-{split}.csv", has_header=False, new_columns=names)


def originals(case: Case, settings: Settings) -> dict[str, str]:
    """The id of each reply that is flagged as a repeat, and its original's."""
    cited = Analysis(case, settings).scan(REPEAT_KINDS).frame()["message_ids"]
    return {ids[-1]: ids[-2] for ids in cited.to_list()}


def is_found(plant: Plant, flagged: dict[str, str]) -> bool:
    return plant.repeat_id in flagged and plant.original_id in (None, flagged[plant.repeat_id])


def _measure(data: Path, log: str, methods: Iterable[Settings], scratch: Path) -> list[list[str]]:
    case = forensics.load(data / log / "messages.derived.csv", case=scratch / "untouched")
    planter = Planter(case)
    planter.own_sentences("word for word", PLANTED_PER_GROUP, change_a_word=False)
    planter.own_sentences("with one word changed", PLANTED_PER_GROUP, change_a_word=True)
    if log == "star":  # the pairs are in English
        planter.pairs("pairs", scored_pairs(data, "test"))
    planted, plants = planter.build(scratch / "planted")
    pairs = [(plant, plant.score) for plant in plants if plant.score is not None]

    columns = []
    for settings in methods:
        untouched = originals(case, settings)
        # Most sentences are in both cases, and need not be embedded twice.
        for path in case.cache.folder.glob("embeddings-*"):
            shutil.copy(path, planted.cache.folder)
        flagged = originals(planted, settings)
        column = {"Replies flagged, untouched": share(len(untouched), planter.replies.height)}
        for group in ("word for word", "with one word changed"):
            column[f"Recall, {group}"] = share_true(
                [is_found(plant, flagged) for plant in plants if plant.group == group]
            )
        if pairs:
            found = [score for plant, score in pairs if is_found(plant, flagged)]
            column |= {
                "Recall, paraphrases scored 4.5 or more": share_true(
                    [is_found(p, flagged) for p, s in pairs if s >= PARAPHRASE]
                ),
                "The same, where both sentences have 5 words": share_true(
                    [is_found(p, flagged) for p, s in pairs if s >= PARAPHRASE and p.is_long_enough]
                ),
                "Precision: flagged pairs scored 4 or more": share_true([score >= SAME_POINT for score in found]),
                "Precision: flagged pairs scored 3 or more": share_true([score >= 3 for score in found]),
                "Pairs scored under 3 that are flagged": share_true([is_found(p, flagged) for p, s in pairs if s < 3]),
            }
        columns.append(column)
    return [[log, measure, *(column[measure] for column in columns)] for measure in columns[0]]


def _choose_threshold(model: Model, pairs: pl.DataFrame) -> Table:
    first, second = word_sets(pairs["first"]), word_sets(pairs["second"])
    fewest = Thresholds().repeat_min_words
    counts = (
        (first["length"] >= fewest) & (second["length"] >= fewest) & (first["numbers"] == second["numbers"])
    ).to_numpy()
    cosine = (model.embed(pairs["first"].to_list()) * model.embed(pairs["second"].to_list())).sum(axis=1)
    both = zip(map(set, first["words"].to_list()), map(set, second["words"].to_list()), strict=True)
    by_words = (
        np.array([len(ours & theirs) / len(ours | theirs) for ours, theirs in both]) >= Thresholds().repeat_similarity
    )
    score, rows, chosen = pairs["score"].to_numpy(), [], None
    for threshold in np.arange(86, 71, -2) / 100:
        flagged = counts & ((cosine >= threshold) | by_words)
        outcomes = flagged[score >= PARAPHRASE], score[flagged] >= SAME_POINT, flagged[score < 3]
        rows.append([f"{threshold:.2f}", *(share_true(each.tolist()) for each in outcomes)])
        chosen = threshold if flagged[score < 3].mean() <= MOST_FALSE_ALARMS else chosen
    headers = ["Cosine", "Recall, 4.5 or more", "Precision, 4 or more", "Flagged, under 3"]
    note = (
        f"The lowest that flags at most {MOST_FALSE_ALARMS:.0%} of the pairs under 3: {chosen}. "
        f"Shipped: {Thresholds().semantic_similarity}."
    )
    return Table("Choosing semantic_similarity on the dev split", headers, rows, note)
