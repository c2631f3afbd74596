"""Keeps derived text true. All that the server derives lists its `sources`, and is withdrawn when one changes."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import pairwise
from typing import TYPE_CHECKING

from sidecar.dates import calendar
from sidecar.errors import Conflict
from sidecar.memory.caller import WORKER
from sidecar.memory.kinds import PRINCIPLE, SKILL, SUMMARY
from sidecar.memory.record import Record
from sidecar.records import merges
from sidecar.store.queries import erasure, jobs, proposals, sessions
from sidecar.store.queries.job_payloads import OfSubject
from sidecar.store.queries.memories import Memories
from sidecar.text.statements import wording

if TYPE_CHECKING:
    from sidecar.records.revisions import Revisions


def outdates(old: Record, new: Record) -> bool:
    """Whether text that was made from `old` may be untrue now that `new` has taken its place."""
    # The server merges duplicates, and archives old captures that nobody uses. Neither makes them untrue.
    is_tidied = new.lifecycle in ("superseded", "archived") and new.by_key == WORKER.key_id
    is_set_aside = new.lifecycle not in ("active", old.lifecycle) and not is_tidied
    return is_set_aside or new.rewords(old) or new.hides(old) or old.status == "enabled" != new.status


def follow(writer: "Revisions", old: Record, new: Record) -> None:
    """Called for every new version. Withdraws what rests on the old one, and queues the jobs that rebuild it."""
    server, outdated = writer.as_server(), outdates(old, new)
    if outdated or new.lifecycle not in ("active", old.lifecycle):
        proposals.withdraw_about(writer, old.uid)
    # A summary ends when its first source does, and a digest lists only what holds on every branch.
    outdates_summaries = new.expires < old.expires or (old.is_settled and not new.is_settled)
    if outdated or outdates_summaries:
        is_job_output = old.origin == "derived" or old.metadata.get("extracted")
        if is_job_output and not (writer.caller == WORKER and new.lifecycle == "active"):
            jobs.clear_results(writer.tx, writer.project.id, old)
        # What quotes a duplicate that was merged into this memory quotes this memory.
        for source in (old, *merges.copies(server, old)):
            if new.hides(old):
                _erase_dependents(server, source.uid)  # history is readable, so withdrawing is not enough
            else:
                _withdraw_dependents(server, source, new, only_summaries=not outdated)
        for reply in replies_to(server, old) if outdated and old.is_capture else ():
            server.set_lifecycle(reply, "forgotten")
    if new.lifecycle == "active" and writer.caller != WORKER and (old.lifecycle != "active" or new.rewords(old)):
        for source in (new, *merges.copies(server, new)):
            _reinstate_dependents(server, source)


def _dependents(server: "Revisions", uid: str) -> Iterator[Record]:
    """The memories that have ever cited this one, except those that this transaction has withdrawn already."""
    done = {each.uid for each in server.withdrawn}
    return (
        each
        for citing in server.ever_marked_uids(f"source:{uid}")
        if citing not in done
        for each in server.matches(citing)
    )


def _withdraw_dependents(server: "Revisions", source: Record, new: Record, *, only_summaries: bool) -> None:
    for dependent in _dependents(server, source.uid):
        if dependent.origin != "derived" or dependent.uid == new.uid:
            continue
        if source.uid not in dependent.sources:  # it has been made again, but an earlier job's result quotes the source
            jobs.clear_results(server.tx, server.project.id, dependent)
        elif dependent.kind == SUMMARY.name or not (only_summaries or _survives_edit(dependent, source, new)):
            withdraw(server, dependent)


def _survives_edit(excerpt: Record, old: Record, new: Record) -> bool:
    """Whether it was picked word for word from a long text, and an edit to that text has left it there."""
    return old.type == "curated_text" and new.lifecycle == old.lifecycle and excerpt.content in new.content


def _reinstate_dependents(server: "Revisions", source: Record) -> None:
    """A source is back, or says what it said before. So what was withdrawn with it can come back too."""
    for dependent in _dependents(server, source.uid):
        if dependent.origin != "derived":
            continue
        if dependent.kind == SUMMARY.name or dependent.is_learned:
            if dependent.is_withdrawn or (dependent.lifecycle == "active" and source.uid not in dependent.sources):
                queue_rebuild(server, dependent)
        elif dependent.is_withdrawn and not is_outdated(server, dependent):
            server.amend(dependent, {}, "active")
            for uid in dependent.sources:
                proposals.withdraw_about(server, uid, dependent.kind)  # it was being proposed again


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


def _erase_dependents(server: "Revisions", uid: str) -> None:
    """Erase all that was derived from this memory, and so on, and queue the rebuilds."""
    for dependent in server.ever_marked(f"source:{uid}"):
        if dependent.origin != "derived":
            erase_quoting_versions(server, dependent, uid)
        elif server.matches(dependent.uid) and not any(each.uid == uid for each in merges.copies(server, dependent)):
            if dependent.lifecycle == "active":
                queue_rebuild(server, dependent)
            erasure.erase(server.tx, server.project, [dependent.uid])
            jobs.clear_results(server.tx, server.project.id, dependent)
            _erase_dependents(server, dependent.uid)


def erase_quoting_versions(server: "Revisions", rewritten: Record, source: str) -> None:
    """If a person has rewritten a derived memory, erase only its earlier versions that were made from `source`."""
    if quoting := [
        each for each in server.history(rewritten.uid) if each.origin == "derived" and source in each.sources
    ]:
        erasure.erase_versions(server.tx, server.project, [each.seq for each in quoting])
        jobs.clear_results(server.tx, server.project.id, rewritten)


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
        if not now or (now.seq != seq and any(_has_changed(everyone, then, now) for then in everyone.by_seq([seq]))):
            return False
    return True


def _has_changed(everyone: Memories, then: Record, now: Record) -> bool:
    if outdates(then, now):
        return True
    kept = merges.survivor(everyone, now)
    return kept is not now and (
        outdates(replace(kept, lifecycle="active"), kept) or wording(kept.content) != wording(now.content)
    )


def is_outdated(memories: Memories, record: Record) -> bool:
    """Whether this is a derived memory that quotes what its sources no longer say."""
    if record.origin != "derived":
        return False
    everyone = memories.including(None)
    made = _when_derived(everyone.history(record.uid), record)
    for uid in record.sources:
        quoted = [each for each in everyone.history(uid) if each.seq < made][-1:]
        present = [each for each in everyone.matches(uid) if each.superseded_by != record.uid]
        if quoted and present and _has_changed(everyone, quoted[0], present[0]):
            return True
    return False


def _when_derived(history: list[Record], record: Record) -> int:
    """The seq of the version that gave the record its text. An undo may have written the same text again since."""
    written = [history[0], *(new for old, new in pairwise(history) if _text_and_sources(old) != _text_and_sources(new))]
    same = [each for each in written if _text_and_sources(each) == _text_and_sources(record)] or written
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


def _text_and_sources(record: Record) -> tuple[str, list[str]]:
    return record.content, list(record.sources)
