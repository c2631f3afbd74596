"""The `@path` imports of instruction files such as CLAUDE.md."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from markdown_it import MarkdownIt

from sidecar.cli.importing import folders
from sidecar.cli.importing.source import Skipped

MOST_HOPS = 5

_INSTRUCTIONS = {"claude", "agents", "agent", "gemini"}
# Only code and HTML are picked out of a paragraph, so that the `_` and `\` of a path stay as written.
_PROSE = MarkdownIt("commonmark").disable(["emphasis", "escape", "entity", "link", "image"])
_MENTION = re.compile(r"(?<![^\s(*])@((?:\\ |\S)+)")


def applies_to(path: Path) -> bool:
    return path.name.lower().partition(".")[0] in _INSTRUCTIONS or path.suffix == ".mdc" or ".claude" in path.parts


def find(path: Path, text: str, root: Path) -> Iterator[Path | Skipped]:
    """The real path of each document below `root` that the text imports, or the reason to leave it unread."""
    for name in dict.fromkeys(_mentions(text)):
        # Links are resolved first, so that none leads out of the root.
        target = Path(os.path.realpath(path.parent / os.path.expanduser(name)))
        if not os.path.isfile(target) and "/" not in name and "." not in name:
            continue  # a person or a decorator
        if not target.is_relative_to(root) or ".git" in target.relative_to(root).parts:
            reason = "outside the repository or the imported folder"
        elif not os.path.isfile(target):
            reason = "no such file"
        elif not folders.is_document(target):
            reason = folders.NOT_A_DOCUMENT
        else:
            yield target
            continue
        yield Skipped(name, f"{reason} (an @import in {path})")


def _mentions(text: str) -> Iterator[str]:
    if "@" not in text:
        return
    for block in _PROSE.parse(text):
        texts = [token.content for token in block.children or () if token.type == "text"]
        if block.type == "html_block" and not block.content.lstrip().startswith(("<!--", "<pre")):
            texts.append(block.content)  # instructions are often wrapped in tags such as <rules>
        for mention in _MENTION.findall("\n".join(texts)):
            if name := mention.partition("#")[0].rstrip(".,;:!?)*\"'").replace("\\ ", " "):
                yield name
