"""Checks the files that memories name against the working tree. Nothing outside the repository is read."""

import os

from sidecar.hosts.config import Json

CHANGED = "(file changed since)"
GONE = "(file gone)"
_MOST_BYTES = 20 * 2**20
_MOST_FILES = 50


def _verdict(root: str, file: Json) -> str | None:
    import hashlib

    try:
        path = os.path.realpath(os.path.join(root, file["path"]))
        if not path.startswith(os.path.join(os.path.realpath(root), "")):
            return None
        if not os.path.lexists(path):
            return GONE
        if not os.path.isfile(path) or os.path.getsize(path) > _MOST_BYTES:
            return None
        with open(path, "rb") as opened:
            return None if hashlib.file_digest(opened, "sha256").hexdigest() == file["sha256"] else CHANGED
    except (OSError, ValueError):
        return None


def checked(text: str, items: list[Json], root: str) -> str:
    """The text with outdated memories marked, and moved below all the others."""
    marks: dict[str, str] = {}
    hashed = [(item["line"], file) for item in items for file in item["files"] if isinstance(file, dict)]
    for line, file in hashed[:_MOST_FILES]:
        if marks.get(line) != GONE and (verdict := _verdict(root, file)):
            marks[line] = verdict
    if not marks:
        return text
    *lines, close = text.split("\n")
    kept = [line for line in lines if line not in marks]
    # A heading whose items have all moved goes too.
    kept = [
        line
        for line, after in zip(kept, [*kept[1:], ""], strict=True)
        if not line.startswith("## ") or after.startswith("- ")
    ]
    moved = [f"- {marks[line]} {line.removeprefix('- ')}" for line in lines if line in marks]
    return "\n".join([*kept, "## May be outdated", *moved, close])
