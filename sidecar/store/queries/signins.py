"""Console sign-ins: one-time links and browser sessions. Only a digest of each token is stored."""

import hashlib
import secrets
from typing import Literal

from sidecar.dates import time
from sidecar.store.database import Tx

Use = Literal["link", "browser"]

LIFETIMES = {"link": 5 * time.MINUTE, "browser": 12 * time.HOUR}


def digest(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def issue(tx: Tx, use: Use, key_id: str) -> str:
    token, now = secrets.token_urlsafe(32), time.now()
    tx.run("DELETE FROM signins WHERE expires_at <= ?", [now])
    tx.run("INSERT INTO signins VALUES (?, ?, ?, ?)", [digest(token), use, key_id, now + LIFETIMES[use]])
    return token


def holder(tx: Tx, token: str) -> str | None:
    """The id of the key behind a browser's session."""
    sql = "SELECT key_id FROM signins WHERE digest = ? AND purpose = 'browser' AND expires_at > ?"
    return next((key_id for (key_id,) in tx.all(sql, [digest(token), time.now()])), None)


def spend(tx: Tx, use: Use, token: str) -> str | None:
    sql = "DELETE FROM signins WHERE digest = ? AND purpose = ? AND expires_at > ? RETURNING key_id"
    return next((key_id for (key_id,) in tx.all(sql, [digest(token), use, time.now()])), None)
