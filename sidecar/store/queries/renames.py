"""The renames of files on a project's default branch."""

from sidecar.store.queries.memories import Memories

_MOST_STEPS = 20


def add(memories: Memories, commit: str, old: str, new: str, *, reused: bool) -> bool:
    """Whether the rename is new. For a known one, only `reused` can change, and a late report cannot clear it."""
    key = [memories.project.id, old, commit]
    is_new = memories.tx.run(
        "INSERT INTO renames (project_id, old_path, commit_id, new_path, reused) VALUES (?, ?, ?, ?, ?) "
        "ON CONFLICT DO NOTHING",
        [*key, new, int(reused)],
    )
    if reused and not is_new:
        memories.tx.run("UPDATE renames SET reused = 1 WHERE project_id = ? AND old_path = ? AND commit_id = ?", key)
    return bool(is_new)


def present_path(memories: Memories, old: str) -> str | None:
    """Where the file that was at `old` is now. None if it was not renamed, or if another file has taken its path."""
    select = "SELECT seq, new_path, reused FROM renames WHERE project_id = ? AND old_path = ?"
    rows = memories.tx.all(f"{select} ORDER BY seq DESC LIMIT 1", [memories.project.id, old])
    if not rows or rows[0][2]:
        return None
    for _ in range(_MOST_STEPS):
        seq, path, _reused = rows[0]
        if not (
            rows := memories.tx.all(f"{select} AND seq > ? ORDER BY seq LIMIT 1", [memories.project.id, path, seq])
        ):
            break
    return str(path)
