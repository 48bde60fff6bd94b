import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from forensics import ForensicsError
from forensics.config.durations import in_words, parse_duration, spell_duration
from forensics.config.wording import in_words_column


@pytest.mark.parametrize(
    ("text", "seconds"), [("90s", 90), ("1h30m", 5400), ("2D", 172800), ("1.5h", 5400), ("45 min", 2700)]
)
def test_reading(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["", "30", "-5m", "5ms", "m", "1e3s", "30m or so", "999999d"])
def test_what_would_be_a_guess_is_refused(text):
    with pytest.raises(ForensicsError):
        parse_duration(text)


@given(st.integers(0, 10**13))
def test_spelling_reads_back(micros):
    assert parse_duration(spell_duration(micros / 1e6)) == micros / 1e6


def test_words_for_one_value_and_for_a_column():
    expected = {
        0: "0 s",
        59.9: "59 s",
        60: "1 min",
        65: "1 min 05 s",
        3600: "1 h",
        7320: "2 h 02 min",
        97200: "1 d 3 h",
    }
    assert {seconds: in_words(seconds) for seconds in expected} == expected
    column = pl.DataFrame({"s": [float(seconds) for seconds in expected]}).select(in_words_column(pl.col("s")))
    assert column.to_series().to_list() == list(expected.values())
