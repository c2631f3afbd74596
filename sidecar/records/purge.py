"""Decides what else must go when an admin purges a memory."""

from sidecar.memory.kinds import SUMMARY
from sidecar.memory.record import Record
from sidecar.records import derived, merges
from sidecar.records.revisions import Revisions
from sidecar.store.queries import erasure, sessions
from sidecar.store.queries.memories import Memories


def _quoted(everyone: Memories, record: Record) -> dict[str, Record]:
    """The raw text that it was picked from, which would still hold its words: captures, or a text given to `curate`."""
    is_excerpt = record.kind != SUMMARY.name
    uids = {uid for each in everyone.history(record.uid) if each.origin == "derived" for uid in each.sources}
    sources = (version for uid in sorted(uids) if is_excerpt for version in everyone.history(uid)[:1])
    return {each.uid: each for each in sources if each.is_capture or each.type == "curated_text"}


def purge(writer: Revisions, record: Record) -> tuple[list[Record], list[Record]]:
    """Erase a memory and what the server derived from it. Forget what callers concluded from it.

    Return what was erased and what was forgotten.
    """
    everyone = writer.including(None)
    # Duplicates that were merged have the same text, so all of them go, whichever was named.
    record = merges.survivor(everyone, record)
    copies = [record, *merges.copies(everyone, record, ever=True)]
    quoted = {uid: source for each in copies for uid, source in _quoted(everyone, each).items()}
    first = everyone.history(record.uid)[0]
    replies = derived.replies_to(everyone, first) if first.is_capture else []
    erased = {each.uid: each for each in (*copies, *quoted.values(), *replies)}
    # Reset the learning position. Otherwise the session's current note would be rebuilt without the erased turns, and
    # lose its quotes from them.
    if quoted and record.is_learned:
        session = sessions.Session(writer.project.id, record.owner, (record.session or ""))
        sessions.set_learn_from(writer.tx, session, None)
    withdrawn, waiting = dict[str, Record](), list(erased)
    while waiting:
        source = waiting.pop()
        for citing in everyone.ever_marked(f"source:{source}"):
            if citing.kind != SUMMARY.name and source in quoted:  # it quotes another part of that text
                continue
            # A person's edit of derived text may have kept the words.
            is_edited = source in citing.sources and everyone.history(citing.uid)[0].origin == "derived"
            if (citing.origin == "derived" or is_edited) and source in erased and citing.uid not in erased:
                erased[citing.uid] = citing
                waiting.append(citing.uid)
            elif source not in citing.sources and source in erased and citing.uid not in erased:
                derived.erase_quoting_versions(writer.as_server(), citing, source)
            elif source in citing.sources and citing.uid not in erased and citing.uid not in withdrawn:
                withdrawn[citing.uid] = citing
                waiting.append(citing.uid)
    forgotten = [
        writer.amend(each, {}, "forgotten")
        for uid, each in withdrawn.items()
        if uid not in erased and each.lifecycle != "forgotten"
    ]
    for each in erased.values() if record.kind != SUMMARY.name else ():
        if each.origin == "derived" and each.lifecycle == "active" and each not in copies:
            derived.queue_rebuild(everyone, each)
    erasure.erase_with_copies(writer.tx, writer.project, list(erased.values()))
    return list(erased.values()), forgotten
