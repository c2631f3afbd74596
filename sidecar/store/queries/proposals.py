"""The review inbox. A proposal's fingerprint stays after it is decided, so a rejected one does not come back."""

import hashlib
import json
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from sidecar.memory.caller import SHARED, WORKER
from sidecar.replies import ProposedWrite
from sidecar.store.database import Tx, slots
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
    unlisted: Sequence[str] = (),
) -> tuple[Proposal, bool]:
    """Add a proposal unless one has the same kind, scope and `same_as` key. Return it, and whether it is new.

    It is withdrawn when one of its `sources` changes. So it is for the `unlisted` ones, which reviewers do not see.
    """
    id_, project_id = f"r{secrets.token_hex(8)}", memories.project.id
    fingerprint = hashlib.sha256(dumps([kind, scope, same_as]).encode()).hexdigest()
    if kind in ("held", "conflict"):  # what was accepted may have been forgotten or undone since
        sql = "UPDATE proposals SET fingerprint = id WHERE project_id = ? AND fingerprint = ? AND status = 'accepted'"
        memories.tx.run(sql, [project_id, fingerprint])
    added = memories.tx.run(
        "INSERT INTO proposals "
        "(id, project_id, fingerprint, kind, status, scope, created_at, reason, sources, payload) "
        "VALUES (?, ?, ?, ?, 'open', ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
        [
            *(id_, project_id, fingerprint, kind, scope, memories.now),
            *(reason, dumps(list(sources)), dumps(payload or {})),
        ],
    )
    if added:
        rows = [(project_id, uid, id_) for uid in {*sources, *unlisted}]
        memories.tx.many("INSERT INTO proposal_sources VALUES (?, ?, ?)", rows)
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


def every_held(memories: Memories) -> list[Proposal]:
    return find(memories.including(None), 2**31, kind="held", status="open")


def decide(memories: Memories, proposal: Proposal, status: Status) -> None:
    """The proposed text is dropped: an accepted one is a memory now, and a copy here would outlive changes to it."""
    sql = "UPDATE proposals SET status = ?, payload = ? WHERE id = ?"
    memories.tx.run(sql, [status, _without_text(proposal.payload), proposal.id])
    memories.tx.run("DELETE FROM proposal_sources WHERE proposal = ?", [proposal.id])


def _without_text(payload: ProposedWrite) -> str:
    return dumps({name: value for name, value in payload.items() if name != "data"})


def clear_decided(tx: Tx, project_id: int) -> None:
    """Drop the text that the first release kept in decided proposals."""
    sql = "SELECT id, payload FROM proposals WHERE project_id = ? AND status <> 'open' AND payload LIKE ?"
    rows = [(_without_text(json.loads(payload)), id_) for id_, payload in tx.all(sql, [project_id, '%"data"%'])]
    tx.many("UPDATE proposals SET payload = ? WHERE id = ?", rows)


def delete(tx: Tx, ids: Sequence[str]) -> None:
    for table, column in (("proposals", "id"), ("proposal_sources", "proposal")) if ids else ():
        tx.many(f"DELETE FROM {table} WHERE {column} = ?", [(id_,) for id_ in ids])


def withdraw_about(memories: Memories, uid: str, kind: str | None = None) -> None:
    """Delete the open proposals that rest on this memory, of one kind or of any."""
    rows = memories.tx.all(
        "SELECT p.id, p.kind FROM proposal_sources s CROSS JOIN proposals p "
        "WHERE s.project_id = ? AND s.uid = ? AND p.id = s.proposal",
        [memories.project.id, uid],
    )
    delete(memories.tx, [id_ for id_, each in rows if kind in (None, each)])


def erase_about(tx: Tx, project_id: int, uid: str) -> None:
    """Delete every proposal that names this memory, decided or not."""
    sql = "SELECT id FROM proposals WHERE project_id = ? AND sources || payload LIKE ?"
    delete(tx, [id_ for (id_,) in tx.all(sql, [project_id, f"%{uid}%"])])


def allow_again(memories: Memories, kind: Topic, sources: Sequence[str]) -> None:
    """Delete the accepted proposal with these sources, so that one can be made again once its memory is withdrawn."""
    sql = "DELETE FROM proposals WHERE project_id = ? AND kind = ? AND status = 'accepted' AND sources = ?"
    memories.tx.run(sql, [memories.project.id, kind, dumps(list(sources))])


def rivals(memories: Memories, uids: Sequence[str]) -> dict[str, list[str]]:
    """For each of these memories that is in an undecided conflict, the uids of the other sides."""
    rows = memories.tx.all(
        "SELECT s.uid, p.sources FROM proposal_sources s CROSS JOIN proposals p WHERE s.project_id = ? "
        f"AND s.uid IN ({slots(uids)}) AND p.id = s.proposal AND p.kind = 'conflict' ORDER BY p.seq DESC",
        [memories.project.id, *uids],
    )
    found: dict[str, list[str]] = {}
    for uid, sides in rows:
        found.setdefault(uid, []).extend(side for side in json.loads(sides) if side != uid)
    return found


def ever_about(memories: Memories, kind: Topic, uids: Sequence[str]) -> set[str]:
    """The uids that have ever been the only source of a proposal of this kind."""
    sql = f"SELECT sources FROM proposals WHERE project_id = ? AND kind = ? AND sources IN ({slots(uids)})"
    rows = memories.tx.all(sql, [memories.project.id, kind, *(dumps([uid]) for uid in uids)])
    return {json.loads(sources)[0] for (sources,) in rows}


def count_held(memories: Memories) -> int:
    sql = "SELECT COUNT(*) FROM proposals WHERE project_id = ? AND kind = 'held' AND status = 'open'"
    return int(memories.tx.all(sql, [memories.project.id])[0][0])
