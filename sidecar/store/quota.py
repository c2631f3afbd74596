"""A project's quota. It counts the JSON of every version that is kept."""

from sidecar.memory.errors import OverQuota
from sidecar.store.database import Tx
from sidecar.store.projects import Project


def count(tx: Tx, project: Project, added: int) -> None:
    tx.run("UPDATE projects SET stored_bytes = stored_bytes + ? WHERE id = ?", [added, project.id])


def is_used_up(project: Project) -> bool:
    return project.rules.quota_bytes is not None and project.stored_bytes >= project.rules.quota_bytes


def enforce(tx: Tx, project: Project) -> None:
    """Refuse this transaction if it has grown the project and leaves it over its quota."""
    if most := project.rules.quota_bytes:
        [(stored,)] = tx.all("SELECT stored_bytes FROM projects WHERE id = ?", [project.id])
        if stored > max(most, project.stored_bytes):
            raise OverQuota(
                f"this write would take the project past its quota of {most:,} bytes, so it was not stored. "
                "An admin can purge memories, and the server's admin can raise quota_mb in the policy."
            )
