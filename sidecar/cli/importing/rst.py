"""reStructuredText, split at its titles. The text stays as written, and no directive is ever run."""

import string
from collections.abc import Iterator

from sidecar.cli.importing import sections
from sidecar.text.values import one_line


def split(text: str) -> Iterator[sections.Section]:
    lines = text.split("\n")
    headings = list(_headings([line.rstrip() for line in lines]))
    if sum(heading.level == 1 for heading in headings) > 1:  # only a lone first-level title is the document's
        headings = [heading._replace(level=heading.level + 1) for heading in headings]
    return sections.between(lines, headings)


def _headings(lines: list[str]) -> Iterator[sections.Heading]:
    """A style of underline gets its level from the order in which the styles first appear."""
    levels: dict[tuple[str, bool], int] = {}
    end = 0
    for index in range(1, len(lines)):
        title, rule = lines[index - 1], lines[index]
        if index <= end or not title or _is_rule(title) or not _is_rule(rule) or len(rule) < min(4, len(title.strip())):
            continue
        overlined = index - 2 >= end and lines[index - 2] == rule
        start = index - 1 - overlined
        if overlined or (not title[0].isspace() and (start == end or not lines[start - 1][:1].isalnum())):
            end = index + 1
            level = levels.setdefault((rule[0], overlined), len(levels) + 1)
            yield sections.Heading(start, end, level, one_line(title))


def _is_rule(line: str) -> bool:
    return bool(line) and line[0] in string.punctuation and not line.strip(line[0])
