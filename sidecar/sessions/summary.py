"""A session's summary: its goal, what was done and decided, its files, and what is left."""

import asyncio
import time as clock
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from sidecar.curation import extract, llm, skills, summaries
from sidecar.curation.claims import Claim
from sidecar.fairness import paced
from sidecar.jobs.handler import Effects, Services, as_worker
from sidecar.jobs.results import Summarised
from sidecar.memory.filters import Condition, Filters, active
from sidecar.memory.kinds import EVENT
from sidecar.memory.record import Record
from sidecar.records.writer import Writer
from sidecar.sessions import capture, learning, offers, speech, subjects, turns
from sidecar.sessions.classifier import Classifier
from sidecar.sessions.turns import Screen, Sentence, Step, Turn
from sidecar.store.queries import keys, repositories, sessions
from sidecar.store.queries.job_payloads import OfSession
from sidecar.store.queries.jobs import Job
from sidecar.store.queries.memories import Memories
from sidecar.store.queries.sessions import Session
from sidecar.text.values import one_line

_SECTIONS = ("goal", "decisions", "facts", "lessons", "done", "commands", "questions", "next")
_CONVERSATION = ("prompt", "reply", "checkpoint")
_FILES_LISTED = 15
_LEARNING_WAIT_SECONDS = 45
_TITLE_CHARS = 120


def _inputs(memories: Memories, session: Session) -> list[Record]:
    """The session's shared memories and its captures. Memories that were stored as private are left out."""
    captures = memories.project.rules.project.capture != "off"
    written = [*active("event", "lesson", "fact", "entity", "principle"), Condition("session", "in", [session.name])]
    found = (
        record
        for record in paced(memories.including(None).scan(written))
        if session.owner in (record.owner, record.by_owner) and (not record.scope or (captures and record.is_capture))
    )
    return list(islice(found, summaries.MOST_RECORDS))[::-1]


def _checkout(memories: Memories, records: Sequence[Record]) -> tuple[str | None, str | None]:
    """The branch and commit of the session's latest work off the default branch, or else of its latest work."""
    places = {each.branch: each.commit for each in records if each.branch}
    latest_first = list(dict.fromkeys(each.branch for each in reversed(records) if each.branch))
    elsewhere = [each for each in latest_first if not repositories.is_default(memories.tx, memories.project.id, each)]
    return next(((branch, places[branch]) for branch in (*elsewhere, *latest_first)), (None, None))


def _has_retracted(memories: Memories, session: Session) -> bool:
    retracted = Filters(lifecycle=["forgotten"], origin=["derived"], owner=session.owner, session=[session.name])
    found = memories.including(None).scan(retracted.conditions(["event", "principle"], memories.now))
    return any(not each.is_withdrawn for each in found)


async def _shareable(
    classifier: Classifier, records: Sequence[Record], *, with_conversation: bool, has_retracted: bool
) -> list[Record]:
    """The records, with each prompt and reply cut down to what teammates may read."""
    spoken = {r.uid: r for r in records if r.is_capture and r.type in _CONVERSATION}
    steps = [Step.of(each) for each in spoken.values() if each.type != "checkpoint"]
    found = await turns.read(classifier, "", steps)
    # A reply with no prompt before it cannot be repeating a private prompt, so it is kept whole.
    texts = {
        step.uid: step.text for step in steps if step.type == "reply" and not (found and step.at >= found[0].prompt.at)
    }
    private = await _private_turns(classifier, found)
    screen = Screen(
        found, {each for turn in found for each in turn.sentences if has_retracted and _is_for_a_note(each)}
    )
    for turn in found:
        texts |= _shareable_parts(turn, screen) if turn.prompt.uid not in private else {}
    kept, is_private_turn = [], False
    for record in records:
        if record.uid in spoken and record.type == "prompt":
            is_private_turn = record.uid in private
        if (text := texts.get(record.uid)) and with_conversation and capture.UNSHARED not in record.metadata:
            title = one_line([*offers.reply_sentences(text), text][0], 100)
            kept.append(replace(record, fields=record.fields | {"title": title, "content": text}))
        elif record.uid not in spoken and not (is_private_turn and record.is_capture):
            kept.append(record)
    return kept


async def _private_turns(classifier: Classifier, found: list[Turn]) -> set[str]:
    """The uids of private prompts, and of every prompt in a subject whose first turn was entirely private."""
    private = {turn.prompt.uid for turn in found if turn.is_private}
    for subject in await subjects.split(classifier, found) if private else ():
        if subject[0].is_private and not subject[0].shareable:
            private.update(turn.prompt.uid for turn in subject)
    return private


def _is_for_a_note(sentence: Sentence) -> bool:
    return sentence.settles + sentence.chance("adoption") >= 0.5


def _shareable_parts(turn: Turn, screen: Screen) -> dict[str, str]:
    """The turn's shareable text, by uid. Decisions are left out, so that retracting their note removes every copy."""
    said = (each for each in turn.shareable if not _is_for_a_note(each))
    parts = {turn.prompt.uid: " ".join(each.text for each in said if not speech.is_small_talk(each.text))}
    if not (turn.is_guarded or any(map(_is_for_a_note, turn.sentences))):
        for reply in turn.replies:
            sentences = offers.reply_sentences(reply.text)
            passing = screen.passing(each for each in sentences if not offers.is_offer(each))
            parts[reply.uid] = reply.text if len(passing) == len(sentences) else "\n\n".join(passing)
    return parts


def _extracted(records: Sequence[Record]) -> Iterator[Claim]:
    stated = [record for record in records if record.type in ("goal", "prompt", "task")]
    for record in (stated or [each for each in records if not each.is_capture])[:1]:
        yield Claim("goal", extract.gist(record) if stated else record.title, (record,))
    yield from extract.claims([record for record in records if record not in stated])


def _files(records: Sequence[Record]) -> list[Claim]:
    touched = Counter(path for record in records for path in record.paths)
    more = f", and {len(touched) - _FILES_LISTED} more" if len(touched) > _FILES_LISTED else ""
    listed = ", ".join(path for path, _ in touched.most_common(_FILES_LISTED)) + more
    return [Claim("files", listed, tuple(record for record in records if record.paths))] if touched else []


async def _titles(services: Services, job: Job, records: Sequence[Record]) -> dict[str, str]:
    """With an LLM, a better title for each of the session's notes. Their quoted words stay."""
    notes = [each for each in records if each.is_learned and each.kind == EVENT.name and "titled" not in each.metadata]
    task = "Give each source one claim: a title of a few words that names what was decided."
    found, _ = await llm.ask(services, job.project, task, {"title": "the title"}, [each.content for each in notes])
    return {notes[each.sources[0]].uid: one_line(each.text, _TITLE_CHARS) for each in found or ()}


def _retitle(writer: Writer, titles: dict[str, str]) -> None:
    for note in (each for uid in titles for each in writer.matches(uid)):
        if note.is_learned and note.lifecycle == "active":
            writer.update(note, {"title": titles[note.uid], "metadata": note.metadata | {"titled": True}})


async def _await_learning(services: Services, session: Session) -> None:
    """The summary lists the session's notes, the last of which another lane may still be making."""
    deadline = clock.monotonic() + _LEARNING_WAIT_SECONDS
    while clock.monotonic() < deadline and await services.db.read(
        lambda tx: sessions.is_being_learned_from(tx, session)
    ):
        await asyncio.sleep(0.05)


async def run(classifier: Classifier, services: Services, job: Job[OfSession]) -> Effects:
    session = Session(job.project_id, job.payload["owner"], job.payload["session"])
    await _await_learning(services, session)
    # in case the queue was too full for the learning job
    await services.db.write(await learning.run(classifier, services, job))
    stored, period, known, policy = await services.read(
        job,
        lambda m: (
            _inputs(m, session),
            sessions.summary_period(m.tx, session),
            list(m.scan(active("skill"))),
            m.project.rules.project,
        ),
    )
    person, has_retracted = await services.read(
        job, lambda m: (keys.display_name(m.tx, session.owner), _has_retracted(m, session))
    )
    written = await _shareable(
        classifier, stored, with_conversation=policy.share == "notes", has_retracted=has_retracted
    )
    inputs = list(filter(extract.worth_reading, written))
    task = "Summarise this working session for whoever carries on with it."
    found, method = await summaries.condense(services, job, task, _SECTIONS, inputs, _extracted)
    titles = await _titles(services, job, inputs)
    matched = skills.matching(known, (f"{each.heading} {each.content[:2000]}" for each in inputs[-300:]))
    found += _files(written) + [Claim("skills", skill.name, (skill,)) for skill in matched]
    agents = sorted({agent for record in written if (agent := record.agent)})
    lead = f"Session {session.name}, by {person}" + (f" with {', '.join(agents)}." if agents else ".")
    checkout = await services.read(job, lambda memories: _checkout(memories, written))
    draft = summaries.Draft("session", period, found, inputs, len(written), method, lead, *checkout)

    def save(writer: Writer) -> Summarised:
        _retitle(writer, titles)
        return summaries.save(writer, draft) | {"skills": [skill.id for skill in matched]}

    return as_worker(job, save)
