"""Makes a path ready to serve: creates, migrates or converts its file, or refuses it untouched."""

import getpass
import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path

from sidecar.memory.errors import Unavailable
from sidecar.store import migrations, original
from sidecar.store.database import Tx
from sidecar.store.sqlite import LOCK_WAIT_SECONDS, TYPES, SqliteTx, connect, readable_errors, transaction
from sidecar.telemetry import log

APPLICATION_ID = int.from_bytes(b"Amem")
ORIGINAL = -1


def prepare(path: Path, *, keep_copy: bool = True) -> None:
    with readable_errors(path):
        try:
            _create(path)
            version = inspect(path)
            if not os.access(path, os.W_OK) or not os.access(path.parent, os.W_OK):
                raise PermissionError(0, "Permission denied")
            _make_private(path)
            if version != migrations.LATEST:
                _upgrade(path, keep_copy)
        except OSError as error:
            user = f"user id {os.getuid()}" if hasattr(os, "getuid") else getpass.getuser()
            raise Unavailable(
                f"cannot write {path} as {user}: {error.strerror}. Give that user the folder, or set AGENTMEM_DB_PATH."
            ) from error
        _use_wal(path)


def _create(path: Path) -> None:
    if path.is_dir():
        raise Unavailable(f"{path} is a folder; AGENTMEM_DB_PATH must name a file, such as {path / 'memory.db'}")
    if not path.exists():
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.touch(0o600)


def _make_private(path: Path) -> None:
    for file in (path, *(path.with_name(path.name + suffix) for suffix in ("-wal", "-shm"))):
        try:
            if file.stat().st_mode & 0o077:
                file.chmod(0o600)
        except FileNotFoundError:
            continue
        except PermissionError:
            log.warning("database_not_private", path=str(file), remedy="chown it to this user")


def open_readonly(path: Path, *, immutable: bool | None = None) -> sqlite3.Connection:
    """A plain read-only connection would leave -wal and -shm files beside a file that is not in use."""
    if immutable is None:
        immutable = not any(path.with_name(path.name + suffix).exists() for suffix in ("-wal", "-journal"))
    uri = f"{path.resolve().as_uri()}?{'immutable=1' if immutable else 'mode=ro'}"
    return sqlite3.connect(uri, uri=True, timeout=LOCK_WAIT_SECONDS, isolation_level=None)


@contextmanager
def reading(path: Path) -> Iterator[Tx]:
    """A snapshot of a file that is not ours to change."""
    with readable_errors(path), closing(open_readonly(path)) as connection, transaction(connection) as tx:
        connection.text_factory = lambda data: data.decode(errors="replace")
        yield tx


def inspect(path: Path) -> int:
    """The file's format version: 0 if it is empty, or ORIGINAL."""
    try:
        with closing(open_readonly(path)) as connection, transaction(connection) as tx:
            return _version(tx, path)
    except sqlite3.DatabaseError:
        # Another process may have begun to create it under our unlocked read.
        with closing(open_readonly(path, immutable=False)) as connection, transaction(connection) as tx:
            return _version(tx, path)


def _version(tx: Tx, path: Path) -> int:
    [(application,)], [(version,)] = tx.all("PRAGMA application_id"), tx.all("PRAGMA user_version")
    empty = not tx.all("SELECT 1 FROM sqlite_master LIMIT 1")
    if application == APPLICATION_ID:
        migrations.refuse_newer(version, path)
        return int(version)
    if empty and not application and not version:
        return 0
    if version <= 1 and original.recognised(tx):
        return ORIGINAL
    raise Unavailable(
        f"{path} is not an agentmem database, or is from a newer version. It was left as it is: "
        "point AGENTMEM_DB_PATH at another file."
    )


def _use_wal(path: Path) -> None:
    # Switching the journal ignores the busy timeout, so processes that start together must retry.
    with closing(connect(path)) as connection:
        for attempts_left in range(200, -1, -1):
            try:
                connection.execute("PRAGMA journal_mode=WAL")
                return
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or not attempts_left:
                    raise
                time.sleep(0.05)


def _upgrade(path: Path, keep_copy: bool) -> None:
    _use_wal(path)
    with closing(connect(path)) as connection, transaction(connection, "BEGIN IMMEDIATE") as tx:
        version = _version(tx, path)  # again, now that no other process can change it
        if version == migrations.LATEST:
            return
        if version and keep_copy:
            label = "original" if version == ORIGINAL else f"format-{version}"
            saved = path.with_name(f"{path.name}.{label}-{stamp()}.bak")
            copy(path, saved)
            log.warning("database_upgrading", saved_copy=str(saved))
        if version == ORIGINAL:
            connection.text_factory = lambda data: data.decode(errors="replace")
            original.convert(SqliteTx(connection), TYPES)
        else:
            migrations.apply(tx, version, TYPES)
        tx.run(f"PRAGMA application_id={APPLICATION_ID}")
        tx.run(f"PRAGMA user_version={migrations.LATEST}")


def stamp() -> str:
    """The time, for a file's name."""
    return datetime.now(UTC).strftime("%Y%m%dT%H%M%S.%f")[:-3] + "Z"


def copy(source: Path, target: Path) -> None:
    """A consistent, private copy in one file: written aside, synced, then renamed."""
    aside = target.with_name(f".{target.name}.{os.getpid()}.part")
    aside.touch(0o600)
    try:
        with closing(open_readonly(source, immutable=False)) as reader, closing(connect(aside)) as writer:
            reader.backup(writer)
            writer.execute("PRAGMA journal_mode=DELETE")
        aside.replace(target)
    finally:
        aside.unlink(missing_ok=True)
