"""Backs up the SQLite file on a schedule. The last backup's time is read from the folder, so it survives restarts."""

import asyncio
from pathlib import Path

from sidecar.dates import time
from sidecar.errors import Invalid, Problem
from sidecar.settings import Settings
from sidecar.store.database import Database
from sidecar.store.queries import server_settings
from sidecar.store.sqlite import backup
from sidecar.telemetry import BACKUP_INTERVAL, BACKUP_TIME, log

TICK_SECONDS = 1
_RETRY = 10 * time.MINUTE


class Backups:
    def __init__(self, settings: Settings, folder: Path, identity: str) -> None:
        self._series = backup.Series(settings.db_path, folder, identity)
        self._interval = int(settings.backup_hours * time.HOUR)
        self._keep = settings.backup_keep
        self._not_before = 0
        BACKUP_INTERVAL.set(self._interval / time.SECOND)
        BACKUP_TIME.set_function(lambda: self._series.newest() / time.SECOND)

    async def tick(self) -> None:
        if time.now() < self._not_before:
            return
        # Check the folder again, since another process that uses this database may have just made a backup.
        if time.now() >= self._series.newest() + self._interval:
            try:
                saved = await asyncio.to_thread(self._series.extend, self._keep)
            except Problem as problem:
                log.error("backup_failed", reason=problem.message)
                self._not_before = time.now() + min(_RETRY, self._interval)
                return
            log.info("backup_saved", path=str(saved))
        self._not_before = self._series.newest() + self._interval


async def configured(settings: Settings, db: Database) -> Backups | None:
    if not settings.backup_dir:
        return None
    if settings.database_url:
        raise Invalid("AGENTMEM_BACKUP_DIR is for SQLite; unset it, and back PostgreSQL up with pg_dump")
    return Backups(settings, settings.backup_dir, await db.write(server_settings.identity))
