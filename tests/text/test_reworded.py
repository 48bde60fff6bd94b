import json
import shutil

import pytest

from forensics.analysis import Analysis
from forensics.checks.repeats.repeated_sentences import REPEAT_KINDS
from forensics.config.settings import DEFAULT_SEMANTIC_MODEL, Settings
from forensics.text import embedding
from tests.cases import chat

SCENES = {
    "ann": ("You should bring an umbrella because it will rain.", "It is going to rain, so take an umbrella."),
    "bob": (
        "The museum is closed to visitors every Monday.",
        "Visitors will find that the museum is closed on Mondays.",
    ),
    "cy": ("You should bring sunscreen because it will be hot.", "The train leaves from the far platform tonight."),
    "dirk": (
        "Das medizinische Personal sollte die Entscheidungen überprüfen.",
        "Das medizinische Personal kann die Entscheidungen kommunizieren.",
    ),
}


@pytest.fixture
def case(make_case):
    scenes = (
        (user, [("user", "Hi."), ("assistant", first), ("user", "I see."), ("assistant", second)])
        for user, (first, second) in SCENES.items()
    )
    return make_case([row for user, scene in scenes for row in chat(*scene, user=user)])


@pytest.fixture
def model():
    if not isinstance(opened := embedding.open_model(DEFAULT_SEMANTIC_MODEL), embedding.Model):
        pytest.skip(str(opened))
    return opened


def flagged(case, **settings):
    findings = Analysis(case, Settings(**settings)).scan(REPEAT_KINDS)
    assert {run.status for run in findings.runs} == {"ran"}
    return {row["user_id"]: json.loads(row["details"])["method"] for row in findings.frame().to_dicts()}


def test_paraphrases_are_found_and_each_sentence_is_embedded_once(case, model, monkeypatch):
    embedded, embed = [], model.embed
    monkeypatch.setattr(model, "embed", lambda texts: embedded.extend(texts) or embed(texts))
    assert flagged(case) == {}
    assert flagged(case, semantic_model=DEFAULT_SEMANTIC_MODEL, user="ann") == {"ann": "meaning"}
    assert sorted(embedded) == sorted(SCENES["ann"])
    assert flagged(case, semantic_model=DEFAULT_SEMANTIC_MODEL) == {"ann": "meaning", "bob": "meaning"}
    assert sorted(embedded) == sorted(text for scene in SCENES.values() for text in scene)


def test_word_matching_goes_on_without_a_model_and_is_not_kept_as_the_models_result(case, model, tmp_path):
    folder = tmp_path / "model"
    folder.mkdir()
    assert flagged(case, semantic_model=str(folder)) == {}
    [warning] = Analysis(case, Settings(semantic_model=str(folder))).repeats.warnings()
    assert "tokenizer.json" in warning

    for source, name in zip(embedding._from_hub(DEFAULT_SEMANTIC_MODEL), ["model.onnx", "tokenizer.json"], strict=True):
        (folder / name).symlink_to(source)
    Analysis(case).repeats.retry_model()
    assert flagged(case, semantic_model=str(folder)).keys() == {"ann", "bob"}


def test_without_the_extra_the_scan_says_how_to_get_it(case, cli, monkeypatch):
    monkeypatch.setattr(embedding, "find_spec", lambda name: None)
    outcome = cli("scan", case.folder, "--semantic-model", "a/model")
    assert outcome.status == 0
    assert 'pip install ".[semantic]"' in outcome.err


@pytest.mark.parametrize("pooling", [{"pooling_mode": "cls"}, {"pooling_mode_cls_token": True}])
def test_a_model_that_pools_by_its_first_token_is_read_that_way(model, tmp_path, pooling):
    weights, tokenizer = embedding._from_hub(DEFAULT_SEMANTIC_MODEL)
    shutil.copy(tokenizer, tmp_path)
    vectors = {}
    for name, config in {"mean": {"pooling_mode": "mean"}, "first": pooling}.items():
        (tmp_path / "1_Pooling").mkdir(exist_ok=True)
        (tmp_path / "1_Pooling/config.json").write_text(json.dumps(config))
        [vectors[name]] = embedding.Model(weights, tmp_path / "tokenizer.json").embed([SCENES["ann"][0]])
    [usual] = model.embed([SCENES["ann"][0]])
    assert vectors["mean"] @ usual == pytest.approx(1) and vectors["first"] @ usual < 0.9
