"""Jobs that look after the database itself."""

from sidecar.jobs.kind import Effects, Services, as_worker
from sidecar.memory.values import Json
from sidecar.store import jobs, upkeep
from sidecar.store.jobs import Job
from sidecar.store.writer import Writer


async def scrub(services: Services, job: Job) -> Effects:
    """Finish a purge: clear what the deleted rows left in the database's files."""
    await services.db.scrub()
    return lambda tx: {"scrubbed": True}


async def retention(services: Services, job: Job) -> Effects:
    def remove(writer: Writer) -> Json:
        removed = upkeep.apply_retention(writer.tx, writer.project)
        if removed["more"]:
            jobs.enqueue(writer.tx, job.project_id, job.kind, dedupe=job.kind)
        return removed

    return as_worker(job, remove)


async def reindex(services: Services, job: Job) -> Effects:
    def start(writer: Writer) -> Json:
        jobs.enqueue(writer.tx, job.project_id, jobs.EMBED, dedupe=jobs.EMBED)
        return {"texts": upkeep.forget_vectors(writer.tx, writer.project)}

    return as_worker(job, start)
