"""Backs up and restores the SQLite file, which a server may be using at the time."""

import glob
import os
import shutil
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from sidecar.dates import time
from sidecar.errors import DiskFull, Invalid, Unavailable
from sidecar.memory.caller import EVERY_PROJECT, LOCAL
from sidecar.store.queries import audit
from sidecar.store.sqlite import database_file
from sidecar.store.sqlite.engine import connect, readable_errors, transaction
from sidecar.telemetry import log

_HEADROOM = 1.1


def back_up(database: Path, target: Path) -> Path:
    if not database.is_file():
        raise Invalid(f"there is no database at {database}; check AGENTMEM_DB_PATH")
    if target.is_dir():
        target /= f"{database.stem}-{database_file.stamp()}.db"
    if target.exists() and (target.samefile(database) or not _is_ours(target)):
        raise Invalid(f"{target} is not an earlier backup, so it will not be overwritten")
    database_file.verify(database)
    database_file.inspect(database)  # raises if the file has a newer format or is not an agentmem database
    _copy(database, target)
    return target


def _copy(database: Path, target: Path) -> None:
    try:
        # Checked first, since the folder may share its disk with the database that is being served.
        size = sum(file.stat().st_size for file in database_file.with_companions(database))
        if (free := shutil.disk_usage(target.parent).free) < size * _HEADROOM:
            raise DiskFull(f"{target.parent} has {free / 2**20:.1f} MiB free, too little for {size / 2**20:.1f} MiB")
        with readable_errors(database):
            database_file.copy(database, target)
    except OSError as error:
        raise Invalid(f"cannot write {target}: {error.strerror}") from error


class Series:
    """One database's scheduled backups in a folder.

    The file names include the database's `identity`, so a new, empty database never rotates out the backups of the one
    it replaced.
    """

    def __init__(self, database: Path, folder: Path, identity: str) -> None:
        self._database, self._folder = database, folder
        self._prefix = f"{database.stem}-scheduled-{identity}-"
        self._pattern = f"{glob.escape(self._prefix)}[0-9]*Z.db"
        with suppress(OSError):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not folder.is_dir() or not os.access(folder, os.W_OK):
            raise Unavailable(f"AGENTMEM_BACKUP_DIR: {folder} is not a folder that this user can write")

    def _saved(self) -> list[Path]:
        return sorted(self._folder.glob(self._pattern))

    def newest(self) -> int:
        """When the latest backup was made, or 0 if there is none."""
        for file in reversed(self._saved()):
            with suppress(OSError):
                # Skip a backup that a wrong clock dated in the future, or it would delay the next one.
                if (made := int(file.stat().st_mtime * time.SECOND)) <= time.now():
                    return made
        return 0

    def extend(self, keep: int) -> Path:
        """Make a backup, and delete all but the newest `keep`.

        Nothing is deleted until the new backup passes an integrity check, so that copies of a damaged database cannot
        replace good backups.
        """
        for left in self._folder.glob(f".{self._pattern}.*"):  # temporary files left by a killed process
            with suppress(OSError):
                if time.now() - left.stat().st_mtime * time.SECOND > time.HOUR:
                    left.unlink()
        target = self._folder / f"{self._prefix}{database_file.stamp()}.db"
        unchecked = target.with_name(f".{target.name}.unchecked")
        try:
            _copy(self._database, unchecked)
            if not _is_intact(unchecked):
                raise Unavailable(f"{self._database} is damaged, so it was not backed up; `agentmem restore` a backup")
            unchecked.replace(target)
            for old in [file for file in reversed(self._saved()) if file != target][keep - 1 :]:
                old.unlink(missing_ok=True)
        except OSError as error:
            raise Unavailable(f"cannot change {error.filename}: {error.strerror}") from error
        finally:
            unchecked.unlink(missing_ok=True)
        return target


def _is_intact(path: Path) -> bool:
    with suppress(Unavailable), database_file.reading(path) as tx:
        return tx.all("PRAGMA integrity_check(1)") == [("ok",)]
    return False


def note_backup(database: Path) -> None:
    """A backup holds everyone's private memories, so making one is audited."""
    if database_file.inspect(database) > 0:
        try:
            _audit(database, "backup")
        except DiskFull:  # a full disk must not fail the backup, since that is when one is needed most
            log.warning("backup_not_audited", reason="the database's disk is full")


def restore(source: Path, database: Path) -> Path | None:
    """Replace the database with a checked backup, upgraded if it is older. Return where the old one is kept."""
    if not source.is_file():
        raise Invalid(f"there is no file {source}")
    _check(source)
    database.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    ready = database.with_name(f".{database.name}.restoring")
    database_file.remove(ready)  # left by a restore that was killed
    try:
        database_file.copy(source, ready)
        database_file.prepare(ready, scratch=True)
        with closing(connect(ready)) as connection:
            # A new epoch makes a running server drop what it has cached from the old file.
            connection.execute("UPDATE projects SET epoch = ?", [time.now()])
        _audit(ready, "restore")
        database_file.refuse_if_older_and_in_use(database)
        kept = _set_aside(database)
        database.touch(0o600)
        with readable_errors(database), closing(connect(ready)) as reader, closing(connect(database)) as writer:
            reader.backup(writer)
        return kept
    finally:
        database_file.remove(ready)


def _audit(database: Path, action: str) -> None:
    with readable_errors(database), closing(connect(database)) as db, transaction(db, "BEGIN IMMEDIATE") as tx:
        audit.record(tx, EVERY_PROJECT, LOCAL, action, {})


def _check(source: Path) -> None:
    try:
        with readable_errors(source):
            version = database_file.inspect(source)
    except Unavailable as problem:
        raise Invalid(f"nothing was restored: {problem.message.partition(' It was left')[0]}") from None
    if not version or not _is_intact(source):
        raise Invalid(f"nothing was restored: {source} is {'damaged' if version else 'empty'}")


def _is_ours(path: Path) -> bool:
    try:
        return database_file.inspect(path) >= 0
    except (Unavailable, sqlite3.DatabaseError):
        return False


def _set_aside(database: Path) -> Path | None:
    if not database_file.with_companions(database):
        return None
    kept = database.with_name(f"{database.name}.replaced-{database_file.stamp()}.bak")
    if database.exists():
        try:
            database_file.copy(database, kept)
            return kept
        except sqlite3.OperationalError:
            with readable_errors(database):
                raise
        except sqlite3.DatabaseError:
            pass
    # The file is too damaged to copy, or only its WAL is left, so rename whatever is there.
    for file in database_file.with_companions(database):
        file.rename(kept.with_name(kept.name + file.name.removeprefix(database.name)))
    return kept
