"""Runs the shared SQL on a PostgreSQL connection, and translates psycopg's errors into agentmem's."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, Final

import psycopg
from psycopg import errors

from sidecar.errors import DiskFull, Invalid, Unavailable
from sidecar.store.database import CachedRow, Row

Connection = psycopg.Connection[Row]


@lru_cache(maxsize=512)
def _placeholders(sql: str) -> bytes:
    return sql.replace("%", "%%").replace("?", "%s").encode()


class PostgresTx:
    engine: Final = "postgres"

    def __init__(self, connection: Connection) -> None:
        self._cursor = connection.cursor()
        self.cache: dict[str, CachedRow] = {}

    def all(self, sql: str, params: Sequence[Any] = ()) -> list[Row]:
        return self._cursor.execute(_placeholders(sql), list(params)).fetchall()

    def run(self, sql: str, params: Sequence[Any] = ()) -> int:
        return self._cursor.execute(_placeholders(sql), list(params)).rowcount

    def many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        self._cursor.executemany(_placeholders(sql), [list(row) for row in rows])

    def script(self, sql: str) -> None:
        # Without parameters the driver sends the text as it is, and the server finds where each statement ends.
        self._cursor.execute(sql.encode())


@contextmanager
def readable_errors() -> Iterator[None]:
    """The driver's own messages are left out, since they may hold the URL or a row."""
    try:
        yield
    except errors.DiskFull as error:
        raise DiskFull("PostgreSQL's disk is full; nothing was stored. Free space and retry.") from error
    except errors.ProgramLimitExceeded as error:
        where = error.diag.constraint_name or "an index"
        raise Invalid(f"an id or name is too long for {where} in PostgreSQL; nothing was stored") from error
    except errors.LockNotAvailable as error:
        raise Unavailable("another PostgreSQL session is holding what this needs; retry", retry_after=1) from error
    except (psycopg.OperationalError, errors.ReadOnlySqlTransaction, errors.IdleInTransactionSessionTimeout) as error:
        # The server's reason for turning a connection away names at most a role or a database.
        refusal = str(error).partition("FATAL:")[2].strip().partition("\n")[0] if not error.sqlstate else ""
        reason = f"PostgreSQL is not available ({refusal or type(error).__name__})"
        raise Unavailable(f"{reason}; retry, or check AGENTMEM_DATABASE_URL", retry_after=1) from error
