"""Stores a session's events as private captures, and queues the work that follows from them."""

from collections.abc import Sequence
from typing import Literal

from sidecar.dates import time
from sidecar.errors import Invalid
from sidecar.hosts import outcomes
from sidecar.hosts.events import TEXT_CHARS
from sidecar.memory.filters import Condition, active
from sidecar.memory.kinds import EVENT
from sidecar.memory.record import NewFields, Record
from sidecar.records.writer import Writer
from sidecar.sessions import fixes, speech
from sidecar.sessions.observations import Observation
from sidecar.store.queries import quota, receipts, sessions
from sidecar.store.queries.memories import Memories
from sidecar.store.queries.sessions import Session
from sidecar.text.values import Json

Outcome = Literal["stored", "duplicates", "ignored", "refused"]

# A metadata flag on turns captured while the policy did not share notes. It keeps them out of shared summaries even if
# the policy changes later.
UNSHARED = "unshared"

# Identical events this close together are taken to be one event that the host sent twice.
_DUPLICATE_WINDOW = 5 * time.SECOND


def store(writer: Writer, event: Observation) -> Outcome:
    policy = writer.project.rules.project
    fields = event.as_event(policy.capture) if writer.project.rules.is_open("write") else None
    if fields is None:
        return "ignored"
    if quota.is_used_up(writer.project):  # not an error, or the session would lose its briefing too
        return "refused"
    at = min(time.parse(event.at), writer.now) if event.at else writer.now
    slot = (time.parse(event.at) if event.at else at) // _DUPLICATE_WINDOW
    ids = [f"cap-{event.identity(writer.caller.session or '')}-{slot + step:x}" for step in (0, -1, 1)]
    if any(writer.matches(id_) for id_ in ids):
        return "duplicates"
    expires = time.iso(writer.now + policy.capture_days * time.DAY)
    common: NewFields = {"id": ids[0], "timestamp": time.iso(at), "visibility": "agent", "expires_at": expires}
    if policy.share != "notes" and event.kind in ("prompt", "reply"):
        fields["metadata"] = {UNSHARED: True}
    if event.kind == "command":
        fields["metadata"] |= _how_it_ran(event, fields["content"])
    try:
        stored = writer.store(EVENT, fields | common, "captured")
        if event.kind == "command" and not writer.importing:
            fixes.learn(writer, stored)
    except Invalid:  # it holds an excluded term
        # Store a placeholder for the refused prompt, so that the reply to it is treated as private.
        if event.kind == "prompt" and event.text != speech.PRIVATE:
            store(writer, Observation(kind="prompt", id=event.id, at=event.at, text=speech.PRIVATE))
        return "refused"
    if event.kind in ("prompt", "reply") and not writer.importing:
        sessions.queue_learning(writer.tx, sessions.of(writer), stored.seq)
    return "stored"


def _how_it_ran(command: Observation, content: str) -> Json:
    """What learning a fix needs to know about a command, beyond its capture's content."""
    typed = command.said[:TEXT_CHARS]
    notes: Json = {} if typed == content.partition("\n")[0] else {fixes.TYPED: typed}
    return notes | ({fixes.PROVEN: True} if command.source == outcomes.FROM_OUTPUT else {})


def follow(writer: Writer, events: Sequence[Observation]) -> None:
    """Record the session's repository and branch, when its context was cleared or compacted, and whether it ended."""
    session = sessions.of(writer)
    state = sessions.progress(writer.tx, session)
    for event in events:
        if event.subagent:
            continue
        state.ended_at = writer.now if event.kind == "end" else None
        if event.repository or event.branch:
            state.repository, state.branch, state.head = event.repository, event.branch, event.commit
        if event.kind == "end":
            sessions.queue_summary(writer.tx, session, only_if_behind=True)
        just_restarted = writer.now - state.restarted_at <= _DUPLICATE_WINDOW
        restarts = event.kind == "start" and event.source in ("clear", "compact") and not just_restarted
        # A host may send a compaction's summary just after the start event that follows the compaction. Do not count
        # that as a second compaction.
        if restarts or (event.kind == "compact" and not (event.text and just_restarted)):
            state.restarted_at = writer.now if restarts else 0
            receipts.note_compacted(writer)
    sessions.save_progress(writer, state)


def of_session(memories: Memories, session: Session, types: Sequence[str], limit: int, since: int = 0) -> list[Record]:
    """The session's latest captures of these types, oldest first, from any of its owner's agents."""
    conditions = [*active(EVENT.name), Condition("type", "in", list(types)), Condition("seq", ">=", since)]
    found = memories.including(None).written_in(session.owner, session.name, conditions, limit)
    return [record for record in reversed(found) if record.is_capture]
