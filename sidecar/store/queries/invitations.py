"""Invitations: single-use tokens that a teammate exchanges for a key."""

import json
import secrets
from typing import NamedTuple

from sidecar.dates import time
from sidecar.memory.caller import Role
from sidecar.store.database import Tx
from sidecar.store.queries.signins import digest
from sidecar.text.values import dumps


class Invitation(NamedTuple):
    key_id: str  # the inviter's
    owner: str
    role: Role
    projects: list[str]
    expires_at: int


def issue(tx: Tx, invitation: Invitation) -> str:
    # Only letters, digits and `_`, so that it needs no quoting in any shell, and a double click selects it.
    token, (key_id, owner, role, projects, expires_at) = f"ami_{secrets.token_hex(20)}", invitation
    tx.run("DELETE FROM invitations WHERE expires_at <= ?", [time.now()])
    tx.run(
        "INSERT INTO invitations VALUES (?, ?, ?, ?, ?, ?)",
        [digest(token), key_id, owner, role, dumps(projects), expires_at],
    )
    return token


def find(tx: Tx, token: str) -> Invitation | None:
    rows = tx.all(
        "SELECT key_id, owner, role, projects, expires_at FROM invitations WHERE digest = ? AND expires_at > ?",
        [digest(token), time.now()],
    )
    return next((Invitation(by, owner, role, json.loads(names), end) for by, owner, role, names, end in rows), None)


def spend(tx: Tx, token: str) -> bool:
    return bool(tx.run("DELETE FROM invitations WHERE digest = ?", [digest(token)]))


def replace_for(tx: Tx, invitation: Invitation) -> None:
    """Delete earlier invitations like this one, so that inviting again takes back a line that went astray."""
    tx.run("DELETE FROM invitations WHERE owner = ? AND projects = ?", [invitation.owner, dumps(invitation.projects)])
