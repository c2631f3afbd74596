"""What the summarising jobs share: choosing the method, and storing the result."""

import asyncio
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import cast

from sidecar.curation import claims, llm
from sidecar.curation.claims import Claim
from sidecar.dates import time
from sidecar.errors import Conflict
from sidecar.jobs.handler import Services
from sidecar.jobs.results import Method, Summarised
from sidecar.memory.kinds import SUMMARY
from sidecar.memory.record import NewFields, Record
from sidecar.records import derived
from sidecar.records.writer import Writer
from sidecar.store.queries import jobs, schedule
from sidecar.store.queries.jobs import Job
from sidecar.store.queries.memories import Memories

MEANINGS = {
    "goal": "what the session set out to do",
    "about": "what the subject is, does or is responsible for",
    "principles": "standing rules and preferences",
    "decisions": "what was decided, and why",
    "facts": "what was found to be true",
    "lessons": "mistakes and their fixes",
    "done": "work that was completed",
    "commands": "commands worth knowing, exactly as run",
    "questions": "questions that are still open",
    "next": "what is left to do",
}
MOST_RECORDS = 3000
_MOST_FOR_LLM = 300


@dataclass(frozen=True)
class Draft:
    type: str
    period: str
    claims: list[Claim]
    inputs: Sequence[Record]
    count: int
    metadata: Method
    lead: str = ""
    branch: str | None = None
    commit: str | None = None


def _for_llm(records: Sequence[Record]) -> list[Record]:
    return sorted(sorted(records, key=lambda record: -record.importance)[:_MOST_FOR_LLM], key=lambda record: record.at)


async def condense(
    services: Services,
    job: Job,
    task: str,
    sections: Iterable[str],
    records: Sequence[Record],
    extract: Callable[[Sequence[Record]], Iterable[Claim]],
) -> tuple[list[Claim], Method]:
    meanings: Mapping[str, str] = {name: MEANINGS[name] for name in sections}
    found, method = await llm.claims_about(services, job.project, task, meanings, _for_llm(records))
    return await asyncio.to_thread(lambda: claims.select(extract(records) if found is None else found)), method


def stored(memories: Memories, type_: str, period: str) -> list[Record]:
    """The shared summaries of a period: ours, or any that callers stored."""
    found = memories.marked(f"period:{period}")
    return [each for each in found if each.type == type_ and not each.scope and each.lifecycle != "forgotten"]


def expired(memories: Memories) -> list[Record]:
    """Our summaries that have ended because one of their sources did."""
    found = (each for uid in schedule.expired_summaries(memories) for each in memories.matches(uid))
    return list(filter(is_ours, found))


def is_ours(summary: Record) -> bool:
    return summary.origin == "derived"


def kept_by_caller(memories: Memories, type_: str, period: str) -> Record | None:
    return next((each for each in stored(memories, type_, period) if not is_ours(each)), None)


def skipped(summary: Record) -> Summarised:
    return {"summary": summary.id, "skipped": "a caller stored this summary, so it is left as it is"}


def save(writer: Writer, draft: Draft) -> Summarised:
    """Store the summary in place of our last one for its period."""
    if theirs := kept_by_caller(writer, draft.type, draft.period):
        return skipped(theirs)
    if not draft.claims:
        for outdated in stored(writer, draft.type, draft.period):
            writer.set_lifecycle(outdated, "forgotten")
        return _with_method(Summarised(summary=None, skipped="there is nothing worth summarising"), draft.metadata)
    # An LLM may have used any input that it was sent, cited or not, so all of those are sources.
    used = [source for claim in draft.claims for source in claim.sources]
    used += _for_llm(draft.inputs) if draft.metadata["method"] == "llm" else []
    sources = list({record.uid: record for record in used}.values())
    if not derived.still_hold(writer, [(each.uid, each.seq) for each in sources]):
        raise Conflict("a source changed while the summary was being written")
    # It ends when a source expires or a fact takes its next value. Captures expire too, but their summary stays.
    present = (now for each in sources if not each.is_capture for now in writer.including(None).matches(each.uid))
    ends = min((min(each.expires, each.valid_to) for each in present), default=time.FOREVER)
    fields: NewFields = {
        "type": draft.type,
        "period": draft.period,
        "content": claims.render(draft.claims, draft.lead),
        "event_count": draft.count,
        "metadata": dict(draft.metadata),
        "sources": [source.uid for source in sources],
        "visibility": "shared",
        "expires_at": None if ends == time.FOREVER else time.iso(ends),
        "branch": draft.branch,
        "commit": draft.commit,
    }
    summary = writer.store(SUMMARY, fields, "derived")
    jobs.drop_rebuild(writer.tx, writer.project.id, draft.period)
    return _with_method(Summarised(summary=summary.id, uid=summary.uid, content=summary.content), draft.metadata)


def _with_method(result: Summarised, method: Method) -> Summarised:
    return cast(Summarised, {**result, **method})
