"""Everything that one process shares between requests."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import cached_property
from typing import TYPE_CHECKING

from sidecar.errors import Problem
from sidecar.fairness import Fairness, Limits
from sidecar.models import sealing
from sidecar.runtime.keyring import Keyring
from sidecar.settings import Settings
from sidecar.store.database import Database, Tx
from sidecar.store.opening import open_database
from sidecar.store.queries import server_settings, usage
from sidecar.telemetry import log

if TYPE_CHECKING:
    from sidecar.jobs.handler import Services
    from sidecar.runtime.worker import Worker
    from sidecar.sessions.classifier import Classifier

MODEL_WAIT_SECONDS = 5


class Runtime:
    def __init__(self, settings: Settings, db: Database) -> None:
        self.settings = settings
        self.db = db
        self.keyring = Keyring(db)
        # A search uses no CPU here while it waits for a remote embedder, so more of them may run at once.
        reads = 8 if settings.embedding_api_url else 1
        self.fairness = Fairness(Limits(requests_per_second=settings.rate_limit, reads_when_contended=reads))
        self.in_background = False
        self.later: set[asyncio.Task[None]] = set()
        self.uses: Counter[str] = Counter()  # saved in the background, so that a search never waits for a write

    def write_later(self, work: Callable[[Tx], None]) -> None:
        async def write() -> None:
            try:
                await self.db.write(work)
            except Problem as problem:
                log.warning("receipts_not_saved", reason=problem.message)

        task = asyncio.create_task(write())
        self.later.add(task)
        task.add_done_callback(self.later.discard)

    async def save_uses(self) -> None:
        uses, self.uses = self.uses, Counter()
        if uses:
            await self.db.write(lambda tx: usage.count(tx, usage.USED, uses))

    # Imported on first use, so that a command that does not search never loads numpy.
    @cached_property
    def services(self) -> "Services":
        from sidecar.jobs.handler import Services
        from sidecar.models.embeddings import Embeddings
        from sidecar.search.searcher import Searcher

        embeddings = Embeddings(self.settings)
        searcher = Searcher(embeddings, self.settings.cache_mb * 2**20)
        return Services(self.settings, self.db, embeddings, searcher)

    @cached_property
    def worker(self) -> "Worker":
        from sidecar.runtime.worker import Worker

        return Worker(self.services, self.classifier)

    @cached_property
    def classifier(self) -> "Classifier":
        from sidecar.sessions.classifier import Classifier

        return Classifier(self.services.embeddings)

    async def _embed_step(self) -> bool:
        started = time.monotonic()
        worked = await self.worker.embed_step()
        if worked:
            await self.fairness.rest_after(time.monotonic() - started)
        return worked

    @asynccontextmanager
    async def background(self, *, working: bool = True) -> AsyncIterator[None]:
        from sidecar.jobs import backups, index_saver
        from sidecar.jobs.lane import POLL_SECONDS
        from sidecar.jobs.loops import repeat
        from sidecar.runtime import schedule

        backing_up = await backups.configured(self.settings, self.db)
        self.in_background = True
        await self.services.embeddings.start(MODEL_WAIT_SECONDS)
        loops = [repeat(self.keyring.save_use, 5), repeat(self.save_uses, 2), repeat(self.db.tidy, 2)]
        if working:
            # Two loops serve each lane of long jobs, so that one project's job does not stop the others.
            steps = (self._embed_step, self.worker.quick.step, *2 * (self.worker.general.step, self.worker.llm.step))
            loops += [repeat(step, POLL_SECONDS) for step in steps]
            loops.append(repeat(lambda: schedule.tick(self.db), schedule.TICK_SECONDS))
            loops.append(repeat(index_saver.IndexSaver(self.services).tick, index_saver.TICK_SECONDS))
            loops += [repeat(backing_up.tick, backups.TICK_SECONDS)] if backing_up else []
        tasks = [asyncio.create_task(loop) for loop in loops]
        try:
            yield
        finally:
            for task in tasks:
                task.cancel()
            self.fairness.close()
            await asyncio.wait(tasks, timeout=2)


async def _seal_saved_key(settings: Settings, db: Database) -> None:
    """Not a migration, since it needs the secret, which a migration is not given."""

    def write(tx: Tx) -> None:
        server_settings.save_llm(tx, sealing.sealed(settings, sealing.opened(settings, server_settings.saved_llm(tx))))

    if sealing.is_outdated(settings, await db.read(server_settings.saved_llm)):
        try:
            await db.write(write)
        except Problem as problem:
            log.warning("llm_key_not_encrypted", reason=problem.message)


@asynccontextmanager
async def open_runtime(settings: Settings) -> AsyncIterator[Runtime]:
    runtime = Runtime(settings, await open_database(settings))
    try:
        await _seal_saved_key(settings, runtime.db)
        yield runtime
    finally:
        if "services" in vars(runtime):
            await runtime.services.embeddings.close()
        await asyncio.gather(*runtime.later)
        await runtime.db.close()
