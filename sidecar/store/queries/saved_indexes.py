"""Saved copies of search indexes. A copy is written in parts, and counts only once its header is there."""

from collections.abc import Iterator
from typing import NamedTuple

from sidecar.store.database import Tx
from sidecar.store.queries.projects import Project

_READ_AT_ONCE = 4


class Saved(NamedTuple):
    edition: str
    change: int
    header: str


def find(tx: Tx, project_id: int) -> Saved | None:
    rows = tx.all("SELECT edition, change, header FROM saved_indexes WHERE project_id = ?", [project_id])
    return Saved(*rows[0]) if rows else None


def parts(tx: Tx, project_id: int, edition: str) -> Iterator[bytes]:
    sql = "SELECT data FROM saved_index_parts WHERE project_id = ? AND edition = ? AND part >= ? ORDER BY part LIMIT ?"
    start = 0
    while rows := tx.all(sql, [project_id, edition, start, _READ_AT_ONCE]):
        yield from (data for (data,) in rows)
        start += len(rows)


def _hold(tx: Tx, project: Project) -> bool:
    """Lock the project's row, unless something was erased since `project` was read. The copy may hold that."""
    sql = "UPDATE projects SET epoch = epoch WHERE id = ? AND epoch = ? AND erasures = ?"
    return bool(tx.run(sql, [project.id, project.epoch, project.erasures]))


def add_part(tx: Tx, project: Project, edition: str, part: int, data: bytes) -> bool:
    if is_wanted := _hold(tx, project):
        tx.run("INSERT INTO saved_index_parts VALUES (?, ?, ?, ?)", [project.id, edition, part, data])
    return is_wanted


def publish(tx: Tx, project: Project, saved: Saved, count: int) -> bool:
    """False if parts have gone, because a purge or another server has removed them."""
    sql = "SELECT COUNT(*) FROM saved_index_parts WHERE project_id = ? AND edition = ?"
    if is_whole := _hold(tx, project) and tx.all(sql, [project.id, saved.edition])[0][0] == count:
        tx.run("DELETE FROM saved_indexes WHERE project_id = ?", [project.id])
        tx.run("INSERT INTO saved_indexes VALUES (?, ?, ?, ?)", [project.id, *saved])
    return is_whole


def delete_spare_part(tx: Tx, project_id: int) -> bool:
    """Delete one part that the published copy does not use. False if there is none."""
    rows = tx.all(
        "SELECT edition, part FROM saved_index_parts WHERE project_id = ? "
        "AND edition NOT IN (SELECT edition FROM saved_indexes WHERE project_id = ?) LIMIT 1",
        [project_id, project_id],
    )
    sql = "DELETE FROM saved_index_parts WHERE project_id = ? AND edition = ? AND part = ?"
    return any(tx.run(sql, [project_id, *row]) for row in rows)


def delete(tx: Tx, project_id: int) -> None:
    for table in ("saved_indexes", "saved_index_parts"):
        tx.run(f"DELETE FROM {table} WHERE project_id = ?", [project_id])


def rows_since(tx: Tx, project_id: int, change: int, most: int) -> int:
    """How many versions were written or embedded after that change, counting no further than `most`."""
    sql = "SELECT COUNT(*) FROM (SELECT 1 FROM records WHERE project_id = ? AND change > ? LIMIT ?) AS newer"
    return int(tx.all(sql, [project_id, change, most])[0][0])
