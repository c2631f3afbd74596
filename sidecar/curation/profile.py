"""A sourced profile of the project, an agent or a person."""

from itertools import islice

from sidecar.curation import extract, summaries
from sidecar.fairness import paced
from sidecar.jobs.handler import Effects, Services, as_worker
from sidecar.memory.filters import Condition, active
from sidecar.memory.record import Record
from sidecar.store.queries.job_payloads import OfSubject
from sidecar.store.queries.jobs import Job
from sidecar.store.queries.memories import Memories
from sidecar.text.terms import words

_SECTIONS = ("about", "principles", "decisions", "facts", "lessons", "done")
_KINDS = ("entity", "principle", "fact", "lesson", "event")
_EACH_KIND = 150
_SEARCHED_FOR_A_NAME = 3000


def _inputs(memories: Memories, agent: str | None, person: str | None) -> list[Record]:
    def concerns(record: Record) -> bool:
        about = f"{record.fields.get('agent', '')} {record.owner} {record.heading} {record.content[:4000]}"
        return record.is_settled and extract.worth_reading(record) and (not person or words(person) in words(about))

    by = [Condition("agent", "in", [agent])] if agent else []
    newest = (islice(memories.scan([*active(kind), *by]), _SEARCHED_FOR_A_NAME) for kind in _KINDS)
    return [record for records in newest for record in islice(filter(concerns, paced(records)), _EACH_KIND)]


async def run(services: Services, job: Job[OfSubject]) -> Effects:
    agent, person = job.payload.get("agent"), job.payload.get("person")
    subject = f"agent {agent}" if agent else f"person {person}" if person else "project"
    inputs = await services.read(job, lambda memories: _inputs(memories, agent, person))
    task = f"Write a profile of the {'agent or person that these are by or about' if agent or person else 'project'}."
    found, method = await summaries.condense(services, job, task, _SECTIONS, inputs, extract.claims)
    lasting = [claim for claim in found if claim.section in _SECTIONS]
    draft = summaries.Draft("profile", subject, lasting, inputs, len(inputs), method, f"Profile of the {subject}.")
    return as_worker(job, lambda writer: summaries.save(writer, draft))
