"""Memories that were learned from a person's prompts, and that the person has not yet been told about."""

from sidecar.memory.record import Record
from sidecar.store.queries.memories import Memories


def add(memories: Memories, record: Record) -> None:
    sql = "INSERT INTO announcements (project_id, owner, uid) VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
    memories.tx.run(sql, [memories.project.id, record.owner, record.uid])


def are_waiting(memories: Memories) -> bool:
    sql = "SELECT 1 FROM announcements WHERE project_id = ? AND owner = ? LIMIT 1"
    return bool(memories.tx.all(sql, [memories.project.id, memories.caller.owner]))


def take(memories: Memories, limit: int) -> list[Record]:
    """Remove the caller's oldest announcements from the queue, and return the memories that are still active."""
    theirs, params = "project_id = ? AND owner = ?", [memories.project.id, memories.caller.owner]
    rows = memories.tx.all(f"SELECT uid FROM announcements WHERE {theirs} ORDER BY uid LIMIT ?", [*params, limit])
    memories.tx.many(f"DELETE FROM announcements WHERE {theirs} AND uid = ?", [(*params, uid) for (uid,) in rows])
    return [record for (uid,) in rows for record in memories.matches(uid) if record.lifecycle == "active"]
