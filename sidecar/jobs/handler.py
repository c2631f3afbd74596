"""The interface of a job handler: the services that it receives and the effects that it returns."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from sidecar.jobs.results import Result
from sidecar.memory.caller import SHARED, WORKER
from sidecar.models import sealing
from sidecar.models.chat import Chat, configured
from sidecar.models.embeddings import Embeddings
from sidecar.records.writer import Writer
from sidecar.search.searcher import Searcher
from sidecar.settings import Settings
from sidecar.store.database import Database, Tx
from sidecar.store.queries import projects, server_settings
from sidecar.store.queries.job_payloads import Payload
from sidecar.store.queries.jobs import Job
from sidecar.store.queries.memories import Memories

T = TypeVar("T")


@dataclass(frozen=True)
class Services:
    settings: Settings
    db: Database
    embeddings: Embeddings
    searcher: Searcher
    in_llm_lane: bool = False  # only there may a job wait for the LLM

    async def chat(self) -> Chat | None:
        saved = await self.db.read(lambda tx: sealing.opened(self.settings, server_settings.saved_llm(tx)))
        return configured(self.settings.with_saved_llm(saved))

    async def read(self, job: Job, work: Callable[[Memories], T]) -> T:
        """Read the job's project. `work` sees only shared memories, unless it widens the view."""

        def run(tx: Tx) -> T:
            memories = Memories(tx, projects.find(tx, job.project), WORKER)
            memories.project.rules.require_open("read")
            # fail early, before paying an LLM for a result that cannot be stored
            memories.project.rules.require_open("write")
            memories.scopes = (SHARED,)
            return work(memories)

        return await self.db.read(run)


# A job does its slow work outside any transaction and returns its effects. They commit with its completion.
Effects = Callable[[Tx], Result | None]
# Each handler names its own payload's type, such as `Job[OfPeriod]`.
Handler = Callable[[Services, Job[Any]], Awaitable[Effects]]


class NeedsLlm(Exception):
    """Moves the job to the LLM's lane, where it starts again.

    `first` does the part that needs no LLM. It commits with the move, and returns the payload for the rest.
    """

    def __init__(self, first: Callable[[Tx], Payload | None] = lambda tx: None) -> None:
        self.first = first


def as_worker(job: Job, work: Callable[[Writer], T]) -> Callable[[Tx], T]:
    def effects(tx: Tx) -> T:
        writer = Writer(tx, projects.lock(tx, job.project), WORKER)
        writer.project.rules.require_open("write")
        return work(writer)

    return effects
