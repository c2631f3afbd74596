"""Stored vectors: one row for each distinct text in a project, tagged with the model that made it."""

from typing import NamedTuple

from sidecar.memory.filters import active
from sidecar.memory.record import Record
from sidecar.store.database import Row, Tx
from sidecar.store.queries import projects
from sidecar.store.queries.memories import Memories
from sidecar.store.queries.projects import Project
from sidecar.store.queries.timeline import RECORD_COLUMNS, read_record

# Prefixed to the model's id while only some of a text's passages have been embedded.
_UNFINISHED = "~"


class PendingText(NamedTuple):
    record: Record
    done: bytes  # the vectors of the passages that earlier batches embedded


def missing(tx: Tx, project_id: int, model: str, limit: int) -> list[PendingText]:
    """Texts that lack this model's vectors. The new and the unfinished come first, by the urgency in `change`."""

    def tagged(test: str, value: str) -> list[Row]:
        return tx.all(
            "SELECT change, digest, CASE WHEN model = ? THEN data END FROM vectors "
            f"WHERE project_id = ? AND model {test} ? ORDER BY model DESC, change DESC LIMIT ?",
            [_UNFINISHED + model, project_id, value, limit],
        )

    # Among equals the unfinished stay ahead, since their vectors are of no use until the last is made.
    urgent = sorted(tagged("=", _UNFINISHED + model) + tagged("=", ""), key=lambda row: -row[0])
    rows = {digest: data for _, digest, data in urgent + tagged(">", model) + tagged("<", model)}
    found = []
    for digest, data in list(rows.items())[:limit]:
        sql = f"SELECT {RECORD_COLUMNS} FROM records r WHERE r.project_id = ? AND r.digest = ? LIMIT 1"
        found += [PendingText(read_record(row), data or b"") for row in tx.all(sql, [project_id, digest])]
    return found


def save(tx: Tx, project: Project, digest: int, model: str, data: bytes, *, finished: bool) -> None:
    tx.run(
        "UPDATE vectors SET model = ?, data = ? WHERE project_id = ? AND digest = ?",
        [model if finished else _UNFINISHED + model, data, project.id, digest],
    )
    if finished:
        sql = "UPDATE records SET change = ? WHERE project_id = ? AND digest = ?"
        tx.run(sql, [project.change, project.id, digest])


def projects_with_missing(tx: Tx, model: str) -> list[int]:
    lacks = "EXISTS (SELECT 1 FROM vectors WHERE project_id = p.id AND model {} ?)"
    sql = f"SELECT id FROM projects p WHERE {lacks.format('<')} OR {lacks.format('>')}"
    return [id_ for (id_,) in tx.all(sql, [model, model])]


def count_missing(memories: Memories, model: str | None) -> int:
    """Count the visible memories that lack this model's vectors or, if `model` is None, any model's."""
    where, params = memories.in_effect(active(), by_row=True)
    ranges = [("<", model), (">", model)] if model else [("=", ""), (">", _UNFINISHED)]
    return sum(
        memories.tx.all(
            f"SELECT COUNT(*) FROM vectors v CROSS JOIN records r WHERE v.project_id = ? AND v.model {test} ? "
            f"AND r.project_id = v.project_id AND r.digest = v.digest AND {where}",
            [memories.project.id, value, *params],
        )[0][0]
        for test, value in ranges
    )


def forget_all(tx: Tx, project: Project) -> int:
    projects.update(tx, project, "epoch = epoch + 1")
    return tx.run("UPDATE vectors SET model = '', data = NULL WHERE project_id = ?", [project.id])
