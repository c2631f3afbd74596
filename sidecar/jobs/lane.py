"""Claims jobs, runs them and retries those that fail. Any number of workers may share a database."""

import asyncio
import contextlib
from collections.abc import Mapping

from sidecar.dates import time
from sidecar.errors import GateClosed, Problem, Unavailable
from sidecar.jobs.handler import Handler, NeedsLlm, Services
from sidecar.models.embedder import ModelError
from sidecar.store.database import Tx
from sidecar.store.queries import jobs
from sidecar.store.queries.jobs import Job
from sidecar.telemetry import JOB_RUNS, fault, log

POLL_SECONDS = 0.25
MOST_ATTEMPTS = 5
# A job that is blocked by a policy or an outage is retried for this long before its attempts start to count.
PATIENCE = 6 * time.HOUR


class Lane:
    """Runs jobs of some kinds one after another, taking the projects in turn."""

    def __init__(self, services: Services, handlers: Mapping[str, Handler]) -> None:
        self._services = services
        self._db = services.db
        self._handlers = handlers
        self._last_project = 0

    async def step(self, project_id: int | None = None) -> bool:
        """Run one due job, if there is one."""
        due = await self._db.read(lambda tx: jobs.due(tx, list(self._handlers), needs_llm=self._services.in_llm_lane))
        waiting = [id_ for id_ in due if project_id in (None, id_)]
        if not waiting:
            return False
        self._last_project = min(waiting, key=lambda id_: (id_ <= self._last_project, id_))
        seq = due[self._last_project]
        if job := await self._db.write(lambda tx: jobs.claim(tx, seq)):
            with contextlib.suppress(jobs.LeaseLost):
                await self._attempt(job)
        return True

    async def _attempt(self, job: Job) -> None:
        heartbeat = asyncio.create_task(self._keep_lease(job))
        try:
            if job.attempts > MOST_ATTEMPTS:
                raise Problem("its worker stopped during every attempt")
            await self._run(job)
        except jobs.LeaseLost:
            raise
        except asyncio.CancelledError:  # shutting down: the next worker need not wait for the lease
            with contextlib.suppress(jobs.LeaseLost, Problem):
                await self._db.write(lambda tx: jobs.postpone(tx, job, 0, None, counted=False))
            raise
        except Exception as error:
            await self._failed(job, error)
        finally:
            heartbeat.cancel()

    async def _run(self, job: Job) -> None:
        try:
            effects = await self._handlers[job.kind](self._services, job)
        except NeedsLlm as move:
            first = move.first
            await self._db.write(lambda tx: jobs.move_to_llm_lane(tx, job, first(tx)))
        else:
            await self._db.write(lambda tx: jobs.finish(tx, job, effects(tx)))
            JOB_RUNS.labels(job.kind, "done").inc()

    async def _failed(self, job: Job, error: Exception) -> None:
        expected = isinstance(error, Problem | ModelError)
        reason = str(error) if expected else f"internal error ({type(error).__name__}); see the log"
        # If the policy has closed the project, or an endpoint or the database is down, retry without counting the
        # attempt.
        age = time.now() - job.created_at
        is_blocked = error.is_outage if isinstance(error, ModelError) else isinstance(error, GateClosed | Unavailable)
        waits = is_blocked and age < PATIENCE
        parked = job.attempts >= MOST_ATTEMPTS and not waits
        backoff = min(time.SECOND + age // 4, time.MINUTE) if waits else time.SECOND * 3 ** (job.attempts - 1)
        delay = max(backoff, int((getattr(error, "retry_after", None) or 0) * time.SECOND))
        JOB_RUNS.labels(job.kind, "failed" if parked else "retried").inc()
        log.warning("job_failed", job=job.id, kind=job.kind, attempt=job.attempts, **fault(error))

        def record(tx: Tx) -> None:
            if parked:
                jobs.mark_failed(tx, job, reason)
            else:
                jobs.postpone(tx, job, delay, reason, counted=not waits)

        await self._db.write(record)

    async def _keep_lease(self, job: Job) -> None:
        with contextlib.suppress(jobs.LeaseLost):
            while True:
                await asyncio.sleep(jobs.LEASE / time.SECOND / 4)
                with contextlib.suppress(Problem):  # the job's own commit will report a database in trouble
                    await self._db.write(lambda tx: jobs.renew(tx, job))
