"""Keeps a recent copy of each large project's search index in the database, so that any server starts warm."""

import secrets
import time as clock
import zlib
from functools import partial

from sidecar.dates import time
from sidecar.jobs.handler import Services
from sidecar.memory.caller import WORKER
from sidecar.search import saving
from sidecar.search.searcher import T, Work
from sidecar.store.database import Tx
from sidecar.store.queries import projects, saved_indexes
from sidecar.store.queries.memories import Memories
from sidecar.store.queries.projects import Project
from sidecar.store.queries.saved_indexes import Saved

TICK_SECONDS = 1
# Reading this many rows takes less than a tenth of a second. So a smaller project needs no copy, and a copy that is
# less far behind is recent enough.
_BEHIND_ROWS = 1000
# Saving waits for a pause in the project's writes, but not for ever.
_QUIET = time.SECOND
_PATIENCE_SECONDS = 600
# After a save, rest for this many times as long as it took.
_REST = 10


class IndexSaver:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._checked: dict[int, tuple[int, float]] = {}  # for each project, the change that was seen, and when
        self._not_before = 0.0

    async def tick(self) -> None:
        if self._services.embeddings.status not in ("ready", "off") or clock.monotonic() < self._not_before:
            return
        if project := await self._services.db.read(self._next):
            began = clock.monotonic()
            try:
                await self._save(project.name)
            except Exception:  # the disk may be full, and the parts that were written would keep it so
                await self._delete_spare_parts(project)
                raise
            finally:
                self._not_before = began + _REST * (clock.monotonic() - began)

    def _next(self, tx: Tx) -> Project | None:
        searcher, now = self._services.searcher, clock.monotonic()
        for project in projects.larger_than(tx, saving.SLOW_FROM_BYTES):
            change, checked_at = self._checked.setdefault(project.id, (-1, now))
            is_damaged = project.id in searcher.damaged
            is_busy = time.now() - project.updated_at < _QUIET and now - checked_at < _PATIENCE_SECONDS
            if (change == project.change and not is_damaged) or is_busy:
                continue
            self._checked[project.id] = project.change, now
            searcher.damaged.discard(project.id)
            saved = saved_indexes.find(tx, project.id)
            is_usable = saved and not is_damaged and saving.fits(saved, searcher.identity(project), project)
            since = saved.change if saved and is_usable else -1
            if saved_indexes.rows_since(tx, project.id, since, _BEHIND_ROWS) == _BEHIND_ROWS:
                return project
        return None

    async def _save(self, name: str) -> None:
        db = self._services.db

        async def read(work: Work[T]) -> T:
            return await db.read(lambda tx: work(Memories(tx, projects.find(tx, name), WORKER)))

        project, identity, arrays = await self._services.searcher.using(
            name, read, lambda memories, index: (memories.project, index.identity, index.arrays())
        )
        edition, checksum, count = secrets.token_hex(8), 0, 0
        # A part at a time, so that other writes wait for none of them for long.
        for count, part in enumerate(saving.parts(arrays), 1):
            checksum = zlib.crc32(part, checksum)
            add = partial(saved_indexes.add_part, project=project, edition=edition, part=count - 1, data=part)
            if not await db.write(add):
                break
        else:
            saved = Saved(edition, project.change, saving.header(identity, project, arrays, checksum))
            await db.write(partial(saved_indexes.publish, project=project, saved=saved, count=count))
        await self._delete_spare_parts(project)

    async def _delete_spare_parts(self, project: Project) -> None:
        while await self._services.db.write(lambda tx: saved_indexes.delete_spare_part(tx, project.id)):
            pass
