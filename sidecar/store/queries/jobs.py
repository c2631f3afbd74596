"""The durable queue. A job is enqueued in the transaction of the write that causes it."""

import json
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple

from typing_extensions import TypeVar

from sidecar.dates import time
from sidecar.memory.caller import Caller
from sidecar.memory.record import Record
from sidecar.replies import JobStatus
from sidecar.store.database import Tx, slots
from sidecar.store.queries import clock
from sidecar.store.queries.job_payloads import Payload
from sidecar.text.values import Json, dumps

EMBED = "embed"
SCRUB = "scrub"
LEARN = "learn"
LINK = "link"
MOST_WAITING = 200
LEASE = 10 * time.SECOND

# A running job is due again once its lease has run out.
_DUE = "status IN ('queued', 'running') AND due_at <= ?"
_DUE_OR_RUNNING = "(status = 'running' OR status = 'queued' AND due_at <= ?)"


_LONGEST_BACKOFF = time.HOUR
# Only a job that has failed is ever put off for longer than a lease.
_TOO_FAR = "status IN ('queued', 'running') AND due_at > ? AND (status = 'running' OR error IS NULL OR due_at > ?)"

P = TypeVar("P", bound=Payload, covariant=True, default=Payload)


@dataclass(frozen=True)
class Job(Generic[P]):
    """A job that a worker has claimed."""

    id: str
    project_id: int
    project: str
    kind: str
    created_at: int
    attempts: int
    lease: str
    payload: P


class JobRow(NamedTuple):
    """A job as callers see it."""

    id: str
    kind: str
    status: JobStatus
    attempts: int
    error: str | None
    created_at: int
    finished_at: int | None
    result: Json | None


class LeaseLost(Exception):
    """Another worker has the job now, or it was cancelled."""


def enqueue(
    tx: Tx,
    project_id: int,
    kind: str,
    payload: Payload | None = None,
    *,
    dedupe: str | None = None,
    owner: str | None = None,
) -> str | None:
    """Add a job and return its id, unless one with the same `dedupe` is already waiting."""
    now, id_ = time.now(), f"j{secrets.token_hex(8)}"
    added = tx.run(
        "INSERT INTO jobs (id, project_id, kind, dedupe, owner, status, due_at, created_at, payload) "
        "VALUES (?, ?, ?, ?, ?, 'queued', ?, ?, ?) ON CONFLICT DO NOTHING",
        [id_, project_id, kind, dedupe, owner, now, now, dumps(payload or {})],
    )
    return id_ if added else None


def submit(tx: Tx, project_id: int, kind: str, payload: Payload | None = None, **options: str | None) -> str:
    """Enqueue a job and return an id to poll: the new job's, or that of the queued job with the same `dedupe`."""
    twin = "SELECT id FROM jobs WHERE project_id = ? AND dedupe = ? ORDER BY status = 'queued' DESC, seq DESC LIMIT 1"
    return enqueue(tx, project_id, kind, payload, **options) or tx.all(twin, [project_id, options["dedupe"]])[0][0]


def enqueue_once(tx: Tx, project_id: int, kind: str, payload: Payload, dedupe: str) -> None:
    """Add a job unless one with the same `dedupe` exists in any status, including done and failed."""
    if not tx.all("SELECT 1 FROM jobs WHERE project_id = ? AND dedupe = ?", [project_id, dedupe]):
        enqueue(tx, project_id, kind, payload, dedupe=dedupe)


def queue_linking(tx: Tx, project_id: int, uid: str) -> None:
    enqueue(tx, project_id, LINK, {"uid": uid}, dedupe=f"link {uid}")


def queue_period(tx: Tx, project_id: int, period: str) -> None:
    """Queue the rebuild of a day's, week's or month's summary."""
    enqueue(tx, project_id, "summarize", {"period": period}, dedupe=f"again {period}")


def drop_rebuild(tx: Tx, project_id: int, period: str) -> None:
    """Drop the queued rebuild of a summary that has just been written, so that an LLM is not paid for it twice."""
    sql = "DELETE FROM jobs WHERE project_id = ? AND dedupe = ? AND status = 'queued'"
    tx.run(sql, [project_id, f"again {period}"])


def is_pending(tx: Tx, project_id: int, dedupe: str) -> bool:
    """Whether such a job is due or running."""
    sql = f"SELECT 1 FROM jobs WHERE project_id = ? AND dedupe = ? AND {_DUE_OR_RUNNING}"
    return bool(tx.all(sql, [project_id, dedupe, time.now()]))


def _listed(project_id: int, caller: Caller, equal: dict[str, str | None]) -> tuple[str, list[object]]:
    given = {column: value for column, value in equal.items() if value is not None}
    own = (caller.owner, *caller.scopes[1:])
    sql = f"project_id = ? AND (owner IS NULL OR owner IN ({slots(own)}) OR ? = 'admin')"
    return sql + "".join(f" AND {column} = ?" for column in given), [project_id, *own, caller.role, *given.values()]


def count_listed(tx: Tx, project_id: int, caller: Caller, **equal: str | None) -> int:
    where, params = _listed(project_id, caller, equal)
    return int(tx.all(f"SELECT COUNT(*) FROM jobs WHERE {where}", params)[0][0])


def describe(tx: Tx, project_id: int, caller: Caller, limit: int, offset: int = 0, **equal: str | None) -> list[JobRow]:
    """List jobs, newest first. An admin sees every job, but not the result of a job that someone else owns."""
    (where, params), own = _listed(project_id, caller, equal), (caller.owner, *caller.scopes[1:])
    rows = tx.all(
        "SELECT id, kind, status, attempts, error, created_at, finished_at, owner, result FROM jobs "
        f"WHERE {where} ORDER BY seq DESC LIMIT ? OFFSET ?",
        [*params, limit, offset],
    )
    return [
        JobRow._make([*columns, json.loads(result) if result and owner in (None, *own) else None])
        for *columns, owner, result in rows
    ]


def retry(tx: Tx, id_: str) -> None:
    _release_dedupe(tx, id_)
    sql = "UPDATE jobs SET status = 'queued', attempts = 0, due_at = ?, finished_at = NULL WHERE id = ?"
    tx.run(sql, [time.now(), id_])


def cancel(tx: Tx, id_: str) -> None:
    tx.run("UPDATE jobs SET status = 'failed', error = 'cancelled', finished_at = ? WHERE id = ?", [time.now(), id_])


def _release_dedupe(tx: Tx, id_: str) -> None:
    """Before a job is requeued, clear its `dedupe` if a queued job has the same one, since it must be unique."""
    tx.run(
        "UPDATE jobs SET dedupe = NULL WHERE id = ? AND EXISTS (SELECT 1 FROM jobs twin "
        "WHERE twin.project_id = jobs.project_id AND twin.dedupe = jobs.dedupe AND twin.status = 'queued')",
        [id_],
    )


def clear_texts(tx: Tx, project_id: int) -> None:
    """Remove the memory text that finished jobs may hold: failed jobs that have an owner, and all results."""
    tx.run("DELETE FROM jobs WHERE project_id = ? AND status = 'failed' AND owner IS NOT NULL", [project_id])
    tx.run("UPDATE jobs SET result = NULL WHERE project_id = ? AND status = 'done'", [project_id])


def clear_results(tx: Tx, project_id: int, record: Record) -> None:
    """Remove the results that name a memory which a job made, since they quote it."""
    tx.run(
        "UPDATE jobs SET result = NULL WHERE project_id = ? AND status = 'done' "
        "AND (kind <> 'review' AND result LIKE ? OR kind IN ('curate', 'learn') AND REPLACE(result, ?, '') <> result)",
        [project_id, f"%{record.uid}%", dumps(record.id)],
    )


def count_pending(tx: Tx, project_id: int) -> int:
    """Count the jobs that wait or run, except embedding, whose backlog is counted in memories."""
    sql = "SELECT COUNT(*) FROM jobs WHERE project_id = ? AND kind <> ? AND status IN ('queued', 'running')"
    return int(tx.all(sql, [project_id, EMBED])[0][0])


def release_stranded(tx: Tx) -> None:
    """Make the jobs due whose due time or lease was set while the clock was ahead."""
    now = time.now()
    tx.run(f"UPDATE jobs SET due_at = ? WHERE {_TOO_FAR}", [now, *_far_times(now)])


def any_stranded(tx: Tx) -> bool:
    return bool(tx.all(f"SELECT 1 FROM jobs WHERE {_TOO_FAR} LIMIT 1", _far_times(time.now())))


def _far_times(now: int) -> list[int]:
    return [now + clock.TOLERANCE, now + clock.TOLERANCE + _LONGEST_BACKOFF]


def due(tx: Tx, kinds: Sequence[str], *, needs_llm: bool) -> dict[int, int]:
    """Map each project's id to the seq of its oldest due job. Skip projects that are running such a job."""
    now, of_kinds = time.now(), f"kind IN ({slots(kinds)}) AND needs_llm = {int(needs_llm)}"
    return dict(
        tx.all(
            f"SELECT project_id, MIN(seq) FROM jobs WHERE {_DUE} AND {of_kinds} AND project_id NOT IN "
            f"(SELECT project_id FROM jobs WHERE status = 'running' AND due_at > ? AND {of_kinds}) "
            "GROUP BY project_id",
            [now, *kinds, now, *kinds],
        )
    )


def claim(tx: Tx, seq: int) -> Job | None:
    # Take the project's row lock first. A write in progress may have skipped enqueuing because this job was already
    # queued, so the job must not start until that write has committed.
    tx.run("UPDATE projects SET change = change WHERE id = (SELECT project_id FROM jobs WHERE seq = ?)", [seq])
    now, lease = time.now(), secrets.token_hex(8)
    rows = tx.all(
        "UPDATE jobs SET status = 'running', attempts = attempts + 1, lease = ?, due_at = ? "
        f"WHERE seq = ? AND {_DUE} RETURNING id, project_id, kind, created_at, attempts, payload",
        [lease, now + LEASE, seq, now],
    )
    if not rows:
        return None
    id_, project_id, kind, created_at, attempts, payload = rows[0]
    [(project,)] = tx.all("SELECT name FROM projects WHERE id = ?", [project_id])
    return Job(id_, project_id, project, kind, created_at, attempts, lease, json.loads(payload))


def _set(tx: Tx, job: Job, **columns: object) -> None:
    assignments = ", ".join(f"{name} = ?" for name in columns)
    sql = f"UPDATE jobs SET {assignments} WHERE id = ? AND lease = ? AND status = 'running'"
    if not tx.run(sql, [*columns.values(), job.id, job.lease]):
        raise LeaseLost


def renew(tx: Tx, job: Job) -> None:
    _set(tx, job, due_at=time.now() + LEASE)


def finish(tx: Tx, job: Job, result: Mapping[str, object] | None) -> None:
    """Raises LeaseLost, and so undoes the job's effects, unless this worker still holds it."""
    _set(tx, job, status="done", finished_at=time.now(), result=dumps(result), error=None, payload="{}")
    if result is None:  # routine work that nobody will ask about
        tx.run("DELETE FROM jobs WHERE id = ?", [job.id])


def postpone(tx: Tx, job: Job, delay: int, error: str | None, *, counted: bool = True) -> None:
    _release_dedupe(tx, job.id)
    attempts = job.attempts if counted else job.attempts - 1
    _set(tx, job, status="queued", due_at=time.now() + delay, error=error, attempts=attempts)


def move_to_llm_lane(tx: Tx, job: Job, rest: Payload | None) -> None:
    """Queue the job again for the LLM's lane. `rest` is its new payload, if it has done a part of its work."""
    if rest is not None:  # a new request must not join it, since that part will not be done again
        _set(tx, job, payload=dumps(rest), dedupe=None)
    _set(tx, job, needs_llm=1)
    postpone(tx, job, 0, None, counted=False)


def mark_failed(tx: Tx, job: Job, error: str) -> None:
    _set(tx, job, status="failed", finished_at=time.now(), error=error)


def counts(tx: Tx, project_id: int | None = None) -> dict[str, int]:
    where, params = ("", []) if project_id is None else ("AND project_id = ?", [project_id])
    found = dict.fromkeys(("queued", "running", "failed"), 0)
    sql = f"SELECT status, COUNT(*) FROM jobs WHERE status IN ({slots(found)}) {where} GROUP BY status"
    return found | dict(tx.all(sql, [*found, *params]))


def free_slots(tx: Tx, project_id: int) -> int:
    """How many more jobs callers may queue in the project."""
    return max(MOST_WAITING - counts(tx, project_id)["queued"], 0)


def longest_wait(tx: Tx, kinds: Sequence[str]) -> int:
    now = time.now()
    [(oldest,)] = tx.all(f"SELECT MIN(due_at) FROM jobs WHERE {_DUE} AND kind IN ({slots(kinds)})", [now, *kinds])
    return 0 if oldest is None else int(now - oldest)
