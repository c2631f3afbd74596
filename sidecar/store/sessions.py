"""Working sessions: when each last wrote, and whether its summary is behind."""

from typing import NamedTuple

from sidecar.store import jobs
from sidecar.store.database import Tx


class Session(NamedTuple):
    project_id: int
    owner: str
    name: str


def touch(tx: Tx, session: Session, now: int) -> None:
    tx.run(
        "INSERT INTO sessions (project_id, owner, name, started_at, last_at, unsummarised) VALUES (?, ?, ?, ?, ?, 1) "
        "ON CONFLICT (project_id, owner, name) DO UPDATE SET last_at = excluded.last_at, unsummarised = 1",
        [*session, now, now],
    )


def named(tx: Tx, project_id: int, name: str) -> list[Session]:
    """Owners choose their own names, so several may have used this one. The first comes first."""
    sql = "SELECT project_id, owner, name FROM sessions WHERE project_id = ? AND name = ? ORDER BY started_at, owner"
    return [Session(*row) for row in tx.all(sql, [project_id, name])]


def unsummarised(tx: Tx) -> list[tuple[Session, int]]:
    rows = tx.all("SELECT project_id, owner, name, last_at FROM sessions WHERE unsummarised = 1")
    return [(Session(*row[:3]), row[3]) for row in rows]


def queue_summary(tx: Tx, session: Session, *, only_if_behind: bool = False) -> str | None:
    sql = "UPDATE sessions SET unsummarised = 0 WHERE project_id = ? AND owner = ? AND name = ? AND unsummarised = 1"
    if not tx.run(sql, session) and only_if_behind:
        return None
    payload = {"session": session.name, "owner": session.owner}
    return jobs.submit(tx, session.project_id, "summarize", payload, dedupe=f"session {session.owner} {session.name}")
