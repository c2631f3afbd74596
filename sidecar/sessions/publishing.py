"""Stores what was learned as the project's `share` policy says."""

from sidecar.dates import time
from sidecar.errors import Conflict, Invalid, OverQuota
from sidecar.memory.kinds import EVENT, PRINCIPLE
from sidecar.memory.record import NewFields, Record
from sidecar.records import review
from sidecar.records.writer import Writer
from sidecar.sessions.drafts import Draft, spoken
from sidecar.store.queries import announcements, jobs, proposals, quota, receipts
from sidecar.store.queries.memories import Memories
from sidecar.telemetry import log


def is_closed(memories: Memories, note: Record) -> bool:
    """Whether the note is final, so that learning must not extend or recreate it.

    That is so once it has been retracted, superseded, archived, edited or accepted in review.
    """
    passed_review = not note.scope and memories.project.rules.project.audience("note") != "team"
    return note.lifecycle != "active" or not note.is_learned or passed_review


def save(writer: Writer, draft: Draft, *, announce: bool) -> Record | None:
    """Returns the record if this made it or changed it."""
    try:
        with writer.attempt():
            record = _store(writer, draft, announce)
            quota.enforce(writer.tx, writer.project)
            return record
    except (Invalid, Conflict, OverQuota) as refusal:  # for example a full inbox; the other drafts must still be saved
        log.warning("learned_text_refused", project=writer.project.name, reason=refusal.code)
        return None


def _store(writer: Writer, draft: Draft, announce: bool) -> Record | None:
    id_, to = draft.id(writer.caller.owner), writer.project.rules.project.audience(draft.type)
    before = next(iter(writer.matches(id_)), None)
    if before and (draft.type != "note" or is_closed(writer, before) or _is_unchanged(before, draft)):
        return None
    fields: NewFields = {
        "id": id_,
        "content": draft.content,
        "confidence": round(draft.confidence, 2),
        "sources": [step.uid for step in draft.sources],
        "files": draft.files,
        "metadata": (before.metadata if before else {})
        | {"speaker": draft.speaker, "said_at": time.iso(draft.said_at), "change": draft.change}
        | ({"said_until": draft.sources[-1].at} if draft.type == "note" else {}),
    }
    if not before:
        if draft.type == "note":
            fields |= {"type": "decision", "title": draft.title, "timestamp": time.iso(draft.said_at)}
        else:
            fields["name"] = draft.title
        fields["visibility"] = "shared" if to == "team" else "owner"
    kind = EVENT if draft.type == "note" else PRINCIPLE
    record = writer.store(kind, fields, "derived")
    if to == "review":
        # A new proposal each time that the note grows, so that an admin accepts only what they have read.
        proposals.withdraw_held(writer, record.uid)
        reason = f"this {draft.type} was learned from a conversation, and would be shared with the team"
        sharing = {"id": record.uid, "visibility": "shared"}
        review.hold(writer, kind.name, sharing, [record.uid, spoken(record)], reason, record)
    if announce:
        # do not inject it into the session that it came from
        receipts.note_shown(writer, [(record.uid, record.version)])
        if not before or spoken(record) != spoken(before):
            announcements.add(writer, record)
    jobs.queue_linking(writer.tx, writer.project.id, record.uid)
    return record


def _is_unchanged(note: Record, draft: Draft) -> bool:
    return note.content == draft.content and note.paths == draft.files
