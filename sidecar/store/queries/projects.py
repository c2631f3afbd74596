"""The projects table. Every write locks its project's row, and each transaction raises the row's `change` counter.

A transaction may hold hundreds of writes to one project. So the locked row is kept in the transaction's cache, its
counters are changed there, and it is saved once. Use `update` to change any other column that a `Project` holds.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sidecar.dates import time
from sidecar.memory.caller import EVERY_PROJECT
from sidecar.memory.policy import Rules, rules
from sidecar.store.database import Tx, flush
from sidecar.store.queries import clock, jobs
from sidecar.text.values import Json, dumps

_MOST_SCOPES = 5000
_SERVER_POLICY = f"(SELECT s.policy FROM projects s WHERE s.name = '{EVERY_PROJECT}')"
_COLUMNS = "id, name, created_at, updated_at, change, epoch, erasures, stored_bytes, id_day, id_count, policy, "
_COLUMNS += _SERVER_POLICY


@dataclass(slots=True)
class Project:
    """A project as one write or read sees it. One that was never written to has id 0."""

    id: int
    name: str
    created_at: int
    updated_at: int
    change: int
    epoch: int
    erasures: int
    stored_bytes: int  # when the write began
    rules: Rules
    # Never before the last write, so that a clock that steps back cannot hide what was stored.
    now: int
    # How much more this write may store, in bytes of JSON. None is no limit.
    may_write: int | None = None


class _Row(NamedTuple):
    id: int
    name: str
    created_at: int
    updated_at: int
    change: int
    epoch: int
    erasures: int
    stored_bytes: int
    id_day: str
    id_count: int
    policy: str
    server_policy: str | None
    is_unsaved: bool = False
    is_embedding_queued: bool = False

    def project(self, now: int) -> Project:
        # The two classes begin with the same eight fields.
        return Project(*self[:8], rules(self.policy, self.server_policy), max(now, self.updated_at))

    def save(self, tx: Tx) -> None:
        if self.is_unsaved:
            sql = "UPDATE projects SET updated_at = ?, stored_bytes = ?, id_day = ?, id_count = ? WHERE id = ?"
            tx.run(sql, [self.updated_at, self.stored_bytes, self.id_day, self.id_count, self.id])


def _cached(tx: Tx, name: str) -> _Row | None:
    row = tx.cache.get(name)
    return row if isinstance(row, _Row) else None


def _select(tx: Tx, where: str, params: Sequence[object]) -> list[Project]:
    rows = (_Row(*row) for row in tx.all(f"SELECT {_COLUMNS} FROM projects WHERE {where}", params))
    return [(_cached(tx, row.name) or row).project(time.now()) for row in rows]


def find(tx: Tx, name: str) -> Project:
    if row := _cached(tx, name):
        return row.project(time.now())
    if found := _select(tx, "name = ?", [name]):
        return found[0]
    [(server_policy,)] = tx.all(f"SELECT {_SERVER_POLICY}")
    return _Row(0, name, 0, 0, 0, 0, 0, 0, "", 0, "{}", server_policy).project(time.now())


def every(tx: Tx) -> list[Project]:
    return sorted(_select(tx, "created_at > 0 AND name <> ?", [EVERY_PROJECT]), key=lambda project: project.name)


def larger_than(tx: Tx, stored_bytes: int) -> list[Project]:
    return _select(tx, "stored_bytes > ?", [stored_bytes])


def lock(tx: Tx, name: str) -> Project:
    """Start a write: lock the project's row, creating it if needed, so that `change` increases in commit order."""
    now = time.now()
    row = _row_for_writing(tx, name, now)
    if now > row.updated_at:
        row = tx.cache[name] = row._replace(updated_at=now, is_unsaved=True)
    return row.project(now)


def _row_for_writing(tx: Tx, name: str, now: int) -> _Row:
    if row := _cached(tx, name):
        return row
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
    row = _Row(*rows[0])
    if clock.is_ahead(row.updated_at, now):
        clock.rewind(tx, row.id, row.updated_at, now)
        return _row_for_writing(tx, name, now)
    tx.cache[name] = row
    return row


def update(tx: Tx, project: Project, assignments: str, params: Sequence[object] = ()) -> None:
    """Change the row in the database. All cached rows are saved and dropped first: each holds the server's policy."""
    flush(tx)
    tx.run(f"UPDATE projects SET {assignments} WHERE id = ?", [*params, project.id])


def set_policy(tx: Tx, project: Project, policy: Json) -> None:
    update(tx, project, "policy = ?", [dumps(policy)])


def add_bytes(tx: Tx, project: Project, added: int) -> None:
    if row := _cached(tx, project.name):
        tx.cache[project.name] = row._replace(stored_bytes=row.stored_bytes + added, is_unsaved=True)
    else:
        update(tx, project, "stored_bytes = stored_bytes + ?", [added])


def next_dated_id(tx: Tx, project: Project) -> str:
    row, day = _row_for_writing(tx, project.name, project.now), time.iso(project.now)[:10]
    count = row.id_count + 1 if row.id_day == day else 1
    while tx.all("SELECT 1 FROM records WHERE project_id = ? AND id = ? LIMIT 1", [row.id, id_ := f"{day}-{count:03}"]):
        count += 1
    tx.cache[project.name] = row._replace(id_day=day, id_count=count, is_unsaved=True)
    return id_


def queue_embedding(tx: Tx, project: Project) -> None:
    """One job serves every text that the transaction writes, since it cannot start before the commit."""
    if not (row := _row_for_writing(tx, project.name, project.now)).is_embedding_queued:
        jobs.enqueue(tx, project.id, jobs.EMBED, dedupe=jobs.EMBED)
        tx.cache[project.name] = row._replace(is_embedding_queued=True)


def private_scopes(tx: Tx, name: str, owner: str) -> tuple[str, ...]:
    """The scopes in which this owner has memories, for as many agents and sessions as one query can name."""
    rows = tx.all(
        "SELECT scope FROM records WHERE project_id = (SELECT id FROM projects WHERE name = ?) AND owner = ? "
        "AND scope <> '' GROUP BY scope ORDER BY MAX(seq) DESC LIMIT ?",
        [name, owner, _MOST_SCOPES],
    )
    return tuple(scope for (scope,) in rows)
