"""A session's summary: its goal, what was done and decided, its files, and what is left."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice

from sidecar.jobs import digest, extract, skills, summaries
from sidecar.jobs.kind import Effects, Services, as_worker
from sidecar.memory.claims import Claim
from sidecar.memory.filters import Condition, active
from sidecar.memory.record import Record
from sidecar.sharing.pace import paced
from sidecar.store import sessions
from sidecar.store.jobs import Job
from sidecar.store.memories import Memories

_SECTIONS = ("goal", "decisions", "facts", "lessons", "done", "commands", "questions", "next")
_FILES_LISTED = 15


def _inputs(memories: Memories, owner: str, name: str) -> list[Record]:
    """What it shared, and what hooks captured. What a caller stored as private never feeds a shared summary."""
    captures = memories.project.rules.project.capture != "off"
    written = [*active("event", "lesson", "fact", "entity", "principle"), Condition("session", "in", [name])]
    found = (
        record
        for record in paced(memories.including(None).scan(written))
        if owner in (record.owner, record.by_owner) and (not record.scope or (captures and record.origin == "captured"))
    )
    return list(islice(found, summaries.MOST_RECORDS))[::-1]


def _period(memories: Memories, owner: str, name: str) -> str:
    first = next(iter(sessions.named(memories.tx, memories.project.id, name)), None)
    return name if not first or first.owner == owner else f"{name}~{hashlib.sha256(owner.encode()).hexdigest()[:6]}"


def _extracted(records: Sequence[Record]) -> Iterator[Claim]:
    stated = [record for record in records if record.fields.get("type") in ("goal", "prompt", "task")]
    for record in (stated or records)[:1]:
        yield Claim("goal", extract.gist(record) if stated else record.title, (record,))
    yield from extract.claims([record for record in records if record not in stated])


def _files(records: Sequence[Record]) -> list[Claim]:
    touched = Counter(path for record in records for path in record.paths)
    more = f", and {len(touched) - _FILES_LISTED} more" if len(touched) > _FILES_LISTED else ""
    listed = ", ".join(path for path, _ in touched.most_common(_FILES_LISTED)) + more
    return [Claim("files", listed, tuple(record for record in records if record.paths))] if touched else []


async def run(services: Services, job: Job) -> Effects:
    if "period" in job.payload:
        return await digest.run(services, job)
    owner, name = job.payload["owner"], job.payload["session"]
    written, period, known = await services.read(
        job, lambda m: (_inputs(m, owner, name), _period(m, owner, name), list(m.scan(active("skill"))))
    )
    inputs = list(filter(extract.worth_reading, written))
    task = "Summarise this working session for whoever carries on with it."
    found, method = await summaries.condense(services, job, task, _SECTIONS, inputs, _extracted)
    matched = skills.matching(known, (f"{each.heading} {each.content[:2000]}" for each in inputs[-300:]))
    found += _files(written) + [Claim("skills", skill.fields["name"], (skill,)) for skill in matched]
    agents = sorted({agent for record in written if (agent := record.fields.get("agent"))})
    lead = f"Session {name}" + (f", by {', '.join(agents)}." if agents else ".")
    draft = summaries.Draft("session", period, found, inputs, len(written), method, lead)
    return as_worker(job, lambda writer: summaries.save(writer, draft) | {"skills": [skill.id for skill in matched]})
