"""What the schedule and the upkeep jobs ask of the database."""

from collections.abc import Iterable

from sidecar.dates import time
from sidecar.memory.caller import SHARED, WORKER
from sidecar.memory.kinds import STATE, SUMMARY
from sidecar.store.database import Tx
from sidecar.store.queries import erasure
from sidecar.store.queries.memories import Memories
from sidecar.store.queries.projects import Project
from sidecar.text.values import Json

_ERASED_AT_ONCE = 2000
_NEW = "project_id + 0 = ? AND seq > (SELECT consolidated_seq FROM projects WHERE id = ?) AND by_key <> ? AND kind <> ?"
# Every version of it is past its time: it has expired for good, and holds no value that is yet to come.
_EXPIRED = (
    f"SELECT uid FROM records r WHERE project_id = ? AND expires < ? AND expires < {time.FOREVER} AND valid_to > ? "
    "AND NOT EXISTS (SELECT 1 FROM records n WHERE n.uid = r.uid AND n.valid_to > ? AND n.valid_to > n.valid_from "
    "AND n.expires >= ?)"
)


def schedule_states(tx: Tx) -> dict[int, int]:
    """When each project's schedule last ran."""
    return dict(tx.all("SELECT id, COALESCE(scheduled_at, created_at) FROM projects"))


def claim_schedule(tx: Tx, project: Project, due: int) -> bool:
    """True for the one worker that gets to run it."""
    sql = "UPDATE projects SET scheduled_at = ? WHERE id = ? AND COALESCE(scheduled_at, created_at) < ?"
    return bool(tx.run(sql, [due, project.id, due]))


def reset_schedule(tx: Tx, project: Project) -> None:
    tx.run("UPDATE projects SET scheduled_at = 0 WHERE id = ?", [project.id])


def fingerprint(memories: Memories, first: int, last: int) -> str | None:
    """Changes whenever a shared memory of that time does. None if there is none."""
    [(count, total)] = memories.tx.all(
        "SELECT COUNT(*), SUM(seq) FROM records WHERE project_id = ? AND kind IN ('event', 'lesson', 'fact') "
        "AND at BETWEEN ? AND ? AND scope = ? AND lifecycle = 'active' AND valid_to > ? AND expires > ?",
        [memories.project.id, first, last, SHARED, memories.now, memories.now],
    )
    return f"{count}-{total}" if count else None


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


def _cutoff(project: Project) -> int:
    return project.now - project.rules.project.retention_days * time.DAY


def _expired(tx: Tx, project: Project, limit: int) -> list[str]:
    cutoff = _cutoff(project)
    rows = tx.all(f"{_EXPIRED} LIMIT ?", [project.id, cutoff, project.now, project.now, cutoff, limit])
    return list(dict.fromkeys(uid for (uid,) in rows))


def needs_retention(tx: Tx, project: Project) -> bool:
    old = "SELECT 1 FROM jobs WHERE project_id = ? AND finished_at < ? AND kind <> 'retention' LIMIT 1"
    idle = "SELECT 1 FROM sessions WHERE project_id = ? AND last_at < ? LIMIT 1"
    return bool(any(tx.all(sql, [project.id, _cutoff(project)]) for sql in (old, idle)) or _expired(tx, project, 1))


def apply_retention(tx: Tx, project: Project) -> Json:
    expired, cutoff = _expired(tx, project, _ERASED_AT_ONCE), _cutoff(project)
    erasure.erase(tx, project, expired)
    tx.run("DELETE FROM replies WHERE project_id = ? AND created_at < ?", [project.id, project.now - time.DAY])
    tx.run("DELETE FROM llm_spend WHERE project_id = ? AND day < ?", [project.id, cutoff // time.DAY])
    tx.run("DELETE FROM sessions WHERE project_id = ? AND last_at < ? AND unsummarised = 0", [project.id, cutoff])
    return {
        "receipts": tx.run("DELETE FROM receipts WHERE project_id = ? AND shown_at < ?", [project.id, cutoff]),
        "expired": len(expired),
        "jobs": tx.run("DELETE FROM jobs WHERE project_id = ? AND finished_at < ?", [project.id, cutoff]),
        "more": len(expired) == _ERASED_AT_ONCE,
    }


def forget_vectors(tx: Tx, project: Project) -> int:
    tx.run("UPDATE projects SET epoch = epoch + 1 WHERE id = ?", [project.id])
    return tx.run("UPDATE vectors SET model = '', data = NULL WHERE project_id = ?", [project.id])
