"""Copies of the SQLite file, made and put back while it may be in use."""

import sqlite3
from contextlib import closing
from pathlib import Path

from sidecar.memory import time
from sidecar.memory.caller import EVERY_PROJECT, LOCAL
from sidecar.memory.errors import Invalid, Unavailable
from sidecar.store import audit, sqlite_file
from sidecar.store.sqlite import connect, readable_errors, transaction

_COMPANIONS = ("", "-wal", "-shm")


def back_up(database: Path, target: Path) -> Path:
    if not database.is_file():
        raise Invalid(f"there is no database at {database}; check AGENTMEM_DB_PATH")
    if target.is_dir():
        target /= f"{database.stem}-{sqlite_file.stamp()}.db"
    if target.exists() and (target.samefile(database) or not _is_ours(target)):
        raise Invalid(f"{target} is not an earlier backup, so it will not be overwritten")
    with readable_errors(database):
        sqlite_file.copy(database, target)
    return target


def note_backup(database: Path) -> None:
    """A backup holds everyone's private memories, so making one is audited."""
    if sqlite_file.inspect(database) > 0:
        _audit(database, "backup")


def restore(source: Path, database: Path) -> Path | None:
    """Replace the database with a checked backup. Return where the old one is kept."""
    if not source.is_file():
        raise Invalid(f"there is no file {source}")
    _check(source)
    database.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    ready = database.with_name(f".{database.name}.restoring")
    try:
        sqlite_file.copy(source, ready)
        sqlite_file.prepare(ready, keep_copy=False)
        with closing(connect(ready)) as connection:
            # A running server must not take what it has cached for what is in this file.
            connection.execute("UPDATE projects SET epoch = ?", [time.now()])
        _audit(ready, "restore")
        kept = _set_aside(database)
        database.touch(0o600)
        with readable_errors(database), closing(connect(ready)) as reader, closing(connect(database)) as writer:
            reader.backup(writer)
        return kept
    finally:
        for suffix in _COMPANIONS:
            ready.with_name(ready.name + suffix).unlink(missing_ok=True)


def _audit(database: Path, action: str) -> None:
    with readable_errors(database), closing(connect(database)) as db, transaction(db, "BEGIN IMMEDIATE") as tx:
        audit.record(tx, EVERY_PROJECT, LOCAL, action, {})


def _check(source: Path) -> None:
    try:
        with sqlite_file.reading(source) as tx:
            faults = tx.all("PRAGMA integrity_check(1)")
        version = sqlite_file.inspect(source)
    except Unavailable as problem:
        raise Invalid(f"nothing was restored: {problem.message.partition(' It was left')[0]}") from None
    if faults != [("ok",)] or not version:
        raise Invalid(f"nothing was restored: {source} is {'damaged' if version else 'empty'}")


def _is_ours(path: Path) -> bool:
    try:
        return sqlite_file.inspect(path) >= 0
    except (Unavailable, sqlite3.DatabaseError):
        return False


def _set_aside(database: Path) -> Path | None:
    if not database.exists():
        return None
    kept = database.with_name(f"{database.name}.replaced-{sqlite_file.stamp()}.bak")
    try:
        sqlite_file.copy(database, kept)
    except sqlite3.OperationalError:  # such as a full disk
        with readable_errors(database):
            raise
    except sqlite3.DatabaseError:  # too damaged to be read, so it moves as it is
        for suffix in _COMPANIONS:
            if (file := database.with_name(database.name + suffix)).exists():
                file.rename(kept.with_name(kept.name + suffix))
    return kept
