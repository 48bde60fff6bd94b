import pytest

pytest.importorskip("playwright")
from playwright.sync_api import expect

import forensics
from forensics.config.paths import sample_folder
from tests.browser.driving import settle
from tests.cases import chat


def test_links_and_back_keep_the_app_loaded_and_the_gap_is_on_the_first_screen(tab, dashboard):
    tab.set_viewport_size({"width": 1280, "height": 720})
    tab.goto(dashboard.address)
    settle(tab, "What the data shows")
    expect(tab.locator(".st-key-link_gap")).to_be_in_viewport(ratio=1)
    tab.evaluate("window.loadedOnce = true")

    tab.get_by_role("link", name="old question answered again").first.click()
    settle(tab, "All problems")
    tab.locator("[class*=st-key-listed_] .cf-id").first.click()
    expect(tab.locator(".cf-selected")).to_be_visible()
    settle(tab)
    other = tab.locator(".cf-message:not(.cf-selected) .cf-id").last
    row = other.inner_text()
    other.click()
    expect(tab.locator(".cf-selected .cf-id").first).to_have_text(row)
    settle(tab)
    tab.go_back()
    expect(tab.locator(".cf-selected .cf-id").first).not_to_have_text(row)
    settle(tab)
    tab.go_back()
    settle(tab, "All problems")
    assert tab.evaluate("window.loadedOnce")


def test_a_ledger_waits_for_a_profile_and_a_restart_opens_the_last_case(tab, dashboard, make_case):
    talk = chat(("user", "Any snack ideas?", 0), ("assistant", "Try apples.", 5), ("user", "Hello again", 7200))
    ledger = [{"user_id": talk[0]["user_id"], "kind": "suggestion", "content": "apples", "created_at": 6}]
    tab.goto(dashboard.link("", make_case(talk, ledger=ledger)))
    settle(tab, "The ledger is not checked until you say")
    assert "simulated" not in tab.get_by_test_id("stMain").inner_text()
    tab.get_by_role("link", name="Try the example").click()
    settle(tab, "Simulated under legacy")

    tab.evaluate("history.replaceState({}, '', '/')")
    dashboard.restart_under(tab)
    settle(tab, "2 sessions in 3 messages")


@pytest.mark.parametrize(
    ("page", "sample", "header"), [("audit", "window_units", "In all"), ("requests", "memory_loop", "Turns running")]
)
def test_a_table_fits_a_phone_with_each_cell_under_its_header(tab, dashboard, tmp_path, page, sample, header):
    tab.set_viewport_size({"width": 420, "height": 900})
    case = forensics.load(sample_folder(sample), case=tmp_path / "case")
    tab.goto(dashboard.link(page, case, **({"view": "memory"} if page == "requests" else {})))
    cell = tab.locator(f"td[data-label='{header}']").first
    expect(cell).to_be_visible()
    settle(tab)
    assert cell.evaluate("cell => getComputedStyle(cell, '::before').content") == f'"{header}"'
    edges = tab.locator(".cf-table td").evaluate_all("cells => cells.map(cell => cell.getBoundingClientRect().right)")
    assert max(edges) <= 420
