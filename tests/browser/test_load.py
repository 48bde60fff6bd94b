from pathlib import Path

from playwright.sync_api import expect

from tests.browser.driving import settle, turn_to

EXPORT = (
    "id,user_id,role,content,translation,created_at\n"
    "1,ann,user,Hallo,Hello there,01/02/2026 12:00:00\n"
    "2,ann,oracle,Guten Tag,Good day,01/02/2026 12:00:05\n"
)


def test_an_upload_is_corrected_loaded_and_its_mapping_saved(tab, dashboard):
    tab.goto(f"{dashboard.address}/load")
    settle(tab, "Samples")
    tab.set_input_files("input[type=file]", {"name": "chat.csv", "mimeType": "text/csv", "buffer": EXPORT.encode()})
    settle(tab, "Who wrote these rows?")
    load = tab.locator(".st-key-load_now").get_by_role("button")
    expect(load).to_be_disabled()

    tab.locator(".st-key-stored_messages_content").get_by_role("combobox").click()
    tab.get_by_role("option", name="translation").click()
    settle(tab)
    tab.locator(".st-key-stored_role_0").get_by_text("Assistant").click()
    settle(tab, "Still needed: the order of day and month.")
    tab.get_by_text("Day first").click()
    load.click()
    settle(tab, "Rows read")

    with tab.expect_download() as download:
        tab.get_by_role("button", name="Save the mapping").click()
    saved = Path(download.value.path()).read_text("utf-8")
    assert all(answer in saved for answer in ("translation", "oracle", "day_first"))

    turn_to(tab, "Conversation")
    settle(tab, "Good day")
    expect(tab.get_by_text("1 Feb 2026, 12:00:05").first).to_be_visible()
