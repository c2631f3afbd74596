"""Jobs that look after the database itself."""

import math
import time

from sidecar.errors import Unavailable
from sidecar.jobs import results
from sidecar.jobs.handler import Effects, Services, as_worker
from sidecar.records.writer import Writer
from sidecar.store.queries import jobs, retention, vectors
from sidecar.store.queries.jobs import Job

_QUICK_SECONDS = 2
_scrub_not_before = 0.0


async def scrub(services: Services, job: Job) -> Effects:
    """Finish a purge: clear what the deleted rows left in the database's files."""
    global _scrub_not_before
    if (left := _scrub_not_before - (started := time.monotonic())) > 0:
        raise Unavailable("the database was rewritten a moment ago", retry_after=math.ceil(left))
    await services.db.scrub()
    # A rewrite blocks every project, so limit slow rewrites to a tenth of the server's time.
    if (took := time.monotonic() - started) > _QUICK_SECONDS:
        _scrub_not_before = started + 10 * took
    return lambda tx: {"scrubbed": True}


async def apply_retention(services: Services, job: Job) -> Effects:
    def remove(writer: Writer) -> retention.Removed:
        removed = retention.apply(writer.tx, writer.project)
        if removed["more"]:
            jobs.enqueue(writer.tx, job.project_id, job.kind, dedupe=job.kind)
        return removed

    return as_worker(job, remove)


async def reindex(services: Services, job: Job) -> Effects:
    def start(writer: Writer) -> results.Reindexed:
        jobs.enqueue(writer.tx, job.project_id, jobs.EMBED, dedupe=jobs.EMBED)
        return {"texts": vectors.forget_all(writer.tx, writer.project)}

    return as_worker(job, start)
