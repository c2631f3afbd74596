"""The job that turns a session's latest turns into notes and rules."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from functools import partial

from sidecar.jobs import results
from sidecar.jobs.handler import Effects, Services
from sidecar.memory.caller import Caller
from sidecar.memory.record import Record
from sidecar.records.writer import Writer
from sidecar.sessions import capture, notes, publishing, rules, subjects, turns
from sidecar.sessions.classifier import Classifier
from sidecar.sessions.drafts import Draft, learned_id
from sidecar.sessions.turns import Step, Turn
from sidecar.store.database import Tx
from sidecar.store.queries import keys, projects, sessions
from sidecar.store.queries.job_payloads import OfSession
from sidecar.store.queries.jobs import Job
from sidecar.store.queries.memories import Memories
from sidecar.store.queries.sessions import Session

MOST_CAPTURES = 3000

# Takes a subject's first turn. If a person has closed that subject's note (see `publishing.is_closed`), returns the
# time of the last turn in the note; otherwise None.
ClosedUntil = Callable[[Turn], Awaitable[int | None]]


async def draft(
    classifier: Classifier, speaker: str, steps: Sequence[Step], closed_until: ClosedUntil | None = None
) -> tuple[list[Draft], Step | None]:
    """Return the notes and rules in these steps, and the first prompt of the last subject, which may continue."""
    drafts: list[Draft] = []
    found = await subjects.split(classifier, await turns.read(classifier, speaker, steps))
    for whole in found:
        stated, subject = await asyncio.to_thread(list, rules.find(whole)), whole
        while subject and closed_until and (until := await closed_until(subject[0])) is not None:
            subject = [turn for turn in subject[1:] if turn.prompt.at > until]
        taken = {sentence for each in stated for sentence in each.sentences}
        if subject:
            drafts += await notes.draft(classifier, subject, taken, whole[: -len(subject)])
        drafts += [each.draft for each in stated]
    return drafts, found[-1][0].prompt if found else None


def captures(memories: Memories, session: Session, *, whole: bool) -> list[Record]:
    """The captures of the session's current subject or, with `whole`, of the entire session."""
    if whole:
        return capture.of_session(memories, session, turns.STEP_TYPES, MOST_CAPTURES)
    if (start := sessions.learn_from(memories.tx, session)) is None:
        return []
    found = capture.of_session(memories, session, turns.STEP_TYPES, MOST_CAPTURES, start)
    return [each for each in found if not each.by_import]


async def run(classifier: Classifier, services: Services, job: Job[OfSession]) -> Effects:
    session, asked = Session(job.project_id, job.payload["owner"], job.payload["session"]), "asked" in job.payload

    def read(memories: Memories) -> tuple[list[Record], str, int | None]:
        name, start = keys.display_name(memories.tx, session.owner), sessions.learn_from(memories.tx, session)
        return captures(memories, session, whole=asked), name, start

    async def closed_until(first: Turn) -> int | None:
        return await services.read(job, partial(_closed_until, learned_id("note", session.owner, first.prompt.id)))

    records, speaker, start = await services.read(job, read)
    drafts, open_since = await draft(classifier, speaker, list(map(Step.of, records)), closed_until)

    def save(tx: Tx) -> results.Learned | None:
        project = projects.lock(tx, job.project)
        project.rules.require_open("write")
        saved: list[Record] = []
        if drafts:
            last = records[-1]
            caller = Caller(last.by_key, last.owner, "write", (job.project,), None, last.by_agent, session.name)
            writer = Writer(tx, project, caller)
            writer.scopes = (*caller.scopes, *{each.scope for each in records})  # a note cites its captures
            saved = [record for each in drafts if (record := publishing.save(writer, each, announce=not asked))]
        if asked:
            return {"learned": [{"id": each.id, "title": each.title} for each in saved]}
        # If a note was withdrawn meanwhile, the position has moved back for the next run, and must stay there.
        if open_since and sessions.learn_from(tx, session) == start:
            sessions.set_learn_from(tx, session, min(each.seq for each in records if each.at >= open_since.at))
        return None

    return save


def _closed_until(id_: str, memories: Memories) -> int | None:
    for note in memories.including(None).matches(id_):
        if publishing.is_closed(memories, note):
            versions = memories.including(None).history(note.uid)
            return max(until if isinstance(until := each.metadata.get("said_until"), int) else 0 for each in versions)
    return None
