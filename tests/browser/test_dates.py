"""What the pages say of when a problem began and ended."""

import re

import pytest

pytest.importorskip("playwright")
from playwright.sync_api import expect

import forensics
from tests.browser.driving import Dashboard, settle, type_day
from tests.cases import build_case, chat
from tests.diagnosis.test_problems import app


def test_a_problem_that_is_still_seen_has_peaked(tab, dashboard, real_case):
    tab.goto(dashboard.link("", real_case("ethikchat")))
    settle(tab, "What the data shows")
    top = tab.locator(".cf-fold").first
    expect(top).to_contain_text("Peaked until 20 Jul 2023")
    assert "Last seen 7 Feb 2024" in top.inner_text() and "Ended" not in top.inner_text()


@pytest.mark.parametrize(
    ("log", "title"), [("error-sentence", "One reply took the place"), ("repeats-last-reply", "Stuck on one reply")]
)
def test_a_deploy_dates_the_top_problem_and_divides_the_comparison(tab, dashboard, shared_cases, tmp_path, log, title):
    case = forensics.load(shared_cases / "onsets" / f"{log}.csv", case=tmp_path / "case")
    tab.goto(dashboard.link("", case))
    settle(tab, "What the data shows")
    top = tab.locator(".cf-fold").first
    expect(top).to_contain_text(title)
    assert "Began 15 Dec 2026, 14:17" in top.inner_text() and "went from v2.3 to v2.4" in top.inner_text()
    top.get_by_role("link", name="Compare before and after").click()
    settle(tab, "turns from 15 Dec 2026, 14:17")
    expect(tab.locator("tr", has_text=title).first.locator(".cf-badge").last).to_have_text("new")
    expect(tab.locator(".js-plotly-plot .legend")).to_contain_text(title)


def test_a_day_without_a_time_counts_and_a_dismissed_problem_is_owned_up_to(tab, dashboard, tmp_path):
    messages, requests = app(range(15, 30))
    case = build_case(tmp_path, messages, requests=requests)
    tab.goto(dashboard.link("before_after", case))
    settle(tab, "turns from 16 Mar 2026, 12:00")
    type_day(tab, ".st-key-link_divide", "2026/03/21")
    settle(tab, "turns from 21 Mar 2026, 00:00")

    tab.locator(".cf-table a").first.click()
    settle(tab, "The whole problem")
    type_day(tab, "[class*=st-key-draft_fixed_]", "2026/03/21")
    tab.get_by_role("button", name="Mark as fixed").click()
    settle(tab, "The problem was marked as fixed")
    expect(tab.locator(".cf-fold .cf-badge", has_text="regression")).to_be_visible()

    tab.get_by_role("button", name="Dismiss problem").click()
    settle(tab, "The problem was dismissed")
    tab.get_by_test_id("stSidebarNav").get_by_text("Before and after").click()
    settle(tab, "Left out as dismissed: 15 findings")
    assert "was found" not in tab.get_by_test_id("stMain").inner_text()


def test_the_dates_of_a_link_can_be_cleared_and_the_server_logs_no_warning(tab, tmp_path, capfd):
    with Dashboard(tmp_path / "home") as dashboard:
        tab.goto(dashboard.link("", build_case(tmp_path, chat(("user", "Hi"))), dates="2026-03-01_2026-03-02"))
        settle(tab, "Day, if known")
        tab.locator(".st-key-link_dates").get_by_role("button", name=re.compile("clear", re.I)).click()
        expect(tab).not_to_have_url(re.compile("dates="))
    assert "link_dates" not in capfd.readouterr().err
