"""The PostgreSQL engine. Many processes may share a database; writers to a project queue on its row lock."""

import asyncio
import logging
import socket
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

import psycopg
from psycopg import conninfo, errors
from psycopg_pool import ConnectionPool, PoolTimeout

from sidecar.errors import Invalid, Unavailable
from sidecar.store import grouping
from sidecar.store.database import Tx, flush
from sidecar.store.postgres import formats, scrubbing
from sidecar.store.postgres.transaction import Connection, PostgresTx, readable_errors

T = TypeVar("T")

READERS = 4
# Enough that a thread is still free when the background loops and one project's requests are all waiting for that
# project's row lock.
WRITERS = 6
WAIT_SECONDS = 3
# Once the database is known to be down, fail fast instead of making every caller wait WAIT_SECONDS.
WAIT_WHILE_AWAY_SECONDS = 0.05

# Defaults that the URL can override. They detect an unreachable database host within about 30 seconds.
_CONNECTION = {"connect_timeout": "5", "keepalives_idle": "10", "keepalives_interval": "5", "tcp_user_timeout": "30000"}
_ALWAYS = {"client_encoding": "UTF8", "fallback_application_name": "agentmem"}
# Without prepared statements, since the best plan depends on the project's size.
_OPTIONS: dict[str, Any] = {"autocommit": True, "prepare_threshold": None}
# Timeouts, so that a server that hangs during a write cannot hold a project's row lock for ever.
_TIMEOUTS = "SET LOCAL idle_in_transaction_session_timeout = '20s'; SET LOCAL lock_timeout = '30s'"
_DEADLOCK_RETRIES = 3
_WRITING = "ISOLATION LEVEL READ COMMITTED"

logging.getLogger("psycopg.pool").setLevel(logging.ERROR)  # we already log the errors that an outage causes


class _OneFailed(Exception):
    """One write of a group raised the error that this holds."""


def _readable(error: Exception) -> Exception:
    try:
        with readable_errors():
            raise error
    except Exception as translated:
        return translated


class Postgres:
    def __init__(self, url: str) -> None:
        try:
            given = _CONNECTION | conninfo.conninfo_to_dict(url) | _ALWAYS
        except psycopg.ProgrammingError:
            raise Invalid("AGENTMEM_DATABASE_URL: must be like postgresql://user:password@host/database") from None
        self._url = conninfo.make_conninfo("", **given)
        self._pool: ConnectionPool[Connection] = ConnectionPool(
            self._url, kwargs=_OPTIONS, min_size=1, max_size=READERS + WRITERS, reconnect_timeout=2, open=False
        )
        # Separate thread pools, so that writers waiting for a row lock cannot starve the readers.
        self._readers, self._writers = ThreadPoolExecutor(READERS, "pg-read"), ThreadPoolExecutor(WRITERS, "pg-write")
        self._waiting: dict[str, deque[grouping.Waiting]] = {}
        self._committers: dict[str, asyncio.Task[None]] = {}
        self._busy_since: dict[Connection, float] = {}
        self._is_down = self._frozen = False

    async def open(self) -> "Postgres":
        await asyncio.to_thread(self._prepare)
        self._pool.open()
        return self

    def _connect(self, **options: Any) -> Connection:
        return psycopg.connect(self._url, **_OPTIONS, **options)

    def _prepare(self) -> None:
        try:
            with readable_errors(), self._connect(application_name=formats.STARTING) as connection:
                formats.prepare(connection)
        except psycopg.ProgrammingError as error:
            raise Unavailable(
                f"cannot set up PostgreSQL ({type(error).__name__}), and nothing was changed. AGENTMEM_DATABASE_URL "
                "must name a database of agentmem's own, in which it may create tables."
            ) from error

    def _begin(self, how: str) -> Connection:
        """Take a connection from the pool and start a transaction on it.

        After a database restart the pooled connections are dead. BEGIN is safe to retry, so keep trying until one
        works.
        """
        for _ in range(self._pool.max_size + 1):
            if self._frozen:
                raise errors.ConnectionTimeout
            try:
                connection = self._pool.getconn(WAIT_WHILE_AWAY_SECONDS if self._is_down else WAIT_SECONDS)
            except PoolTimeout:
                self._is_down = True
                raise
            self._busy_since[connection] = time.monotonic()
            try:
                formats.begin(connection, f"BEGIN {how}; {_TIMEOUTS}")
                self._is_down = False
                return connection
            except Exception:
                dead = connection.broken  # Any other failure, such as a wrong format, would only be repeated.
                self._give_back(connection)
                if not dead:
                    raise
        raise psycopg.OperationalError

    def _give_back(self, connection: Connection) -> None:
        try:
            with suppress(psycopg.OperationalError):  # the pool replaces a broken one
                connection.rollback()
        finally:
            del self._busy_since[connection]
            self._pool.putconn(connection)

    def _transact(self, how: str, work: Callable[[Tx], T], retries: int = _DEADLOCK_RETRIES) -> T:
        with readable_errors():
            connection = self._begin(how)
            try:
                result = work(tx := PostgresTx(connection))
                flush(tx)
                connection.commit()
                return result
            except errors.DeadlockDetected:
                if not retries:
                    raise
            finally:
                self._give_back(connection)
        return self._transact(how, work, retries - 1)

    async def read(self, work: Callable[[Tx], T]) -> T:
        how = "ISOLATION LEVEL REPEATABLE READ READ ONLY"
        return await asyncio.get_running_loop().run_in_executor(self._readers, self._transact, how, work)

    async def write(self, work: Callable[[Tx], T], project: str | None = None) -> T:
        loop = asyncio.get_running_loop()
        if project is None:
            return await loop.run_in_executor(self._writers, self._transact, _WRITING, work)
        done: asyncio.Future[T] = loop.create_future()
        self._waiting.setdefault(project, deque()).append((work, done))
        if project not in self._committers:
            self._committers[project] = asyncio.create_task(self._commit_waiting(project))
        return await done

    async def _commit_waiting(self, project: str) -> None:
        waiting, loop = self._waiting[project], asyncio.get_running_loop()
        try:
            while waiting:
                await grouping.gather(waiting)
                grouping.answer(await loop.run_in_executor(self._writers, self._commit_group, waiting))
        finally:
            del self._waiting[project], self._committers[project]

    def _commit_group(self, waiting: deque[grouping.Waiting]) -> list[grouping.Outcome]:
        """Commit a project's waiting writes together, since they would only queue on its row lock.

        A savepoint for each would cost two more round trips. So if a write fails, those before it are run again.
        A write that arrives later waits for the next group, so that it sees any change to the server's policy.
        """
        group, most = [waiting.popleft()], len(waiting) + 1
        outcomes: list[grouping.Outcome] = []
        refused: list[grouping.Outcome] = []

        def run(tx: Tx) -> None:
            outcomes.clear()
            deadline = time.monotonic() + grouping.GROUP_SECONDS
            for work, done in group:
                try:
                    outcomes.append((done, work(tx), None))
                except errors.DeadlockDetected:
                    raise
                except Exception as error:
                    raise _OneFailed(error) from None
                if len(group) < most and not refused and time.monotonic() < deadline:
                    group.append(waiting.popleft())

        while group:
            try:
                self._transact(_WRITING, run)
                return [*outcomes, *refused]
            except _OneFailed as failed:
                refused.append((group.pop(len(outcomes))[1], None, _readable(failed.args[0])))
            except Exception as error:
                return [*((done, None, error) for _, done in group), *refused]
        return refused

    async def space(self) -> tuple[float, float]:
        return await self.read(lambda tx: (tx.all("SELECT pg_database_size(current_database())")[0][0], float("nan")))

    async def tidy(self) -> None:
        """Detect a hung PostgreSQL server, and close the sockets in use so that their callers get an error.

        TCP keepalives miss a hung server, because its kernel still answers them. So when a transaction takes long, try
        a new connection: a slow server accepts it, and a hung one times out.
        """
        busy = self._busy_since.copy()
        if self._frozen or any(time.monotonic() - since > WAIT_SECONDS for since in busy.values()):
            self._frozen = await asyncio.to_thread(self._is_frozen)
            for connection in self._busy_since.copy() if self._frozen else ():
                with suppress(OSError, psycopg.Error), socket.socket(fileno=socket.dup(connection.fileno())) as line:
                    line.shutdown(socket.SHUT_RDWR)

    def _is_frozen(self) -> bool:
        try:
            self._connect().close()
        except psycopg.OperationalError as error:
            return isinstance(error, errors.ConnectionTimeout)
        return False

    async def scrub(self) -> None:
        def rewrite() -> None:
            with readable_errors(), self._connect() as connection:
                scrubbing.scrub(PostgresTx(connection))

        await asyncio.to_thread(rewrite)

    async def close(self) -> None:
        await asyncio.gather(*self._committers.values())
        for threads in (self._readers, self._writers):
            await asyncio.to_thread(threads.shutdown)
        await asyncio.to_thread(self._pool.close, 1)
