"""The audit log: who changed keys and policies, or acted on data in bulk. It never holds a memory's text."""

import json
from typing import NamedTuple

from sidecar.dates import time
from sidecar.memory.caller import Caller
from sidecar.store.database import Tx
from sidecar.text.values import Json, dumps


class Entry(NamedTuple):
    seq: int
    at: int
    project: str
    action: str
    key_id: str
    owner: str
    detail: Json


def record(tx: Tx, project: str, caller: Caller, action: str, detail: Json) -> None:
    tx.run(
        "INSERT INTO audit (at, project, action, key_id, owner, detail) VALUES (?, ?, ?, ?, ?, ?)",
        [time.now(), project, action, caller.key_id, caller.owner, dumps(detail)],
    )


def newest(tx: Tx, project: str | None, limit: int, before: int | None) -> list[Entry]:
    where, params = ("", []) if project is None else ("AND project = ?", [project])
    rows = tx.all(
        f"SELECT seq, at, project, action, key_id, owner, detail FROM audit WHERE seq < ? {where} "
        "ORDER BY seq DESC LIMIT ?",
        [before or time.FOREVER, *params, limit],
    )
    return [Entry._make([*columns, json.loads(detail)]) for *columns, detail in rows]
