"""Real Chromium. Most browser tests run on SQLite alone, since the tests over REST run the same SQL on both engines."""

import shutil
from contextlib import closing
from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect, sync_playwright
from support.console import Console, missing


@pytest.fixture(scope="module")
def browser():
    """Playwright runs an event loop in this thread until it stops, so it must not outlive the module."""
    if not (chromium := shutil.which("chromium")):
        missing("the console's browser tests need `chromium` on the PATH (apt-get install chromium)")
    with sync_playwright() as playwright:
        options = {"executable_path": chromium, "args": ["--disable-background-networking"]}
        with closing(playwright.chromium.launch(**options)) as launched:
            expect.set_options(timeout=15_000)
            yield launched


@pytest.fixture(scope="module")
def tab(browser):
    """A module's tests share it, since opening one takes as long as most tests do."""
    # Whichever of the two is on another date than UTC, so that any use of UTC shows.
    zone = "Pacific/Kiritimati" if datetime.now(UTC).hour >= 11 else "Etc/GMT+12"
    with closing(browser.new_context(timezone_id=zone, locale="en-GB", ignore_https_errors=True)) as context:
        yield Console(context, "")


@pytest.fixture
def console(tab, plain_server):
    """Signed out, on a blank page. Set its `url` to visit another server."""
    tab.url = plain_server.url
    tab.page.set_viewport_size({"width": 1200, "height": 650})
    yield tab
    tab.page.unroute_all()
    tab.page.goto("about:blank")
    tab.context.clear_cookies()
