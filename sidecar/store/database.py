"""The interface that each database engine implements.

A transaction is a plain function that the engine runs on a worker thread. That costs one thread switch however many
statements it has, and a cancelled request can never leave a transaction open.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from contextlib import contextmanager
from typing import Any, Protocol, TypeVar

from sidecar.errors import Problem

T = TypeVar("T")
Row = tuple[Any, ...]


class CachedRow(Protocol):
    """A row that a transaction has locked, and may have changed in memory. It is immutable: a change replaces it."""

    def save(self, tx: "Tx") -> None: ...


class Tx(Protocol):
    """Statements use `?` placeholders."""

    # The locked projects' rows, by name. The engine saves them before it commits, and a rollback replaces this dict.
    cache: dict[str, CachedRow]

    def all(self, sql: str, params: Sequence[Any] = ()) -> list[Row]: ...

    def run(self, sql: str, params: Sequence[Any] = ()) -> int:
        """Return the number of rows changed."""

    def many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None: ...


class Database(Protocol):
    async def read(self, work: Callable[[Tx], T]) -> T:
        """Run `work` on one consistent snapshot."""

    async def write(self, work: Callable[[Tx], T], project: str | None = None) -> T:
        """Run `work` atomically, and return once it is on disk. Pass `project` if `work` locks that project's row."""

    async def space(self) -> tuple[float, float]:
        """The database's bytes, and the bytes that are free on its disk; NaN where that cannot be known."""

    async def tidy(self) -> None:
        """Housekeeping, called every few seconds."""

    async def scrub(self) -> None:
        """Leave no trace of deleted rows in the database's files."""

    async def close(self) -> None: ...


def slots(values: Sized) -> str:
    """Placeholders for `IN (...)`; an empty list matches nothing."""
    return ",".join("?" * len(values)) or "NULL"


def flush(tx: Tx) -> None:
    """Save the cached rows, and empty the cache."""
    while tx.cache:
        tx.cache.popitem()[1].save(tx)


class NestedTransaction:
    """A savepoint, whose rollback restores the cache too."""

    def __init__(self, tx: Tx, name: str) -> None:
        self._tx, self._name, self._cache = tx, name, tx.cache.copy()
        tx.run(f"SAVEPOINT {name}")

    def roll_back(self) -> None:
        self._tx.run(f"ROLLBACK TO {self._name}")
        self._tx.cache = self._cache
        self.release()

    def release(self) -> None:
        self._tx.run(f"RELEASE {self._name}")


@contextmanager
def savepoint(tx: Tx, *, keep: bool = True) -> Iterator[None]:
    """If the block raises a Problem, or `keep` is false, undo what it wrote and keep the rest of the transaction."""
    nested = NestedTransaction(tx, "part")
    try:
        yield
    except Problem:
        nested.roll_back()
        raise
    if keep:
        nested.release()
    else:
        nested.roll_back()
