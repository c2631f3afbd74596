"""Duplicates that consolidation has merged. The newest survives, and lists the others among its `sources`."""

from typing import TYPE_CHECKING

from sidecar.memory.caller import WORKER
from sidecar.memory.record import Record
from sidecar.store.queries.memories import Memories

if TYPE_CHECKING:
    from sidecar.records.revisions import Revisions


def _merged_into(everyone: Memories, record: Record, cited: set[str]) -> list[Record]:
    found = (each for uid in sorted(cited) for each in everyone.matches(uid))
    return [each for each in found if each.is_merged_copy and each.superseded_by == record.uid]


def copies(everyone: Memories, record: Record, *, ever: bool = False) -> list[Record]:
    """The duplicates that were merged into this memory, those that were merged into them, and so on.

    With `ever`, also those that an edit has since taken out of its `sources`.
    """
    found, waiting = dict[str, Record](), [record]
    while waiting:
        current = waiting.pop()
        merges = everyone.versions_by(current.uid, WORKER.key_id) if ever else [current]
        for copy in _merged_into(everyone, current, {uid for each in merges for uid in each.sources}):
            if copy.uid not in (*found, record.uid):
                found[copy.uid] = copy
                waiting.append(copy)
    return list(found.values())


def survivor(everyone: Memories, record: Record) -> Record:
    """The memory that this one was finally merged into, or itself."""
    passed = {record.uid}
    while record.is_merged_copy and record.superseded_by and record.superseded_by not in passed:
        passed.add(later := record.superseded_by)
        if not any(record.uid in each.sources for each in everyone.versions_by(later, WORKER.key_id)):
            break
        record = everyone.matches(later)[0]
    return record


def follow(writer: "Revisions", old: Record, new: Record) -> None:
    """If a survivor no longer says what its copies said, bring back the copies of those who had no part in that."""
    is_gone = new.lifecycle in ("forgotten", "archived") or new.expires < old.expires or new.hides(old)
    if old.lifecycle == "active" and writer.caller != WORKER and (is_gone or new.rewords(old)):
        separate(writer, old, leaving=(old.owner, writer.caller.owner))


def separate(writer: "Revisions", record: Record, leaving: tuple[str, ...] = ()) -> None:
    """Bring back each owner's newest copy, except for the owners in `leaving`."""
    server = writer.as_server()
    newest = {each.owner: each for each in sorted(copies(server, record), key=lambda each: (each.at, each.uid))}
    for owner, copy in newest.items():
        if owner not in leaving:
            server.amend(copy, {}, "active")
