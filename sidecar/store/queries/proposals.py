"""The review inbox. A proposal's fingerprint stays after it is decided, so a rejected one does not come back."""

import hashlib
import json
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from sidecar.memory.caller import SHARED, WORKER
from sidecar.replies import ProposedWrite
from sidecar.store.database import slots
from sidecar.store.queries.memories import Memories
from sidecar.text.values import dumps

# A `held` proposal is a caller's write that waits for an admin under the require_review policy.
Topic = Literal["conflict", "principle", "skill", "archive", "held"]
Status = Literal["open", "accepted", "rejected"]


@dataclass(frozen=True)
class Proposal:
    id: str
    kind: Topic
    status: Status
    scope: str
    created_at: int
    reason: str
    sources: list[str]
    payload: ProposedWrite


def propose(
    memories: Memories,
    kind: Topic,
    same_as: object,
    reason: str,
    sources: Sequence[str],
    payload: ProposedWrite | None = None,
    scope: str = SHARED,
) -> tuple[Proposal, bool]:
    """Add a proposal unless one has the same kind, scope and `same_as` key. Return it, and whether it is new."""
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
    if memories.caller.has_role("admin") and memories.caller != WORKER:  # admins review held writes, even private ones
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
    """Delete the open requests to share this private memory."""
    waiting = "kind = 'held' AND status = 'open' AND scope <> ? AND sources = ?"
    memories.tx.run(
        f"DELETE FROM proposals WHERE project_id = ? AND {waiting}", [memories.project.id, SHARED, dumps([uid])]
    )


def withdraw_conflicts(memories: Memories, uid: str) -> None:
    """Delete the open conflict proposals about a memory, once it has been replaced."""
    waiting = "kind = 'conflict' AND status = 'open' AND sources LIKE ?"
    memories.tx.run(f"DELETE FROM proposals WHERE project_id = ? AND {waiting}", [memories.project.id, f"%{uid}%"])


def ever_about(memories: Memories, kind: Topic, uids: Sequence[str]) -> set[str]:
    """The uids that have ever been the only source of a proposal of this kind."""
    sql = f"SELECT sources FROM proposals WHERE project_id = ? AND kind = ? AND sources IN ({slots(uids)})"
    rows = memories.tx.all(sql, [memories.project.id, kind, *(dumps([uid]) for uid in uids)])
    return {json.loads(sources)[0] for (sources,) in rows}


def count_held(memories: Memories) -> int:
    sql = "SELECT COUNT(*) FROM proposals WHERE project_id = ? AND kind = 'held' AND status = 'open'"
    return int(memories.tx.all(sql, [memories.project.id])[0][0])
