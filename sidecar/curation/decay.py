"""Unused memories fade: retention is e^(-t/S), where S is 30 days times importance and grows with each use."""

import math

import numpy as np

from sidecar.curation.duplicates import with_index
from sidecar.dates import time
from sidecar.jobs.handler import Services
from sidecar.memory.caller import WORKER
from sidecar.memory.record import Record
from sidecar.search.index import Index
from sidecar.store.queries import proposals, usage
from sidecar.store.queries.jobs import Job
from sidecar.store.queries.memories import Memories

STRENGTH = 30 * time.DAY
GROWTH = 1.2
ARCHIVE_BELOW = 0.1

_PAGE = 100
_MOST_ARCHIVED = 2000
_MOST_READ = 5000
MOST_PROPOSED = 20


def retention(record: Record, uses: int, last_use: int, now: int) -> float:
    # An edit or a restore resets the decay, as a use does.
    touched = record.recorded_at if record.version > 1 and record.by_key != WORKER.key_id else 0
    strength = STRENGTH * record.importance * GROWTH ** min(uses, 200)
    return math.exp(-max(now - max(record.at, last_use, touched), 0) / max(strength, 1))


def fades_by_itself(record: Record) -> bool:
    extracted = record.origin == "derived" and record.metadata.get("extracted")
    return record.origin == "captured" or bool(extracted and record.status != "enabled")


async def faded(services: Services, job: Job) -> tuple[list[Record], list[Record]]:
    """Return the decayed memories as two lists: those to archive now, and those to propose for archiving."""

    def old_enough(memories: Memories, index: Index) -> tuple[list[int], list[int]]:
        unused = (memories.now - index["at"]) > -math.log(ARCHIVE_BELOW) * STRENGTH * index["importance"]
        old = (
            index.in_effect(memories)
            & unused
            & index.named("lifecycle", ["active"])
            & ~index.named("kind", ["summary"])
        )
        automatic = index.named("origin", ["captured", "derived"])
        return index["seq"][old & automatic].tolist(), index["seq"][
            np.flatnonzero(old & ~automatic)[:_MOST_READ]
        ].tolist()

    def check(memories: Memories, seqs: list[int]) -> list[Record]:
        records = memories.including(None).by_seq(seqs)
        uids = [record.uid for record in records]
        uses, asked = usage.counted(memories.tx, usage.USED, uids), proposals.ever_about(memories, "archive", uids)
        weak = (r for r in records if retention(r, *uses.get(r.uid, (0, 0)), memories.now) < ARCHIVE_BELOW)
        return [record for record in weak if record.uid not in asked and not record.pinned]

    found: list[Record] = []
    for seqs, most in zip(await with_index(services, job, old_enough), (_MOST_ARCHIVED, MOST_PROPOSED), strict=True):
        enough = len(found) + most
        for start in range(0, len(seqs), _PAGE):
            if len(found) < enough:
                found += await services.read(job, lambda m, page=seqs[start : start + _PAGE]: check(m, page))  # type: ignore[misc]
    return [r for r in found if fades_by_itself(r)], [r for r in found if not fades_by_itself(r)][:MOST_PROPOSED]
