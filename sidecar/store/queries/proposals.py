"""The review inbox. A proposal's fingerprint stays after it is decided, so a rejected one does not come back."""

import hashlib
import json
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from sidecar.dates import time
from sidecar.errors import Conflict
from sidecar.memory.caller import SHARED, WORKER, scope_of
from sidecar.memory.record import Record
from sidecar.store.database import slots
from sidecar.store.queries import quota
from sidecar.store.queries.memories import Memories
from sidecar.text.values import Json, dumps

# `held` is a caller's own write, which the require_review policy keeps waiting.
Topic = Literal["conflict", "principle", "skill", "archive", "held"]
Status = Literal["open", "accepted", "rejected"]

MOST_HELD = 1000


@dataclass(frozen=True)
class Proposal:
    id: str
    kind: Topic
    status: Status
    scope: str
    created_at: int
    reason: str
    sources: list[str]
    payload: Json

    def present(self) -> Json:
        named = {name: getattr(self, name) for name in ("id", "kind", "status", "reason", "sources")}
        return named | self.payload | {"created_at": time.iso(self.created_at)}


def propose(
    memories: Memories,
    kind: Topic,
    same_as: object,
    reason: str,
    sources: Sequence[str],
    payload: Json | None = None,
    scope: str = SHARED,
) -> tuple[Proposal, bool]:
    """Return the proposal with this `same_as`, and whether it is new."""
    fingerprint = hashlib.sha256(dumps([kind, scope, same_as]).encode()).hexdigest()
    added = memories.tx.run(
        "INSERT INTO proposals "
        "(id, project_id, fingerprint, kind, status, scope, created_at, reason, sources, payload) "
        "VALUES (?, ?, ?, ?, 'open', ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
        [
            *(f"r{secrets.token_hex(8)}", memories.project.id, fingerprint, kind, scope, memories.now),
            *(reason, dumps(list(sources)), dumps(payload or {})),
        ],
    )
    return find(memories.including(scope), 1, fingerprint=fingerprint)[0], bool(added)


def find(memories: Memories, limit: int, before: str | None = None, **equal: str | None) -> list[Proposal]:
    """Newest first."""
    given = {column: value for column, value in equal.items() if value is not None}
    where, params = memories.visible()
    if memories.caller.has_role("admin") and memories.caller != WORKER:  # a held write is addressed to the admins
        where, params = f"({where} OR project_id = ? AND kind = 'held')", [*params, memories.project.id]
    where += "".join(f" AND {column} = ?" for column in given)
    if before:
        where += " AND seq < (SELECT seq FROM proposals WHERE id = ?)"
    rows = memories.tx.all(
        f"SELECT id, kind, status, scope, created_at, reason, sources, payload FROM proposals r WHERE {where} "
        "ORDER BY seq DESC LIMIT ?",
        [*params, *given.values(), *filter(None, [before]), limit],
    )
    return [Proposal(*row[:6], json.loads(row[6]), json.loads(row[7])) for row in rows]  # type: ignore[call-arg]


def decide(memories: Memories, proposal: Proposal, status: Status) -> None:
    memories.tx.run("UPDATE proposals SET status = ? WHERE id = ?", [status, proposal.id])


def withdraw_held(memories: Memories, uid: str) -> None:
    """Take back the waiting requests to share a private memory."""
    waiting = "kind = 'held' AND status = 'open' AND scope <> ? AND sources = ?"
    memories.tx.run(
        f"DELETE FROM proposals WHERE project_id = ? AND {waiting}", [memories.project.id, SHARED, dumps([uid])]
    )


def withdraw_conflicts(memories: Memories, uid: str) -> None:
    """Take back the open questions about a memory that has been replaced meanwhile."""
    waiting = "kind = 'conflict' AND status = 'open' AND sources LIKE ?"
    memories.tx.run(f"DELETE FROM proposals WHERE project_id = ? AND {waiting}", [memories.project.id, f"%{uid}%"])


def ever_about(memories: Memories, kind: Topic, uids: Sequence[str]) -> set[str]:
    """Those of the memories that a proposal of this kind has been made about, alone."""
    sql = f"SELECT sources FROM proposals WHERE project_id = ? AND kind = ? AND sources IN ({slots(uids)})"
    rows = memories.tx.all(sql, [memories.project.id, kind, *(dumps([uid]) for uid in uids)])
    return {json.loads(sources)[0] for (sources,) in rows}


def hold(
    memories: Memories, kind: str, data: Json, same_as: object, reason: str, target: Record | None = None
) -> Proposal:
    """Keep a caller's write for an admin to accept, with who made it. `target` is the memory that it would change.

    If the memory is private, before the write or after it, only its owner and admins see the proposal.
    """
    waiting = "SELECT COUNT(*) FROM proposals WHERE project_id = ? AND kind = 'held' AND status = 'open'"
    if memories.tx.all(waiting, [memories.project.id])[0][0] >= MOST_HELD:
        raise Conflict(f"{MOST_HELD} writes are already waiting for review; an admin must accept or reject some")
    by = {name: getattr(memories.caller, name) for name in ("key_id", "owner", "key_agent", "claimed_agent", "session")}
    is_private = data.get("visibility", "shared") != "shared" or bool(target and target.scope)
    scope = scope_of("owner", memories.caller.owner, None, None) if is_private else SHARED
    payload = {"type": kind, "data": data, "by": by}
    held, _ = propose(memories, "held", same_as, reason, [target.uid] if target else [], payload, scope)
    quota.enforce_on_waiting(memories.tx, memories.project)
    return held
