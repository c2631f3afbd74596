"""API keys. The secret itself is never stored."""

import json
from collections.abc import Mapping
from dataclasses import astuple, dataclass, fields

from sidecar.dates import time
from sidecar.memory.caller import EVERY_PROJECT, LOCAL, WORKER, Role
from sidecar.store.database import Tx, slots
from sidecar.text.values import dumps


@dataclass(frozen=True)
class Key:
    projects: tuple[str, ...]
    id: str
    label: str
    role: Role
    owner: str
    agent: str | None
    hash: str
    hint: str
    created_at: int
    expires_at: int | None = None
    revoked_at: int | None = None
    used_at: int | None = None

    def covers(self, project: str) -> bool:
        return project in self.projects or EVERY_PROJECT in self.projects

    @property
    def works(self) -> bool:
        return self.revoked_at is None and (self.expires_at or time.FOREVER) > time.now()


_COLUMNS = [field.name for field in fields(Key)]


def every(tx: Tx, id_: str | None = None) -> list[Key]:
    where, params = ("", []) if id_ is None else ("WHERE id = ?", [id_])
    rows = tx.all(f"SELECT {', '.join(_COLUMNS)} FROM api_keys {where} ORDER BY created_at, id", params)
    return [Key(tuple(json.loads(row[0])), *row[1:]) for row in rows]


def display_name(tx: Tx, owner: str) -> str:
    """The name to show for an owner. A key that was created without an owner is shown by its label."""
    if owner.startswith("key:"):
        labels = tx.all("SELECT label FROM api_keys WHERE id = ?", [owner.removeprefix("key:")])
        return str(labels[0][0]) if labels else "a teammate"
    return {LOCAL.owner: "the admin", WORKER.owner: "agentmem"}.get(owner, owner)


def insert(tx: Tx, key: Key) -> None:
    sql = f"INSERT INTO api_keys ({', '.join(_COLUMNS)}) VALUES ({slots(_COLUMNS)})"
    tx.run(sql, [dumps(key.projects), *astuple(key)[1:]])


def update(tx: Tx, key: Key) -> None:
    tx.run("UPDATE api_keys SET label = ?, projects = ? WHERE id = ?", [key.label, dumps(key.projects), key.id])


def revoke(tx: Tx, id_: str) -> bool:
    return bool(tx.run("UPDATE api_keys SET revoked_at = ? WHERE id = ? AND revoked_at IS NULL", [time.now(), id_]))


def record_use(tx: Tx, used: Mapping[str, int]) -> None:
    tx.many("UPDATE api_keys SET used_at = ? WHERE id = ?", [(at, id_) for id_, at in sorted(used.items())])
