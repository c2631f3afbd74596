"""Agent sessions: their repository and branch, their last activity, and their pending background work."""

import hashlib
from dataclasses import astuple, dataclass, fields
from itertools import takewhile
from typing import NamedTuple

from sidecar.memory.record import Record
from sidecar.store.database import Row, Tx
from sidecar.store.queries import jobs
from sidecar.store.queries.job_payloads import OfSession
from sidecar.store.queries.memories import Clause, Memories

IS_THIS = "project_id = ? AND owner = ? AND name = ?"
_MOST_REPLIES = 50
_ADD = (
    "INSERT INTO sessions (project_id, owner, name, started_at, last_at, unsummarised) VALUES (?, ?, ?, ?, ?, 0) "
    "ON CONFLICT DO NOTHING"
)


class Session(NamedTuple):
    project_id: int
    owner: str
    name: str


class SessionRow(NamedTuple):
    name: str
    owner: str
    agent: str | None
    started_at: int
    last_at: int
    hooked_at: int | None
    ended_at: int | None
    branch: str | None


class Unsummarised(NamedTuple):
    session: Session
    last_at: int
    has_ended: bool


@dataclass
class Progress:
    restarted_at: int = 0
    ended_at: int | None = None
    repository: str | None = None
    branch: str | None = None
    head: str | None = None  # the commit


_PROGRESS = [field.name for field in fields(Progress)]


def of(memories: Memories) -> Session:
    """The caller's session."""
    return Session(memories.project.id, memories.caller.owner, memories.caller.session or "")


def progress(tx: Tx, session: Session) -> Progress:
    rows = tx.all(f"SELECT {', '.join(_PROGRESS)} FROM sessions WHERE {IS_THIS}", session)
    return Progress(*rows[0]) if rows else Progress()


def save_progress(memories: Memories, state: Progress) -> None:
    session, now = of(memories), memories.now
    memories.tx.run(_ADD, [*session, now, now])
    assignments = ", ".join(f"{name} = ?" for name in (*_PROGRESS, "agent", "last_at", "hooked_at"))
    memories.tx.run(
        f"UPDATE sessions SET {assignments} WHERE {IS_THIS}",
        [*astuple(state), memories.caller.agent, now, now, *session],
    )


def is_live(tx: Tx, session: Session) -> bool:
    return bool(
        tx.all(f"SELECT 1 FROM sessions WHERE {IS_THIS} AND ended_at IS NULL AND hooked_at IS NOT NULL", session)
    )


def in_the_same_place(tx: Tx, session: Session, here: Progress, limit: int) -> list[Session]:
    """This session, then its owner's others in the same repository and branch, the latest first.

    An older hook names no repository, so such a session matches any.
    """
    rows = tx.all(
        "SELECT name FROM sessions WHERE project_id = ? AND owner = ? AND name <> ? AND hooked_at IS NOT NULL "
        "AND COALESCE(branch, '') = ? AND (repository IS NULL OR ? IN (repository, '')) ORDER BY last_at DESC LIMIT ?",
        [*session, here.branch or "", here.repository or "", limit],
    )
    return [session, *(session._replace(name=name) for (name,) in rows)]


def _readable(memories: Memories, equal: dict[str, str | None]) -> Clause:
    """The caller's own sessions or, for an admin, everyone's, whose columns have the values that are given."""
    given = {column: value for column, value in equal.items() if value}
    sql = "project_id = ? AND (owner = ? OR ? = 'admin')" + "".join(f" AND {column} = ?" for column in given)
    return sql, [memories.project.id, memories.caller.owner, memories.caller.role, *given.values()]


def listing(memories: Memories, limit: int, offset: int = 0, **equal: str | None) -> list[SessionRow]:
    """The latest first."""
    where, params = _readable(memories, equal)
    rows = memories.tx.all(
        f"SELECT {', '.join(SessionRow._fields)} FROM sessions WHERE {where} "
        "ORDER BY last_at DESC, name, owner LIMIT ? OFFSET ?",
        [*params, limit, offset],
    )
    return list(map(SessionRow._make, rows))


def count(memories: Memories, **equal: str | None) -> int:
    where, params = _readable(memories, equal)
    return int(memories.tx.all(f"SELECT COUNT(*) FROM sessions WHERE {where}", params)[0][0])


def by_host(memories: Memories) -> list[Row]:
    """For each owner and agent: how many sessions it has had, and when it was last active and last ran a hook."""
    where, params = _readable(memories, {})
    columns = "owner, agent, COUNT(*), MAX(last_at), MAX(hooked_at)"
    return memories.tx.all(f"SELECT {columns} FROM sessions WHERE {where} GROUP BY 1, 2 ORDER BY 4 DESC", params)


def note_active(memories: Memories) -> None:
    """List a session that has only read, so that what it was given can be looked up."""
    memories.tx.run(
        "INSERT INTO sessions (project_id, owner, name, agent, started_at, last_at, unsummarised) "
        "VALUES (?, ?, ?, ?, ?, ?, 0) ON CONFLICT (project_id, owner, name) "
        "DO UPDATE SET agent = COALESCE(sessions.agent, excluded.agent)",
        [*of(memories), memories.caller.agent, memories.now, memories.now],
    )


def touch(tx: Tx, session: Session, now: int) -> None:
    tx.run(
        "INSERT INTO sessions (project_id, owner, name, started_at, last_at, unsummarised) VALUES (?, ?, ?, ?, ?, 1) "
        "ON CONFLICT (project_id, owner, name) DO UPDATE SET last_at = excluded.last_at, unsummarised = 1",
        [*session, now, now],
    )


def named(tx: Tx, project_id: int, name: str) -> list[Session]:
    """The sessions with this name, oldest first. A name is unique only within one owner."""
    sql = "SELECT project_id, owner, name FROM sessions WHERE project_id = ? AND name = ? ORDER BY started_at, owner"
    return [Session(*row) for row in tx.all(sql, [project_id, name])]


def summary_period(tx: Tx, session: Session) -> str:
    """The `period` of the session's summary: its name, with a suffix if another owner used that name first."""
    project_id, owner, name = session
    first = next(iter(named(tx, project_id, name)), None)
    return name if not first or first.owner == owner else f"{name}~{hashlib.sha256(owner.encode()).hexdigest()[:6]}"


def summarised_as(tx: Tx, project_id: int, period: str) -> Session | None:
    candidates = (each for name in (period, period.rpartition("~")[0]) for each in named(tx, project_id, name))
    return next((each for each in candidates if summary_period(tx, each) == period), None)


def unsummarised(tx: Tx) -> list[Unsummarised]:
    rows = tx.all("SELECT project_id, owner, name, last_at, ended_at FROM sessions WHERE unsummarised = 1")
    return [
        Unsummarised(Session(*session), last_at, (ended_at or 0) >= last_at) for *session, last_at, ended_at in rows
    ]


def queue_summary(tx: Tx, session: Session, *, only_if_behind: bool = False) -> str | None:
    """Returns the job's id. If the queue is full, the session is marked instead, and the schedule queues it later."""
    if not jobs.free_slots(tx, session.project_id):
        if not only_if_behind:
            tx.run(f"UPDATE sessions SET unsummarised = 1 WHERE {IS_THIS}", session)
        return None
    if (
        not tx.run(f"UPDATE sessions SET unsummarised = 0 WHERE {IS_THIS} AND unsummarised = 1", session)
        and only_if_behind
    ):
        return None
    payload: OfSession = {"session": session.name, "owner": session.owner}
    return jobs.submit(tx, session.project_id, "summarize", payload, dedupe=f"session {session.owner} {session.name}")


def mark_ended(tx: Tx, session: Session, now: int) -> None:
    tx.run(f"UPDATE sessions SET ended_at = ? WHERE {IS_THIS}", [now, *session])


def queue_learning(tx: Tx, session: Session, seq: int) -> None:
    """Queue learning for the capture `seq`. The first call sets `learn_from`, so older captures are skipped."""
    tx.run(f"UPDATE sessions SET learn_from = ? WHERE {IS_THIS} AND learn_from IS NULL", [seq, *session])
    payload: OfSession = {"session": session.name, "owner": session.owner}
    if jobs.free_slots(tx, session.project_id):  # otherwise its next turn or its summary catches up
        jobs.enqueue(tx, session.project_id, jobs.LEARN, payload, dedupe=_learning(session))


def learn_again(tx: Tx, session: Session, seq: int) -> None:
    """Queue learning from the capture `seq` onwards, although it has been read before."""
    tx.run(f"UPDATE sessions SET learn_from = ? WHERE {IS_THIS} AND learn_from > ?", [seq, *session, seq])
    queue_learning(tx, session, seq)


def reply_uids(memories: Memories, prompt: Record) -> list[str]:
    """The captured replies between this prompt and the next one."""
    rows = memories.tx.all(
        "SELECT uid, type FROM records WHERE project_id = ? AND by_session = ? AND seq > ? AND owner = ? "
        "AND origin = 'captured' AND version = 1 AND type IN ('prompt', 'reply') ORDER BY seq LIMIT ?",
        [memories.project.id, prompt.session, prompt.seq, prompt.owner, _MOST_REPLIES],
    )
    return [uid for uid, _ in takewhile(lambda row: row[1] == "reply", rows)]


def is_being_learned_from(tx: Tx, session: Session) -> bool:
    return jobs.is_pending(tx, session.project_id, _learning(session))


def _learning(session: Session) -> str:
    return f"learn {session.owner} {session.name}"


def learn_from(tx: Tx, session: Session) -> int | None:
    """The seq of the first capture of the session's current topic. Earlier captures need no more processing."""
    return next((seq for (seq,) in tx.all(f"SELECT learn_from FROM sessions WHERE {IS_THIS}", session)), None)


def set_learn_from(tx: Tx, session: Session, seq: int | None) -> None:
    tx.run(f"UPDATE sessions SET learn_from = ? WHERE {IS_THIS}", [seq, *session])


def with_prompts(memories: Memories) -> list[str]:
    """The names of the caller's sessions whose prompts are still kept, the earliest first."""
    rows = memories.tx.all(
        "SELECT by_session FROM records WHERE project_id = ? AND by_session IS NOT NULL AND owner = ? "
        "AND origin = 'captured' AND type = 'prompt' AND expires > ? GROUP BY by_session ORDER BY MIN(at)",
        [memories.project.id, memories.caller.owner, memories.now],
    )
    return [name for (name,) in rows]
