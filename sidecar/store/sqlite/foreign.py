"""Reads another program's SQLite file, without writing to it or beside it."""

import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from sidecar.errors import Invalid, Unavailable
from sidecar.text.values import Json

_LOGS = ("-wal", "-journal")
_ATTEMPTS = 5
_WAL_HEADER_BYTES = 32


class Tables:
    """Table names go into the SQL as they are, so they must come from our code and never from the file."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def has(self, table: str, *columns: str) -> bool:
        sql = "SELECT c.name FROM sqlite_master t, pragma_table_info(t.name) c WHERE t.type = 'table' AND t.name = ?"
        present = {name for (name,) in self._connection.execute(sql, [table])}
        return bool(present) and present.issuperset(columns)

    def rows(self, table: str) -> Iterator[Json]:
        """In the order written. A table that the file lacks has none."""
        if self.has(table):
            cursor = self._connection.execute(f'SELECT * FROM "{table}" ORDER BY rowid')
            names = [column[0] for column in cursor.description]
            yield from (dict(zip(names, row, strict=True)) for row in cursor)


@contextmanager
def reading(path: Path) -> Iterator[Tables]:
    """Even a read-only connection writes a -shm file to read a log. So a file that has a log is read from a copy."""
    real = path.resolve()
    try:
        with ExitStack() as stack:
            uri = f"{real.as_uri()}?immutable=1"
            if any(Path(f"{real}{suffix}").exists() for suffix in _LOGS):
                uri = _copy(real, Path(stack.enter_context(tempfile.TemporaryDirectory()))).as_uri()
            connection = stack.enter_context(closing(sqlite3.connect(uri, uri=True)))
            connection.text_factory = lambda data: data.decode(errors="replace")
            yield Tables(connection)
    except sqlite3.Error as error:
        raise Invalid(f"{path} is damaged, or changed while it was read ({error}). Nothing was imported.") from None


def _copy(path: Path, folder: Path) -> Path:
    for attempt in range(_ATTEMPTS):
        before, copy = _generation(path), folder / f"{attempt}.db"
        shutil.copyfile(path, copy)
        for suffix in _LOGS:
            with suppress(FileNotFoundError):
                shutil.copyfile(f"{path}{suffix}", f"{copy}{suffix}")
        if _generation(path) == before:
            return copy
        copy.unlink()
    raise Unavailable(f"{path} kept changing while it was read; stop the program that writes it, and import again")


def _generation(path: Path) -> bytes | int:
    """A value that changes if a copy made meanwhile could be inconsistent.

    A WAL only grows until it is restarted, which changes its header. Until then it holds every page that was changed.
    """
    with suppress(FileNotFoundError), open(f"{path}-wal", "rb") as log:
        if header := log.read(_WAL_HEADER_BYTES):
            return header
    return path.stat().st_mtime_ns
