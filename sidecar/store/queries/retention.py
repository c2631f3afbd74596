"""Removes expired memories, ended jobs and idle sessions once the policy's `retention_days` have passed."""

from typing import TypedDict

from sidecar.dates import time
from sidecar.store.database import Tx
from sidecar.store.queries import erasure
from sidecar.store.queries.projects import Project

_ERASED_AT_ONCE = 2000
# Memories that expired before the cutoff, and have no current or scheduled version that expires later.
_EXPIRED = (
    f"SELECT uid FROM records r WHERE project_id = ? AND expires < ? AND expires < {time.FOREVER} AND valid_to > ? "
    "AND NOT EXISTS (SELECT 1 FROM records n WHERE n.uid = r.uid AND n.valid_to > ? AND n.valid_to > n.valid_from "
    "AND n.expires >= ?)"
)


class Removed(TypedDict):
    receipts: int
    expired: int
    jobs: int
    more: bool  # whether expired memories are left for another run


def _cutoff(project: Project) -> int:
    return project.now - project.rules.project.retention_days * time.DAY


def _expired(tx: Tx, project: Project, limit: int) -> list[str]:
    cutoff = _cutoff(project)
    rows = tx.all(f"{_EXPIRED} LIMIT ?", [project.id, cutoff, project.now, project.now, cutoff, limit])
    return list(dict.fromkeys(uid for (uid,) in rows))


def is_due(tx: Tx, project: Project) -> bool:
    old = "SELECT 1 FROM jobs WHERE project_id = ? AND finished_at < ? AND kind <> 'retention' LIMIT 1"
    idle = "SELECT 1 FROM sessions WHERE project_id = ? AND last_at < ? LIMIT 1"
    return bool(any(tx.all(sql, [project.id, _cutoff(project)]) for sql in (old, idle)) or _expired(tx, project, 1))


def apply(tx: Tx, project: Project) -> Removed:
    expired, cutoff = _expired(tx, project, _ERASED_AT_ONCE), _cutoff(project)
    erasure.erase(tx, project, expired)
    tx.run("DELETE FROM replies WHERE project_id = ? AND created_at < ?", [project.id, project.now - time.DAY])
    tx.run("DELETE FROM llm_spend WHERE project_id = ? AND day < ?", [project.id, cutoff // time.DAY])
    tx.run("DELETE FROM sessions WHERE project_id = ? AND last_at < ? AND unsummarised = 0", [project.id, cutoff])
    tx.run("DELETE FROM deliveries WHERE project_id = ? AND at < ?", [project.id, cutoff])
    return Removed(
        receipts=tx.run("DELETE FROM receipts WHERE project_id = ? AND shown_at < ?", [project.id, cutoff]),
        expired=len(expired),
        jobs=tx.run("DELETE FROM jobs WHERE project_id = ? AND finished_at < ?", [project.id, cutoff]),
        more=len(expired) == _ERASED_AT_ONCE,
    )
