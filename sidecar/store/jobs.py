"""The durable queue. A job is enqueued in the transaction of the write that causes it."""

import json
import secrets
from collections.abc import Sequence
from dataclasses import dataclass

from sidecar.memory import time
from sidecar.memory.values import Json, dumps
from sidecar.store.database import Tx, slots

EMBED = "embed"
SCRUB = "scrub"
LEASE = 10 * time.SECOND

# A running job is due again once its lease has run out.
_DUE = "status IN ('queued', 'running') AND due_at <= ?"


@dataclass(frozen=True)
class Job:
    id: str
    project_id: int
    project: str
    kind: str
    dedupe: str | None
    attempts: int
    lease: str
    payload: Json


class LeaseLost(Exception):
    """Another worker has the job now, or it was cancelled."""


def enqueue(
    tx: Tx, project_id: int, kind: str, payload: Json | None = None, *, dedupe: str | None = None, delay: int = 0
) -> None:
    """Add a job, unless one with the same `dedupe` is already waiting."""
    now = time.now()
    tx.run(
        "INSERT INTO jobs (id, project_id, kind, dedupe, status, due_at, created_at, payload) "
        "VALUES (?, ?, ?, ?, 'queued', ?, ?, ?) ON CONFLICT DO NOTHING",
        [f"j{secrets.token_hex(8)}", project_id, kind, dedupe, now + delay, now, dumps(payload or {})],
    )


def submit(tx: Tx, project_id: int, kind: str, payload: Json | None = None, *, dedupe: str | None = None) -> str:
    """Enqueue a job that someone will ask about, and return its id or that of the one it joined."""
    enqueue(tx, project_id, kind, payload, dedupe=dedupe)
    twin = "AND dedupe = ? AND status = 'queued'" if dedupe else ""
    sql = f"SELECT id FROM jobs WHERE project_id = ? {twin} ORDER BY seq DESC LIMIT 1"
    return str(tx.all(sql, [project_id, *([dedupe] if dedupe else [])])[0][0])


def describe(tx: Tx, project_id: int, id_: str) -> Json | None:
    sql = (
        "SELECT kind, status, attempts, created_at, finished_at, error, result FROM jobs "
        "WHERE project_id = ? AND id = ?"
    )
    for kind, status, attempts, created_at, finished_at, error, result in tx.all(sql, [project_id, id_]):
        return {
            "id": id_,
            "kind": kind,
            "status": status,
            "attempts": attempts,
            "created_at": time.iso(created_at),
            "finished_at": finished_at and time.iso(finished_at),
            "error": error,
            "result": result and json.loads(result),
        }
    return None


def blank(tx: Tx, project_id: int) -> None:
    """Drop the text that jobs which have ended were given or gave."""
    tx.run(
        "UPDATE jobs SET payload = '{}', result = NULL WHERE project_id = ? AND status IN ('done', 'failed')",
        [project_id],
    )


def owed(tx: Tx, project_id: int) -> int:
    """Jobs that are due or running. Embedding is counted by its memories instead."""
    sql = (
        "SELECT COUNT(*) FROM jobs WHERE project_id = ? AND kind <> ? "
        "AND (status = 'running' OR status = 'queued' AND due_at <= ?)"
    )
    return int(tx.all(sql, [project_id, EMBED, time.now()])[0][0])


def due(tx: Tx, kinds: Sequence[str]) -> dict[int, int]:
    """Each project's oldest due job, unless a worker is busy with one of these kinds there."""
    now, of_kinds = time.now(), f"kind IN ({slots(kinds)})"
    return dict(
        tx.all(
            f"SELECT project_id, MIN(seq) FROM jobs WHERE {_DUE} AND {of_kinds} AND project_id NOT IN "
            f"(SELECT project_id FROM jobs WHERE status = 'running' AND due_at > ? AND {of_kinds}) "
            "GROUP BY project_id",
            [now, *kinds, now, *kinds],
        )
    )


def claim(tx: Tx, seq: int) -> Job | None:
    now, lease = time.now(), secrets.token_hex(8)
    rows = tx.all(
        "UPDATE jobs SET status = 'running', attempts = attempts + 1, lease = ?, due_at = ? "
        f"WHERE seq = ? AND {_DUE} RETURNING id, project_id, kind, dedupe, attempts, payload",
        [lease, now + LEASE, seq, now],
    )
    if not rows:
        return None
    id_, project_id, kind, dedupe, attempts, payload = rows[0]
    [(project,)] = tx.all("SELECT name FROM projects WHERE id = ?", [project_id])
    return Job(id_, project_id, project, kind, dedupe, attempts, lease, json.loads(payload))


def _set(tx: Tx, job: Job, **columns: object) -> None:
    assignments = ", ".join(f"{name} = ?" for name in columns)
    sql = f"UPDATE jobs SET {assignments} WHERE id = ? AND lease = ? AND status = 'running'"
    if not tx.run(sql, [*columns.values(), job.id, job.lease]):
        raise LeaseLost


def renew(tx: Tx, job: Job) -> None:
    _set(tx, job, due_at=time.now() + LEASE)


def finish(tx: Tx, job: Job, result: Json | None) -> None:
    """Raises LeaseLost, and so undoes the job's effects, unless this worker still holds it."""
    _set(tx, job, status="done", finished_at=time.now(), result=dumps(result), error=None)
    if result is None:  # routine work that nobody will ask about
        tx.run("DELETE FROM jobs WHERE id = ?", [job.id])


def postpone(tx: Tx, job: Job, delay: int, error: str | None, *, counted: bool = True) -> None:
    # This job takes over the work of a twin that was queued meanwhile.
    tx.run("DELETE FROM jobs WHERE project_id = ? AND dedupe = ? AND status = 'queued'", [job.project_id, job.dedupe])
    attempts = job.attempts if counted else job.attempts - 1
    _set(tx, job, status="queued", due_at=time.now() + delay, error=error, attempts=attempts)


def park(tx: Tx, job: Job, error: str) -> None:
    _set(tx, job, status="failed", finished_at=time.now(), error=error)


def counts(tx: Tx, project_id: int | None = None) -> dict[str, int]:
    where, params = ("", []) if project_id is None else ("AND project_id = ?", [project_id])
    found = dict.fromkeys(("queued", "running", "failed"), 0)
    sql = f"SELECT status, COUNT(*) FROM jobs WHERE status IN ({slots(found)}) {where} GROUP BY status"
    return found | dict(tx.all(sql, [*found, *params]))


def longest_wait(tx: Tx, kinds: Sequence[str]) -> int:
    now = time.now()
    [(oldest,)] = tx.all(f"SELECT MIN(due_at) FROM jobs WHERE {_DUE} AND kind IN ({slots(kinds)})", [now, *kinds])
    return 0 if oldest is None else int(now - oldest)
