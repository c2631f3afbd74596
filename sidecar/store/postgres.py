"""The PostgreSQL engine. Any number of processes may share one database; a project's row orders its writers."""

import asyncio
import logging
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, TypeVar

import psycopg
from psycopg import conninfo, errors
from psycopg_pool import ConnectionPool, PoolTimeout

from sidecar.memory.errors import DiskFull, Invalid, Unavailable
from sidecar.store import migrations
from sidecar.store.database import Row, Tx

T = TypeVar("T")

TYPES = {"serial": "BIGSERIAL PRIMARY KEY", "blob": "BYTEA", "bytewise": 'TEXT COLLATE "C"'}
READERS = 4
WRITERS = 4
WAIT_SECONDS = 3
# Once the database is known to be away, callers are told so at once instead of queueing for that wait.
WAIT_WHILE_AWAY_SECONDS = 0.05

_MIGRATING = int.from_bytes(b"agentmem")
# Unless the URL says otherwise. With these, a database whose machine vanishes is noticed in half a minute.
_CONNECTION = {"connect_timeout": "5", "keepalives_idle": "10", "keepalives_interval": "5", "tcp_user_timeout": "30000"}
# A replica that freezes in a write must not keep its project's row from the others.
_LET_GO = "SET LOCAL idle_in_transaction_session_timeout = '60s'"
_SCRUB_WAIT_SECONDS = 30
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
    except errors.DiskFull as error:
        raise DiskFull("PostgreSQL's disk is full; nothing was stored. Free space and retry.") from error
    except (psycopg.OperationalError, errors.ReadOnlySqlTransaction, errors.IdleInTransactionSessionTimeout) as error:
        reason = f"PostgreSQL is not available ({type(error).__name__}); retry, or check AGENTMEM_DATABASE_URL"
        raise Unavailable(reason, retry_after=1) from error


def _outlast_older_transactions(tx: Tx) -> None:
    """A rewrite keeps every deleted row that some transaction might still see."""
    [(mark,)], deadline = tx.all("SELECT pg_current_xact_id()::xid::text"), time.monotonic() + _SCRUB_WAIT_SECONDS
    older = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND age(backend_xmin) > age(?::xid)"
    while tx.all(older, [mark]):
        if time.monotonic() > deadline:
            raise Unavailable("a long transaction, such as pg_dump, can still see the erased rows; retry after it")
        time.sleep(0.05)


class Postgres:
    def __init__(self, url: str) -> None:
        # Without prepared statements, since the best plan depends on the project's size.
        self._options: dict[str, Any] = {"autocommit": True, "prepare_threshold": None}
        try:
            self._url = conninfo.make_conninfo(
                "", **_CONNECTION | conninfo.conninfo_to_dict(url) | {"client_encoding": "UTF8"}
            )
        except psycopg.ProgrammingError:
            raise Invalid("AGENTMEM_DATABASE_URL: must be like postgresql://user:password@host/database") from None
        self._away = False
        self._pool: ConnectionPool[psycopg.Connection[Row]] = ConnectionPool(
            self._url,
            kwargs=self._options,
            min_size=1,
            max_size=READERS + WRITERS + 1,  # one for a scrub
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
                if tx.all("SHOW server_encoding") != [("UTF8",)]:
                    raise Invalid("AGENTMEM_DATABASE_URL must name a database that was created with ENCODING 'UTF8'")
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
        for _ in range(self._pool.max_size + 1):
            try:
                connection = self._pool.getconn(WAIT_WHILE_AWAY_SECONDS if self._away else WAIT_SECONDS)
            except PoolTimeout:
                self._away = True
                raise
            try:
                connection.execute(f"BEGIN {how}; {_LET_GO}".encode())
                self._away = False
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
            except errors.DeadlockDetected:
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
                _outlast_older_transactions(PostgresTx(connection))
                for table in _WITH_TEXT:
                    connection.execute(f"VACUUM FULL {table}".encode())

        await asyncio.to_thread(rewrite)

    async def close(self) -> None:
        for threads in (self._readers, self._writers):
            await asyncio.to_thread(threads.shutdown)
        await asyncio.to_thread(self._pool.close, 1)
