"""Copies a whole SQLite installation into an empty PostgreSQL database, and checks the copy before committing it."""

import hashlib
from collections.abc import Iterator
from pathlib import Path

from sidecar.errors import Invalid, Problem
from sidecar.store.database import Row, Tx, slots
from sidecar.store.sqlite import database_file
from sidecar.store.sqlite.engine import table_names

_PAGE = 200


def _checksum(rows: list[Row]) -> int:
    """A checksum that does not depend on the order of the rows."""
    return sum(int.from_bytes(hashlib.sha256(repr(row).encode()).digest()) for row in rows)


def _source_pages(source: Tx, table: str, columns: str) -> Iterator[list[Row]]:
    last = -1
    while rows := source.all(
        f"SELECT rowid, {columns} FROM {table} WHERE rowid > ? ORDER BY rowid LIMIT ?", [last, _PAGE]
    ):
        last = rows[-1][0]
        yield [row[1:] for row in rows]


def _copied_checksum(target: Tx, table: str, columns: str) -> int:
    total = 0
    target.run(f"DECLARE copied CURSOR FOR SELECT {columns} FROM {table}")
    while rows := target.all(f"FETCH {_PAGE} FROM copied"):
        total += _checksum(rows)
    target.run("CLOSE copied")
    return total


def copy_into(target: Tx, path: Path) -> dict[str, int]:
    """Return how many rows each table has."""
    if not path.is_file():
        raise Invalid(f"there is no database at {path}; check AGENTMEM_DB_PATH")
    database_file.prepare(path)
    counts = dict.fromkeys(table_names(), 0)
    if any(target.all(f"SELECT 1 FROM {table} LIMIT 1") for table in counts):
        raise Invalid("the PostgreSQL database already holds data; nothing was copied")
    with database_file.reading_alone(path) as source:
        for table in counts:
            names = [name for (name,) in source.all("SELECT name FROM pragma_table_info(?)", [table])]
            columns, expected = ", ".join(names), 0
            for rows in _source_pages(source, table, columns):
                target.many(f"INSERT INTO {table} ({columns}) VALUES ({slots(names)})", rows)
                counts[table] += len(rows)
                expected += _checksum(rows)
            if _copied_checksum(target, table, columns) != expected:
                raise Problem(f"the copy of the table {table} differs from its source; nothing was copied")
            # Continue each sequence from SQLite's last value: cursors and caches rely on no number being reused.
            for (last,) in source.all("SELECT seq FROM sqlite_sequence WHERE name = ? AND seq > 0", [table]):
                target.all("SELECT setval(pg_get_serial_sequence(?, ?), ?)", [table, names[0], last])
    return counts
