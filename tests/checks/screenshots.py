"""Renews the README's pictures of the console: `PYTHONPATH=tests .venv/bin/python tests/checks/screenshots.py`."""

import shutil
import tempfile
from contextlib import closing
from pathlib import Path

from playwright.sync_api import sync_playwright
from support.console import Console
from support.server import Server
from support.team import team

IMAGES = Path(__file__).parents[2] / "docs" / "images"


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Server(Path(folder), model=True)) as server,
        sync_playwright() as playwright,
    ):
        ada = server.start().client("acme-shop", owner="Ada", role="admin")
        params = team(ada)
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        console = Console(browser.new_context(viewport={"width": 1280, "height": 960}), server.url)
        console.sign_in(ada)
        for name, scheme in (("knowledge", "light"), ("preview", "dark")):
            console.page.emulate_media(color_scheme=scheme)
            console.open(name, **params.get(name, {}))
            console.page.screenshot(path=IMAGES / f"{name}.png")


if __name__ == "__main__":
    main()
