"""The items that the reader of each import format yields."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sidecar.errors import Invalid
from sidecar.text.values import Json, clean

MOST_LISTED = 1000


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
    """A file, or a part of one, that was left out."""

    path: str
    reason: str


class SkipList:
    """Lists the first things that were left out, and counts them all."""

    def __init__(self, most: int = MOST_LISTED) -> None:
        self._most = most
        self.reasons: Counter[str] = Counter()
        self.listed: list[Json] = []
        self.count = 0

    def add(self, path: str, reason: str) -> None:
        self.count += 1
        self.reasons[clean(reason)] += 1
        if len(self.listed) < self._most:
            self.listed.append({"path": clean(path), "reason": clean(reason)})  # a name may not be valid Unicode

    def report(self) -> Json:
        rest = self.count - len(self.listed)
        return {"skipped": self.listed} | ({"more_skipped": rest} if rest else {})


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
    records: int | None = None  # how many another tool's store holds
    warnings: Sequence[str] = ()


@dataclass(frozen=True)
class Choice:
    """Which part of another tool's store to take."""

    project: str | None = None
    user: str | None = None
    everything: bool = False
    include: tuple[str, ...] = ()  # of "prompts" and "sensitive"

    def __post_init__(self) -> None:
        if self.everything and (self.project, self.user) != (None, None):
            raise Invalid("--all goes with neither --from-project nor --from-user")

    def refuse_any(self) -> None:
        """For formats that have no such parts. `--all` is allowed, since it is what they do anyway."""
        if self.include or (self.project, self.user) != (None, None):
            raise Invalid("--from-user, --from-project and --include apply only to another memory tool's store")
