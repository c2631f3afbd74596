"""Prepares the SQLite file for use: creates, migrates or converts it, or raises without changing it."""

import errno
import getpass
import os
import random
import secrets
import shutil
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from sidecar.errors import DiskFull, Unavailable
from sidecar.store import migrations
from sidecar.store.database import Tx
from sidecar.store.sqlite import legacy_import
from sidecar.store.sqlite.engine import LOCK_WAIT_SECONDS, SqliteTx, connect, readable_errors, transaction
from sidecar.telemetry import log

APPLICATION_ID = int.from_bytes(b"Amem")
# The format version that stands for a database of the original `agentmem` tool; see legacy_import.py.
ORIGINAL = -1
# With less than this free, a failure to write is put down to a full disk.
_MIN_FREE_BYTES = 2**20
_POLL_SECONDS = 0.05


def prepare(path: Path, *, scratch: bool = False) -> None:
    """Create or upgrade the database. A `scratch` file is a temporary copy, so it gets no .bak or marker file."""
    with readable_errors(path):
        try:
            with _reporting_full_disk(path):
                _create(path)
                version = _inspect_when_free(path)
                if not os.access(path, os.W_OK) or not os.access(path.parent, os.W_OK):
                    raise PermissionError(0, "Permission denied")
                _make_private(path)
                if version != migrations.LATEST:
                    _upgrade_when_alone(path, keep_copy=not scratch)
                _use_wal(path)
            if not scratch:
                with suppress(OSError):
                    _marker_file(path).touch(0o600)
        except OSError as error:
            user = f"user id {os.getuid()}" if hasattr(os, "getuid") else getpass.getuser()
            raise Unavailable(
                f"cannot write {path} as {user}: {error.strerror}. Give that user the folder, or set AGENTMEM_DB_PATH."
            ) from error


def verify(path: Path) -> None:
    """Refuse a file that is damaged anywhere. It reads every page, which is too slow for each command."""
    with readable_errors(path), _reporting_full_disk(path), closing(open_readonly(path, immutable=False)) as connection:
        _check_pages(connection)


def verify_before_serving(path: Path) -> None:
    """Verify a file in the latest format. An older file is skipped, because its upgrade verifies it.

    Reading all of an older file here would keep it open so long that another starting process would mistake this one
    for an older server, and refuse to upgrade the file.
    """
    if path.is_file() and path.stat().st_size:
        with readable_errors(path), _reporting_full_disk(path):
            current = _inspect_when_free(path) == migrations.LATEST
        if current:
            verify(path)


def _check_pages(connection: sqlite3.Connection) -> None:
    [(verdict,)] = connection.execute("PRAGMA quick_check(1)")
    if verdict != "ok":
        raise _damage(verdict.splitlines()[-1])


def _is_busy(error: sqlite3.OperationalError) -> bool:
    return error.sqlite_errorcode & 0xFF == sqlite3.SQLITE_BUSY


def _damage(reason: str) -> sqlite3.DatabaseError:
    """Build an SQLITE_CORRUPT error for damage that we detect ourselves, so that it is handled like SQLite's."""
    error = sqlite3.DatabaseError(reason)
    error.sqlite_errorcode = sqlite3.SQLITE_CORRUPT
    return error


@contextmanager
def _reporting_full_disk(path: Path) -> Iterator[None]:
    """Turn out-of-space errors into DiskFull. SQLite reports no room for a -shm file as a plain I/O error."""
    try:
        yield
    except (OSError, sqlite3.OperationalError) as error:
        if isinstance(error, OSError):
            full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        else:
            code = error.sqlite_errorcode & 0xFF
            unclear = code in (sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN)
            full = code == sqlite3.SQLITE_FULL or (unclear and shutil.disk_usage(path.parent).free < _MIN_FREE_BYTES)
        if full:
            raise DiskFull(f"cannot write {path}: its disk is full. Free space and retry.") from error
        raise


def _beside(path: Path, suffix: str) -> Path:
    return path.with_name(path.name + suffix)


def with_companions(path: Path) -> list[Path]:
    """The database file and its -wal and -shm files, leaving out any that do not exist."""
    return [file for suffix in ("", "-wal", "-shm") if (file := _beside(path, suffix)).exists()]


@contextmanager
def _temporary_file(target: Path) -> Iterator[Path]:
    """Yield a private temporary file next to `target`, and delete it afterwards unless it was renamed."""
    aside = target.with_name(f".{target.name}.{secrets.token_hex(4)}.part")
    try:
        aside.touch(0o600)
        yield aside
    finally:
        remove(aside)


def remove(path: Path) -> None:
    """Delete a scratch database, with any journal or log that SQLite would apply to the next file of that name."""
    for suffix in ("-journal", "-wal", "-shm", ""):
        _beside(path, suffix).unlink(missing_ok=True)


def _sync_folder(folder: Path) -> None:
    """Sync the folder so that a new or renamed file survives a power loss. Not every system allows this."""
    with suppress(OSError):
        handle = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)


def _marker_file(path: Path) -> Path:
    """A marker file that records that a database existed here, to tell a truncated database from a new file."""
    path = path.resolve()
    return path.with_name(f".{path.name}.used")


def _create(path: Path) -> None:
    """Create the database if it is missing. It is built in a temporary file, so nobody sees it half made."""
    if path.is_dir():
        raise Unavailable(f"{path} is a folder; AGENTMEM_DB_PATH must name a file, such as {path / 'memory.db'}")
    path = path.resolve()
    # Check for the WAL before the file. In the other order, another process could create both between the two checks,
    # and we would report a WAL without its database.
    has_log = _beside(path, "-wal").exists()
    was_used = has_log or _marker_file(path).exists()
    if path.exists():
        if not was_used and not path.stat().st_size:  # such as one from mktemp
            _make_private(path)
            _use_wal(path)
        return
    if has_log:
        raise Unavailable(
            f"{path} is missing, but its log {path.name}-wal is there, and was left as it is. Put the file back, "
            "run `agentmem restore BACKUP`, or delete the log to start with no memories."
        )
    if was_used:
        log.warning("database_missing", path=str(path), effect="starting with no memories", remedy="agentmem restore")
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with _temporary_file(path) as new:
        with closing(connect(new)) as connection:
            with transaction(connection) as tx:
                migrations.create(tx)
                _mark_as_latest(tx)
            connection.execute("PRAGMA journal_mode=WAL")
        try:
            os.link(new, path)  # unlike a rename, it cannot replace what another process has just made
        except OSError:  # another process created it first, or this file system has no hard links
            if not path.exists():
                new.rename(path)
    _sync_folder(path.parent)


def _make_private(path: Path) -> None:
    for file in with_companions(path):
        try:
            if file.stat().st_mode & 0o077:
                file.chmod(0o600)
        except FileNotFoundError:
            continue
        except PermissionError:
            log.warning("database_not_private", path=str(file), remedy="chown it to this user")


def open_readonly(path: Path, *, immutable: bool | None = None) -> sqlite3.Connection:
    """Open a file read-only. By default it is opened as immutable unless it has a WAL or a journal.

    A plain read-only connection would leave -wal and -shm files beside a file that is not in use.
    """
    # SQLite takes a file of one byte or none for a new database, and deletes the log beside it.
    if path.is_file() and path.stat().st_size <= 1:
        raise _damage("the file is empty")
    if immutable is None:
        immutable = not any(_beside(path, suffix).exists() for suffix in ("-wal", "-journal"))
    uri = f"{path.resolve().as_uri()}?{'immutable=1' if immutable else 'mode=ro'}"
    return sqlite3.connect(uri, uri=True, timeout=LOCK_WAIT_SECONDS, isolation_level=None)


@contextmanager
def reading(path: Path) -> Iterator[Tx]:
    """A read-only transaction on a file that must not be changed, such as a backup."""
    with readable_errors(path), closing(open_readonly(path)) as connection, transaction(connection) as tx:
        connection.text_factory = lambda data: data.decode(errors="replace")
        yield tx


def _lock_out_others(connection: sqlite3.Connection) -> bool:
    """Keep every other process out of the file until `connection` closes. False if one has it open.

    In WAL mode even an idle connection holds a shared lock, so this finds a running server of any version.
    """
    connection.execute("PRAGMA locking_mode=EXCLUSIVE")
    try:
        connection.execute("BEGIN EXCLUSIVE")
    except sqlite3.OperationalError as error:
        if _is_busy(error):
            return False
        raise
    connection.execute("COMMIT")
    return True


@contextmanager
def reading_alone(path: Path) -> Iterator[Tx]:
    """Read the file under an exclusive lock. Raises if another process has it open."""
    with readable_errors(path), closing(sqlite3.connect(path, timeout=1, isolation_level=None)) as connection:
        if not _lock_out_others(connection):
            raise Unavailable(f"{path} is in use, and later writes would be left behind; stop the server first")
        yield SqliteTx(connection)


def refuse_if_older_and_in_use(path: Path) -> None:
    """Call before replacing a file, since the process that has it open may not understand the latest format."""
    try:
        version = inspect(path)
    except (Unavailable, sqlite3.DatabaseError):  # It is missing, damaged, newer or not ours.
        return
    if 0 < version < migrations.LATEST:
        with readable_errors(path), closing(sqlite3.connect(path, timeout=1, isolation_level=None)) as connection:
            if not _lock_out_others(connection):
                raise migrations.in_use(path, "another process")


def inspect(path: Path) -> int:
    """The file's format version: 0 if it has no tables, or ORIGINAL for a database of the original tool."""
    try:
        with closing(open_readonly(path)) as connection, transaction(connection) as tx:
            return _version(tx, path)
    except sqlite3.DatabaseError:
        # An immutable read takes no locks, so another process's write can look like damage. Retry with locks.
        with closing(open_readonly(path, immutable=False)) as connection, transaction(connection) as tx:
            return _version(tx, path)


def _inspect_when_free(path: Path) -> int:
    """Like `inspect`, but wait as long as the file is locked, since another process may be upgrading it."""
    while True:
        try:
            return inspect(path)
        except sqlite3.OperationalError as error:
            if not _is_busy(error):
                raise
            log.warning("database_locked", path=str(path), effect="waiting for the process that holds it")


def _version(tx: Tx, path: Path) -> int:
    [(application,)], [(version,)] = tx.all("PRAGMA application_id"), tx.all("PRAGMA user_version")
    empty = not tx.all("SELECT 1 FROM sqlite_master LIMIT 1")
    if application == APPLICATION_ID:
        migrations.refuse_newer(version, path)
        return int(version)
    if empty and not application and not version:
        return 0
    if version <= 1 and legacy_import.recognised(tx):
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
                if not _is_busy(error) or not attempts_left:
                    raise
                time.sleep(_POLL_SECONDS)


def _upgrade_when_alone(path: Path, keep_copy: bool) -> None:
    """Upgrade the file once no other process has it open, unless another has upgraded it by then."""
    # Attempts are counted, not seconds, so that time spent behind another process's upgrade does not use them up.
    for _ in range(int(migrations.WAIT_SECONDS / _POLL_SECONDS)):
        with _exclusive_connection(path) as connection:
            if connection:
                _upgrade(connection, path, keep_copy)
                return
        # Sleep for a random time, or processes that start together could keep blocking each other in step.
        time.sleep(random.uniform(0, 2 * _POLL_SECONDS))
        if _inspect_when_free(path) == migrations.LATEST:
            return
    raise migrations.in_use(path, "another process")


@contextmanager
def _exclusive_connection(path: Path) -> Iterator[sqlite3.Connection | None]:
    """A connection that has the file to itself, or None if another process has it open."""
    try:
        _use_wal(path)  # A kill would otherwise leave a journal that `inspect`, being read-only, cannot roll back.
        connection = connect(path)
    except sqlite3.OperationalError as error:
        if not _is_busy(error):
            raise
        yield None
        return
    with closing(connection):
        # Fail at once: a connection that waits for the lock keeps the file open, which blocks the other processes.
        connection.execute("PRAGMA busy_timeout=0")
        yield connection if _lock_out_others(connection) else None


def _upgrade(connection: sqlite3.Connection, path: Path, keep_copy: bool) -> None:
    """All steps are one transaction. An upgrade that fails leaves no .bak, so retries cannot fill the disk."""
    version = _version(SqliteTx(connection), path)  # again, now that no other process can change it
    if version == migrations.LATEST:
        return
    _check_pages(connection)
    # The copy has a fixed name until the upgrade succeeds, so that one left by a killed process is overwritten at the
    # next start.
    pending = path.with_name(f".{path.name}.before-upgrade")
    saved = _beside(path, f".{'original' if version == ORIGINAL else f'format-{version}'}-{stamp()}.bak")
    keep_copy = keep_copy and version != 0
    try:
        if keep_copy:
            log.warning("database_upgrading", saved_copy=str(saved))
            remove(pending)
            _copy_pages(connection, pending)
        with transaction(connection, "BEGIN IMMEDIATE") as tx:
            if version == ORIGINAL:
                connection.text_factory = lambda data: data.decode(errors="replace")
                legacy_import.convert(tx)
            else:
                migrations.upgrade(tx, version, lambda: readable_errors(path))
            _mark_as_latest(tx)
            if keep_copy:  # Before the commit, so that a kill cannot leave an upgraded file without its .bak.
                pending.replace(saved)
                _sync_folder(path.parent)
    except Exception:
        remove(pending)
        remove(saved)
        raise


def _mark_as_latest(tx: Tx) -> None:
    tx.run(f"PRAGMA application_id={APPLICATION_ID}")
    tx.run(f"PRAGMA user_version={migrations.LATEST}")


def stamp() -> str:
    """The time, for a file's name."""
    return datetime.now(UTC).strftime("%Y%m%dT%H%M%S.%f")[:-3] + "Z"


def copy(source: Path, target: Path) -> None:
    """A consistent, private copy in one file: written aside, synced, then renamed."""
    with closing(open_readonly(source, immutable=False)) as reader:
        with _reporting_full_disk(source):
            reader.execute("PRAGMA schema_version")  # the first read makes the -shm file, on the source's disk
        with _reporting_full_disk(target), _temporary_file(target) as aside:
            _copy_pages(reader, aside)
            aside.replace(target)
    _sync_folder(target.parent)


def _copy_pages(reader: sqlite3.Connection, target: Path) -> None:
    target.touch(0o600)
    with closing(connect(target)) as writer:
        reader.backup(writer)
        writer.execute("PRAGMA journal_mode=DELETE")


def lists_key(path: Path, key_id: str) -> bool:
    """Whether the file has this API key. It is only read, so that a diagnosis never upgrades it."""
    if not path.exists():
        return False
    with reading(path) as tx:
        has_keys = tx.all("SELECT 1 FROM sqlite_master WHERE name = 'api_keys'")  # the original tool's file has none
        return bool(has_keys and tx.all("SELECT 1 FROM api_keys WHERE id = ?", [key_id]))
