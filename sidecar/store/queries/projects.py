"""The projects table. Every write locks its project's row and increments the row's `change` counter."""

from dataclasses import dataclass

from sidecar.dates import time
from sidecar.memory.caller import EVERY_PROJECT
from sidecar.memory.policy import Rules, rules
from sidecar.store.database import Row, Tx
from sidecar.store.queries import clock
from sidecar.text.values import Json, dumps

_MOST_SCOPES = 5000
_SERVER_POLICY = f"(SELECT s.policy FROM projects s WHERE s.name = '{EVERY_PROJECT}')"
_COLUMNS = "id, name, created_at, updated_at, change, epoch, erasures, id_day, id_count, stored_bytes, policy, "
_COLUMNS += _SERVER_POLICY


@dataclass(slots=True)
class Project:
    """A project as one transaction sees it. One that was never written to has id 0."""

    id: int
    name: str
    created_at: int
    updated_at: int
    change: int
    epoch: int
    erasures: int
    id_day: str
    id_count: int
    stored_bytes: int  # when the transaction began
    rules: Rules
    # Never before the last write, so that a clock that steps back cannot hide what was stored.
    now: int
    # How much more this transaction may write, in bytes of JSON. None is no limit.
    may_write: int | None = None


def _project(row: Row) -> Project:
    project = Project(*row[:-2], rules(*row[-2:]), time.now())  # type: ignore[call-arg]
    project.now = max(project.now, project.updated_at)
    return project


def find(tx: Tx, name: str) -> Project:
    rows = tx.all(f"SELECT {_COLUMNS} FROM projects WHERE name = ?", [name])
    return _project(
        rows[0] if rows else (0, name, 0, 0, 0, 0, 0, "", 0, 0, "{}", tx.all(f"SELECT {_SERVER_POLICY}")[0][0])
    )


def every(tx: Tx) -> list[Project]:
    rows = tx.all(f"SELECT {_COLUMNS} FROM projects WHERE created_at > 0 AND name <> ?", [EVERY_PROJECT])
    return sorted(map(_project, rows), key=lambda project: project.name)


def larger_than(tx: Tx, stored_bytes: int) -> list[Project]:
    return list(map(_project, tx.all(f"SELECT {_COLUMNS} FROM projects WHERE stored_bytes > ?", [stored_bytes])))


def lock(tx: Tx, name: str) -> Project:
    """Start a write: lock the project's row, creating it if needed, so that `change` increases in commit order."""
    now = time.now()
    while not (
        rows := tx.all(
            "UPDATE projects SET change = change + 1, "
            "created_at = CASE WHEN created_at = 0 THEN ? ELSE created_at END, "
            "updated_at = CASE WHEN updated_at > ? THEN updated_at ELSE ? END "
            f"WHERE name = ? RETURNING {_COLUMNS}",
            [now, now, now, name],
        )
    ):
        tx.run(
            "INSERT INTO projects (name, created_at, updated_at) VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
            [name, now, now],
        )
    project = _project(rows[0])
    if clock.is_ahead(project.updated_at, now):
        clock.rewind(tx, project.id, project.updated_at, now)
        project = find(tx, name)
    project.now = project.updated_at
    return project


def private_scopes(tx: Tx, name: str, owner: str) -> tuple[str, ...]:
    """The scopes in which this owner has memories, for as many agents and sessions as one query can name."""
    rows = tx.all(
        "SELECT scope FROM records WHERE project_id = (SELECT id FROM projects WHERE name = ?) AND owner = ? "
        "AND scope <> '' GROUP BY scope ORDER BY MAX(seq) DESC LIMIT ?",
        [name, owner, _MOST_SCOPES],
    )
    return tuple(scope for (scope,) in rows)


def set_policy(tx: Tx, project: Project, policy: Json) -> None:
    tx.run("UPDATE projects SET policy = ? WHERE id = ?", [dumps(policy), project.id])


def next_dated_id(tx: Tx, project: Project) -> str:
    day = time.iso(project.now)[:10]
    if project.id_day != day:
        project.id_day, project.id_count = day, 0
    while True:
        project.id_count += 1
        id_ = f"{day}-{project.id_count:03}"
        if tx.run(
            "UPDATE projects SET id_day = ?, id_count = ? WHERE id = ? "
            "AND NOT EXISTS (SELECT 1 FROM records WHERE project_id = ? AND id = ?)",
            [day, project.id_count, project.id, project.id, id_],
        ):
            return id_
