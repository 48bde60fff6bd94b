import numpy as np
import polars as pl
import pytest

import forensics
from forensics import Analysis

# Halfaker et al., WWW 2015: the mean, sd and weight of log2 seconds within visits, and between them.
PUBLISHED = {
    "AOL search": [(6.7, 2.9, 0.70), (16.8, 2.2, 0.30)],
    "Cyclopath": [(5.0, 2.5, 0.87), (18.6, 3.1, 0.13)],
    "Wikimedia app": [(5.2, 2.3, 0.74), (15.7, 2.5, 0.26)],
    "Wikimedia mobile": [(6.4, 2.6, 0.65), (15.8, 2.5, 0.35)],
    "Wikimedia desktop": [(5.5, 2.6, 0.75), (15.7, 2.5, 0.25)],
}


def drawn(components, users, each, seed=0):
    random = np.random.default_rng(seed)
    means, sds, weights = np.array(components).T
    chosen = random.choice(len(components), (users, each), p=weights)
    return 2 ** np.minimum(random.normal(means[chosen], sds[chosen]), 29)


def study_of(pauses, folder, decimals=6, **columns):
    """A row of `pauses` is one user's."""
    seconds = 4e8 + np.cumsum(np.pad(pauses, ((0, 0), (1, 0))), axis=1)
    users = np.repeat(np.arange(len(pauses)), seconds.shape[1])
    micros = (seconds.ravel().round(decimals) * 1e6).astype(np.int64)
    log = pl.DataFrame({"user_id": users, "created_at": pl.Series(micros).cast(pl.Datetime("us"))})
    log.with_columns(role=pl.lit("user"), content=pl.lit("x"), **columns).write_csv(folder / "messages.csv")
    return Analysis(forensics.load(folder / "messages.csv")).gaps


def true_crossing(components):
    at = np.linspace(components[0][0], components[1][0], 20_000)
    within, between = (weight / sd * np.exp(-(((at - mean) / sd) ** 2) / 2) for mean, sd, weight in components)
    return 2 ** at[np.argmax(between > within)]


@pytest.mark.parametrize(("name", "decimals"), [*((name, 0) for name in PUBLISHED), ("Cyclopath", 6)])
def test_each_published_mixture_is_recovered(name, decimals, tmp_path):
    fit = study_of(drawn(PUBLISHED[name], 600, 50), tmp_path, decimals).fit
    assert fit.recommended_s == pytest.approx(true_crossing(PUBLISHED[name]), rel=0.15)
    assert fit.interval_s[0] < fit.recommended_s < fit.interval_s[1]
    assert fit.users == 600
    assert fit.histogram.select(pl.col("within") + pl.col("between")).sum().item() == pytest.approx(
        fit.histogram["pauses"].sum(), rel=0.03
    )


@pytest.mark.parametrize(
    ("components", "users", "each", "reason"),
    [
        ([(6, 2, 1)], 100, 40, "no separate visits"),
        ([(-1, 0.3, 1)], 100, 40, "Too few pauses"),
        ([(1, 1.5, 1)], 100, 40, "no separate visits"),
        ([(16, 2, 1)], 100, 40, "no quick exchanges"),
        ([(11.5, 3, 1)], 100, 40, "no clear valley"),
        ([(9, 4, 1)], 100, 40, "no clear valley"),
        ([(3, 1, 0.7), (13, 2, 0.3)], 100, 40, "lies outside"),
        ([(6, 2, 0.99), (17, 1, 0.01)], 50, 40, "on one side"),
        (PUBLISHED["AOL search"], 3, 900, "3 users"),
        (PUBLISHED["AOL search"], 20, 5, "Too few pauses"),
    ],
)
def test_no_gap_is_recommended_without_support(components, users, each, reason, tmp_path):
    fit = study_of(drawn(components, users, each), tmp_path).fit
    assert fit.recommended_s is None
    assert reason in fit.reason


def test_a_cut_that_rests_on_one_user_is_not_recommended(tmp_path):
    pauses = np.concatenate([drawn([(6, 2, 1)], 15, 200), drawn([(6, 2, 0.3), (17, 1.5, 0.7)], 1, 200)])
    study = study_of(pauses, tmp_path)
    assert study.fit.recommended_s is None and "resampled" in study.fit.reason
    assert "changes least between" in study.second_opinion()


def test_replies_are_ignored_and_conversations_are_crossed(make_case):
    rows = [("user", 0, "a"), ("assistant", 5, "a"), ("user", 100, "b"), ("user", 100, "b"), ("user", 200, "a")]
    case = make_case(
        [{"user_id": "u", "role": r, "content": "x", "created_at": at, "conversation_id": c} for r, at, c in rows]
    )
    [bar] = Analysis(case).gaps.fit.histogram.to_dicts()
    assert bar["pauses"] == 2 and bar["from_s"] <= 100 < bar["to_s"]
