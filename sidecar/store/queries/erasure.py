"""Physical removal of memories."""

import re
from collections.abc import Sequence

from sidecar.memory.kinds import PRINCIPLE
from sidecar.memory.record import Record
from sidecar.store.database import Row, Tx
from sidecar.store.queries import deliveries, jobs, projects, proposals, repositories, saved_indexes
from sidecar.store.queries.projects import Project
from sidecar.text.values import dumps

_PROJECT_TABLES = """records marks vectors jobs replies sessions receipts announcements proposals proposal_sources
    tallies deliveries undone repositories branch_work reverts erased_commits renames
    saved_indexes saved_index_parts""".split()  # noqa: SIM905


def erase(tx: Tx, project: Project, uids: Sequence[str]) -> None:
    """Remove every version, with its terms, marks and any vectors that nothing else shares."""
    for uid in uids:
        tx.run("DELETE FROM tallies WHERE uid = ?", [uid])
        tx.run("DELETE FROM announcements WHERE project_id = ? AND uid = ?", [project.id, uid])
        tx.run("UPDATE deliveries SET shown = NULL WHERE uid = ?", [uid])
        tx.run("DELETE FROM undone WHERE uid = ?", [uid])
        proposals.erase_about(tx, project.id, uid)
        repositories.release(tx, project.id, uid)
        for (id_,) in tx.all("SELECT DISTINCT id FROM records WHERE uid = ? AND type = 'commit'", [uid]):
            if re.fullmatch("commit-[0-9a-f]{12}", id_):  # any other id may hold the user's words
                repositories.note_erased(tx, project.id, id_)
        _clear_traces(tx, project, tx.all("DELETE FROM records WHERE uid = ? RETURNING seq, digest, size", [uid]))
    if uids:
        _note_erasure(tx, project)


def erase_versions(tx: Tx, project: Project, seqs: Sequence[int]) -> None:
    for seq in seqs:
        _clear_traces(tx, project, tx.all("DELETE FROM records WHERE seq = ? RETURNING seq, digest, size", [seq]))
    _note_erasure(tx, project)


def _note_erasure(tx: Tx, project: Project) -> None:
    """Tell caches to drop the erased versions. The saved index holds their terms and vectors, so it goes too."""
    projects.update(tx, project, "erasures = erasures + 1")
    saved_indexes.delete(tx, project.id)


def _clear_traces(tx: Tx, project: Project, rows: list[Row]) -> None:
    """Remove what went with these deleted rows of `records`."""
    projects.add_bytes(tx, project, -sum(size for _, _, size in rows))
    tx.many("DELETE FROM marks WHERE seq = ?", [(seq,) for seq, _, _ in rows])
    tx.many(
        "DELETE FROM vectors WHERE project_id = ? AND digest = ? "
        "AND NOT EXISTS (SELECT 1 FROM records WHERE project_id = ? AND digest = ?)",
        [(project.id, digest) * 2 for digest in {digest for _, digest, _ in rows}],
    )


def erase_with_copies(tx: Tx, project: Project, records: Sequence[Record]) -> None:
    """Erase the records, and also any copies of their text in saved replies, jobs and lessons."""
    for record in records:
        _clear_principle_id(tx, project, record)
    erase(tx, project, [record.uid for record in records])
    tx.many("DELETE FROM replies WHERE project_id = ? AND reply LIKE ?", [(project.id, f"%{r.uid}%") for r in records])
    jobs.clear_texts(tx, project.id)
    deliveries.clear_texts(tx, project.id)
    proposals.clear_decided(tx, project.id)


def _clear_principle_id(tx: Tx, project: Project, principle: Record) -> None:
    """Remove a principle's id from its lessons' `consolidated_to`, because the id contains the principle's name."""
    if principle.kind == PRINCIPLE.name:
        naming = dumps({"consolidated_to": principle.id})[1:-1]
        tx.run(
            "UPDATE records SET fields = REPLACE(fields, ?, ?) "
            "WHERE project_id = ? AND kind = 'lesson' AND REPLACE(fields, ?, '') <> fields",
            [naming, '"consolidated_to":null', project.id, naming],
        )


def delete_project(tx: Tx, project: Project) -> int:
    """Empty a project. Its row is kept, hidden from listings, so that caches see the new epoch and reset."""
    [(count,)] = tx.all("SELECT COUNT(DISTINCT uid) FROM records WHERE project_id = ?", [project.id])
    for table in _PROJECT_TABLES:
        tx.run(f"DELETE FROM {table} WHERE project_id = ?", [project.id])
    projects.update(tx, project, "epoch = epoch + 1, created_at = 0, stored_bytes = 0")
    projects.set_policy(tx, project, project.rules.project.model_dump(include={"quota_mb"}, exclude_unset=True))
    return int(count)
