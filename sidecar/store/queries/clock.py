"""Recovers a project after the server's clock has jumped ahead and come back."""

from sidecar.dates import time
from sidecar.store.database import Tx

# A smaller step back, or a difference between replicas, is waited out: the project's time stands still until then.
TOLERANCE = 5 * time.MINUTE
# A clock that shows a time before this program existed was never set. The stored times are the right ones then.
_EARLIEST = time.parse("2026-01-01")

_STAMPS = {
    "sessions": ("started_at", "last_at", "hooked_at", "ended_at", "restarted_at"),
    "receipts": ("shown_at",),
    "deliveries": ("at",),
    "proposals": ("created_at",),
    "tallies": ("last_at",),
    "replies": ("created_at",),
    "jobs": ("created_at", "finished_at"),
}


def is_ahead(stored: int, now: int) -> bool:
    """Whether a time that was once the present now lies too far in the future."""
    return stored > now + TOLERANCE and now >= _EARLIEST


def rewind(tx: Tx, project_id: int, latest: int, now: int) -> None:
    """Move what happened between `now` and the project's `latest` write to `now`, keeping its order.

    A value that was scheduled keeps its time. So do the dates in a memory's own fields: we cannot know which clock was
    right, and they are the only record of it.
    """
    # The versions that took effect when they were written, and whose start is therefore a reading of the wrong clock.
    starts = "SELECT n.valid_from FROM records n WHERE n.uid = records.uid AND n.valid_from <= n.recorded_at"
    for end in ("valid_to", "valid_until"):
        sql = f"UPDATE records SET {end} = ? WHERE project_id = ? AND {end} BETWEEN ? AND ? AND {end} IN ({starts})"
        tx.run(sql, [now, project_id, now, latest])
    for start in ("valid_from", "at"):
        sql = f"UPDATE records SET {start} = ? WHERE project_id = ? AND {start} > ? AND {start} <= recorded_at"
        tx.run(sql, [now, project_id, now])
    for table, columns in (_STAMPS | {"records": ("recorded_at",)}).items():
        for column in columns:
            tx.run(f"UPDATE {table} SET {column} = ? WHERE project_id = ? AND {column} > ?", [now, project_id, now])
    tx.run("UPDATE jobs SET due_at = ? WHERE project_id = ? AND due_at > ?", [now, project_id, now + TOLERANCE])
    # The new epoch makes the search index read the rows again.
    tx.run(
        "UPDATE projects SET updated_at = ?, epoch = epoch + 1, "
        "created_at = CASE WHEN created_at > ? THEN ? ELSE created_at END WHERE id = ?",
        [now, now, now, project_id],
    )
