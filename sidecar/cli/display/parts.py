"""The pieces that views are made of. All text passes through `plain`, so a memory cannot send the terminal commands."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any

from rich.console import RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from sidecar.replies import Page

View = Iterator[RenderableType]

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_INSTANT = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{3})?Z")


def plain(text: object, style: str = "") -> Text:
    return Text(_CONTROL.sub(" ", str(text)), style)


def copyable(text: str, style: str = "cyan") -> Text:
    line = plain(text, style)
    line.no_wrap = True
    return line


def indented(text: Text, by: int = 2) -> Padding:
    return Padding(text, (0, 0, 0, by), expand=False)


def spelled(value: Any) -> str:
    """A value in words. A time is shown in the local zone."""
    match value:
        case None:
            return ""
        case bool():
            return "yes" if value else "no"
        case str() if _INSTANT.fullmatch(value) and "1971" < value < "3000":
            return datetime.fromisoformat(value).astimezone().strftime("%Y-%m-%d %H:%M")
        case list():
            return ", ".join(map(spelled, value))
        case dict():
            return ", ".join(f"{name}: {spelled(each)}" for name, each in value.items())
    return str(value)


def details(*values: Any) -> Text:
    return plain(" · ".join(filter(None, map(spelled, values))), "dim")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _heading(name: str) -> str:
    return name.removesuffix("_at").removesuffix("_name").replace("_", " ")


def more(items: Sequence[Any]) -> View:
    if isinstance(items, Page) and items.next_cursor:
        total = f" of {items.total:,}" if items.total else ""
        yield copyable(f"{len(items)}{total} shown. For the next, add --cursor={items.next_cursor}", "dim")


def table(*names: str) -> Callable[[Sequence[Mapping[str, Any]]], View]:
    """A view of a list, with these columns or else all of them. Columns that are empty throughout are left out."""

    def view(rows: Sequence[Mapping[str, Any]]) -> View:
        if not rows:
            yield plain("None.")
            return
        cells = {name: [spelled(row.get(name)) for row in rows] for name in names or rows[0]}
        cells = {name: column for name, column in cells.items() if any(column)}
        grid = Table(box=None, pad_edge=False, header_style="bold")
        for name in cells:
            grid.add_column(plain(_heading(name).upper()), overflow="fold", no_wrap=name == "id")
        for row in zip(*cells.values(), strict=True):
            grid.add_row(*map(plain, row))
        yield grid
        yield from more(rows)

    return view


def fields(value: Any, depth: int = 0) -> View:
    """Any reply: a list of objects as a table, and an object as its fields, one on a line."""
    if isinstance(value, list):
        yield from (Padding(part, (0, 0, 0, depth), expand=False) for part in table()(value))
    elif not isinstance(value, dict):
        yield copyable(value, "")
    else:
        shown = {name: each for name, each in value.items() if each not in (None, "", [], {})}
        width = max((len(_heading(name)) for name in shown), default=0)
        for name, each in shown.items():
            label = " " * depth + _heading(name).ljust(width + 2)
            if isinstance(each, dict) or (isinstance(each, list) and all(isinstance(item, dict) for item in each)):
                yield plain(label.rstrip(), "bold")
                yield from fields(each, depth + 2)
            else:
                lines = map(spelled, each) if isinstance(each, list) and len(spelled(each)) > 60 else [spelled(each)]
                line = copyable("", "").append(plain(label, "bold"))
                yield line.append(plain("\n".join(lines).replace("\n", "\n" + " " * len(label))))
