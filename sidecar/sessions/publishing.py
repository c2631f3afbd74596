"""Stores what was learned as the project's `share` policy says."""

from sidecar.dates import time
from sidecar.errors import Conflict, Invalid, OverQuota, Problem
from sidecar.memory.kinds import EVENT, PRINCIPLE
from sidecar.memory.record import NewFields, Record
from sidecar.records import derived, review
from sidecar.records.writer import Writer
from sidecar.sessions.drafts import Draft, spoken
from sidecar.store.database import savepoint
from sidecar.store.queries import announcements, jobs, proposals, quota, receipts, renames
from sidecar.store.queries.memories import Memories
from sidecar.telemetry import log


class Stale(Problem):
    """Makes the job run again."""

    def __init__(self) -> None:
        super().__init__("a capture changed while it was being learned from")


def is_closed(memories: Memories, note: Record) -> bool:
    """Whether the note is final, so that learning must not extend or recreate it.

    That is so once it has been retracted, superseded, archived, edited or accepted in review.
    """
    passed_review = not note.scope and memories.project.rules.project.audience("note") != "team"
    return not note.is_withdrawn and (note.lifecycle != "active" or not note.is_learned or passed_review)


def save(writer: Writer, draft: Draft, *, announce: bool) -> Record | None:
    """Returns the record if this made it or changed it."""
    try:
        with savepoint(writer.tx):
            record = _store(writer, draft, announce)
            quota.enforce(writer.tx, writer.project)
            return record
    except (Invalid, Conflict, OverQuota) as refusal:  # for example a full inbox; the other drafts must still be saved
        log.warning("learned_text_refused", project=writer.project.name, reason=refusal.code)
        return None


def _store(writer: Writer, draft: Draft, announce: bool) -> Record | None:
    id_, to = draft.id(writer.caller.owner), writer.project.rules.project.audience(draft.type)
    before = next((each for each in writer.matches(id_) if not each.is_withdrawn), None)
    files = list(dict.fromkeys(renames.present_path(writer, path) or path for path in draft.files))
    is_unchanged = before and (before.content, before.paths) == (draft.content, files)
    if before and (draft.type != "note" or is_closed(writer, before) or is_unchanged):
        return None
    if not derived.still_hold(writer, [(step.uid, step.seq) for step in draft.sources]):
        raise Stale
    fields: NewFields = {
        "id": id_,
        "content": draft.content,
        "confidence": round(draft.confidence, 2),
        "sources": [step.uid for step in draft.sources],
        "files": files,
        "metadata": (before.metadata if before else {})
        | {"speaker": draft.speaker, "said_at": time.iso(draft.said_at), "change": draft.change}
        | ({"said_until": draft.sources[-1].at} if draft.type == "note" else {}),
    }
    if draft.type == "note":
        # Talk often starts on the default branch, and the work then gets a branch of its own.
        [last] = writer.including(None).matches(draft.sources[-1].uid)
        fields |= {"branch": last.branch, "commit": last.commit}
    if not before:
        if draft.type == "note":
            fields |= {"type": "decision", "title": draft.title, "timestamp": time.iso(draft.said_at)}
        else:
            fields["name"] = draft.title
        fields["visibility"] = "shared" if to == "team" else "owner"
    kind = EVENT if draft.type == "note" else PRINCIPLE
    # A note that was withdrawn is named by its uid, since it may be coming back with another visibility.
    fields["id"] = next((each.uid for each in writer.matches(id_)), id_)
    record = writer.store(kind, fields, "derived")
    if to == "review":
        # A new proposal each time that the note grows, so that an admin accepts only what they have read.
        proposals.withdraw_about(writer, record.uid)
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
