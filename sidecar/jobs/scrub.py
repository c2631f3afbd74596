"""Finishes a purge: clears what the deleted rows left in the database's files."""

from sidecar.jobs.kind import Effects, Services
from sidecar.store.jobs import Job


async def run(services: Services, job: Job) -> Effects:
    await services.db.scrub()
    return lambda tx: {"scrubbed": True}
