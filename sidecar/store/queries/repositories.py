"""What clients have reported about the git repositories that use a project."""

from sidecar.store.database import Tx

_USUAL_DEFAULTS = ("main", "master")


def is_default(tx: Tx, project_id: int, branch: str) -> bool:
    """Whether work on this branch is the project's at once. `main` and `master` always count."""
    sql = "SELECT 1 FROM repositories WHERE project_id = ? AND default_branch = ?"
    return branch in _USUAL_DEFAULTS or bool(tx.all(sql, [project_id, branch]))
