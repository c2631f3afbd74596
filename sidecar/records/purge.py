"""Decides what else must go when an admin purges a memory."""

from sidecar.memory.record import Record
from sidecar.records.revisions import Revisions
from sidecar.store.queries import erasure, sessions


def purge(writer: Revisions, record: Record) -> tuple[list[Record], list[Record]]:
    """Erase a memory and what the server derived from it. Forget what callers concluded from it.

    Return what was erased and what was forgotten.
    """
    everyone = writer.including(None)
    for survivor in everyone.matches(record.superseded_by or ""):
        # If the record is a duplicate that was merged into another memory, purge from that memory instead.
        if record.uid in [each.uid for each in everyone.merged_into(survivor)]:
            record = survivor  # it has the same text, and inherited the duplicate's tags and metadata
    # A learned note or rule quotes captured turns. Erase those too, or the purged text would remain in them.
    sources = record.sources if record.is_learned else ()
    quoted = {uid: each for uid in sources for each in everyone.matches(uid) if each.is_capture}
    erased = {each.uid: each for each in (record, *everyone.merged_into(record), *quoted.values())}
    # Reset the learning position. Otherwise the session's current note would be rebuilt without the erased turns, and
    # lose its quotes from them.
    if quoted:
        session = sessions.Session(writer.project.id, record.owner, (record.session or ""))
        sessions.set_learn_from(writer.tx, session, None)
    withdrawn, waiting = dict[str, Record](), list(erased)
    while waiting:
        source = waiting.pop()
        for citing in everyone.ever_marked(f"source:{source}"):
            if citing.is_learned and source in quoted:  # it quotes other sentences of that turn
                continue
            if citing.origin == "derived" and source in erased and citing.uid not in erased:
                erased[citing.uid] = citing
                waiting.append(citing.uid)
            elif source in citing.sources and citing.uid not in erased | withdrawn:
                withdrawn[citing.uid] = citing
                waiting.append(citing.uid)
    forgotten = [
        writer.amend(each, {}, "forgotten")
        for uid, each in withdrawn.items()
        if uid not in erased and each.lifecycle != "forgotten"
    ]
    erasure.erase_with_copies(writer.tx, writer.project, list(erased.values()))
    return list(erased.values()), forgotten
