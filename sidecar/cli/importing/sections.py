"""Markdown, split at its headings."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from markdown_it import MarkdownIt

from sidecar.text.values import one_line

_BLOCKS = MarkdownIt("commonmark").disable("inline")


@dataclass(frozen=True)
class Section:
    line: int
    headings: tuple[str, ...]  # from the outermost to its own; none for the text before the first
    content: str
    titled: bool = False  # whether it stands under a first-level heading


class Heading(NamedTuple):
    start: int
    end: int
    level: int
    text: str


def split(text: str) -> Iterator[Section]:
    """Ignores headings inside code, quotations and lists."""
    lines, tokens = text.split("\n"), _BLOCKS.parse(text)
    headings = [
        Heading(token.map[0], token.map[1], int(token.tag[1]), one_line(tokens[index + 1].content))
        for index, token in enumerate(tokens)
        if token.type == "heading_open" and token.level == 0 and token.map
    ]
    return between(lines, headings)


def between(lines: list[str], headings: list[Heading]) -> Iterator[Section]:
    """A heading with only subheadings yields no section."""
    trail: dict[int, str] = {}
    start = body = 0
    for next_start, next_body, level, heading in [*headings, (len(lines), 0, 0, "")]:
        content = "\n".join(line.rstrip() for line in lines[body:next_start]).strip("\n")
        if not content and trail and level <= max(trail):
            content = trail[max(trail)]  # a rule may be written as a bare heading
        if content:
            yield Section(start + 1, tuple(filter(None, trail.values())), content, bool(trail.get(1)))
        trail = {depth: name for depth, name in trail.items() if depth < level} | {level: heading}
        start, body = next_start, next_body
