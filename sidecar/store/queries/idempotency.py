"""Saved replies, so that a write with an Idempotency-Key happens once however often it is sent."""

import json
from collections.abc import Callable
from typing import NamedTuple, TypeVar, cast

from sidecar.dates import time
from sidecar.errors import Conflict
from sidecar.store.database import Tx
from sidecar.text.values import dumps

T = TypeVar("T")

KEPT_FOR = time.DAY


class Retry(NamedTuple):
    """Two hashes: `token` of the caller and their Idempotency-Key, and `request` of the request itself."""

    token: str
    request: str


def once(tx: Tx, project_id: int, retry: Retry, work: Callable[[], T]) -> T:
    tx.run("DELETE FROM replies WHERE project_id = ? AND created_at < ?", [project_id, time.now() - KEPT_FOR])
    sql = "SELECT request, reply FROM replies WHERE project_id = ? AND token = ?"
    for request, saved in tx.all(sql, [project_id, retry.token]):
        if request != retry.request:
            raise Conflict("Idempotency-Key: already used for a different request; send a new key")
        return cast(T, json.loads(saved))
    reply = work()
    tx.run("INSERT INTO replies VALUES (?, ?, ?, ?, ?)", [project_id, *retry, time.now(), dumps(reply)])
    return reply
