"""What each session has been shown, and how far along it is."""

from collections.abc import Iterable
from dataclasses import astuple, dataclass, fields

from sidecar.memory import time
from sidecar.memory.package import Shown
from sidecar.memory.record import Record
from sidecar.memory.values import Json
from sidecar.store.database import Tx
from sidecar.store.memories import Memories
from sidecar.store.sessions import Session

# The version on a receipt about which there is nothing more to say.
SPENT = 0

_THIS = "project_id = ? AND owner = ? AND name = ?"


@dataclass
class Progress:
    briefed: int = 0
    prompted: int = 0
    restarted_at: int = 0
    ended_at: int | None = None


_PROGRESS = [field.name for field in fields(Progress)]


def session_of(memories: Memories) -> Session:
    return Session(memories.project.id, memories.caller.owner, memories.caller.session or "")


def progress(tx: Tx, session: Session) -> Progress:
    rows = tx.all(f"SELECT {', '.join(_PROGRESS)} FROM sessions WHERE {_THIS}", session)
    return Progress(*rows[0]) if rows else Progress()


def save_progress(memories: Memories, state: Progress) -> None:
    session, now = session_of(memories), memories.now
    memories.tx.run(
        "INSERT INTO sessions (project_id, owner, name, started_at, last_at, unsummarised) VALUES (?, ?, ?, ?, ?, 0) "
        "ON CONFLICT DO NOTHING",
        [*session, now, now],
    )
    assignments = ", ".join(f"{name} = ?" for name in (*_PROGRESS, "agent", "last_at", "hooked_at"))
    memories.tx.run(
        f"UPDATE sessions SET {assignments} WHERE {_THIS}", [*astuple(state), memories.caller.agent, now, now, *session]
    )


def seen(tx: Tx, session: Session) -> dict[str, int]:
    """The version of each memory that is still in the session's context."""
    return dict(tx.all(f"SELECT uid, version FROM receipts WHERE {_THIS} AND in_context = 1", session))


def note_shown(memories: Memories, shown: Iterable[Shown]) -> None:
    memories.tx.many(
        "INSERT INTO receipts (project_id, owner, name, uid, version, shown_at, in_context) "
        "VALUES (?, ?, ?, ?, ?, ?, 1) ON CONFLICT (project_id, owner, name, subagent, uid) "
        "DO UPDATE SET version = excluded.version, shown_at = excluded.shown_at, in_context = 1",
        [(*session_of(memories), uid, version, memories.now) for uid, version in shown],
    )


def outdated(memories: Memories) -> list[tuple[str, Record | None]]:
    """What the session was shown that no longer holds, with the version shown if it can still be seen."""
    rows = memories.tx.all(
        "SELECT c.uid, r.seq FROM receipts c LEFT JOIN records r ON r.uid = c.uid AND r.version = c.version "
        "WHERE c.project_id = ? AND c.owner = ? AND c.name = ? AND c.version <> ? "
        "AND (r.seq IS NULL OR r.valid_to <= ?) "
        "ORDER BY c.shown_at, c.uid LIMIT 50",
        [*session_of(memories), SPENT, memories.now],
    )
    return [(uid, next(iter(memories.by_seq([seq] if seq else [])), None)) for uid, seq in rows]


def is_live(tx: Tx, session: Session) -> bool:
    return bool(tx.all(f"SELECT 1 FROM sessions WHERE {_THIS} AND ended_at IS NULL AND hooked_at IS NOT NULL", session))


def note_compacted(tx: Tx, session: Session) -> None:
    """The receipts stay, but the agent can no longer be counted on to know those things."""
    tx.run(f"UPDATE receipts SET in_context = 0 WHERE {_THIS}", session)


def listing(memories: Memories, limit: int, name: str | None = None) -> list[Json]:
    """The caller's own sessions or, for an admin, everyone's. The latest first."""
    caller = memories.caller
    rows = memories.tx.all(
        "SELECT name, owner, agent, started_at, last_at, hooked_at, ended_at FROM sessions WHERE project_id = ? "
        f"AND (owner = ? OR ? = 'admin') {'AND name = ?' if name else ''} ORDER BY last_at DESC LIMIT ?",
        [memories.project.id, caller.owner, caller.role, *filter(None, [name]), limit],
    )
    stamps = ("started_at", "last_at", "last_hook_at", "ended_at")
    return [
        {"id": id_, "owner": owner, "agent": agent} | {k: v and time.iso(v) for k, v in zip(stamps, times, strict=True)}
        for id_, owner, agent, *times in rows
    ]


def shown_to(memories: Memories, owner: str, name: str) -> list[Json]:
    sql = f"SELECT uid, version, shown_at FROM receipts WHERE {_THIS} ORDER BY shown_at, uid"
    return [
        {"uid": uid, "id": record.id, "title": record.title, "version": version, "shown_at": time.iso(at)}
        for uid, version, at in memories.tx.all(sql, [memories.project.id, owner, name])
        for record in memories.matches(uid)
    ]
