"""When each project's daily jobs were last queued, and whether a period has changed since its summary."""

from sidecar.memory.caller import SHARED
from sidecar.store.database import Tx
from sidecar.store.queries import clock
from sidecar.store.queries.memories import Memories
from sidecar.store.queries.projects import Project


def schedule_states(tx: Tx) -> dict[int, int]:
    """When each project's schedule last ran."""
    return dict(tx.all("SELECT id, COALESCE(scheduled_at, created_at) FROM projects"))


def claim_schedule(tx: Tx, project: Project, due: int) -> bool:
    """Record the run that is due at `due`. If several workers try, only one gets True."""
    # A last run that lies in the future was made while the clock was wrong.
    sql = "UPDATE projects SET scheduled_at = ? WHERE id = ? AND COALESCE(scheduled_at, created_at) NOT BETWEEN ? AND ?"
    return bool(tx.run(sql, [due, project.id, due, project.now + clock.TOLERANCE]))


def reset_schedule(tx: Tx, project: Project) -> None:
    tx.run("UPDATE projects SET scheduled_at = 0 WHERE id = ?", [project.id])


def fingerprint(memories: Memories, first: int, last: int) -> str | None:
    """A value that changes whenever a shared memory dated `first` to `last` changes. None if there are none."""
    [(count, total)] = memories.tx.all(
        "SELECT COUNT(*), SUM(seq) FROM records WHERE project_id = ? AND kind IN ('event', 'lesson', 'fact') "
        "AND at BETWEEN ? AND ? AND scope = ? AND lifecycle = 'active' AND valid_to > ? AND expires > ?",
        [memories.project.id, first, last, SHARED, memories.now, memories.now],
    )
    return f"{count}-{total}" if count else None


def expired_summaries(memories: Memories) -> list[str]:
    rows = memories.tx.all(
        "SELECT uid FROM records WHERE project_id = ? AND kind = 'summary' AND lifecycle = 'active' "
        "AND valid_to > ? AND expires <= ?",
        [memories.project.id, memories.now, memories.now],
    )
    return [uid for (uid,) in rows]
