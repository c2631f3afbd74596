"""OAuth's clients, grants and tokens. Only a digest of each token is stored."""

import secrets
from typing import Literal, NamedTuple

from sidecar.dates import time
from sidecar.memory.caller import Role
from sidecar.store.database import Tx, slots
from sidecar.store.queries.signins import digest

Purpose = Literal["code", "access", "refresh"]

TOKEN_PREFIX = "amo_"
LIFETIMES: dict[Purpose, int] = {"code": 5 * time.MINUTE, "access": time.HOUR, "refresh": 30 * time.DAY}

# Anyone may register, so only this many clients without a grant are kept. The oldest go first.
_MOST_UNUSED_CLIENTS = 2000


class Grant(NamedTuple):
    id: str
    key_id: str
    owner: str
    client_id: str
    client_name: str
    redirect_uri: str
    project: str
    role: Role
    resource: str
    created_at: int
    refreshed_at: int
    expires_at: int


class Token(NamedTuple):
    grant: Grant
    expires_at: int
    request: str


_COLUMNS = ", ".join(f"g.{name}" for name in Grant._fields)


def registered_since(tx: Tx, since: int) -> int:
    return int(tx.all("SELECT COUNT(*) FROM oauth_clients WHERE created_at > ?", [since])[0][0])


def register(tx: Tx, client_id: str, metadata: str) -> None:
    tx.run("INSERT INTO oauth_clients VALUES (?, ?, ?)", [client_id, metadata, time.now()])
    unused = "SELECT id FROM oauth_clients WHERE id NOT IN (SELECT client_id FROM grants) ORDER BY created_at DESC"
    tx.run(f"DELETE FROM oauth_clients WHERE id IN ({unused} LIMIT 100 OFFSET ?)", [_MOST_UNUSED_CLIENTS])


def client(tx: Tx, client_id: str) -> str | None:
    return next((text for (text,) in tx.all("SELECT metadata FROM oauth_clients WHERE id = ?", [client_id])), None)


def insert(tx: Tx, grant: Grant) -> None:
    now = time.now()
    tx.run("DELETE FROM grants WHERE expires_at <= ?", [now])
    tx.run("DELETE FROM grant_tokens WHERE expires_at <= ?", [now])
    tx.run(f"INSERT INTO grants VALUES ({slots(grant)})", grant)


def every(tx: Tx) -> list[Grant]:
    """Those that have not lapsed, the newest first."""
    sql = f"SELECT {_COLUMNS} FROM grants g WHERE expires_at > ? ORDER BY created_at DESC, id"
    return list(map(Grant._make, tx.all(sql, [time.now()])))


def of_key(tx: Tx, key_id: str) -> list[Grant]:
    sql = f"SELECT {_COLUMNS} FROM grants g WHERE expires_at > ? AND key_id = ?"
    return list(map(Grant._make, tx.all(sql, [time.now(), key_id])))


def delete(tx: Tx, grant_id: str) -> bool:
    existed = bool(tx.run("DELETE FROM grants WHERE id = ?", [grant_id]))
    tx.run("DELETE FROM grant_tokens WHERE grant_id = ?", [grant_id])
    return existed


def issue(tx: Tx, grant_id: str, purpose: Purpose, request: str = "") -> str:
    token, now = TOKEN_PREFIX + secrets.token_hex(32), time.now()
    tx.run("DELETE FROM grant_tokens WHERE grant_id = ? AND expires_at <= ?", [grant_id, now])
    tx.run(
        "INSERT INTO grant_tokens (digest, grant_id, purpose, expires_at, request) VALUES (?, ?, ?, ?, ?)",
        [digest(token), grant_id, purpose, now + LIFETIMES[purpose], request],
    )
    if purpose == "refresh":
        sql = "UPDATE grants SET refreshed_at = ?, expires_at = ? WHERE id = ?"
        tx.run(sql, [now, now + LIFETIMES[purpose], grant_id])
    return token


def find(tx: Tx, purpose: Purpose, token: str) -> Token | None:
    """Spent or not."""
    rows = tx.all(
        f"SELECT {_COLUMNS}, t.expires_at, t.request FROM grant_tokens t JOIN grants g ON g.id = t.grant_id "
        "WHERE t.digest = ? AND t.purpose = ? AND t.expires_at > ?",
        [digest(token), purpose, time.now()],
    )
    return next((Token(Grant._make(row[:-2]), *row[-2:]) for row in rows), None)


def spend(tx: Tx, grant_id: str, token: str) -> bool:
    # Lock the grant before its tokens, as `delete` does, or the two could deadlock on PostgreSQL.
    tx.run("UPDATE grants SET refreshed_at = refreshed_at WHERE id = ?", [grant_id])
    return bool(tx.run("UPDATE grant_tokens SET spent = 1 WHERE digest = ? AND spent = 0", [digest(token)]))
