"""A real dashboard, and a real browser on it."""

import os
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from unittest import mock
from urllib.parse import urlencode

from playwright.sync_api import TimeoutError as PlaywrightTimeoutError
from playwright.sync_api import expect, sync_playwright

from forensics.config.paths import app_root
from forensics.config.token import cookie, token
from forensics.library import remember_case

PATIENCE_MS, _OPENING_MS = 90_000, 10_000
expect.set_options(timeout=PATIENCE_MS)
# With no GPU, drawing a spinner takes the processor from the server that it waits for.
_NO_ANIMATION = """
    const still = new CSSStyleSheet();
    still.replaceSync("* { animation-duration: 0s !important; transition-duration: 0s !important }");
    document.adoptedStyleSheets = [still];
"""


class Dashboard:
    """`forensics ui` with its cases in `home`. Tabs from `new_tab` have its token."""

    def __init__(self, home, *arguments):
        with socket.create_server(("127.0.0.1", 0)) as server:
            self._port = server.getsockname()[1]
        self.home = home
        self._arguments = ["--no-browser", "--port", str(self._port), *map(str, arguments)]
        self._environment = os.environ | {"FORENSICS_HOME": str(home), "PYTHONPATH": str(app_root())}
        self._environment["FORENSICS_TOKEN"] = token()
        self.address = f"http://127.0.0.1:{self._port}"

    def __enter__(self):
        command = [sys.executable, "-m", "forensics", "ui", *self._arguments]
        self._process = subprocess.Popen(command, env=self._environment, stdout=subprocess.DEVNULL)
        deadline = time.monotonic() + PATIENCE_MS / 1000
        while not _listens(self._port):
            if self._process.poll() is not None or time.monotonic() > deadline:
                self.__exit__()
                raise AssertionError("the dashboard did not start")
            time.sleep(0.1)
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()

    def link(self, page, case, **parameters):
        """The address of a page on a case that a test has built."""
        with mock.patch.dict(os.environ, FORENSICS_HOME=str(self.home)):
            return f"{self.address}/{page}?{urlencode({'case': remember_case(case.folder)} | parameters)}"

    def restart_under(self, tab):
        """Reopen a tab's link as the first visit to a new server."""
        link = tab.url
        tab.goto("about:blank")
        self.__exit__()
        self.__enter__()
        tab.goto(link)


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-component-update", "--disable-gpu"]
        # Tabs share their compiled scripts, and none lives long enough to repay optimising them.
        flags += ["--process-per-site", "--js-flags=--no-maglev --no-turbofan --min-semi-space-size=32"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        yield browser
        browser.close()


def new_tab(browser, height=900, dark=False, as_visitor=False):
    context = browser.new_context(viewport={"width": 1280, "height": height}, color_scheme="dark" if dark else "light")
    context.set_default_timeout(PATIENCE_MS)
    context.add_init_script(_NO_ANIMATION)
    if not as_visitor:
        name, value = cookie()
        context.add_cookies([{"name": name, "value": value, "url": "http://127.0.0.1"}])
    return context.new_page()


def settle(tab, text=None):
    """Wait for some text, then for the script to finish without an exception, and for all that it wrote to be drawn."""
    if text:
        expect(tab.get_by_text(text).locator("visible=true").first).to_be_visible()
    tab.wait_for_selector("[data-testid=stApp][data-test-script-state=notRunning]")
    # The browser fetches an element's code when it first meets one, and shows a placeholder until then.
    expect(tab.get_by_test_id("stSkeleton")).to_have_count(0)
    assert not tab.locator("[data-testid=stException]").all_inner_texts()


def turn_to(tab, title):
    """Change page by the menu, which is several times quicker than loading an address."""
    tab.get_by_test_id("stSidebarNav").get_by_text(title, exact=True).click()
    expect(tab.locator("h2").first).to_have_text(title)
    settle(tab)


def choose(tab, within, option, exact=True):
    """Any scrolling closes a list, and a page still settling may scroll, so the list is opened again if need be."""
    box, deadline = within.get_by_role("combobox").first, time.monotonic() + PATIENCE_MS / 1000
    box.scroll_into_view_if_needed()
    while True:
        box.fill("")
        box.fill(option)
        try:
            return tab.get_by_role("option", name=option, exact=exact).first.click(timeout=_OPENING_MS)
        except PlaywrightTimeoutError:
            if time.monotonic() > deadline:
                raise


def type_day(tab, selector, day):
    """As a person types it, leaving the field without a time."""
    tab.locator(selector).get_by_role("spinbutton").first.click()
    tab.keyboard.type(day.replace("/", ""))
    tab.locator("h2").first.click()


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
