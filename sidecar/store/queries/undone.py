"""Which versions of a memory were taken back by an undo, and by which of the versions that the undo wrote."""

from collections.abc import Iterable

from sidecar.store.queries.memories import Memories

NO_VERSION = 0


def of(memories: Memories, uid: str) -> list[tuple[int, int]]:
    """Pairs of a version and one that took it back, the latest first."""
    sql = "SELECT version, by_version FROM undone WHERE uid = ? ORDER BY version DESC"
    return [(version, by) for version, by in memories.tx.all(sql, [uid])]


def add(memories: Memories, uid: str, versions: Iterable[int], by_version: int) -> None:
    rows = [(memories.project.id, uid, version, by_version) for version in versions]
    memories.tx.many("INSERT INTO undone VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING", rows)
