"""A project's quota. It counts the JSON of every version that is kept."""

from sidecar.errors import OverQuota
from sidecar.store.database import Tx
from sidecar.store.queries import projects
from sidecar.store.queries.projects import Project

_WAITING = (
    "SELECT COALESCE(SUM(LENGTH(payload)), 0) FROM jobs WHERE project_id = ? AND owner IS NOT NULL",
    "SELECT COALESCE(SUM(LENGTH(payload)), 0) FROM proposals "
    "WHERE project_id = ? AND kind = 'held' AND status = 'open'",
)


def is_used_up(project: Project) -> bool:
    return project.rules.quota_bytes is not None and project.stored_bytes >= project.rules.quota_bytes


def enforce(tx: Tx, project: Project, times: int = 1) -> None:
    """Raise if this write has grown the project, and its size now exceeds `times` times its quota."""
    most = project.rules.quota_bytes
    if most and _stored_now(tx, project) > max(most * times, project.stored_bytes):
        raise _refusal(most)


def enforce_on_waiting(tx: Tx, project: Project) -> None:
    """Raise if the stored memories, plus the payloads of callers' jobs and held writes, exceed the quota."""
    most = project.rules.quota_bytes
    if most and _stored_now(tx, project) + sum(tx.all(sql, [project.id])[0][0] for sql in _WAITING) > most:
        raise _refusal(most)


def _stored_now(tx: Tx, project: Project) -> int:
    return projects.find(tx, project.name).stored_bytes


def _refusal(most: int) -> OverQuota:
    return OverQuota(
        f"this write would take the project past its quota of {most:,} bytes, so it was not stored. "
        "An admin can purge memories, and the server's admin can raise quota_mb in the policy."
    )
