"""How far consolidation has got, and the mentions of entities that it has found."""

from collections.abc import Iterable

from sidecar.memory.caller import WORKER
from sidecar.memory.kinds import STATE, SUMMARY
from sidecar.store.queries.memories import Memories

_NEW = "project_id + 0 = ? AND seq > (SELECT consolidated_seq FROM projects WHERE id = ?) AND by_key <> ? AND kind <> ?"


def unconsolidated(memories: Memories, limit: int) -> list[int]:
    """Versions that callers wrote since consolidation last ran, oldest first."""
    sql, id_ = f"SELECT seq FROM records WHERE {_NEW} AND kind <> ? ORDER BY seq LIMIT ?", memories.project.id
    return [seq for (seq,) in memories.tx.all(sql, [id_, id_, WORKER.key_id, STATE.name, SUMMARY.name, limit])]


def mark_consolidated(memories: Memories, seq: int) -> None:
    memories.tx.run("UPDATE projects SET consolidated_seq = ? WHERE id = ?", [seq, memories.project.id])


def link_mentions(memories: Memories, mentions: Iterable[tuple[str, int]]) -> int:
    """Tie entities, by uid, to the versions that mention them."""
    sql = "INSERT INTO marks SELECT project_id, ?, seq FROM records WHERE seq = ? ON CONFLICT DO NOTHING"
    return sum(memories.tx.run(sql, [f"entity:{uid}", seq]) for uid, seq in mentions)


def entities_in(memories: Memories, seq: int) -> list[str]:
    marks = memories.tx.all("SELECT mark FROM marks WHERE seq = ? AND mark LIKE 'entity:%' ORDER BY mark", [seq])
    return [each.uid for (mark,) in marks for each in memories.matches(mark.removeprefix("entity:"))]
