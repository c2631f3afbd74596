"""What each session has been shown. A subagent has a context of its own, and so its own receipts."""

import hashlib
from collections.abc import Iterable
from typing import NamedTuple

from sidecar.memory.record import Record
from sidecar.store.queries import sessions
from sidecar.store.queries.memories import Memories

# A receipt: a memory's uid, or the key of some other notice, and the version shown.
Shown = tuple[str, int]

# A receipt with this version causes no more notices about its item.
FINAL = 0

_READER = "c.project_id = ? AND c.owner = ? AND c.name = ? AND c.subagent = ?"
_MOST_AT_ONCE = 50


class Receipt(NamedTuple):
    record: Record  # as it is now
    version: int  # as it was shown
    shown_at: int


def once(*parts: str) -> Shown:
    """A receipt for a notice that is to be shown only once. Its key is hashed, since a purge leaves receipts."""
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()[:24], FINAL


def _reader(memories: Memories) -> tuple[object, ...]:
    return *sessions.of(memories), memories.caller.subagent


def seen(memories: Memories) -> dict[str, int]:
    """The version of each memory that is still in the caller's context."""
    sql = f"SELECT uid, version FROM receipts c WHERE {_READER} AND in_context = 1"
    return dict(memories.tx.all(sql, _reader(memories)))


def note_shown(memories: Memories, shown: Iterable[Shown]) -> None:
    memories.tx.many(
        "INSERT INTO receipts (project_id, owner, name, subagent, uid, version, shown_at, in_context) "
        "VALUES (?, ?, ?, ?, ?, ?, ?, 1) ON CONFLICT (project_id, owner, name, subagent, uid) "
        "DO UPDATE SET version = excluded.version, shown_at = excluded.shown_at, in_context = 1",
        [(*_reader(memories), uid, version, memories.now) for uid, version in shown],
    )


def note_compacted(memories: Memories) -> None:
    """After a context compaction, mark the main agent's receipts as no longer in its context."""
    memories.tx.run(
        f"UPDATE receipts SET in_context = 0 WHERE {sessions.IS_THIS} AND subagent = ''", sessions.of(memories)
    )


def outdated(memories: Memories) -> list[tuple[str, Record | None]]:
    """The uids whose shown version has since ended, each with that version, or None if it is erased or hidden."""
    rows = memories.tx.all(
        "SELECT c.uid, r.seq FROM receipts c LEFT JOIN records r ON r.uid = c.uid AND r.version = c.version "
        f"WHERE {_READER} AND c.version <> ? AND (r.seq IS NULL OR r.valid_to <= ?) ORDER BY c.shown_at, c.uid LIMIT ?",
        [*_reader(memories), FINAL, memories.now, _MOST_AT_ONCE],
    )
    return [(uid, next(iter(memories.by_seq([seq] if seq else [])), None)) for uid, seq in rows]


def amending(memories: Memories) -> list[Record]:
    """Memories that amend something in the caller's context, were written after it was shown, and are unseen."""
    rows = memories.tx.all(
        "SELECT DISTINCT r.seq FROM receipts c CROSS JOIN marks m CROSS JOIN records r "
        f"WHERE {_READER} AND c.in_context = 1 AND m.project_id = c.project_id AND m.mark = 'amends:' || c.uid "
        "AND r.seq = m.seq AND r.recorded_at >= c.shown_at AND r.valid_to > ? AND r.expires > ? "
        "AND r.lifecycle = 'active' AND NOT EXISTS (SELECT 1 FROM receipts k WHERE k.project_id = c.project_id "
        "AND k.owner = c.owner AND k.name = c.name AND k.subagent = c.subagent AND k.uid = r.uid) LIMIT ?",
        [*_reader(memories), memories.now, memories.now, _MOST_AT_ONCE],
    )
    return memories.by_seq([seq for (seq,) in rows])


def shown_to(memories: Memories, owner: str, name: str) -> list[Receipt]:
    """The receipts of a session and all its subagents."""
    sql = f"SELECT uid, MAX(version), MAX(shown_at) FROM receipts WHERE {sessions.IS_THIS} GROUP BY uid ORDER BY 3, 1"
    return [
        Receipt(record, version, at)
        for uid, version, at in memories.tx.all(sql, [memories.project.id, owner, name])
        for record in memories.matches(uid)
    ]
