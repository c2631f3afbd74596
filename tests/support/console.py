"""A person at the console, in a real browser."""

import os
from collections.abc import Callable
from urllib.parse import urlencode

import pytest
from playwright.sync_api import BrowserContext, Locator, expect

from support.client import Client

MENU = (
    *("knowledge", "review", "memories", "state", "preview", "sessions", "lab", "overview", "jobs"),
    *("people", "projects", "keys", "policy", "audit", "llm"),
)


def missing(what: str) -> None:
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(what)


class Console:
    """A browser tab. Controls are found by role and name."""

    def __init__(self, context: BrowserContext, url: str) -> None:
        context.set_default_timeout(15_000)
        self.context, self.url, self.page = context, url, context.new_page()
        self.errors: list[str] = []
        self.page.on("console", lambda message: message.type == "error" and self.errors.append(message.text))
        self.page.on("pageerror", lambda error: self.errors.append(str(error)))
        self.main, self.dialog = self.page.get_by_role("main"), self.page.get_by_role("dialog")
        self.menu, self.key_field = self.page.get_by_role("navigation"), self.page.get_by_label("API key")
        self.toast, self.items = self.page.locator("#toast"), self.main.get_by_role("article")
        self.switcher = self.page.get_by_role("combobox", name="Project", exact=True)

    def button(self, name: str, within: Locator | None = None) -> Locator:
        return (within or self.main).get_by_role("button", name=name, exact=True)

    def link(self, name: str) -> Locator:
        return self.main.get_by_role("link", name=name, exact=True)

    def fill(self, values: dict[str, str | bool], within: Locator | None = None) -> None:
        for label, value in values.items():
            control = (within or self.dialog).get_by_label(label, exact=True)
            if isinstance(value, bool):
                control.set_checked(value)
            elif control.evaluate("node => node.tagName") == "SELECT":
                control.select_option(value)
            else:
                control.fill(value)

    def redrawn(self, act: Callable[[], object]) -> None:
        """Acts, and waits until the page has been replaced."""
        before = self.page.query_selector("main")
        act()
        self.page.wait_for_function(
            "old => !old.isConnected && document.querySelector('main:not([inert])')", arg=before
        )

    def press(self, name: str, within: Locator | None = None) -> None:
        self.redrawn(self.button(name, within).click)

    def confirm(self, name: str, values: dict[str, str | bool] | None = None) -> None:
        """Fills in the open dialog, and submits it."""
        self.fill(values or {})
        self.press(name, self.dialog)

    def narrow(self, values: dict[str, str | bool]) -> None:
        self.fill(values, self.main)
        self.press("Apply")

    def enter(self, key: str) -> None:
        self.key_field.fill(key)
        self.key_field.press("Enter")

    def sign_in(self, client: Client, name: str = "knowledge", **params: str) -> None:
        self.project = client.project
        self.page.goto("about:blank")
        self.page.goto(self.address(name, **params))
        self.enter(client.key)
        self.page.wait_for_selector(".shell")
        self.errors.clear()  # the 401 by which the page learnt that nobody was signed in

    def address(self, name: str, **params: str) -> str:
        return f"{self.url}/admin#/{name}?{urlencode({'project': self.project} | params)}"

    def open(self, name: str, **params: str) -> None:
        if (url := self.address(name, **params)) != self.page.url:
            self.redrawn(lambda: self.page.goto(url))

    def expect_signed_out(self) -> None:
        expect(self.button("Sign in")).to_be_visible()
        expect(self.menu).to_have_count(0)
