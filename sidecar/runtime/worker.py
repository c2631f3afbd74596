"""Every kind of job, with the handler that runs it and the lane that it runs in."""

import time as clock
from dataclasses import replace
from functools import partial
from typing import cast

from sidecar.curation import consolidate, curate, digest, profile, recheck
from sidecar.jobs import embed, maintenance
from sidecar.jobs.handler import Effects, Handler, Services
from sidecar.jobs.lane import Lane
from sidecar.sessions import learning, linking, summary
from sidecar.sessions.classifier import Classifier
from sidecar.store.queries import jobs
from sidecar.store.queries.job_payloads import OfPeriod, OfSession
from sidecar.store.queries.jobs import Job


async def _summarize(classifier: Classifier, services: Services, job: Job) -> Effects:
    if "period" in job.payload:
        return await digest.run(services, cast(Job[OfPeriod], job))
    return await summary.run(classifier, services, cast(Job[OfSession], job))


class Worker:
    def __init__(self, services: Services, classifier: Classifier) -> None:
        self._services = services
        general: dict[str, Handler] = {
            "digest": digest.run,
            "summarize": partial(_summarize, classifier),
            "consolidate": consolidate.consolidate,
            "review": consolidate.review,
            "curate": curate.run,
            "profile": profile.run,
            recheck.KIND: recheck.run,
            "retention": maintenance.apply_retention,
            "reindex": maintenance.reindex,
            jobs.SCRUB: maintenance.scrub,
        }
        # These have a lane of their own, so that they never wait behind a long job.
        quick: dict[str, Handler] = {
            jobs.LEARN: partial(learning.run, classifier),
            jobs.LINK: partial(linking.run, classifier),
        }
        self.general, self.quick = Lane(services, general), Lane(services, quick)
        # A general job moves here when it finds that it needs the LLM, so a hung LLM delays only such jobs.
        self.llm = Lane(replace(services, in_llm_lane=True), general)
        self._embedding = Lane(services, {jobs.EMBED: embed.run})
        self._kinds = [*general, *quick]
        self._model: str | None = None

    def runnable_kinds(self) -> list[str]:
        return [*self._kinds, *([jobs.EMBED] if self._services.embeddings.embedder else [])]

    async def step(self, project_id: int) -> bool:
        """Run one of the project's due jobs, other than embedding. Commands use this when no server is running."""
        return (
            await self.quick.step(project_id) or await self.general.step(project_id) or await self.llm.step(project_id)
        )

    async def embed_step(self, project_id: int | None = None) -> bool:
        if not (embedder := self._services.embeddings.embedder) or self._services.embeddings.resting:
            return False
        if self._model != embedder.id:
            await self._services.db.write(lambda tx: embed.queue_missing(tx, embedder.id))
            self._model = embedder.id
        return await self._embedding.step(project_id)

    async def catch_up(self, project_id: int, seconds: float) -> None:
        """Embed one project's pending texts for up to `seconds`. Commands use this when no server is running."""
        deadline = clock.monotonic() + seconds
        while clock.monotonic() < deadline and await self.embed_step(project_id):
            pass
