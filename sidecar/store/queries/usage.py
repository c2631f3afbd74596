"""Usage counters: how often each memory was used, the outcomes of skills, and LLM tokens spent."""

from collections.abc import Mapping, Sequence

from sidecar.dates import time
from sidecar.store.database import Tx, slots
from sidecar.store.queries.memories import Memories

OUTCOMES = ("success", "failure", "rejected", "skipped")
# A use slows a memory's decay, so it counts only what was wanted. Everything that a session was shown counts as given.
USED, GIVEN = "use", "given"


def count(tx: Tx, name: str, more: Mapping[str, int]) -> None:
    tx.many(
        "INSERT INTO tallies (project_id, uid, name, count, last_at) "
        "SELECT project_id, uid, ?, ?, ? FROM records WHERE uid = ? LIMIT 1 "
        "ON CONFLICT (uid, name) DO UPDATE SET count = tallies.count + excluded.count, last_at = excluded.last_at",
        [(name, times, time.now(), uid) for uid, times in sorted(more.items())],
    )


def counted(tx: Tx, name: str, uids: Sequence[str]) -> dict[str, tuple[int, int]]:
    """How often each was counted, and when last."""
    rows = tx.all(f"SELECT uid, count, last_at FROM tallies WHERE name = ? AND uid IN ({slots(uids)})", [name, *uids])
    return {uid: (times, last_at) for uid, times, last_at in rows}


def add_feedback(memories: Memories, uid: str, outcome: str) -> None:
    memories.tx.run(
        "INSERT INTO tallies (project_id, uid, name, count, last_at) VALUES (?, ?, ?, 1, ?) "
        "ON CONFLICT (uid, name) DO UPDATE SET count = tallies.count + 1, last_at = excluded.last_at",
        [memories.project.id, uid, outcome, memories.now],
    )


def feedback(tx: Tx, uid: str) -> dict[str, int]:
    """How often a skill had each outcome."""
    found: dict[str, int] = dict(tx.all("SELECT name, count FROM tallies WHERE uid = ?", [uid]))
    return {outcome: found.get(outcome, 0) for outcome in OUTCOMES}


def tokens_spent(tx: Tx, project_id: int) -> tuple[int, int]:
    """The tokens spent today (UTC) by the project, and by the whole server."""
    [(own, everyone)] = tx.all(
        "SELECT SUM(CASE WHEN project_id = ? THEN tokens END), SUM(tokens) FROM llm_spend WHERE day = ?",
        [project_id, time.now() // time.DAY],
    )
    return int(own or 0), int(everyone or 0)


def spend_tokens(tx: Tx, project_id: int, tokens: int, at: int) -> None:
    tx.run(
        "INSERT INTO llm_spend (day, project_id, tokens) VALUES (?, ?, ?) "
        "ON CONFLICT (day, project_id) DO UPDATE SET tokens = llm_spend.tokens + excluded.tokens",
        [at // time.DAY, project_id, tokens],
    )
