from itertools import product

import pytest

from forensics.gaps.pauses import Tally
from forensics.gaps.recommendation import decide


def tally(continued, new, unclear, sampled=0, sampled_same=0):
    return Tally(continued, new, unclear, 9, sampled, sampled, sampled_same, marked_same=sampled_same)


@pytest.mark.parametrize(
    ("flips", "weight", "title"),
    [
        (tally(0, 0, 0), 1, "No difference in this log"),
        (tally(40, 5, 10), 1, "Yes: move to 45 minutes"),
        (tally(40, 15, 30), 1, "Probably yes: move to 45 minutes"),
        (tally(5, 40, 10), 1, "No: stay at 30 minutes"),
        (tally(3, 0, 0), 1, "Too close to call"),
        (tally(40, 80, 0), 1, "No: stay at 30 minutes"),
        (tally(40, 80, 0), 5, "Yes: move to 45 minutes"),
        (tally(40, 0, 41), 1, "No verdict yet"),
        (tally(19, 0, 5000, 19, 19), 1, "No verdict yet"),
        (tally(18, 2, 5000, 20, 18), 1, "Probably yes: move to 45 minutes"),
        # The few that were clear all continued, but the marks show that the many unclear ones did not.
        (tally(302, 18, 5000, 20, 2), 1, "Probably not: stay at 30 minutes"),
        (tally(11, 9, 5000, 20, 11), 1, "Too close to call"),
    ],
)
def test_the_answer_is_no_surer_than_the_pauses_allow(flips, weight, title):
    assert decide(1800, 2700, flips, weight).title == title


def test_a_shorter_gap_wins_when_the_pauses_were_new():
    verdict = decide(2700, 1800, tally(5, 40, 10), 1)
    assert verdict.title == "Yes: move to 30 minutes"
    assert verdict.headline == "30 minutes splits 55 pauses: 5 continued, 40 were new, 10 unclear."


def test_it_says_how_many_marks_an_answer_needs():
    assert "at least 2 " in decide(1800, 2700, tally(1, 2, 7), 1).certainty
    assert "at least 15 " in decide(1800, 2700, tally(5, 0, 900, 5, 5), 1).certainty


@pytest.mark.parametrize("weight", [0.5, 1, 5])
def test_a_firm_answer_holds_whichever_way_the_unclear_pauses_went(weight):
    counts = [0, 3, 8, 14, 40]
    verdicts = {each: decide(1800, 2700, tally(*each), weight) for each in product(counts, repeat=3)}
    firm = {each: verdict for each, verdict in verdicts.items() if verdict.is_firm}
    assert any(unclear for _, _, unclear in firm)
    for (continued, new, unclear), verdict in firm.items():
        for flipped in (tally(continued + unclear, new, 0), tally(continued, new + unclear, 0)):
            assert decide(1800, 2700, flipped, weight).outcome == verdict.outcome


def test_it_says_why_the_marks_favour_the_other_gap():
    outvoted = decide(1800, 2700, tally(60, 8, 0, sampled=7, sampled_same=2), 1).certainty
    assert "marks alone favour 30 minutes, by 5 to 2" in outvoted and "the 61 pauses" in outvoted
    outweighed = decide(1800, 2700, tally(40, 60, 0, sampled=100, sampled_same=40), 5).certainty
    assert "by 60 to 40" in outweighed and "too soon is weighed 5 times" in outweighed
    assert "marks alone" not in decide(1800, 2700, tally(60, 8, 0, sampled=7, sampled_same=5), 1).certainty


def test_a_lean_follows_the_pauses_whatever_the_weight():
    assert "leans to 30 minutes" in decide(1800, 2700, tally(0, 1, 0), 2).certainty
