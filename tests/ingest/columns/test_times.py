import csv
import io
from datetime import datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from forensics.config.errors import ForensicsError
from forensics.ingest.options import AmbiguousDateError
from tests.ingest.loading import HEADER, load

MOMENT = "2026-07-14 23:39:05"
SPELLINGS = [
    *("2026-07-14T23:39:05", "2026-07-14T23:39:05Z", " 2026-07-14 23:39:05 ", "2026-07-14t23:39:05z"),
    *("2026-07-15T01:39:05+02:00", "2026-07-14 23:39:05+00", "2026-07-15 05:09:05+0530", "2026-07-14 19:39:05 -04:00"),
    *("2026-07-14 23:39:05 UTC", "2026-07-15 01:39:05 CEST", "2026-07-15 01:39:05 +0200 CEST"),
    *("2026-07-15T01:39:05+02:00[Europe/Paris]", "2026/07/14-23:39:05", "2026.7.14 23:39:05", "20260714T233905Z"),
    *("14/07/2026 23:39:05", "14.7.2026 23.39.05", "14-07-26 23:39:05", "23:39:05 14/07/2026"),
    *("July 14, 2026 11:39:05 PM", "14 Jul 2026, 11:39:05\u202fp.m.", "Tuesday, July 14th 2026 at 11:39:05pm"),
    *("Tue, 14 Jul 2026 23:39:05 GMT", "Tue Jul 14 23:39:05 +0000 2026", "14/Jul/2026:16:39:05 -0700"),
    *("Wed Jul 15 2026 01:39:05 GMT+0200 (Central European Summer Time)", "14-JUL-26 11:39:05 PM"),
    *("14. Juli 2026 23:39:05", "14 juillet 2026 à 23:39:05", "2026年7月14日 23:39:05"),
    *("1784072345", "1784072345.0", "1784072345000", "1784072345000000", "1784072345000000999", "1.784072345E+09"),
    *("46217.98547454", "46217,98547454", "2461236.48547454", "20260714233905"),
]


def with_times(folder, times, **options):
    out = io.StringIO()
    csv.writer(out).writerows((n, f"u{n:04}", "user", "hi", time) for n, time in enumerate(times, 1))
    return load(folder, HEADER.replace("\n", "\r\n") + out.getvalue(), **options)


def read(folder, times, **options):
    return with_times(folder, times, **options).messages("created_at::VARCHAR")


def test_every_spelling_gives_the_same_moment_even_in_one_column(tmp_path):
    loaded = with_times(tmp_path, SPELLINGS)
    found = {SPELLINGS[int(id_) - 1]: time for id_, time in loaded.messages("id, created_at::VARCHAR")}
    assert found == dict.fromkeys(SPELLINGS, MOMENT)
    assert "carry a zone and some do not" in loaded.warnings


@pytest.mark.parametrize(
    ("written", "stored"),
    [
        ("2026-07-14 23:39:05.123456789", "2026-07-14 23:39:05.123456"),
        ("2026-07-15T01:39:05.000001+02:00", "2026-07-14 23:39:05.000001"),
        ("1784072345.123456", "2026-07-14 23:39:05.123456"),
        ("1784072345123456789", "2026-07-14 23:39:05.123456"),
        ("7/14/2026 12:00:05,25 AM", "2026-07-14 00:00:05.25"),
        ("7/14/2026 12:00:05 PM", "2026-07-14 12:00:05"),
    ],
)
def test_fractions_noon_and_midnight(tmp_path, written, stored):
    assert read(tmp_path, [written]) == [stored]


def test_what_is_not_a_time_rejects_its_row(tmp_path):
    bad = ["soon", "", "2026-02-30 10:00:00", "2026-07-14 25:00:00", "14 July 23:39:05", "12", "0001-01-01 00:00:00"]
    bad += ["2026-07-14 23:39:05 CST", "2026-07-14 23:39:05+25:00", "infinity", "1e99", "23:39:05", "9" * 400]
    loaded = with_times(tmp_path, [MOMENT, *bad])
    assert loaded.counts() == (len(bad) + 1, 1, 0, len(bad))
    assert loaded.rows("SELECT place, reason FROM rejected LIMIT 2") == [
        ("line 3", "created_at is 'soon', which is not a time"),
        ("line 4", "created_at is empty"),
    ]


def test_one_date_settles_the_order_for_its_column(tmp_path):
    assert read(tmp_path, ["01/02/2026 10:00:01", "13/02/2026 10:00:01"])[0] == "2026-02-01 10:00:01"
    assert read(tmp_path, ["01/02/2026 10:00:01", "02/13/2026 10:00:01"])[0] == "2026-01-02 10:00:01"


@pytest.mark.parametrize(
    "dates", [["01/02/2026"], ["01.02.2026", "03.03.2026"], ["13/02/2026", "02/13/2026"], ["26-07-10", "26-07-11"]]
)
def test_day_and_month_are_never_guessed(tmp_path, dates):
    with pytest.raises(AmbiguousDateError, match=r"line 2: .*--day-first or --month-first"):
        with_times(tmp_path, [f"{date} 10:00:01" for date in dates])


def test_the_person_can_say_which_comes_first(tmp_path):
    assert read(tmp_path, ["01/02/2026 10:00:01"], date_order="day_first") == ["2026-02-01 10:00:01"]
    assert read(tmp_path, ["01/02/2026 10:00:01"], date_order="month_first") == ["2026-01-02 10:00:01"]


def test_the_zone_applies_only_to_times_without_one(tmp_path):
    times = ["2026-01-14 12:00:01", "2026-07-14 12:00:01", "2026-07-14 12:00:01Z", "1784072345", "14 Jul 2026 12:00:01"]
    assert read(tmp_path, times, timezone="Europe/Berlin") == [
        *("2026-01-14 11:00:01", "2026-07-14 10:00:01", "2026-07-14 12:00:01", MOMENT, "2026-07-14 10:00:01")
    ]


def test_an_abbreviation_means_the_chosen_zone_if_it_can(tmp_path):
    assert read(tmp_path, ["2026-07-15 07:39:05 CST"], timezone="Asia/Shanghai") == [MOMENT]


def test_a_time_at_a_clock_change_is_warned_of(tmp_path):
    loaded = with_times(tmp_path, ["2026-10-25 02:30:01", "2026-10-25 03:00:00"], timezone="Europe/Berlin")
    assert loaded.messages("created_at::VARCHAR") == ["2026-10-25 00:30:01", "2026-10-25 02:00:00"]
    assert "ambiguous where the clocks changed in Europe/Berlin (1 of them" in loaded.warnings


def test_lost_seconds_are_warned_of(tmp_path):
    assert "no seconds" in with_times(tmp_path, ["7/14/2026 23:39"]).warnings
    assert "no seconds" in with_times(tmp_path, [f"2026-07-14 23:{n // 2:02}:00" for n in range(30)]).warnings
    assert "no seconds" not in with_times(tmp_path, ["2026-07-14 23:39:00", "2026-07-14 23:39:00"]).warnings


def test_seconds_since_the_start_are_not_taken_for_spreadsheet_dates(tmp_path):
    with pytest.raises(ForensicsError, match="no readable time"):
        with_times(tmp_path, [str(seconds) for seconds in range(0, 90_000, 10_000)])


def test_an_unknown_zone_is_refused(tmp_path):
    with pytest.raises(ForensicsError, match="not a time zone"):
        with_times(tmp_path, [MOMENT], timezone="Berlin")


@settings(max_examples=5)
@given(
    st.lists(st.integers(0, 20 * 365 * 86400), min_size=1, max_size=30),
    st.sampled_from(["%d/%m/%Y %H:%M:%S", "%b %d, %Y %I:%M:%S %p", "%A %d %B %Y %H:%M:%S", "%Y%m%d%H%M%S"]),
)
def test_written_times_come_back(tmp_path_factory, seconds, form):
    moments = [datetime(2010, 1, 1) + timedelta(seconds=second) for second in seconds]
    written = [moment.strftime(form) for moment in moments]
    assert read(tmp_path_factory.mktemp("t"), written, date_order="day_first") == list(map(str, moments))
