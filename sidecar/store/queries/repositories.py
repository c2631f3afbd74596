"""What clients have reported about the git repositories that use a project."""

from typing import NamedTuple

from sidecar.store.database import Tx

_USUAL_DEFAULTS = ("main", "master")


class Repository(NamedTuple):
    default_branch: str | None = None
    imported_commit: str | None = None
    imported_seconds: int | None = None


class Holder(NamedTuple):
    clone: str
    work: str | None  # JSON


def is_default(tx: Tx, project_id: int, branch: str) -> bool:
    """Whether work on this branch is the project's at once. `main` and `master` always count."""
    sql = "SELECT 1 FROM repositories WHERE project_id = ? AND default_branch = ?"
    return branch in _USUAL_DEFAULTS or bool(tx.all(sql, [project_id, branch]))


def find(tx: Tx, project_id: int, name: str) -> Repository:
    rows = tx.all(
        "SELECT default_branch, imported_commit, imported_seconds FROM repositories WHERE project_id = ? AND name = ?",
        [project_id, name],
    )
    return Repository(*rows[0]) if rows else Repository()


def set_default(tx: Tx, project_id: int, name: str, branch: str) -> None:
    tx.run(
        "INSERT INTO repositories (project_id, name, default_branch) VALUES (?, ?, ?) "
        "ON CONFLICT (project_id, name) DO UPDATE SET default_branch = excluded.default_branch",
        [project_id, name, branch],
    )


def set_position(tx: Tx, project_id: int, name: str, commit: str, seconds: int) -> None:
    tx.run(
        "UPDATE repositories SET imported_commit = ?, imported_seconds = ? WHERE project_id = ? AND name = ?",
        [commit, seconds, project_id, name],
    )


def holders(tx: Tx, project_id: int) -> dict[tuple[str, str], Holder]:
    """By the memory's uid and branch."""
    rows = tx.all("SELECT uid, branch, clone, work FROM branch_work WHERE project_id = ?", [project_id])
    return {(uid, branch): Holder(clone, work) for uid, branch, clone, work in rows}


def hold(tx: Tx, project_id: int, uid: str, branch: str, holder: Holder) -> None:
    release(tx, project_id, uid)
    tx.run(
        "INSERT INTO branch_work (project_id, uid, branch, clone, work) VALUES (?, ?, ?, ?, ?)",
        [project_id, uid, branch, *holder],
    )


def release(tx: Tx, project_id: int, uid: str) -> None:
    tx.run("DELETE FROM branch_work WHERE project_id = ? AND uid = ?", [project_id, uid])


def add_revert(tx: Tx, project_id: int, reverted: str, revert: str) -> None:
    sql = "INSERT INTO reverts (project_id, reverted, revert) VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
    tx.run(sql, [project_id, reverted, revert])


def reverts_of(tx: Tx, project_id: int, id_: str) -> list[str]:
    sql = "SELECT revert FROM reverts WHERE project_id = ? AND reverted = ?"
    return sorted(revert for (revert,) in tx.all(sql, [project_id, id_]))


def reverted_in(tx: Tx, project_id: int, revert: str) -> list[str]:
    sql = "SELECT reverted FROM reverts WHERE project_id = ? AND revert = ?"
    return [id_ for (id_,) in tx.all(sql, [project_id, revert])]


def note_erased(tx: Tx, project_id: int, id_: str) -> None:
    tx.run("INSERT INTO erased_commits (project_id, id) VALUES (?, ?) ON CONFLICT DO NOTHING", [project_id, id_])


def was_erased(tx: Tx, project_id: int, id_: str) -> bool:
    return bool(tx.all("SELECT 1 FROM erased_commits WHERE project_id = ? AND id = ?", [project_id, id_]))
