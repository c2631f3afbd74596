"""Withdraws the derived text and proposals that the first release left in place after their sources changed."""

from functools import partial

from sidecar.jobs.handler import Effects, Services
from sidecar.memory.caller import WORKER
from sidecar.memory.filters import Condition, active
from sidecar.records import derived
from sidecar.records.writer import Writer
from sidecar.store.database import Tx
from sidecar.store.queries import jobs, projects, proposals, server_settings
from sidecar.store.queries.jobs import Job
from sidecar.store.queries.memories import Memories

KIND = "recheck"


def queue(tx: Tx) -> None:
    if server_settings.take_recheck(tx):
        for project in projects.every(tx):
            jobs.enqueue(tx, project.id, KIND, dedupe=KIND)


def _outdated(memories: Memories) -> tuple[list[str], list[str]]:
    """The uids of outdated memories, and the ids of outdated proposals."""
    everyone = memories.including(None)
    made = everyone.scan([*active(), Condition("origin", "in", ["derived"])])
    waiting = proposals.find(everyone, 2**31, status="open")
    return (
        [each.uid for each in made if derived.is_outdated(everyone, each)],
        [each.id for each in waiting if any(map(partial(_has_changed, everyone, each.created_at), each.sources))],
    )


def _has_changed(everyone: Memories, since: int, uid: str) -> bool:
    then = [(uid, each.seq) for each in everyone.history(uid) if each.recorded_at <= since][-1:]
    return not derived.still_hold(everyone, then)


async def run(services: Services, job: Job) -> Effects:
    uids, ids = await services.read(job, _outdated)

    def withdraw(tx: Tx) -> None:
        writer = Writer(tx, projects.lock(tx, job.project), WORKER)
        proposals.delete(tx, ids)
        for record in (each for uid in uids for each in writer.including(None).matches(uid)):
            derived.withdraw(writer, record)

    return withdraw
