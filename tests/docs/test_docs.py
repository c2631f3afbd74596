"""The reference pages match the code, and the links between pages lead somewhere."""

import re
import subprocess
import sys
from collections import Counter
from functools import cache
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt
from support.files import CHECKOUT

from sidecar.settings import Settings

PAGES = [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").rglob("*.md"))]


@pytest.mark.slow
def test_generated_pages_are_current():
    command = [sys.executable, "-m", "sidecar.cli.reference", "--check"]
    done = subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("name", Settings.model_fields)
def test_every_setting_is_documented(name):
    assert f"`AGENTMEM_{name.upper()}`" in (CHECKOUT / "docs" / "configuration.md").read_text(encoding="utf-8")


@cache
def parsed(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def anchors(page):
    """As GitHub makes them: a repeated heading gets -1, -2 and so on."""
    tokens = parsed(page)
    headings = [tokens[i + 1].children for i, token in enumerate(tokens) if token.type == "heading_open"]
    texts = ["".join(part.content for part in parts) for parts in headings]
    slugs = Counter(re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in texts)
    return {f"{slug}-{n}" if n else slug for slug, count in slugs.items() for n in range(count)}


def resolves(page, link):
    url = urlsplit(link)
    if url.scheme or url.netloc:
        return True
    target = (page.parent / unquote(url.path)).resolve() if url.path else page
    if not (target.exists() and target.is_relative_to(CHECKOUT)):
        return False
    return not url.fragment or target.suffix != ".md" or unquote(url.fragment) in anchors(target)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_anchors_resolve(page):
    parts = [part for token in parsed(page) for part in token.children or ()]
    links = [link for part in parts if (link := part.attrGet("href") or part.attrGet("src"))]
    assert [link for link in links if not resolves(page, link)] == []
