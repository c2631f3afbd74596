"""The items that the reader of each import format yields."""

from collections.abc import Iterator
from dataclasses import dataclass

from sidecar.text.values import Json


@dataclass(frozen=True)
class Line:
    place: str  # for error messages, such as a file name and line number
    value: Json


@dataclass(frozen=True)
class Refused:
    """A line that could not be read. It makes the command fail, after the rest is in."""

    place: str
    reason: str


@dataclass(frozen=True)
class Skipped:
    """A whole file that was left out."""

    path: str
    reason: str


@dataclass(frozen=True)
class Advanced:
    """This much more of the source's size has been read."""

    by: int


Item = Line | Refused | Skipped | Advanced


@dataclass(frozen=True)
class Source:
    format: str
    items: Iterator[Item]
    size: int | None = None
