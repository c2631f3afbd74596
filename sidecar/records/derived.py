"""Keeps derived text true. All that the server derives lists its `sources`, and is withdrawn when one changes."""

from collections.abc import Iterable
from itertools import pairwise
from typing import TYPE_CHECKING

from sidecar.dates import calendar
from sidecar.errors import Conflict
from sidecar.memory.caller import SHARED, WORKER
from sidecar.memory.kinds import PRINCIPLE, SKILL, SUMMARY
from sidecar.memory.record import Record
from sidecar.store.queries import erasure, jobs, proposals, sessions
from sidecar.store.queries.job_payloads import OfSubject
from sidecar.store.queries.memories import Memories

if TYPE_CHECKING:
    from sidecar.records.revisions import Revisions


def rewords(old: Record, new: Record) -> bool:
    # When an LLM gives a note a better title, the note says the same as before.
    retitled = old.heading != new.heading and not (old.is_learned and new.by_key == WORKER.key_id)
    return retitled or any(old.fields.get(name) != new.fields.get(name) for name in ("content", "value"))


def outdates(old: Record, new: Record) -> bool:
    """Whether text that was made from `old` may be untrue now that `new` has taken its place."""
    # The server archives old captures that nobody uses. That does not make them untrue, and their summaries stay.
    faded = new.lifecycle == "archived" and new.by_key == WORKER.key_id
    set_aside = new.lifecycle not in ("active", old.lifecycle) and not faded
    return set_aside or rewords(old, new) or old.status == "enabled" != new.status or _is_hidden(old, new)


def _is_hidden(old: Record, new: Record) -> bool:
    return old.scope == SHARED != new.scope


def follow(writer: "Revisions", old: Record, new: Record) -> None:
    """Called for every new version. Withdraws what rests on the old one, and queues the jobs that rebuild it."""
    outdated = outdates(old, new)
    # A summary ends when its first source does, and a digest lists only what holds on every branch.
    narrows = new.expires < old.expires or (old.is_settled and not new.is_settled)
    if outdated or new.lifecycle not in ("active", old.lifecycle):
        proposals.withdraw_about(writer, old.uid)
    if not (outdated or narrows):
        return
    server = writer.as_server()
    if old.origin == "derived" and not (writer.caller == WORKER and new.lifecycle == "active"):
        jobs.clear_results(writer.tx, writer.project.id, old)
    for dependent in _ever_derived_from(server, old):
        if dependent.uid == new.superseded_by:  # a duplicate was merged into it
            continue
        if _is_hidden(old, new):  # history is readable, so withdrawing is not enough
            erase(server, dependent)
        elif old.uid not in dependent.sources:
            jobs.clear_results(writer.tx, writer.project.id, dependent)
        elif (outdated and not _is_still_in(dependent, old, new)) or dependent.kind == SUMMARY.name:
            withdraw(server, dependent)
    if outdated and old.is_capture:
        for reply in replies_to(server, old):
            server.set_lifecycle(reply, "forgotten")


def _ever_derived_from(everyone: Memories, source: Record) -> list[Record]:
    return [each for each in everyone.ever_marked(f"source:{source.uid}") if each.origin == "derived"]


def _is_still_in(excerpt: Record, old: Record, new: Record) -> bool:
    """Whether it was picked word for word from a long text, and an edit to that text has left it there."""
    return old.type == "curated_text" and new.lifecycle == old.lifecycle and excerpt.content in new.content


def replies_to(everyone: Memories, capture: Record) -> list[Record]:
    """If the capture is a prompt, the agent's replies to it. They tend to repeat it, so they go when it does."""
    if capture.type != "prompt":
        return []
    return [each for uid in sessions.reply_uids(everyone, capture) for each in everyone.matches(uid)]


def withdraw(writer: "Revisions", record: Record) -> None:
    """Forget a derived memory, and queue its rebuild.

    The server signs this, and not the caller, so that undoing the caller's session does not bring the old text back.
    """
    server = writer.as_server()
    for present in server.matches(record.uid):
        if present.lifecycle == "active":
            queue_rebuild(server, present)  # first, so that a day is queued before the week that cites it
            writer.withdrawn.append(server.set_lifecycle(present, "forgotten"))


def erase(server: "Revisions", record: Record) -> None:
    """Erase a derived memory and all that was derived from it, and queue their rebuilds."""
    if not server.matches(record.uid):
        return
    if record.lifecycle == "active":
        queue_rebuild(server, record)
    dependents = _ever_derived_from(server, record)
    erasure.erase(server.tx, server.project, [record.uid])
    jobs.clear_results(server.tx, server.project.id, record)
    for dependent in dependents:
        erase(server, dependent)


def queue_rebuild(everyone: Memories, record: Record) -> None:
    """A fix needs no job: it is learned again when someone next meets its error."""
    tx, project = everyone.tx, everyone.project

    def sources() -> list[Record]:
        return [each for uid in record.sources for each in everyone.matches(uid)]

    if record.kind == SUMMARY.name:
        _queue_summary(everyone, record)
    elif record.is_learned:
        if seqs := [everyone.history(each.uid)[0].seq for each in sources()]:
            sessions.learn_again(tx, sessions.Session(project.id, record.owner, record.session or ""), min(seqs))
    elif record.kind == PRINCIPLE.name:
        proposals.allow_again(everyone, "principle", record.sources)
        jobs.enqueue(tx, project.id, "consolidate", {"again": list(record.sources)}, dedupe=f"again {record.uid}")
    elif record.kind == SKILL.name and not record.metadata.get("extracted"):
        proposals.allow_again(everyone, "skill", record.sources)
        for day in {calendar.date_of(each.at, project.rules.project.schedule_zone) for each in sources()}:
            jobs.queue_period(tx, project.id, day.isoformat())


def _queue_summary(everyone: Memories, summary: Record) -> None:
    tx, project_id = everyone.tx, everyone.project.id
    if summary.type == "session":
        if session := sessions.summarised_as(tx, project_id, summary.period):
            sessions.queue_summary(tx, session)
    elif summary.type == "profile":
        what, _, name = summary.period.partition(" ")
        subject = {"agent": OfSubject(agent=name), "person": OfSubject(person=name)}.get(what, OfSubject())
        jobs.enqueue(tx, project_id, "profile", subject, dedupe=f"again {summary.period}")
    elif summary.type in ("day", "week", "month"):
        jobs.queue_period(tx, project_id, summary.period)


def still_hold(memories: Memories, sources: Iterable[tuple[str, int]]) -> bool:
    """Whether the versions that a job has read, each given by uid and seq, can still be quoted."""
    everyone = memories.including(None)
    for uid, seq in sources:
        now = next(iter(everyone.matches(uid)), None)
        if not now or (now.seq != seq and any(_parted(then, now) for then in everyone.by_seq([seq]))):
            return False
    return True


def _parted(then: Record, now: Record) -> bool:
    # Hiding a memory moves its earlier versions too, so only their fields say that they were shared.
    return outdates(then, now) or then.visibility == "shared" != now.visibility


def is_outdated(memories: Memories, record: Record) -> bool:
    """Whether this is a derived memory that quotes what its sources no longer say."""
    if record.origin != "derived":
        return False
    everyone = memories.including(None)
    made = _when_derived(everyone.history(record.uid), record)
    for uid in record.sources:
        quoted = [each for each in everyone.history(uid) if each.seq < made][-1:]
        present = [each for each in everyone.matches(uid) if each.superseded_by != record.uid]
        if quoted and present and _parted(quoted[0], present[0]):
            return True
    return False


def _when_derived(history: list[Record], record: Record) -> int:
    """The seq of the version that gave the record its text. An undo may have written the same text again since."""
    written = [history[0], *(new for old, new in pairwise(history) if _wording(old) != _wording(new))]
    same = [each for each in written if _wording(each) == _wording(record)] or written
    return next((each.seq for each in reversed(same) if each.by_key == WORKER.key_id), same[0].seq)


def refuse_if_outdated(memories: Memories, record: Record) -> None:
    if is_outdated(memories, record):
        raise Conflict(f"id: this {record.kind} was made from memories that have changed, so it cannot come back")


def withdraw_outdated(writer: "Revisions", changed: Iterable[str]) -> None:
    """Catch up after versions of these memories were written without `follow`, as an import of history does."""
    server = writer.as_server()
    citing = {each.uid: each for uid in changed for each in server.marked(f"source:{uid}")}
    for record in citing.values():
        if record.lifecycle == "active" and is_outdated(server, record):
            withdraw(server, record)


def _wording(record: Record) -> tuple[str, list[str]]:
    return record.content, list(record.sources)
