"""The PostgreSQL engine. Any number of processes may share one database; a project's row orders its writers."""

import asyncio
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, TypeVar

import psycopg
from psycopg_pool import ConnectionPool

from sidecar.memory.errors import DiskFull, Unavailable
from sidecar.store import migrations
from sidecar.store.database import Row, Tx

T = TypeVar("T")

TYPES = {"serial": "BIGSERIAL PRIMARY KEY", "blob": "BYTEA", "bytewise": 'TEXT COLLATE "C"'}
READERS = 4
WRITERS = 4
WAIT_SECONDS = 3

_MIGRATING = int.from_bytes(b"agentmem")
_DEADLOCK_RETRIES = 3
_WITH_TEXT = ("records", "marks", "vectors", "jobs", "replies", "proposals")

logging.getLogger("psycopg.pool").setLevel(logging.ERROR)  # an outage reaches our log as the errors that it causes


@lru_cache(maxsize=512)
def _placeholders(sql: str) -> bytes:
    return sql.replace("%", "%%").replace("?", "%s").encode()


class PostgresTx:
    def __init__(self, connection: psycopg.Connection[Row]) -> None:
        self._connection = connection

    def all(self, sql: str, params: Sequence[Any] = ()) -> list[Row]:
        return self._connection.execute(_placeholders(sql), list(params)).fetchall()

    def run(self, sql: str, params: Sequence[Any] = ()) -> int:
        return self._connection.execute(_placeholders(sql), list(params)).rowcount

    def many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        self._connection.cursor().executemany(_placeholders(sql), [list(row) for row in rows])


@contextmanager
def _readable_errors() -> Iterator[None]:
    """The driver's own messages are left out, since they may hold the URL or a row."""
    try:
        yield
    except psycopg.errors.DiskFull as error:
        raise DiskFull("PostgreSQL's disk is full; nothing was stored. Free space and retry.") from error
    except (psycopg.OperationalError, psycopg.errors.ReadOnlySqlTransaction) as error:
        reason = f"PostgreSQL is not available ({type(error).__name__}); retry, or check AGENTMEM_DATABASE_URL"
        raise Unavailable(reason, retry_after=1) from error


class Postgres:
    def __init__(self, url: str) -> None:
        # Without prepared statements, since the best plan depends on the project's size.
        self._options: dict[str, Any] = {"autocommit": True, "prepare_threshold": None, "connect_timeout": 5}
        self._url = url
        self._pool: ConnectionPool[psycopg.Connection[Row]] = ConnectionPool(
            url,
            kwargs=self._options,
            min_size=1,
            max_size=READERS + WRITERS,
            timeout=WAIT_SECONDS,
            reconnect_timeout=2,
            open=False,
        )
        # Apart, so that writers who wait for one project's row cannot use up the readers.
        self._readers, self._writers = ThreadPoolExecutor(READERS, "pg-read"), ThreadPoolExecutor(WRITERS, "pg-write")

    async def open(self) -> "Postgres":
        await asyncio.to_thread(self._migrate)
        self._pool.open()
        return self

    def _migrate(self) -> None:
        try:
            with (
                _readable_errors(),
                psycopg.connect(self._url, **self._options) as connection,
                connection.transaction(),
            ):
                tx = PostgresTx(connection)
                tx.all("SELECT pg_advisory_xact_lock(?)", [_MIGRATING])  # replicas may start together
                tx.run("CREATE TABLE IF NOT EXISTS agentmem_format (version BIGINT NOT NULL)")
                [(version,)] = tx.all("SELECT COALESCE(MAX(version), 0) FROM agentmem_format")
                migrations.refuse_newer(version, "the PostgreSQL database")
                if version < migrations.LATEST:
                    migrations.apply(tx, version, TYPES)
                    tx.run("INSERT INTO agentmem_format VALUES (?)", [migrations.LATEST])
        except psycopg.ProgrammingError as error:
            raise Unavailable(
                f"cannot set up PostgreSQL ({type(error).__name__}), and nothing was changed. AGENTMEM_DATABASE_URL "
                "must name a database of agentmem's own, in which it may create tables."
            ) from error

    def _begin(self, how: str) -> psycopg.Connection[Row]:
        """After a restart of the database, the pool is full of dead connections. BEGIN finds that out safely."""
        for _ in range(self._pool.max_size):
            connection = self._pool.getconn()
            try:
                connection.execute(f"BEGIN {how}".encode())
                return connection
            except psycopg.OperationalError:
                self._pool.putconn(connection)
        raise psycopg.OperationalError

    def _transact(self, how: str, work: Callable[[Tx], T], retries: int = _DEADLOCK_RETRIES) -> T:
        with _readable_errors():
            connection = self._begin(how)
            try:
                result = work(PostgresTx(connection))
                connection.commit()
                return result
            except psycopg.errors.DeadlockDetected:
                if not retries:
                    raise
            finally:
                try:
                    if not connection.closed:
                        connection.rollback()
                finally:
                    self._pool.putconn(connection)
        return self._transact(how, work, retries - 1)

    async def read(self, work: Callable[[Tx], T]) -> T:
        how = "ISOLATION LEVEL REPEATABLE READ READ ONLY"
        return await asyncio.get_running_loop().run_in_executor(self._readers, self._transact, how, work)

    async def write(self, work: Callable[[Tx], T]) -> T:
        how = "ISOLATION LEVEL READ COMMITTED"
        return await asyncio.get_running_loop().run_in_executor(self._writers, self._transact, how, work)

    async def space(self) -> tuple[float, float]:
        return await self.read(lambda tx: (tx.all("SELECT pg_database_size(current_database())")[0][0], float("nan")))

    async def tidy(self) -> None:
        """Autovacuum does it."""

    async def scrub(self) -> None:
        def rewrite() -> None:
            with _readable_errors(), self._pool.connection() as connection:
                for table in _WITH_TEXT:
                    connection.execute(f"VACUUM FULL {table}".encode())

        await asyncio.to_thread(rewrite)

    async def close(self) -> None:
        for threads in (self._readers, self._writers):
            await asyncio.to_thread(threads.shutdown)
        await asyncio.to_thread(self._pool.close, 1)
