import json

import polars as pl
import pytest

import forensics
from forensics import Analysis
from forensics.config.paths import sample_folder
from tests.cases import chat
from tests.gaps.logs import DAY, regulars


def flips(study):
    return pl.concat(study.change(2700).flips.batches())


def test_pauses_are_read_from_words_that_the_log_itself_teaches(make_case):
    around = {
        "owed": [("user", "Wo ist es", 0), ("assistant", "Dort", 2000)],
        "answer": [("assistant", "Welche Farbe?", 0), ("user", "Blau", 2000)],
        "carry_on": [("assistant", "Dort", 0), ("user", "Und dann", 2000)],
        "opener": [("assistant", "Welche Farbe?", 0), ("user", "HALLO nochmal", 2000)],
        "closer": [("user", "tschüss", 0), ("assistant", "Bis dann"), ("user", "Blau", 2000)],
        "nothing": [("assistant", "Dort", 0), ("user", "Blau", 2000)],
    }
    study = Analysis(
        make_case(regulars() + [row for user, rows in around.items() for row in chat(*rows, user=user)])
    ).gaps
    assert set(flips(study).select("user_id", "basis", "reading").rows()) == {
        *((cue, cue, "continued") for cue in ("owed", "answer", "carry_on")),
        *((cue, cue, "new") for cue in ("opener", "closer")),
        ("nothing", None, "unclear"),
    }
    costs = study.sweep([1800, 2700, 2 * DAY]).gaps
    assert costs["cut_too_soon"].to_list() == [3, 0, 0]
    assert costs["held_too_long"].to_list() == [0, 2, 26]


def test_openers_are_learned_in_a_script_without_spaces(make_case):
    rows = [
        row | {"content": row["content"].replace("Hallo, Frage ", f"你好{chr(0x4E00 + n)}")}
        for n, row in enumerate(regulars())
    ]
    case = make_case(rows + chat(("assistant", "在那里", 0), ("user", "你好我想问", 2000)))
    assert flips(Analysis(case).gaps)["basis"].to_list() == ["opener"]


def test_a_question_that_ends_every_visit_is_no_sign_of_an_answer(make_case):
    rows = []
    for user in range(30):
        for number, at in enumerate((0, 2000, DAY)):
            rows += chat(
                ("user", f"w{user}x{number}", at), ("assistant", f"Number {user}-{number}. More?"), user=f"u{user}"
            )
    assert set(flips(Analysis(make_case(rows)).gaps)["reading"]) == {"unclear"}


def test_a_mark_outranks_a_label_which_outranks_the_estimate(make_case):
    case = make_case(chat(("user", "Where?", 0), topic="a") + chat(("assistant", "There", 2000), topic="b"))
    assert flips(Analysis(case).gaps)["reading"].item() == "continued"
    study = Analysis(case).gaps.using(labels="topic")
    assert flips(study).select("reading", "basis").row(0) == ("new", "label")
    study.mark(1, "same")
    assert flips(study).select("reading", "basis").row(0) == ("continued", "mark")
    assert [(score.right, score.known) for score in study.mark_scores([1800, 2700])] == [(0, 1), (1, 1)]


def test_labels_score_each_gaps_boundaries(make_case):
    labelled = [(0, "a"), (2000, "a"), (2030, "b"), (4030, "c"), (9000, "d"), (20000, ""), (20000, "e"), (20000, "f")]
    case = make_case([row for at, label in labelled for row in chat(("user", "x", at), topic=label)])
    labels = Analysis(case).gaps.using(labels="topic").label_scores([1800, 2700, DAY])
    assert [(score.precision, score.recall, score.f1) for score in labels.scores] == [
        pytest.approx((2 / 3, 2 / 4, 4 / 7)),
        pytest.approx((1, 1 / 4, 2 / 5)),
        (None, 0, 0),
    ]
    assert labels.caveat is None


def test_a_stored_session_id_is_scored_but_not_believed(make_case):
    rows = [("user", "Where?", 0, "s1"), ("assistant", "There", 2000, "s2"), ("user", "Ah", 2010, "s2")]
    study = Analysis(make_case([chat(row[:3], session_id=row[3])[0] for row in rows])).gaps
    labels = study.label_scores([1800, 2700])
    assert [score.f1 for score in labels.scores] == [1, 0]
    assert "timeout" in labels.caveat
    assert flips(study)["reading"].item() == "continued"


def test_the_sample_lists_its_planted_pauses(whitaker):
    planted = json.loads((sample_folder("whitaker") / "answers" / "planted.json").read_text())
    study = Analysis(whitaker).gaps
    read = {
        (before, after): reading
        for before, after, reading in flips(study).select("before_id", "after_id", "reading").rows()
    }
    mid_topic, returns = (
        [read[tuple(pair)] for pair in planted[name]] for name in ("mid_topic_pauses", "quick_returns")
    )
    assert mid_topic.count("continued") > len(mid_topic) / 2 > 5 * mid_topic.count("new")
    assert returns.count("new") > len(returns) / 2 > 3 * returns.count("continued")

    pages = [study.change(2700).flips.some(20, offset) for offset in range(0, len(read), 20)]
    assert sorted((pause.before[-1]["id"], pause.after[0]["id"]) for page in pages for pause in page) == sorted(read)


def test_on_star_the_estimates_reject_45_minutes_as_the_labels_do(real_data, real_case, tmp_path):
    hidden = tmp_path / "messages.parquet"
    pl.read_csv(real_data / "star" / "messages.derived.csv").drop("session_label", "template_label").write_parquet(
        hidden
    )
    estimated, labelled = (
        Analysis(forensics.load(hidden)).gaps,
        Analysis(real_case("star")).gaps.using(labels="session_label"),
    )
    for study in (estimated, labelled):
        assert study.change(2700).verdict.title == "No: stay at 30 minutes"
    ours, truth = (study.sweep([120, 300, 900, 1800, 2700]).gaps for study in (estimated, labelled))
    assert ours["cut_too_soon"].to_list() == pytest.approx(truth["cut_too_soon"].to_list(), rel=0.1, abs=10)
    assert ours["held_too_long"].to_list() == pytest.approx(truth["held_too_long"].to_list(), rel=0.2)


@pytest.mark.parametrize("name", ["ethikchat", "dbdc3"])
def test_logs_of_single_visits_get_no_advice(real_case, name):
    study = Analysis(real_case(name)).gaps
    sweep = study.sweep()
    assert sweep.unclear_share > 0.5 and sweep.cheapest_s is None
    assert study.fit.recommended_s is None and "no separate visits" in study.fit.reason
    assert study.change(2700).verdict.outcome not in ("change", "keep")
