"""Embeds a project's texts one batch per job, so that a large project does not delay the others."""

from typing import NamedTuple

from sidecar.jobs.handler import Effects, Services
from sidecar.memory.record import Record
from sidecar.models.embedder import Embedder, ModelError
from sidecar.search.vectors import layout, pack
from sidecar.store.database import Tx
from sidecar.store.queries import jobs, projects, vectors
from sidecar.store.queries.jobs import Job
from sidecar.text.passages import Span, passages_to_embed

_HEADING_CHARS = 200


class _Slice(NamedTuple):
    record: Record
    done: bytes
    passages: list[tuple[Span, str]]
    is_last: bool


def _plan(tx: Tx, project_id: int, embedder: Embedder) -> list[_Slice]:
    slices, room = [], embedder.batch
    for record, done in vectors.missing(tx, project_id, embedder.id, embedder.batch):
        if room:
            left = passages_to_embed(record.content)[len(done) // layout(embedder.dimensions).itemsize :]
            slices.append(_Slice(record, done, left[:room], len(left) <= room))
            room -= len(slices[-1].passages)
    return slices


async def run(services: Services, job: Job) -> Effects:
    embedder = services.embeddings.embedder
    if embedder is None:
        raise ModelError("no embedding model is loaded")
    slices = await services.db.read(lambda tx: _plan(tx, job.project_id, embedder))
    if not slices:
        return lambda tx: None
    # Every passage carries the heading, which says what it is about.
    texts = [f"{s.record.heading[:_HEADING_CHARS]}\n{text}" for s in slices for _, text in s.passages]
    found = await services.embeddings.passages(embedder, texts)

    def save(tx: Tx) -> None:
        if found is None or len(texts) == embedder.batch:
            jobs.enqueue(tx, job.project_id, jobs.EMBED, dedupe=jobs.EMBED)
        if found is None:
            return
        project, start = projects.lock(tx, job.project), 0
        for record, done, passages, is_last in slices:
            spans = [span for span, _ in passages]
            data = done + pack(spans, found[start : start + len(spans)])
            vectors.save(tx, project, record.digest, embedder.id, data, finished=is_last)
            start += len(spans)

    return save


def queue_missing(tx: Tx, model: str) -> None:
    """Queue an embedding job for each project that lacks this model's vectors, as after a change of model."""
    for project_id in vectors.projects_with_missing(tx, model):
        jobs.enqueue(tx, project_id, jobs.EMBED, dedupe=jobs.EMBED)
