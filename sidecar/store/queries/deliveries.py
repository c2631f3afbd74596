"""The log of what each session was given, and why."""

from collections.abc import Sequence
from typing import NamedTuple

from sidecar.store.database import Tx, slots
from sidecar.store.queries import sessions, usage
from sidecar.store.queries.memories import Memories
from sidecar.store.queries.sessions import Session


class Delivery(NamedTuple):
    uid: str | None  # None for a remark that the server wrote
    version: int
    why: str  # never quotes a memory or a prompt, since it outlasts a purge
    shown: str | None = None  # None if it was the version's own text


class Step(NamedTuple):
    """One thing in a session: a delivery or, if `is_delivery` is 0, a version that the session wrote."""

    at: int
    is_delivery: int
    seq: int


def record(memories: Memories, given: Sequence[Delivery]) -> None:
    reader = (*sessions.of(memories), memories.caller.subagent, memories.now)
    memories.tx.many(
        "INSERT INTO deliveries (project_id, owner, name, subagent, at, uid, version, why, shown) "
        "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
        [(*reader, *each) for each in given],
    )
    usage.count(memories.tx, usage.GIVEN, {each.uid: 1 for each in given if each.uid})


def by_seq(tx: Tx, seqs: Sequence[int]) -> dict[int, tuple[Delivery, str]]:
    """Each delivery, with the subagent that got it."""
    rows = tx.all(f"SELECT seq, subagent, uid, version, why, shown FROM deliveries WHERE seq IN ({slots(seqs)})", seqs)
    return {seq: (Delivery(*rest), subagent) for seq, subagent, *rest in rows}


def steps(tx: Tx, session: Session, *, only_prompts: bool) -> list[Step]:
    """The session's deliveries and writes, oldest first. What a hook stores comes before what it is given in reply."""
    prompts = "AND origin = 'captured' AND type = 'prompt' AND version = 1" * only_prompts
    rows = tx.all(
        f"SELECT at, 1, seq FROM deliveries WHERE {sessions.IS_THIS} UNION ALL SELECT recorded_at, 0, seq FROM records "
        f"WHERE project_id = ? AND by_owner = ? AND by_session = ? {prompts} ORDER BY 1, 2, 3",
        [*session, *session],
    )
    return list(map(Step._make, rows))


def clear_texts(tx: Tx, project_id: int) -> None:
    """A delivery may quote other memories than its own, so a purge clears them all."""
    tx.run("UPDATE deliveries SET shown = NULL WHERE project_id = ? AND shown IS NOT NULL", [project_id])
