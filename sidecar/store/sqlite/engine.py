"""The SQLite engine: one writer that commits waiting writes together, and a few readers."""

import asyncio
import os
import shutil
import sqlite3
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, Final, TypeVar, cast

import aiosqlite

from sidecar.errors import DiskFull, Problem, Unavailable
from sidecar.store import grouping, migrations
from sidecar.store.database import CachedRow, NestedTransaction, Row, Tx, flush

T = TypeVar("T")

READERS = 4
LOCK_WAIT_SECONDS = 60
WAL_BYTES = 8 * 2**20


class SqliteTx:
    engine: Final = "sqlite"

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self.cache: dict[str, CachedRow] = {}

    def all(self, sql: str, params: Sequence[Any] = ()) -> list[Row]:
        return self._connection.execute(sql, params).fetchall()

    def run(self, sql: str, params: Sequence[Any] = ()) -> int:
        return self._connection.execute(sql, params).rowcount

    def many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        self._connection.executemany(sql, rows)

    def script(self, sql: str) -> None:
        # executescript would commit the open transaction. So SQLite is asked which semicolons end a statement,
        # since others may be in a string, a comment or a trigger.
        statement = ""
        for piece in sql.split(";"):
            statement += piece + ";"
            if sqlite3.complete_statement(statement):
                self._connection.execute(statement).fetchall()
                statement = ""
        self._connection.execute(statement).fetchall()  # what is left if the text ends in a comment


def table_names() -> list[str]:
    """The tables of the latest format, found by building it in memory. A real file may hold others as well."""
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as connection, transaction(connection) as tx:
        migrations.create(tx)
        sql = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB 'sqlite_*'"
        return [name for (name,) in tx.all(sql)]


def connect(path: Path) -> sqlite3.Connection:
    connection = sqlite3.connect(path, timeout=LOCK_WAIT_SECONDS, isolation_level=None, cached_statements=256)
    for pragma in (
        "synchronous=FULL",
        "secure_delete=ON",
        "temp_store=MEMORY",
        "wal_autocheckpoint=1800",
        f"journal_size_limit={WAL_BYTES}",
    ):
        connection.execute(f"PRAGMA {pragma}")
    return connection


@contextmanager
def transaction(connection: sqlite3.Connection, begin: str = "BEGIN") -> Iterator[SqliteTx]:
    connection.execute(begin)
    try:
        yield (tx := SqliteTx(connection))
        flush(tx)
        connection.execute("COMMIT")
    finally:
        if connection.in_transaction:
            connection.execute("ROLLBACK")


@contextmanager
def readable_errors(path: Path) -> Iterator[None]:
    """Turn faults of the disk or file into errors that say what to do. Faults in our SQL pass through."""
    try:
        yield
    except sqlite3.Error as error:
        match getattr(error, "sqlite_errorcode", 0) & 0xFF:
            case sqlite3.SQLITE_FULL:
                raise DiskFull("the database's disk is full; nothing was stored. Free space and retry.") from error
            case sqlite3.SQLITE_BUSY | sqlite3.SQLITE_LOCKED:
                raise Unavailable("another process is holding the database; retry.", retry_after=1) from error
            case sqlite3.SQLITE_CORRUPT | sqlite3.SQLITE_NOTADB:
                raise Unavailable(
                    f"{path} is damaged or is not a database ({error}). It was left as it is: "
                    "run `agentmem restore BACKUP`, or point AGENTMEM_DB_PATH elsewhere.",
                    retry_after=60,
                ) from error
            case sqlite3.SQLITE_IOERR | sqlite3.SQLITE_READONLY | sqlite3.SQLITE_CANTOPEN:
                raise Unavailable(f"cannot use {path} ({error}); check its disk.", retry_after=5) from error
        raise


class _Connection(aiosqlite.Connection):
    def __init__(self, path: Path) -> None:
        super().__init__(lambda: connect(path), iter_chunk_size=64)
        # aiosqlite has no option for a daemon thread, so set it on the private `_thread`. Otherwise a stuck statement
        # would keep the process from exiting.
        self._thread.daemon = True

    async def call(self, work: Callable[[sqlite3.Connection], T]) -> T:
        # aiosqlite's public API runs one statement at a time. Its private `_execute` and `_conn` let a whole
        # transaction run on the connection's thread in one call, so a cancelled request cannot leave it half done.
        return cast(T, await self._execute(work, self._conn))  # type: ignore[no-untyped-call]


class Sqlite:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._writer = _Connection(path)
        self._readers: list[_Connection] = []
        self._idle: list[_Connection] = []
        self._reading = asyncio.Semaphore(READERS)
        self._waiting: deque[grouping.Waiting] = deque()
        self._committer: asyncio.Task[None] | None = None

    async def open(self) -> "Sqlite":
        with readable_errors(self.path):
            await self._writer
        self._file = self.path.stat()
        return self

    def _check_in_place(self) -> None:
        """Raise if the file was deleted or replaced. SQLite would keep writing to the unlinked file, losing data."""
        with suppress(FileNotFoundError):
            if os.path.samestat(self.path.stat(), self._file):
                return
        raise Unavailable(
            f"{self.path} was deleted or replaced while in use. "
            "Run `agentmem restore BACKUP` if it is gone, then restart the server.",
            retry_after=60,
        )

    def _check_format(self, tx: Tx) -> None:
        [(version,)] = tx.all("PRAGMA user_version")
        migrations.require_latest(version, self.path)

    async def read(self, work: Callable[[Tx], T]) -> T:
        def run(connection: sqlite3.Connection) -> T:
            with transaction(connection) as tx:
                self._check_format(tx)
                return work(tx)

        async with self._reading:
            self._check_in_place()
            with readable_errors(self.path):
                if not self._idle:
                    self._readers.append(cast(_Connection, await _Connection(self.path)))
                    self._idle.append(self._readers[-1])
                reader = self._idle.pop()
                try:
                    return await reader.call(run)
                finally:
                    self._idle.append(reader)

    async def write(self, work: Callable[[Tx], T], project: str | None = None) -> T:
        done: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self._waiting.append((work, done))
        if self._committer is None or self._committer.done():
            self._committer = asyncio.create_task(self._commit_waiting())
        return await done

    async def _commit_waiting(self) -> None:
        while self._waiting:
            await grouping.gather(self._waiting)
            grouping.answer(await self._writer.call(self._commit_group))

    def _commit_group(self, connection: sqlite3.Connection) -> list[grouping.Outcome]:
        """Commit the waiting writes with one fsync. Each has a savepoint, so that it can fail without the others."""
        group = [self._waiting.popleft()]
        outcomes: list[grouping.Outcome] = []
        try:
            self._check_in_place()
            with readable_errors(self.path), transaction(connection, "BEGIN IMMEDIATE") as tx:
                self._check_format(tx)
                deadline = time.monotonic() + grouping.GROUP_SECONDS
                for work, done in group:
                    nested = NestedTransaction(tx, "one")
                    try:
                        with readable_errors(self.path):
                            outcomes.append((done, work(tx), None))
                    except Exception as error:
                        if not connection.in_transaction:  # SQLite rolled back the whole transaction
                            raise
                        nested.roll_back()
                        outcomes.append((done, None, error))
                    else:
                        nested.release()
                    if self._waiting and time.monotonic() < deadline:
                        group.append(self._waiting.popleft())
        except (Problem, sqlite3.Error, MemoryError) as error:
            return [(done, None, error) for _, done in group]
        return outcomes

    async def space(self) -> tuple[float, float]:
        sql = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        return await self.read(lambda tx: (tx.all(sql)[0][0], shutil.disk_usage(self.path.parent).free))

    async def tidy(self) -> None:
        """Shrink a WAL that grew while a long reader held it, even if no write follows."""
        wal = self.path.with_name(self.path.name + "-wal")
        if wal.exists() and wal.stat().st_size > WAL_BYTES:
            await self.checkpoint()

    async def scrub(self) -> None:
        # secure_delete zeroes a deleted row, but not the copies that page splits left in unused space.
        def rewrite(connection: sqlite3.Connection) -> None:
            # The scratch copy goes beside the file: it may not fit in memory, and nowhere else may be writable.
            folder = str(self.path.parent).replace("'", "''")
            connection.executescript(f"PRAGMA temp_store_directory='{folder}'; PRAGMA temp_store=FILE")
            try:
                connection.execute("VACUUM")
            finally:
                connection.execute("PRAGMA temp_store=MEMORY")

        with readable_errors(self.path):
            await self._writer.call(rewrite)
        while not await self.checkpoint():
            await asyncio.sleep(0.2)

    async def checkpoint(self) -> bool:
        """Move the WAL into the file and empty it. False if a reader is in the way."""

        def run(connection: sqlite3.Connection) -> bool:
            connection.execute("PRAGMA busy_timeout=50")
            try:
                return not connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
            finally:
                connection.execute(f"PRAGMA busy_timeout={LOCK_WAIT_SECONDS * 1000}")

        with readable_errors(self.path):
            return await self._writer.call(run)

    async def close(self) -> None:
        if self._committer:
            await self._committer
        for connection in (*self._readers, self._writer):
            await connection.close()
