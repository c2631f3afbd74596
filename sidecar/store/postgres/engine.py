"""The PostgreSQL engine. Any number of processes may share one database; a project's row orders its writers."""

import asyncio
import logging
import socket
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from typing import Any, TypeVar
from weakref import WeakValueDictionary

import psycopg
from psycopg import conninfo, errors
from psycopg_pool import ConnectionPool, PoolTimeout

from sidecar.errors import Invalid, Unavailable
from sidecar.store.database import Tx
from sidecar.store.postgres import formats, scrubbing
from sidecar.store.postgres.transaction import Connection, PostgresTx, readable_errors

T = TypeVar("T")

READERS = 4
# More than the background loops and one project's requests can leave waiting for that project's row.
WRITERS = 6
WAIT_SECONDS = 3
# Once the database is known to be away, callers are told so at once instead of queueing for that wait.
WAIT_WHILE_AWAY_SECONDS = 0.05

# Unless the URL says otherwise. With these, a database whose machine vanishes is noticed in half a minute.
_CONNECTION = {"connect_timeout": "5", "keepalives_idle": "10", "keepalives_interval": "5", "tcp_user_timeout": "30000"}
_ALWAYS = {"client_encoding": "UTF8", "fallback_application_name": "agentmem"}
# Without prepared statements, since the best plan depends on the project's size.
_OPTIONS: dict[str, Any] = {"autocommit": True, "prepare_threshold": None}
# A replica that freezes in a write must not keep its project's row from the others.
_PATIENCE = "SET LOCAL idle_in_transaction_session_timeout = '20s'; SET LOCAL lock_timeout = '30s'"
_DEADLOCK_RETRIES = 3

logging.getLogger("psycopg.pool").setLevel(logging.ERROR)  # an outage reaches our log as the errors that it causes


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
        # Apart, so that writers who wait for a project's row cannot use up the readers.
        self._readers, self._writers = ThreadPoolExecutor(READERS, "pg-read"), ThreadPoolExecutor(WRITERS, "pg-write")
        self._projects: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._busy_since: dict[Connection, float] = {}
        self._away = self._frozen = False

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
        """After a restart of the database, the pool is full of dead connections. BEGIN finds that out safely."""
        for _ in range(self._pool.max_size + 1):
            if self._frozen:
                raise errors.ConnectionTimeout
            try:
                connection = self._pool.getconn(WAIT_WHILE_AWAY_SECONDS if self._away else WAIT_SECONDS)
            except PoolTimeout:
                self._away = True
                raise
            self._busy_since[connection] = time.monotonic()
            try:
                formats.begin(connection, f"BEGIN {how}; {_PATIENCE}")
                self._away = False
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
                result = work(PostgresTx(connection))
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
        how = "ISOLATION LEVEL READ COMMITTED"
        async with self._projects.setdefault(project, asyncio.Lock()) if project else nullcontext():
            return await asyncio.get_running_loop().run_in_executor(self._writers, self._transact, how, work)

    async def space(self) -> tuple[float, float]:
        return await self.read(lambda tx: (tx.all("SELECT pg_database_size(current_database())")[0][0], float("nan")))

    async def tidy(self) -> None:
        """Notice a frozen server, whose kernel keeps the connections alive. A merely slow one takes new ones."""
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
        for threads in (self._readers, self._writers):
            await asyncio.to_thread(threads.shutdown)
        await asyncio.to_thread(self._pool.close, 1)
