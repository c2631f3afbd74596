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


class Tx(Protocol):
    """Statements use `?` placeholders."""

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


@contextmanager
def savepoint(tx: Tx, *, keep: bool = True) -> Iterator[None]:
    """If the block raises a Problem, or `keep` is false, undo what it wrote and keep the rest of the transaction."""
    tx.run("SAVEPOINT part")
    try:
        yield
    except Problem:
        tx.run("ROLLBACK TO part")
        tx.run("RELEASE part")
        raise
    if not keep:
        tx.run("ROLLBACK TO part")
    tx.run("RELEASE part")
