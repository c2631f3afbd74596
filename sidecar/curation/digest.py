"""Daily digests, and the weekly and monthly summaries that roll up from them."""

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from sidecar.curation import claims, extract, llm, skills, summaries
from sidecar.curation.summaries import Draft
from sidecar.dates import calendar, time
from sidecar.dates.calendar import Period
from sidecar.fairness import paced
from sidecar.jobs.handler import Effects, Services, as_worker
from sidecar.jobs.results import Method, Summarised
from sidecar.memory.filters import Condition, active
from sidecar.memory.record import Record
from sidecar.records.writer import Writer
from sidecar.store.queries import schedule
from sidecar.store.queries.job_payloads import OfPeriod
from sidecar.store.queries.jobs import Job
from sidecar.store.queries.memories import Memories

_SECTIONS = ("decisions", "facts", "lessons", "done", "commands", "questions", "next")


def fingerprint(memories: Memories, period: Period) -> str | None:
    return schedule.fingerprint(memories, *period.bounds(memories.project.rules.project.schedule_zone))


def _inputs(memories: Memories, day: Period) -> list[Record]:
    first, last = day.bounds(memories.project.rules.project.schedule_zone)
    during = [*active("event", "lesson", "fact"), Condition("at", ">=", first), Condition("at", "<=", last)]
    found = (each for each in paced(memories.scan(during)) if each.is_settled and extract.worth_reading(each))
    return list(islice(found, summaries.MOST_RECORDS))[::-1]


def _draft(period: Period, found: list[claims.Claim], inputs: Sequence[Record], count: int, about: Method) -> Draft:
    lead = f"{period.name}: {count} {'memory' if count == 1 else 'memories'}."
    if period.type == "day" and (left_out := count - len({each.uid for claim in found for each in claim.sources})):
        lead += f" {left_out} lesser ones are not listed."
    return Draft(period.type, period.name, found, inputs, count, about, lead)


async def run(services: Services, job: Job[OfPeriod]) -> Effects:
    period = calendar.parse(job.payload["period"])
    if theirs := await services.read(
        job, lambda memories: summaries.kept_by_caller(memories, period.type, period.name)
    ):
        return lambda tx: summaries.skipped(theirs)
    if period.type != "day":
        return await _roll_up(services, job, period)
    inputs, mark = await services.read(job, lambda memories: (_inputs(memories, period), fingerprint(memories, period)))
    task = f"Write the digest of {period.name} for a colleague who was away."
    found, method = await summaries.condense(services, job, task, _SECTIONS, inputs, extract.claims)
    draft = _draft(period, found, inputs, len(inputs), method | {"fingerprint": mark})
    procedures = await asyncio.to_thread(lambda: list(skills.candidates(inputs)))

    def save(writer: Writer) -> Summarised:
        return summaries.save(writer, draft) | {"skill_candidates": skills.propose(writer, procedures)}

    return as_worker(job, save)


async def _roll_up(services: Services, job: Job, period: Period) -> Effects:
    mark = await services.read(job, lambda memories: fingerprint(memories, period))
    digests = [digest for day in period.days() if (digest := await _up_to_date(services, job, day))]

    def merged(records: Sequence[Record]) -> Iterator[claims.Claim]:
        for place, digest in enumerate(paced(records)):
            for claim in claims.read(digest):
                # What was open on an early day has most likely been dealt with since.
                yield replace(claim, weight=place) if claim.section in ("questions", "next") else claim

    task = f"Roll these daily digests up into a summary of {period.name}. Keep only what will still matter."
    found, method = await summaries.condense(services, job, task, _SECTIONS, digests, merged)
    count = sum(digest.event_count or 0 for digest in digests)
    draft = _draft(period, found, digests, count, method | {"fingerprint": mark})
    return as_worker(job, lambda writer: summaries.save(writer, draft))


async def _up_to_date(services: Services, job: Job, day: Period) -> Record | None:
    """The day's digest. If it is missing or stale, rebuild it first without the LLM, which is free and idempotent."""

    def read(memories: Memories) -> tuple[Record | None, str | None]:
        present = summaries.kept_by_caller(memories, day.type, day.name)
        return present or next(iter(summaries.stored(memories, day.type, day.name)), None), fingerprint(memories, day)

    digest, mark = await services.read(job, read)
    if digest and not summaries.is_ours(digest):
        return digest
    if mark != (digest.metadata.get("fingerprint") if digest else None) or (digest and digest.expires <= time.now()):
        inputs = await services.read(job, lambda memories: _inputs(memories, day))
        found = await asyncio.to_thread(lambda: claims.select(extract.claims(inputs)))
        draft = _draft(day, found, inputs, len(inputs), llm.EXTRACTIVE | {"fingerprint": mark})
        await services.db.write(as_worker(job, lambda writer: summaries.save(writer, draft)))
        digest, _ = await services.read(job, read)
    return digest
