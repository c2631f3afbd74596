"""Physical removal of memories."""

from collections.abc import Sequence

from sidecar.store.database import Tx
from sidecar.store.queries import quota
from sidecar.store.queries.projects import Project


def erase(tx: Tx, project: Project, uids: Sequence[str]) -> None:
    """Remove every version, with its terms, marks and any vectors that nothing else shares."""
    for uid in uids:
        tx.run("DELETE FROM tallies WHERE uid = ?", [uid])
        tx.run("DELETE FROM announcements WHERE project_id = ? AND uid = ?", [project.id, uid])
        tx.run("DELETE FROM proposals WHERE project_id = ? AND sources || payload LIKE ?", [project.id, f"%{uid}%"])
        rows = tx.all("DELETE FROM records WHERE uid = ? RETURNING seq, digest, size", [uid])
        quota.count(tx, project, -sum(size for _, _, size in rows))
        tx.many("DELETE FROM marks WHERE seq = ?", [(seq,) for seq, _, _ in rows])
        tx.many(
            "DELETE FROM vectors WHERE project_id = ? AND digest = ? "
            "AND NOT EXISTS (SELECT 1 FROM records WHERE project_id = ? AND digest = ?)",
            [(project.id, digest) * 2 for digest in {digest for _, digest, _ in rows}],
        )
    if uids:
        tx.run("UPDATE projects SET epoch = epoch + 1 WHERE id = ?", [project.id])
