"""The queries that keep a search index up to date. They read every scope; the index filters for each caller."""

from collections.abc import Iterator, Sequence

from sidecar.memory.kinds import STATE
from sidecar.store.database import Row, slots
from sidecar.store.queries.memories import Memories

NUMBERS = ("seq", "at", "valid_from", "valid_to", "expires", "digest")
SHARES = ("importance", "confidence")
NAMES = ("kind", "scope", "lifecycle", "origin", "owner", "type", "agent", "session")
COLUMNS = (*NUMBERS, *SHARES, *NAMES, "terms")

_PAGE = 1000


def changes(memories: Memories, since: int, model: str | None, *, ended: bool) -> Iterator[list[Row]]:
    """Pages of COLUMNS plus the vectors, in order of `seq`. `ended` includes versions that no longer hold."""
    tx, project = memories.tx, memories.project
    changed = tx.all("SELECT seq FROM records WHERE project_id = ? AND change > ?", [project.id, since])
    seqs = sorted(seq for (seq,) in changed)
    for start in range(0, len(seqs), _PAGE):
        page = seqs[start : start + _PAGE]
        if rows := tx.all(
            f"SELECT {', '.join(f'r.{name}' for name in COLUMNS)}, v.data FROM records r "
            "LEFT JOIN vectors v ON v.project_id = r.project_id AND v.digest = r.digest AND v.model = ? "
            f"WHERE r.seq IN ({slots(page)}) AND r.kind <> ? AND r.valid_to > ? ORDER BY r.seq",
            [model, *page, STATE.name, -(2**63) if ended else project.now],
        ):
            yield rows


def every_seq(memories: Memories) -> list[int]:
    return [seq for (seq,) in memories.tx.all("SELECT seq FROM records WHERE project_id = ?", [memories.project.id])]


def marked(memories: Memories, marks: Sequence[str]) -> list[int]:
    sql = f"SELECT seq FROM marks WHERE project_id = ? AND mark IN ({slots(marks)})"
    return [seq for (seq,) in memories.tx.all(sql, [memories.project.id, *marks])]


def terms(memories: Memories, seqs: Sequence[int], chars: int | None = None) -> dict[int, str]:
    """Each version's terms in order, between spaces."""
    column = f"SUBSTR(terms, 1, {chars:d})" if chars else "terms"
    return dict(memories.tx.all(f"SELECT seq, {column} FROM records WHERE seq IN ({slots(seqs)})", seqs))
